"""Fitting the champion's value network to its own games, with temporal-difference targets."""

import collections
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from potion_env import Agent
from potion_env.utils.memory import require_memory

from ...arena.chunk import Columns, joined
from ...arena.entrant import enter
from ...arena.scheduling import run_chunks
from ...models.torch_modules import load_into
from ...models.torch_networks import ValueDesks, ValueMlp
from ...models.value_network import POINTS, LearnedValue, centred
from ...models.value_network_v2 import LearnedValueV2
from ...models.weights import Search, Tensors, Weights
from ..learner import Learner, Setup
from ..self_play import (
    Describe,
    SelfPlayChampion,
    SelfPlayMatch,
    SelfPlayPlanner,
    describe,
    describe_v2,
    play_turns,
)

_BUFFER_TURNS, _BUFFER_BYTES = 800_000, 1_500_000_000  # the most that is kept for fitting
_REPLAYED = 12  # earlier rounds of games that each epoch fits beside the new one
_SEAT_BYTES = 40_000  # of turns, for one seat of one game, while they are fitted


class _Version(NamedTuple):
    network: type[ValueDesks | ValueMlp]
    value: type[LearnedValue]
    describe: Describe
    player: Callable[..., Agent]  # of the training games
    search: Search  # plays the saved weights


_VERSIONS = {
    "value-desks": _Version(
        ValueDesks, LearnedValueV2, describe_v2, SelfPlayChampion, Search("champion-v2", {})
    ),
    "value-mlp": _Version(
        ValueMlp,
        LearnedValue,
        describe,
        SelfPlayPlanner,
        Search("planner-v1", {"samples": 12, "width": 32, "plans": 64}),
    ),
}


def td_targets(
    turns: Columns, chances: NDArray[Any], margins: NDArray[Any], trace: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """TD(lambda) targets by seat, from the network's estimates. Rows are in order of play."""
    estimates = np.hstack([chances, margins])
    ends = np.hstack([turns["win"], centred(turns["final"])])
    targets = ends.astype(np.float32)
    for distance in range(1, int(turns["to_go"].max()) + 1):
        rows = (turns["to_go"] == distance).nonzero()[0]
        targets[rows] = (1 - trace) * estimates[rows + 1] + trace * targets[rows + 1]
    return targets[:, : chances.shape[1]], targets[:, chances.shape[1] :]


class ValueLearner(Learner):
    network: ValueDesks | ValueMlp
    anchors, target = ("greedy", "planner"), "planner"
    final_opponents = ("random", "greedy", "planner")

    def __init__(self, setup: Setup) -> None:
        settings, rules = setup.settings, setup.rules
        self._version = _VERSIONS[str(setup.network)]
        if self._version.network is ValueMlp and any(each.colours > 4 for each in rules):
            raise ValueError("value-mlp is for the base game; train expansions with value-desks")
        size = settings.games * max(each.players for each in rules) * _SEAT_BYTES
        require_memory(size, f"a round of {settings.games:,} games", "lower --games")
        self.settings, self.rules, self._workers = settings, rules, setup.workers
        self.network = self._version.network().to(settings.device)
        if setup.init:
            load_into(self.network, setup.init.tensors, setup.init.source)
        self.optimizer = torch.optim.AdamW(self.network.parameters(), weight_decay=0.05, fused=True)
        self._buffer: collections.deque[Columns] = collections.deque()
        self._updates = int(setup.init is not None)  # before the first, its estimates mean nothing

    def weights(self) -> Weights:
        return self.network.weights(self.rules, self._version.search)

    def agent(self) -> Agent:
        return self._version.player(self._version.value(self.weights()))

    def _play(self) -> Columns:
        rules = self.rules[self._updates % len(self.rules)]
        agent = self.agent() if self._updates else self._version.player()
        seed = int(self.rng.integers(2**63))
        match = SelfPlayMatch(enter({"learner": agent}), rules, self.settings.games, seed)
        task = functools.partial(play_turns, self._version.describe)
        return joined(list(run_chunks(task, match, self._workers)))

    def _examples(self, turns: Columns) -> list[Tensor]:
        """Features, and targets from the network as it is now."""
        players, device = turns["win"].shape[1], self.settings.device
        features = torch.from_numpy(turns["features"]).to(device).float()
        with torch.no_grad():
            logits, gains = self.network(features, players)
        rows, seat = np.arange(len(features))[:, None], turns["seat"][:, None]
        places, seats = (np.arange(players) - seat) % players, (np.arange(players) + seat) % players
        chances = logits.softmax(1).cpu().numpy()[rows, places]
        margins = centred(turns["score"]) + POINTS * gains.cpu().numpy()[rows, places]
        trace = cast(float, self.settings.trace)
        chances, margins = td_targets(turns, chances, margins, trace if self._updates else 1.0)
        targets = chances, (margins - centred(turns["score"])) / POINTS
        if "blind_features" in turns:  # half of the turns are learned blind
            blind = (self.rng.random(len(features)) < 0.5).nonzero()[0]
            features[blind] = torch.from_numpy(turns["blind_features"][blind]).to(device).float()
        return [
            features,
            *(torch.tensor(t[rows, seats], dtype=torch.float32, device=device) for t in targets),
        ]

    def _is_full(self) -> bool:
        count = sum(len(turns["seat"]) for turns in self._buffer)
        size = sum(column.nbytes for turns in self._buffer for column in turns.values())
        return count > _BUFFER_TURNS or size > _BUFFER_BYTES

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        """Play a round of games, then fit to them and to a sample of earlier rounds."""
        new = self._play()
        self._buffer.append(new)
        while len(self._buffer) > 1 and self._is_full():
            self._buffer.popleft()
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.rate_at(progress)
        for _ in range(self.settings.epochs):
            drawn = self.rng.permutation(len(self._buffer) - 1)[:_REPLAYED]
            losses = self._fit(
                [self._examples(turns) for turns in (new, *(self._buffer[i] for i in drawn))]
            )
        self._updates += 1
        return len(new["seat"]), losses

    def _fit(self, rounds: list[list[Tensor]]) -> dict[str, float]:
        size, totals = self.settings.batch_size, np.zeros(2)
        batches = [
            (part, rows)
            for part in rounds
            for rows in torch.split(torch.randperm(len(part[0])), size)
        ]
        batches = [batch for batch in batches if len(batch[1]) > size // 2] or batches
        for index in self.rng.permutation(len(batches)):
            examples, rows = batches[index]
            features, chances, gains = (column[rows] for column in examples)
            logits, predicted = self.network(features, chances.shape[1])
            losses = (
                functional.cross_entropy(logits, chances),
                functional.mse_loss(predicted, gains),
            )
            self.optimizer.zero_grad()
            (losses[0] + 4 * losses[1]).backward()  # type: ignore[no-untyped-call]
            self.optimizer.step()
            totals += [loss.item() for loss in losses]
        return {"win_loss": totals[0] / len(batches), "margin_loss": totals[1] / len(batches)}

    def save(self) -> tuple[Tensors, Any]:
        return {}, self._updates

    def restore(self, tensors: Tensors, saved: Any) -> None:
        self._updates = int(saved)
