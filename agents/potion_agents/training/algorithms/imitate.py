"""Behaviour cloning: the policy learns a data set's actions, and the values learn who won."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from potion_env.utils.memory import require_memory

from ...models.torch_networks import MASKED
from ...models.weights import Weights
from ..examples import DataSet, Examples
from ..learner import Learner, Setup
from ..model import Inputs

_SHUFFLED_ROWS = 65_536  # in memory at one time; some hundreds of games
_UPDATES = 8  # in each call of `learn`
_VALUE_WEIGHT = 0.25  # a game has one result for all its decisions, which is soon learned by heart
_ROW_BYTES = 20_000


class ImitationLearner(Learner):
    anchors = ("random", "greedy", "planner:samples=1,width=2,plans=4")
    target = anchors[-1]

    def __init__(self, setup: Setup) -> None:
        settings = self.settings = setup.settings
        self._data = DataSet(str(settings.data), setup.rules, settings.teacher)
        size = min(settings.batch_size, self._data.rows) * _ROW_BYTES
        require_memory(size, f"a batch of {settings.batch_size:,}", "lower --batch-size")
        if self._data.rows < 2:
            raise ValueError(f"{settings.data} holds only one decision to learn from")
        self._model = setup.model()
        self.network = self._model.module
        self.optimizer = torch.optim.Adam(self.network.parameters(), fused=True)

    def weights(self) -> Weights:
        return self._model.weights(chances=True)

    def start(self, rng: np.random.Generator) -> None:
        self.rng, batches = rng, self._minibatches()
        self._batches = itertools.chain([next(batches)], batches)  # bad data shows now

    def _pools(self) -> Iterator[Examples]:
        """Enough examples at a time to shuffle well, for ever."""
        wanted = min(self._data.rows, max(_SHUFFLED_ROWS, self.settings.batch_size))
        pieces: list[Examples] = []
        while True:
            for piece in self._data.one_pass(self.rng):
                pieces.append(piece)
                if sum(len(each.actions) for each in pieces) >= wanted:
                    yield Examples(*map(np.concatenate, zip(*pieces, strict=True)))
                    pieces = []

    def _minibatches(self) -> Iterator[tuple[Inputs, torch.Tensor, torch.Tensor]]:
        device = self.settings.device
        for pool in self._pools():
            order = self.rng.permutation(len(pool.actions))
            for rows in np.array_split(order, max(1, len(order) // self.settings.batch_size)):
                inputs = self._model.inputs(pool.observations[rows], pool.masks[rows])
                actions, shares = (torch.from_numpy(x[rows]).to(device) for x in pool[2:])
                yield inputs, actions, shares

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        self.optimizer.param_groups[0]["lr"] = self.settings.rate_at(progress)
        self.network.train()
        steps, totals = 0, np.zeros(3)
        for inputs, actions, shares in itertools.islice(self._batches, _UPDATES):
            logits, values, _ = self._model(inputs)
            values = values[:, : shares.shape[1]].masked_fill(shares < 0, MASKED)  # empty seats
            policy_loss = functional.cross_entropy(logits, actions)
            win_loss = functional.cross_entropy(values, shares.clamp(min=0))
            self.optimizer.zero_grad()
            torch.autograd.backward(policy_loss + _VALUE_WEIGHT * win_loss)
            self.optimizer.step()
            agreement = (logits.argmax(1) == actions).float().mean()
            steps += len(actions)
            totals += [policy_loss.item(), win_loss.item(), agreement.item()]
        return steps, dict(
            zip(("policy_loss", "win_loss", "agreement"), totals / _UPDATES, strict=True)
        )
