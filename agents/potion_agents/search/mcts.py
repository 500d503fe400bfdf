"""Information-set Monte Carlo tree search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, GameBatch
from potion_env.batch import structs_of
from potion_env.engine.state import GAME
from potion_env.utils.checks import real, whole

from ..heuristics.value import HandMadeValue
from .mcts_kernels import NODE, search


class Mcts(BatchedAgent):
    """Searches a round ahead, with `iterations` determinizations for each decision.

    `exploration` is the constant of the upper confidence bound, in points.
    """

    def __init__(
        self, seed: int | None = None, *, iterations: int = 200, exploration: float = 4.0
    ) -> None:
        super().__init__(seed)
        self._iterations = whole(iterations, "iterations", 1, 10_000_000)
        self._exploration = real(exploration, "exploration", 0, 1000)

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        actions, seed = np.full(len(batch), -1), self.next_seed()
        memory = (
            HandMadeValue()._tastes(),
            np.zeros(1, GAME),
            np.zeros(batch.rules.players),
            np.zeros(batch.rules.num_actions, np.bool_),
            np.zeros(self._iterations + 1, NODE),
        )
        for row in self.to_play(batch, active).nonzero()[0].tolist():
            actions[row] = search(structs_of(batch), row, seed, self._exploration, *memory)
        return actions
