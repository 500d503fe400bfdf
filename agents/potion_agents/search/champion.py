"""The search of `champion`: list many plans, screen them, then look closely at the best few.

1. A beam lists ways to play the rest of the turn, with only the marbles that the player has seen.
2. The value network screens the best plans of each length, at one evaluation each.
3. The finalists get their best way to keep and draw. They are played out in more and more
   determinizations, while the worse ones drop out.
4. With `replies`, the next player answers the best of them with a small search. At 16, a turn takes
   most of a second.

It plays the first move of the best plan, and searches again when new marbles come into view.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch, Rules
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import DRAWING, OVER, Array, take
from potion_env.utils.checks import whole

from ..evaluator import Evaluator, Value, values_of
from ..heuristics.value import HandMadeValue
from .beam import Planner
from .beam_kernels import FREE
from .worlds import Floats, Scored, Worlds

_PLANS = 4096  # about how many to list at once
_ALIKE = 3  # plans that are compared for each finalist, since many end alike
_RIVALS = 8  # first moves that are sampled further
_ANSWERED = 16  # plans that the next player answers at first
_REPLY_WIDTH, _REPLY_PLANS = 32, 8
_SCEPTICISM = 2  # a few replies are trusted as if so many more had changed nothing


class Sampled(NamedTuple):
    """Plans, with their values in the first few worlds."""

    plans: Array
    screened: Floats  # which counts as one more sample
    corrections: NDArray[Any]  # see `Worlds.corrections`
    samples: Floats  # (plans, worlds)

    @classmethod
    def none(cls, scored: Scored, worlds: Worlds) -> "Sampled":
        return cls(*scored, worlds.corrections(scored.plans), np.empty((len(scored.plans), 0)))

    def take(self, rows: NDArray[Any]) -> "Sampled":
        return Sampled(*(each.take(rows, axis=0) for each in self))

    def up_to(self, count: int, worlds: Worlds) -> "Sampled":
        if not (fresh := range(self.samples.shape[1], count)):
            return self
        more = worlds.own_values(self.plans, fresh, self.corrections)
        return self._replace(samples=np.hstack([self.samples, more]))

    def scored(self) -> Scored:
        return Scored(self.plans, np.column_stack([self.screened, self.samples]).mean(axis=1))


class Champion(Planner):
    """A beam search over the whole turn, which spends its time on the plans that may be best.

    Args:
        samples: determinizations that the last few plans are averaged over.
        replies: determinizations in which the next player answers those plans, or 0 for none.
        endgame: how many times wider the beam is on a last turn; with 0 that is like any other.
        expansions: how many times wider it is with an expansion, whose turns have more ways.
        finalists: how many plans that end differently get a closer look; with 0, a quarter of
            `plans` do, even if they end alike.
        seed, width, plans, help, value, evaluator, skills, big_tiles, deny: as for `Planner`.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        samples: int = 40,
        width: int = 256,
        plans: int = 80,
        replies: int = 0,
        endgame: int = 0,
        expansions: int = 1,
        finalists: int = 0,
        help: str = "free",
        value: Value | None = None,
        evaluator: Evaluator | None = None,
        skills: float = HandMadeValue.skills,
        big_tiles: float = HandMadeValue.big_tiles,
        deny: float = HandMadeValue.deny,
    ) -> None:
        super().__init__(
            seed, samples=samples, width=width, plans=plans, help=help, value=value,
            evaluator=evaluator, skills=skills, big_tiles=big_tiles, deny=deny,
        )  # fmt: skip
        self._replies = whole(replies, "replies", 0, 256)
        self._endgame = whole(endgame, "endgame", 0, 16)
        self._expansions = whole(expansions, "expansions", 1, 4)
        self._distinct = whole(finalists, "finalists", 0, 256) > 0
        self._finalists = finalists or max(2, self._plans // 4)
        self._games_at_once = max(1, _PLANS // (4 * self._plans + self._samples + self._replies))

    def _decide(self, batch: GameBatch, rows: list[int], seat: int) -> list[int]:
        games = take(structs_of(batch), rows)
        samples = max(self._samples, self._replies)
        worlds = Worlds.deal(batch.rules, games, self.value, self._seed, samples)
        chosen = self._choose(worlds)
        keys, steps = worlds.expectations(chosen)
        for row, plan, expected, length in zip(rows, chosen, keys, steps[:, 1], strict=True):
            self._remember(row, expected[1:length].tolist(), plan["actions"][1:length].tolist())
        return chosen["actions"][:, 0].tolist()

    def _screened(self, worlds: Worlds) -> Scored:
        times = self._expansions if worlds.rules.ectoplasm or worlds.rules.mandragora else 1
        beam = times * self._width, times * self._plans, self._help_mode, self._hand_made
        return worlds.screen(worlds.list_plans(*beam, endgame=self._endgame))

    def _best_plans(self, worlds: Worlds) -> Scored:
        """The finalists of each game, with their endings."""
        best = self._screened(worlds)
        if self._distinct:
            best = best.best(_ALIKE * self._finalists)
            best = best.take(best.best_rows(1, worlds.outcomes(best.plans)))
        return worlds.with_endings(best.best(self._finalists).plans).best(self._finalists)

    def _choose(self, worlds: Worlds) -> Array:
        """A plan for each game."""
        judge = self._answer if self._replies else self._sample
        return judge(worlds, self._best_plans(worlds)).best(1).plans

    def _sample(self, worlds: Worlds, finalists: Scored) -> Scored:
        """Leave fewer plans while doubling their samples. Those left differ in their first move."""
        quarter, half = math.ceil(self._samples / 4), math.ceil(self._samples / 2)
        sampled = Sampled.none(finalists, worlds).up_to(quarter, worlds)
        sampled = sampled.take(sampled.scored().best_rows(1, worlds.first_moves(sampled.plans)))
        sampled = sampled.take(sampled.scored().best_rows(_RIVALS)).up_to(half, worlds)
        sampled = sampled.take(sampled.scored().best_rows(_RIVALS * 2 // 3))
        return sampled.up_to(self._samples, worlds).scored()

    def _answer(self, worlds: Worlds, finalists: Scored) -> Scored:
        """Correct the sampled values by what the next player's search makes of each plan.

        The value is least sure of what the marbles left behind are good for. The plans are halved
        while their replies are doubled.
        """
        finalists = finalists.take(finalists.best_rows(1, worlds.outcomes(finalists.plans)))
        found, means = Sampled.none(finalists, worlds).up_to(self._samples, worlds).scored()
        values, changes = means.copy(), np.zeros(len(found))
        roots, moves = found["root"], worlds.first_moves(found)
        drawing = worlds.structs[:, 0]["phase"][roots] == DRAWING  # a reply says little of a tile
        left, samples = np.arange(len(found)), range(0)
        for halvings in range(3):
            left = left[Scored(found, values).take(left).best_rows(_ANSWERED >> halvings)]
            samples = range(samples.stop, self._replies >> (2 - halvings))
            firsts = left[np.unique(moves[left], return_index=True)[1]]
            undecided = np.bincount(roots[firsts])[roots[left]] > 1
            if samples and len(rows := left[undecided & ~drawing[left]]):
                changes[rows] += self._changes(worlds, found.take(rows), samples)
                values[rows] = means[rows] + changes[rows] / (samples.stop + _SCEPTICISM)
        return Scored(found, values).take(left)

    def _changes(self, worlds: Worlds, found: Array, samples: range) -> Floats:
        """For each plan, how much the replies in these samples add to its values, in all."""
        leaves = worlds.leaves(found, samples).ravel()
        changes = np.zeros((len(leaves), worlds.rules.players))
        if len(rows := (leaves["phase"] != OVER).nonzero()[0]):
            games = take(leaves, rows)
            before = values_of(worlds.evaluator, batch_of(worlds.rules, games))
            changes[rows] = self._after_reply(worlds.rules, games) - before
        totals = changes.reshape(len(found), len(samples), -1).sum(axis=1)
        return totals[np.arange(len(found)), worlds.movers(found)]

    def _after_reply(self, rules: Rules, games: Array) -> Floats:
        """(games, players) the values after the turn that a small search would play."""
        worlds = Worlds.deal(rules, games, self.value, self._seed, 1)
        found = worlds.list_plans(_REPLY_WIDTH, _REPLY_PLANS, FREE, HandMadeValue())
        values = worlds.values(found, None)[:, 0]
        own = values[np.arange(len(found)), worlds.movers(found)]
        return values[Scored(found, own).best_rows(1)]
