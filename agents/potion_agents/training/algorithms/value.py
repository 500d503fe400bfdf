"""Fitting the champion's value network to games, with temporal-difference targets."""

import collections
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from potion_agents.arena.chunk import Columns, joined
from potion_agents.arena.entrant import enter
from potion_agents.arena.scheduling import run_chunks
from potion_agents.models.value_network import POINTS, LearnedValue, centred
from potion_agents.models.value_network_v2 import LearnedValueV2
from potion_agents.models.value_network_v3 import LearnedValueV3
from potion_agents.training import Run
from potion_agents.training.algorithms import value_games
from potion_agents.training.algorithms.ppo import make_optimizers, set_learning_rate
from potion_env import Agent
from potion_env.utils.checks import whole
from potion_env.utils.memory import require_memory

_BUFFER_TURNS, _BUFFER_BYTES = 800_000, 1_500_000_000  # the most that is kept for fitting
_SEAT_BYTES = 40_000  # of turns, for one seat of one game, while they are fitted


class _Version(NamedTuple):
    value: type[LearnedValue]
    describe: value_games.Describe
    player: Callable[..., Agent]  # of the training games


_VERSIONS = {
    "value-desks": _Version(LearnedValueV2, value_games.describe_v2, value_games.SelfPlayChampion),
    "value-hybrid": _Version(LearnedValueV3, value_games.describe_v3, value_games.SelfPlayChampion),
    "value-mlp": _Version(LearnedValue, value_games.describe, value_games.SelfPlayPlanner),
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


def _outputs(network: Any, players: int, features: Tensor, *for_hybrid: Tensor) -> list[Any]:
    """From the features alone, as a search screens plans; and then with any hybrid."""
    alone = network(features.float(), players)
    fixed = (each.detach() for each in alone)
    return [alone, network.mixed(*fixed, *for_hybrid)] if for_hybrid else [alone]


def _examples(run: Run, turns: Columns, trace: float) -> list[Tensor]:
    """The targets, from the network as it is now; and then its inputs."""
    players, device = turns["win"].shape[1], run.device
    names = [name for name in ("features", "observation", "summary") if name in turns]
    inputs = [torch.tensor(turns[name], device=device) for name in names]
    with torch.no_grad():
        pieces = zip(*(torch.split(each, 512) for each in inputs), strict=True)  # to fit the cache
        parts = [_outputs(run.network, players, *piece)[-1] for piece in pieces]
    logits, gains = map(torch.cat, zip(*parts, strict=True))
    rows, seat = np.arange(len(logits))[:, None], turns["seat"][:, None]
    places, seats = (np.arange(players) - seat) % players, (np.arange(players) + seat) % players
    chances = logits.softmax(1).cpu().numpy()[rows, places]
    margins = centred(turns["score"]) + POINTS * gains.cpu().numpy()[rows, places]
    chances, margins = td_targets(turns, chances, margins, trace)
    targets = chances, (margins - centred(turns["score"])) / POINTS
    if "blind_features" in turns:  # half of the turns are learned blind
        blind = (run.rng.random(len(logits)) < 0.5).nonzero()[0]
        for name, column in zip(names, inputs, strict=True):
            column[blind] = torch.from_numpy(turns[f"blind_{name}"][blind]).to(device)
    from_mover = (torch.tensor(each[rows, seats], device=device).float() for each in targets)
    return [*from_mover, *inputs]


def _is_full(buffer: collections.deque[Columns]) -> bool:
    count = sum(len(turns["seat"]) for turns in buffer)
    size = sum(column.nbytes for turns in buffer for column in turns.values())
    return count > _BUFFER_TURNS or size > _BUFFER_BYTES


def _fit(
    run: Run, optimizers: list[torch.optim.Optimizer], rounds: list[list[Tensor]], size: int
) -> dict[str, float]:
    batches = [
        (part, rows) for part in rounds for rows in torch.split(torch.randperm(len(part[0])), size)
    ]
    batches, totals = [each for each in batches if len(each[1]) > size // 2] or batches, np.zeros(2)
    for index in run.rng.permutation(len(batches)):
        examples, rows = batches[index]
        chances, gains, *inputs = (column[rows] for column in examples)
        run.network.zero_grad()
        for logits, gained in _outputs(run.network, chances.shape[1], *inputs):
            losses = functional.cross_entropy(logits, chances), functional.mse_loss(gained, gains)
            torch.autograd.backward(losses[0] + 4 * losses[1])
        for optimizer in optimizers:
            optimizer.step()
        totals += [loss.item() for loss in losses]
    return {"win_loss": totals[0] / len(batches), "margin_loss": totals[1] / len(batches)}


def value(
    run: Run,
    learning_rate: float = 2e-3,
    batch_size: int = 1024,
    epochs: int = 2,
    trace: float = 0.7,
    games: int = 500,
    teacher: str | None = None,
    optimizer: str = "adamw",
    weight_decay: float = 0.05,
    replayed: int = 12,
    network: str = "value-desks",  # these two are for the run
    snapshot_steps: int = 200_000,
) -> None:
    """Each update plays a round of games, then fits to them and to `replayed` earlier rounds.

    A small search with the network itself plays them, unless another agent is the `teacher`.

    `--network` is value-desks, as in `champion-v2`; value-mlp, as in version 1, for the base game
    only; or value-hybrid, as in version 3. Give that one `--init champion`: a `tokens` that has not
    first learned to play learns almost nothing here.
    """
    whole(replayed, "replayed", 0, 1000)
    version = _VERSIONS[run.weights().architecture]
    if version.value is LearnedValue and any(each.colours > 4 for each in run.all_rules):
        raise ValueError("value-mlp is for the base game; train expansions with value-desks")
    size = games * run.rules.players * _SEAT_BYTES
    require_memory(size, f"a round of {games:,} games", "lower --games")
    run.anchors = ["greedy", "planner"]
    run.rated = lambda weights: version.player(version.value(weights))
    optimizers = make_optimizers(run.network, optimizer, weight_decay)
    for name, each in optimizers.items():
        run.keep(name, each)
    teachers = enter({"the teacher": teacher}) if teacher else None
    state = run.keep("state", {"updates": int(run.init is not None)})
    buffer: collections.deque[Columns] = collections.deque()

    while not run.is_done:
        trained = state["updates"] > 0  # before that, its estimates mean nothing
        rules = run.all_rules[state["updates"] % len(run.all_rules)]
        players = teachers or enter(
            {"learner": run.rated(run.weights()) if trained else version.player()}
        )
        match = value_games.SelfPlayMatch(players, rules, games, int(run.rng.integers(2**63)))
        task = functools.partial(value_games.play_turns, version.describe)
        buffer.append(new := joined(list(run_chunks(task, match, run.workers))))
        while len(buffer) > 1 and _is_full(buffer):
            buffer.popleft()

        set_learning_rate(optimizers, learning_rate * (1 - 0.95 * run.progress))
        for _ in range(epochs):
            drawn = [buffer[index] for index in run.rng.permutation(len(buffer) - 1)[:replayed]]
            rounds = [_examples(run, turns, trace if trained else 1.0) for turns in (new, *drawn)]
            losses = _fit(run, list(optimizers.values()), rounds, batch_size)
        state["updates"] += 1
        run.log(len(new["seat"]), **losses)
