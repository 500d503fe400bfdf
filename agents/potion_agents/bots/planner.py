"""The whole-turn search that `planner`, its styles and `champion` share."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from potion_env import GameBatch
from potion_env._checks import brief, choice, real, whole
from potion_env.engine.state import GAME, TIEBREAK, Array
from potion_env.envs.agent import BatchedAgent

from ..kernels import plans as kernels
from ..kernels.worth import TASTE, leads
from .greedy import Greedy

Value: TypeAlias = Callable[[GameBatch, int], ArrayLike]

_GREEDY = Greedy(0)
_LEVELS, _ENDINGS, _SEEN, _REMEMBERED = 12, 256, 1 << 12, 100_000


@dataclasses.dataclass(frozen=True)
class HandMadeValue:
    """A seat's lead in points, counting unfinished tiles, potions, Pools and sets in progress."""

    skills: float = 1.0  # the weight of Skill tokens and progress toward them
    big_tiles: float = 0.0  # a liking for large recipes
    deny: float = 0.5  # the weight of the next player's best pick

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            real(weight, name, -10, 10)

    def _tastes(self) -> Array:
        return np.array([(self.skills, self.big_tiles, self.deny)], TASTE)

    def __call__(self, leaves: GameBatch, seat: int) -> NDArray[np.float64]:
        values = np.empty(len(leaves))
        seat = whole(seat, "seat", 0, leaves.rules.players - 1)
        leads(leaves._records, seat, self._tastes(), values)
        return values


class _Workspace:
    """The kernels allocate nothing, so a search brings its own memory."""

    def __init__(self, samples: int, width: int, plans: int) -> None:
        self.worlds: Array = np.zeros(samples, GAME)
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
        skills, big_tiles, deny: weights of `HandMadeValue`, which guides the beam and is the default `value`.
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
        self._sizes = (
            whole(samples, "samples", 1, 1024),
            whole(width, "width", 1, 1024),
            whole(plans, "plans", 1, 1024),
        )
        self._habit = kernels.HELP_HABITS.index(choice(help, "help", kernels.HELP_HABITS))
        self._guide = HandMadeValue(skills, big_tiles, deny)
        if not (value is None or callable(value)):
            raise ValueError(f"value must be a function (leaves, seat), not {brief(value)}")
        self.value: Value = self._guide if value is None else value
        self._work: _Workspace | None = None

    def reset(self, seat: int, seed: int | None) -> None:
        super().reset(seat, seed)
        self._seed = self._next_seed()
        self._foreseen: dict[int, int] = {}  # the plan's next action, if nothing new has come up

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_work": None}

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        active = batch._active_column(active) & ~batch.is_over
        masks, keys = batch.action_mask(), batch.keys().tolist()
        obvious = (masks.sum(axis=1) == 1) | (batch._records["phase"] == TIEBREAK)
        actions = _GREEDY.act_batch(batch, active & obvious)
        if len(self._foreseen) > _REMEMBERED:
            self._foreseen.clear()
        for row in (active & ~obvious).nonzero()[0].tolist():
            action = self._foreseen.pop(keys[row], None)
            actions[row] = (
                self._search(batch, row) if action is None or not masks[row, action] else action
            )
        return actions

    def _search(self, batch: GameBatch, row: int) -> int:
        work = self._work = self._work or _Workspace(*self._sizes)
        worlds = work.worlds
        kernels.deal_worlds(batch._records, row, self._seed, worlds)
        # Many plans meet a few worlds, and the few best plans meet them all.
        glance = worlds[: math.ceil(len(worlds) / 4)]
        finalists = 2 + len(glance)
        count = kernels.list_plans(worlds, self._habit, self._guide._tastes(), *work.beam_search)
        if count == 0:
            return _GREEDY.act(batch[row])
        plans = self._best(work.plans[:count], 2 * finalists, glance, batch)
        plans = self._best(plans, min(finalists, _ENDINGS // 8), worlds, batch)
        count = kernels.list_endings(worlds, plans, work.path, work.endings)
        plans = self._best(work.endings[:count], 2 * finalists, glance, batch)
        plans = self._best(plans, 1, worlds, batch)
        steps = kernels.foresee(worlds, plans, work.path, work.keys)
        actions = plans["actions"][0, :steps].tolist()
        self._foreseen.update(zip(work.keys[1:steps].tolist(), actions[1:], strict=True))
        return int(actions[0])

    def _best(self, plans: Array, keep: int, worlds: Array, batch: GameBatch) -> Array:
        if len(plans) <= keep:
            return plans
        leaves = np.empty(len(plans) * len(worlds), GAME)
        kernels.play_plans(worlds, plans, leaves)
        seat = int(worlds["seat"][0])
        values = np.asarray(self.value(GameBatch._of(batch.rules, leaves), seat), np.float64)
        if values.shape != leaves.shape or not np.isfinite(values).all():
            raise ValueError(
                f"value must return {len(leaves)} finite numbers, one per leaf, not {brief(values)}"
            )
        totals = values.reshape(len(plans), len(worlds)).sum(axis=1)
        return plans.take(np.argsort(-totals, kind="stable")[:keep])
