"""Gumbel tree search for many games at once, and an agent that plays by it."""

import collections
import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, GameBatch, Rules
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import GAME, Array, take
from potion_env.utils.checks import brief, real, whole

from ..evaluator import Evaluation, Evaluator, checked_values, require_evaluator, results_of
from . import gumbel_kernels as kernels

Evaluate = Callable[[GameBatch], Evaluation]

MAX_SIMULATIONS = 100_000
_ROUNDING = 1e-6
_NODES = 1 << 18  # in the trees that are searched side by side: about 600 MB at most
# To touch new memory costs as much as to search in it, so one search leaves its own to the next.
_spare_memory: collections.deque[NDArray[np.uint8]] = collections.deque(maxlen=1)
_SPARE_BYTES = 200_000_000


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """What `gumbel_search` finds.

    Attributes:
        actions: (games,) the actions to play; -1 for a finished game.
        policy: (games, actions) the improved policy, which is the target to train on. It is zero
            for the illegal actions.
        values: (games, players) each seat's chance of winning, under that policy.
    """

    actions: NDArray[np.int64]
    policy: NDArray[np.float32]
    values: NDArray[np.float64]


def _checked_chances(evaluation: Evaluation, batch: GameBatch) -> NDArray[np.float64]:
    """They are compared with finished games' shares of the win, so no other scale will do."""
    values = checked_values(evaluation, batch)
    if values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING:
        raise ValueError(
            "evaluate must give chances of winning, from 0 to 1, but gave values from "
            f"{values.min():.3g} to {values.max():.3g}. For values from -1 to 1, give (v + 1) / 2"
        )
    return values


def _checked_logits(evaluation: Evaluation, batch: GameBatch) -> NDArray[np.float32]:
    shape = len(batch), batch.rules.num_actions
    if not hasattr(evaluation, "logits"):
        raise ValueError(f"evaluate must return an Evaluation, not {brief(evaluation)}")
    if evaluation.logits is None:
        return np.zeros(shape, np.float32)
    logits = np.require(evaluation.logits, np.float32, ["C", "W", "E"])
    if logits.shape != shape:
        raise ValueError(f"evaluate must give logits of shape {shape}, not {logits.shape}")
    if not logits.max() < np.inf:
        raise ValueError("evaluate gave a logit that is NaN or plus infinity")
    return logits


def _borrow(size: int) -> NDArray[np.uint8]:
    with contextlib.suppress(IndexError):
        if len(memory := _spare_memory.pop()) >= size:
            return memory
    return np.empty(size, np.uint8)


class _Forest:
    """A tree for each of some games. The kernels allocate nothing, so this holds their memory."""

    def __init__(self, rules: Rules, games: int, simulations: int) -> None:
        self._rules, self._simulations = rules, simulations
        self._trees = np.empty(games, kernels.TREE)
        shape, priors = (games, simulations + 1), np.dtype((np.float32, rules.num_actions))
        kinds = kernels.NODE, kernels.EDGE, priors
        sizes = [math.prod(shape) * kind.itemsize for kind in kinds]
        self._memory = _borrow(sum(sizes))
        self._nodes, self._edges, self._priors = (
            np.ndarray(shape, kind, self._memory, sum(sizes[:index]))
            for index, kind in enumerate(kinds)
        )
        self._parts = self._trees, self._nodes, self._edges, self._priors

    def _expand(self, evaluate: Evaluate, rows: NDArray[np.intp], leaves: Array) -> None:
        batch = batch_of(self._rules, leaves)
        evaluation = evaluate(batch)
        values, logits = _checked_chances(evaluation, batch), _checked_logits(evaluation, batch)
        if not kernels.expand(*self._parts, rows, logits, values):
            raise ValueError("evaluate gave minus infinity as the logit of every legal action")

    def search(
        self, roots: Array, evaluate: Evaluate, seeds: Array, noise: Array, considered: int
    ) -> SearchResult:
        games, rules = len(roots), self._rules
        kernels.plant(roots, seeds, self._trees, self._nodes)
        self._expand(evaluate, rows := np.arange(games), roots)
        kernels.start_halving(self._trees, self._nodes, self._priors, noise, considered)
        for _ in range(self._simulations):
            leaves = np.empty(games, GAME)  # new ones, since `evaluate` may keep its batch
            if count := kernels.descend(*self._parts, noise, rows, leaves):
                self._expand(evaluate, rows[:count], leaves[:count])
        found = _blank(games, rules)
        kernels.conclude(*self._parts, noise, found.actions, found.policy, found.values)
        if len(self._memory) <= _SPARE_BYTES:
            _spare_memory.append(self._memory)
        return found


def _blank(games: int, rules: Rules) -> SearchResult:
    policy = np.zeros((games, rules.num_actions), np.float32)
    return SearchResult(np.full(games, -1), policy, np.zeros((games, rules.players)))


def gumbel_search(
    batch: GameBatch,
    evaluate: Evaluate,
    simulations: int = 32,
    seed: int | None = None,
    noise: float = 1.0,
    considered: int | None = None,
) -> SearchResult:
    """Improve on a network's policy in every game of a batch, as Gumbel AlphaZero does.

    It first deals all that is hidden afresh. An action that reveals something is dealt again as its
    visits grow, so no plan rests on one lucky deal. Each node maximises its own mover's value, and
    forced moves cost no simulation. Root actions under 1/150 of the best prior may be left out. A
    large batch is searched in parts, within about 600 MB, of which up to 200 MB is kept for the
    next call.

    Args:
        batch: the games, which are left unchanged. What is hidden in them has no effect.
        evaluate: a function from a batch of unfinished, determinized games to an `Evaluation`,
            whose values are chances of winning, from 0 to 1. Without logits, all legal actions
            start equal. It is called once for the roots, and once for each simulation.
        simulations: for each game, up to 100,000.
        seed: of the noise and of the determinizations; by default a fresh one. To repeat a game,
            give another for each move.
        noise: the scale of the Gumbel noise at the root: 1 to explore, 0 to play its best.
        considered: the most actions to search at the root. By default 16, or a quarter of the
            simulations if that is more.
    """
    if not isinstance(batch, GameBatch):
        raise TypeError(f"gumbel_search takes a GameBatch, not {brief(batch)}; see from_games()")
    if not callable(evaluate):
        raise TypeError(f"evaluate must be a function, as agent.evaluate is, not {brief(evaluate)}")
    simulations = whole(simulations, "simulations", 0, MAX_SIMULATIONS)
    noise = real(noise, "noise", 0, 10)
    default = max(16, simulations // 4)
    considered = default if considered is None else whole(considered, "considered", 1, 10**6)
    rng = np.random.default_rng(None if seed is None else whole(seed, "seed", 0))

    rules, found = batch.rules, _blank(len(batch), batch.rules)
    found.values[:] = results_of(batch)
    playing, at_once = (~batch.is_over).nonzero()[0], _NODES // (simulations + 1)
    for start in range(0, len(playing), at_once):
        rows = playing[start : start + at_once]
        seeds = rng.integers(2**63, size=len(rows))
        noises = np.exp(noise * rng.gumbel(size=(len(rows), rules.num_actions)))
        forest = _Forest(rules, len(rows), simulations)
        part = forest.search(take(structs_of(batch), rows), evaluate, seeds, noises, considered)
        found.actions[rows], found.policy[rows] = part.actions, part.policy
        found.values[rows] = part.values
    return found


class Gumbel(BatchedAgent):
    """Plays the action that `gumbel_search` finds.

    Args:
        seed: of its searches.
        evaluator: has the `evaluate` to search with.
        simulations: for each decision; with 0 it plays the action of highest logit.
        noise: as for `gumbel_search`.
        considered: the most actions to search at the root.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        evaluator: Evaluator,
        simulations: int = 64,
        noise: float = 0,
        considered: int = 16,
    ) -> None:
        super().__init__(seed)
        self.evaluator = require_evaluator(evaluator)
        self._simulations = whole(simulations, "simulations", 0, MAX_SIMULATIONS)
        self._noise = real(noise, "noise", 0, 10)
        self._considered = whole(considered, "considered", 1, 10**6)

    def evaluate(self, batch: GameBatch) -> Evaluation:
        """That of its evaluator, with no search."""
        return self.evaluator.evaluate(batch)

    def search(self, batch: GameBatch) -> SearchResult:
        settings = self._simulations, self.next_seed(), self._noise, self._considered
        return gumbel_search(batch, self.evaluate, *settings)

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
        active, masks = self.to_play(batch, active), batch.action_mask()
        actions = np.where(active, masks.argmax(axis=1), -1)  # right if there is no choice
        if len(rows := (active & (masks.sum(axis=1) > 1)).nonzero()[0]):
            actions[rows] = self.search(batch.take(rows)).actions
        return actions
