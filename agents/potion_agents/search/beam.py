"""The whole-turn search that `planner`, its styles and `champion` share."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from potion_env import BatchedAgent, GameBatch
from potion_env.batch import batch_of, structs_of
from potion_env.engine.state import GAME, Array
from potion_env.utils.checks import brief, choice, whole

from ..heuristics.greedy import Greedy
from ..heuristics.value import HandMadeValue
from . import beam_kernels as kernels

Value: TypeAlias = Callable[[GameBatch, int], ArrayLike]

_GREEDY = Greedy(0)
_LEAVES = 1024  # about how many to score at once: they should fit the processor's cache
_LEVELS, _ENDINGS, _SEEN, _REMEMBERED = 12, 512, 1 << 12, 100_000


class _Workspace:
    """The kernels allocate nothing, so each search brings its own memory."""

    def __init__(self, width: int, plans: int) -> None:
        self.path: Array = np.zeros(kernels.MAX_DEPTH + 1, kernels.NODE)
        self.plans: Array = np.zeros(_LEVELS * plans + 1, kernels.PLAN)
        self.endings: Array = np.zeros(_ENDINGS, kernels.PLAN)
        self.keys = np.zeros(kernels.MAX_ACTIONS, np.int64)
        self.beam_search = (
            self.path,
            np.zeros(kernels.MAX_DEPTH + 1, np.int64),
            np.zeros(_SEEN, np.int64),
            np.zeros((2, width), kernels.NODE),
            np.zeros(width),
            np.zeros(plans),
            self.plans,
        )


class Planner(BatchedAgent):
    """Lists plans for the whole turn and plays the best on average over determinizations.

    Args:
        samples: determinizations that the finalists are averaged over.
        width: positions that the beam search carries from one move to the next.
        plans: plans of each length that `value` gets to score.
        help: "free" to decide on Little Help, or "never", or "always".
        value: `value(leaves, seat)` gives a number for each game of a batch, higher if better for
            `seat`. Each leaf is over, or at the start of the next player's turn.
        skills, big_tiles, deny: weights of `HandMadeValue`, which guides the beam and is the
            default `value`.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        samples: int = 8,
        width: int = 8,
        plans: int = 24,
        help: str = "free",
        value: Value | None = None,
        skills: float = HandMadeValue.skills,
        big_tiles: float = HandMadeValue.big_tiles,
        deny: float = HandMadeValue.deny,
    ) -> None:
        super().__init__(seed)
        self._samples = whole(samples, "samples", 1, 256)
        self._width, self._plans = whole(width, "width", 1, 1024), whole(plans, "plans", 1, 256)
        self._glance = math.ceil(samples / 4)
        self._finalists = min(2 + self._glance, 16)
        self._together = max(1, _LEAVES // (4 * plans * self._glance))
        self._habit = kernels.HELP_HABITS.index(choice(help, "help", kernels.HELP_HABITS))
        self._guide = HandMadeValue(skills, big_tiles, deny)
        if not (value is None or callable(value)):
            raise ValueError(f"value must be a function (leaves, seat), not {brief(value)}")
        self.value: Value = self._guide if value is None else value

    def reset(self, seat: int, seed: int | None) -> None:
        super().reset(seat, seed)
        self._seed = self.next_seed()
        self._foreseen: dict[int, int] = {}  # the plan's next action, if nothing new has come up

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        active = self.to_play(batch, active)
        masks, keys = batch.action_mask(), batch.keys().tolist()
        obvious = (masks.sum(axis=1) == 1) | (batch.phase == "tiebreak")
        actions = _GREEDY.act_batch(batch, active & obvious)
        seats = batch.current_player.tolist()
        undecided: dict[int, list[int]] = {}  # by seat
        for row in active.nonzero()[0].tolist():
            planned = self._recall(row, keys[row])
            if planned >= 0 and masks[row, planned]:
                actions[row] = planned
            elif obvious[row]:
                self._remember(row, [], [])
            else:
                undecided.setdefault(seats[row], []).append(row)
        for seat, rows in undecided.items():
            for start in range(0, len(rows), self._together):
                some = rows[start : start + self._together]
                actions[some] = self._decide(batch, some, seat)
        return actions

    def _recall(self, row: int, key: int) -> int:
        """The next action of an earlier plan, if nothing new has come into view; else -1."""
        return self._foreseen.pop(key, -1)

    def _remember(self, row: int, keys: list[int], actions: list[int]) -> None:
        if len(self._foreseen) > _REMEMBERED:
            self._foreseen.clear()
        self._foreseen.update(zip(keys, actions, strict=True))

    def _decide(self, batch: GameBatch, rows: list[int], seat: int) -> list[int]:
        """Search several games side by side, so that each call of `value` gets many leaves."""
        work = _Workspace(self._width, self._plans)
        tastes = self._guide._tastes()
        worlds = np.empty((len(rows), self._samples), GAME)
        plans = []
        for row, own in zip(rows, worlds, strict=True):
            kernels.deal_worlds(structs_of(batch), row, self._seed, own)
            count = kernels.list_plans(own, self._habit, tastes, *work.beam_search)
            plans.append(work.plans.take(np.arange(count)))

        def shortlist(plans: list[Array], keep: int) -> list[Array]:
            """Many plans meet a few worlds, and the best of those meet them all."""
            if self._samples > 1:
                plans = self._best(
                    plans, 2 * self._finalists, worlds[:, : self._glance], batch, seat
                )
            return self._best(plans, keep, worlds, batch, seat)

        endings = []
        for own, best in zip(worlds, shortlist(plans, self._finalists), strict=True):
            count = kernels.list_endings(own, best, work.path, work.endings)
            endings.append(work.endings.take(np.arange(count)))
        actions = []
        for row, own, plan in zip(rows, worlds, shortlist(endings, 1), strict=True):
            steps = kernels.foresee(own, plan, work.path, work.keys) if len(plan) else 0
            first, *rest = (
                plan["actions"][0, :steps].tolist() if steps else [_GREEDY.act(batch[row])]
            )
            self._remember(row, work.keys[1:steps].tolist(), rest)
            actions.append(first)
        return actions

    def _best(
        self, plans: list[Array], keep: int, worlds: Array, batch: GameBatch, seat: int
    ) -> list[Array]:
        """For each game, the plans of highest mean value over its worlds."""
        samples, parts, total = worlds.shape[1], {}, 0
        for game, own in enumerate(plans):
            if len(own) > keep:
                parts[game] = slice(total, total := total + len(own) * samples)
        if not parts:
            return plans
        leaves = np.empty(total, GAME)
        for game, part in parts.items():
            kernels.play_plans(worlds[game], plans[game], leaves[part])
        values = np.asarray(self.value(batch_of(batch.rules, leaves), seat), np.float64)
        if values.shape != (total,) or not np.isfinite(values).all():
            raise ValueError(
                f"value must return {total} finite numbers, one per leaf, not {brief(values)}"
            )
        best = plans.copy()
        for game, part in parts.items():
            ranks = (-values[part].reshape(-1, samples).sum(axis=1)).argsort(kind="stable")
            best[game] = plans[game].take(ranks[:keep])
        return best
