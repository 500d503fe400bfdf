"""The opponents in a `Collector`'s games. `greedy` and `random` play wherever the games are."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from potion_env.envs.opposition import Opponents, Opposition
from potion_env.torch import TensorBatch


class Rivals:
    """`learner` is (games, players): the seats that are not theirs."""

    def __init__(self, games: TensorBatch, opponents: Opponents) -> None:
        self._games, self._copy = games, games.batch  # any other agent chooses in that
        self._opposition = Opposition(self._copy, opponents)
        self._opposition.rng = np.random.default_rng(int(torch.randint(2**62, ())))
        self._opposition.start_afresh()
        self.need_python = self._opposition.kernels() is None or self._opposition.listens
        self.asking: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext

    def replies(self, waiting: Tensor) -> Tensor:
        """(games,) actions, which are legal in the waiting games."""
        if not self.need_python:
            return self._games.choose(self._opposition.players[0].agent)
        if not waiting.any():
            return torch.zeros_like(waiting, dtype=torch.int64)
        self._copy.put(np.arange(len(waiting)), self._games.batch)
        with self.asking():
            actions = self._opposition.replies(waiting.cpu().numpy())
        return torch.from_numpy(actions).to(waiting.device)

    def games_begun(self, new: Tensor, learner: Tensor) -> None:
        if self.need_python and new.any():
            rows, seats = _theirs(new, learner)
            with self.asking():
                self._opposition.take_seats(rows, seats[rows])

    def games_ended(self, done: Tensor, learner: Tensor) -> None:
        if self._opposition.listens and done.any():
            with self.asking():
                self._opposition.games_ended(*_theirs(done, learner), self._games.before_restart())


def _theirs(among: Tensor, learner: Tensor) -> tuple[Any, Any]:
    """The rows of the games that they are in; and the learner's seat in every game."""
    seats = learner.cpu().numpy()
    return (among.cpu().numpy() & ~seats.all(axis=1)).nonzero()[0], seats.argmax(axis=1)
