"""Information-set Monte Carlo tree search, with a value for each seat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, GameBatch
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import GAME
from potion_env.utils.checks import real, whole

from ..evaluator import Evaluator, require_evaluator, values_of
from ..heuristics.value import HandMadeValue
from . import mcts_kernels as kernels

_NODES = 1 << 20  # in the trees that are searched side by side, unless one alone has more


class Mcts(BatchedAgent):
    """Searches to the start of its next turn, on a new determinization in each iteration.

    Args:
        seed: of its determinizations.
        iterations: for each decision.
        exploration: the constant of the upper confidence bound, in the evaluator's units.
        evaluator: judges the leaves; by default `HandMadeValue()`, whose units are points.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        iterations: int = 200,
        exploration: float = 4.0,
        evaluator: Evaluator | None = None,
    ) -> None:
        super().__init__(seed)
        self._iterations = whole(iterations, "iterations", 1, 10_000_000)
        self._exploration = real(exploration, "exploration", 0, 1000)
        self._evaluator = HandMadeValue() if evaluator is None else require_evaluator(evaluator)

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        active, masks, seed = self.to_play(batch, active), batch.action_mask(), self.next_seed()
        actions = np.where(active, masks.argmax(axis=1), -1)  # right if there is no choice
        rows = (active & (masks.sum(axis=1) > 1)).nonzero()[0]
        games_at_once = max(1, _NODES // self._iterations)
        for start in range(0, len(rows), games_at_once):
            some = rows[start : start + games_at_once]
            actions[some] = self._search(batch.take(some), seed)
        return actions

    def _search(self, roots: GameBatch, seed: int) -> list[int]:
        rules, evaluator = roots.rules, self._evaluator
        trees = np.zeros((len(roots), self._iterations + 1), kernels.NODE)
        leaves, tried = np.empty(len(roots), GAME), np.zeros(rules.num_actions, np.bool_)
        search = structs_of(roots), seed, self._exploration, tried, trees, leaves
        if type(evaluator) is HandMadeValue:  # it is compiled, so Python need not be called
            values = np.zeros(rules.players)
            kernels.search_with_hand_made_value(*search, evaluator._coefficients(), values)
        else:
            nodes = np.empty(len(roots), np.int64)
            for iteration in range(self._iterations):
                kernels.descend_all(*search, iteration, nodes)
                kernels.back_up_all(trees, nodes, values_of(evaluator, batch_of(rules, leaves)))
        return [kernels.most_visited(tree) for tree in trees]
