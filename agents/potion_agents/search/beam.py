"""The whole-turn search that `planner`, its styles and `champion` share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, GameBatch
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import GAME, Array
from potion_env.utils.checks import choice, whole

from ..evaluator import Evaluator, Value, as_evaluator, require_evaluator, values_of
from ..heuristics.greedy import Greedy
from ..heuristics.value import HandMadeValue
from . import beam_kernels as kernels

_GREEDY = Greedy(0)
_LEAVES = 1024  # about how many to evaluate at once: they should fit the processor's cache
_LEVELS, _ENDINGS, _SEEN, _REMEMBERED = 12, 512, 1 << 12, 100_000


class _Workspace:
    """The kernels allocate nothing, so each search brings its own memory."""

    def __init__(self, width: int, plans: int) -> None:
        self.path: Array = np.zeros(kernels.MAX_DEPTH + 1, kernels.NODE)
        self.plans: Array = np.zeros(_LEVELS * plans + 1, kernels.PLAN)
        self.endings: Array = np.zeros(_ENDINGS, kernels.PLAN)
        self.keys = np.zeros(kernels.MAX_ACTIONS, np.int64)
        self.beam_search = {
            "path": self.path,
            "tried": np.zeros(kernels.MAX_DEPTH + 1, np.int64),
            "seen": np.zeros(_SEEN, np.int64),
            "beams": np.zeros((2, width), kernels.NODE),
            "beam_priorities": np.zeros(width),
            "plan_priorities": np.zeros(plans),
            "plans": self.plans,
        }


class Planner(BatchedAgent):
    """A beam search over the whole turn. It plays the plan that is best on average.

    Args:
        seed: of its determinizations.
        samples: determinizations that the best plans are averaged over.
        width: positions that the beam carries from one move to the next.
        plans: plans of each length that are evaluated.
        help: "free" to decide on Little Help, or "never", or "always".
        value: a function `value(leaves, seat)` that gives (games,) numbers, higher if better for
            `seat`. Each leaf is over, or at the start of the next player's turn.
        evaluator: an `Evaluator`, in place of `value`.
        skills, big_tiles, deny: settings of the `HandMadeValue` that orders the beam. It also
            evaluates the leaves if neither `value` nor `evaluator` is given.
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
        evaluator: Evaluator | None = None,
        skills: float = HandMadeValue.skills,
        big_tiles: float = HandMadeValue.big_tiles,
        deny: float = HandMadeValue.deny,
    ) -> None:
        super().__init__(seed)
        self._samples = whole(samples, "samples", 1, 256)
        self._width, self._plans = whole(width, "width", 1, 1024), whole(plans, "plans", 1, 256)
        self._first_pass_samples = math.ceil(samples / 4)
        self._finalists = min(2 + self._first_pass_samples, 16)
        self._games_at_once = max(1, _LEAVES // (4 * plans * self._first_pass_samples))
        self._help_mode = kernels.HELP_MODES.index(choice(help, "help", kernels.HELP_MODES))
        self._hand_made = HandMadeValue(skills, big_tiles, deny)
        if value is not None:
            if evaluator is not None:
                raise ValueError("give value or evaluator, not both")
            evaluator = as_evaluator(value)
        self.value = self._hand_made if evaluator is None else require_evaluator(evaluator)

    def reset(self, seat: int, seed: int | None) -> None:
        """Forget its plans, and seed its determinizations."""
        super().reset(seat, seed)
        self._seed = self.next_seed()
        self._planned: dict[int, int] = {}  # the next action, by the key that a plan expects

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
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
            for start in range(0, len(rows), self._games_at_once):
                some = rows[start : start + self._games_at_once]
                actions[some] = self._decide(batch, some, seat)
        return actions

    def _recall(self, row: int, key: int) -> int:
        """The next action of an earlier plan, if nothing new has come into view; else -1."""
        return self._planned.pop(key, -1)

    def _remember(self, row: int, keys: list[int], actions: list[int]) -> None:
        if len(self._planned) > _REMEMBERED:
            self._planned.clear()
        self._planned.update(zip(keys, actions, strict=True))

    def _decide(self, batch: GameBatch, rows: list[int], seat: int) -> list[int]:
        """Search several games side by side, so that each evaluation gets many leaves."""
        work = _Workspace(self._width, self._plans)
        coefficient_rows = self._hand_made._coefficients()
        samples = np.empty((len(rows), self._samples), GAME)
        plans = []
        for row, own in zip(rows, samples, strict=True):
            kernels.determinize_samples(structs_of(batch), row, self._seed, own)
            count = kernels.list_plans(own, self._help_mode, coefficient_rows, **work.beam_search)
            plans.append(work.plans.take(np.arange(count)))

        def shortlist(plans: list[Array], keep: int) -> list[Array]:
            """Score all plans on a few samples, then the best of them on all samples."""
            if self._samples > 1:
                plans = self._best(
                    plans, 2 * self._finalists, samples[:, : self._first_pass_samples], batch, seat
                )
            return self._best(plans, keep, samples, batch, seat)

        endings = []
        for own, best in zip(samples, shortlist(plans, self._finalists), strict=True):
            count = kernels.list_endings(own, best, work.path, work.endings)
            endings.append(work.endings.take(np.arange(count)))
        actions = []
        for row, own, plan in zip(rows, samples, shortlist(endings, 1), strict=True):
            steps = kernels.expected_keys(own, plan, work.path, work.keys) if len(plan) else 0
            first, *rest = (
                plan["actions"][0, :steps].tolist() if steps else [_GREEDY.act(batch[row])]
            )
            self._remember(row, work.keys[1:steps].tolist(), rest)
            actions.append(first)
        return actions

    def _best(
        self, plans: list[Array], keep: int, samples: Array, batch: GameBatch, seat: int
    ) -> list[Array]:
        """For each game, the plans of highest mean value over its samples."""
        count, parts, total = samples.shape[1], {}, 0
        for game, own in enumerate(plans):
            if len(own) > keep:
                parts[game] = slice(total, total := total + len(own) * count)
        if not parts:
            return plans
        leaves = np.empty(total, GAME)
        for game, part in parts.items():
            kernels.play_plans(samples[game], plans[game], leaves[part])
        games = batch_of(batch.rules, leaves)
        if type(self.value) is HandMadeValue:  # it can spare itself the other seats
            values = self.value(games, seat)
        else:
            values = values_of(self.value, games)[:, seat]
        best = plans.copy()
        for game, part in parts.items():
            ranks = (-values[part].reshape(-1, count).sum(axis=1)).argsort(kind="stable")
            best[game] = plans[game].take(ranks[:keep])
        return best
