"""Listing plans and valuing them in determinized games, for `champion` and for the analysis."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from potion_env import Rules
from potion_env.batch import batch_of
from potion_env.engine.api import GAME, Array

from ..evaluator import Evaluator, ValueFunction, blind_side, values_of
from ..heuristics.value import HandMadeValue
from . import plan_beam, plans

_LEAVES = 512  # to evaluate at once: they should fit the processor's cache
# After a last turn, unfinished tiles and potions are worth nothing. But unless the beam counts them
# (at this share of their usual worth), it cannot tell which moves lead up to one more tile.
_HOPE = 0.8

Floats = NDArray[np.float64]


def actions_of(plan: Array) -> list[int]:
    return plan["actions"][: plan["length"]].tolist()


class Scored(NamedTuple):
    """Plans for several games, each with its value for the player to move."""

    plans: Array
    values: Floats

    def take(self, rows: NDArray[Any]) -> "Scored":
        return Scored(self.plans.take(rows), self.values[rows])

    def best_rows(self, count: int, groups: NDArray[Any] | None = None) -> NDArray[np.intp]:
        """The rows of the best plans of each game, or of each group. The best come first."""
        groups = self.plans["root"] if groups is None else groups
        order = np.lexsort((-self.values, groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        return order[ranks < count]

    def best(self, count: int) -> "Scored":
        return self.take(self.best_rows(count))


def _list_plans(
    structs: Array, width: int, count: int, help_mode: int, order: HandMadeValue, hope: float
) -> Array:
    scratch = np.empty(1, plan_beam.SCRATCH)
    scratch["help_mode"], scratch["coefficients"] = help_mode, order._coefficients()
    scratch["hope"], nodes = hope, np.empty((2, width), plans.NODE)
    heaps = np.empty(width, plan_beam.CANDIDATE), np.empty(count, plan_beam.CANDIDATE)
    found = np.empty(len(structs) * (plan_beam.LEVELS * count + 1), plans.PLAN)
    return found[: plan_beam.list_plans(structs, scratch, nodes, *heaps, found)]


@dataclasses.dataclass(frozen=True)
class Worlds:
    """Determinizations of some games, in which plans are listed and judged."""

    rules: Rules
    evaluator: Evaluator
    blind: Evaluator | None  # if the evaluator has such a side
    structs: Array  # (games, samples)

    @classmethod
    def deal(cls, rules: Rules, games: Array, value: Evaluator, seed: int, samples: int) -> Self:
        """They depend only on the seed and on what the players see."""
        structs = np.empty((len(games), samples), GAME)
        plans.deal_worlds(games, seed, structs)
        return cls(rules, value, blind_side(value), structs)

    def movers(self, found: Array) -> NDArray[np.intp]:
        return self.structs[:, 0]["seat"][found["root"]]

    def list_plans(
        self, width: int, count: int, help_mode: int, order: HandMadeValue, endgame: int = 0
    ) -> Array:
        """With `endgame`, a last turn gets a beam that is so many times wider, and more patient."""
        last = np.zeros(len(self.structs), np.bool_)
        if endgame:
            plans.find_last_turns(self.structs, last)
        if not last.any():
            return _list_plans(self.structs, width, count, help_mode, order, 0)
        parts = []
        for rows, times, hope in ((~last, 1, 0), (last, endgame, _HOPE)):
            beam = times * width, times * count, help_mode, order, hope
            parts.append(_list_plans(self.structs[rows, :1], *beam))
            parts[-1]["root"] = rows.nonzero()[0][parts[-1]["root"]]
        return np.concatenate(parts)

    def leaves(self, found: Array, samples: range, blind: bool = False) -> Array:
        """(plans, samples) games at the start of the next turn."""
        leaves = np.empty((len(found), len(samples)), GAME)
        plans.play_plans(self.structs, found, samples.start, blind, leaves)
        return leaves

    def corrections(self, found: Array) -> NDArray[np.float32]:
        """For each plan, the part of a learned value that is the same in all the worlds."""
        if not isinstance(self.evaluator, ValueFunction):
            return np.empty((len(found), 0), np.float32)
        leaves = self.leaves(found, range(1), blind=True)
        return self.evaluator._corrections(batch_of(self.rules, leaves.ravel()))

    def values(
        self, found: Array, samples: range | None, corrections: NDArray[Any] | None = None
    ) -> Floats:
        """(plans, samples, players). With None for samples, one value from the blind game."""
        evaluator, blind = self.evaluator, False
        if samples is None and self.blind is not None:
            evaluator, blind = self.blind, True
        samples = samples or range(1)
        values = np.empty((len(found), len(samples), self.rules.players))
        step = max(1, _LEAVES // len(samples))
        for some in (slice(first, first + step) for first in range(0, len(found), step)):
            leaves = self.leaves(found[some], samples, blind)
            if corrections is not None and isinstance(evaluator, ValueFunction):
                evaluator = evaluator._given(corrections[some].repeat(len(samples), axis=0))
            judged = values_of(evaluator, batch_of(self.rules, leaves.ravel()))
            values[some] = judged.reshape(*leaves.shape, -1)
        return values

    def own_values(
        self, found: Array, samples: range | None, corrections: NDArray[Any] | None = None
    ) -> Floats:
        """(plans, samples) for the player to move."""
        return self.values(found, samples, corrections)[
            np.arange(len(found)), :, self.movers(found)
        ]

    def screen(self, found: Array) -> Scored:
        return Scored(found, self.own_values(found, None)[:, 0])

    def endings(self, found: Array) -> tuple[Scored, NDArray[np.intp]]:
        """Each plan with every way to keep and draw, and for each of those, its row in `found`."""
        endings = np.empty(len(found) * plans.MAX_ENDINGS, plans.PLAN)
        counts = np.empty(len(found), np.int64)
        plans.list_endings(self.structs, found, np.empty(2, plans.NODE), endings, counts)
        return self.screen(endings[: counts.sum()]), np.repeat(np.arange(len(found)), counts)

    def with_endings(self, found: Array) -> Scored:
        """Each plan with its best way to keep and draw. If that is all it does, with every way."""
        ended, groups = self.endings(found)
        alone = found["length"][groups] == 0
        return ended.take(ended.best_rows(1, np.where(alone, ~np.arange(len(groups)), groups)))

    def expectations(self, found: Array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """See `plans.expected_keys`."""
        keys = np.zeros((len(found), plans.MAX_ACTIONS), np.int64)
        steps = np.empty((len(found), 2), np.int64)
        plans.expected_keys(self.structs, found, np.empty(1, plans.NODE), keys, steps)
        return keys, steps

    def first_moves(self, found: Array) -> NDArray[np.intp]:
        """A number for each plan, which is the same for those of a game that start alike."""
        within = np.arange(plans.MAX_ACTIONS) < self.expectations(found)[1][:, :1]
        moves = np.column_stack([found["root"], (found["actions"] + 1) * within])
        return np.unique(moves, axis=0, return_inverse=True)[1].ravel()

    def outcomes(self, found: Array) -> NDArray[np.intp]:
        """A number for each plan, which is the same for those of a game that end alike."""
        keys = batch_of(self.rules, self.leaves(found, range(1)).ravel()).keys()
        ends = np.column_stack([found["root"], keys])
        return np.unique(ends, axis=0, return_inverse=True)[1].ravel()
