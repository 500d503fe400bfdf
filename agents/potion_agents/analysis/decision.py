"""The search behind `analyse` and `review`: `champion`'s, made wider and keeping its rivals."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from potion_env import ACTIONS, Game, GameBatch
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import GAME, OTHER, Array, margin, take
from potion_env.spaces.actions import NAMES

from ..heuristics.value import HandMadeValue
from ..loading import load_built_in
from ..models.value_network_v3 import LearnedValueV3
from ..search import plans
from ..search.beam import Planner
from ..search.beam_kernels import FREE
from ..search.champion import Sampled
from ..search.worlds import Floats, Scored, Worlds, actions_of
from .story import TurnId, action_named

ADVISER = "champion"
SAMPLES = 128  # worlds that the last plans are valued in
DIGITS = 3  # of a chance of winning; between plans that agree in these, the margin decides

_WIDTH, _PLANS, _ENDGAME = 384, 96, 4  # of the beam
_FINALISTS, _ENDINGS = 28, 56  # the plans that get their endings; the ended ones that are sampled
_HALVINGS = (12, 12), (36, 4)  # after so many samples, so many plans are left
# The last plans are valued in worlds that had no say in choosing them, or a lucky one would win.
_FRESH = range(_HALVINGS[-1][0], _HALVINGS[-1][0] + SAMPLES)
_HOPED_FOR = 0.05, 2.5  # a plan is a gamble if hidden marbles add so much chance, or points
_CHECKED = 512  # worlds in which a line must hold
_LONG_GAME = 12  # rounds, between good players
_DESK_FIELDS = "score", "completed", "drunk", "held", "tile", "needs"


@functools.cache
def advisers_value() -> LearnedValueV3:
    return cast(LearnedValueV3, cast(Planner, load_built_in(ADVISER)).value)


def standard_error(samples: Floats) -> float:
    return float(samples.std(ddof=1) / math.sqrt(len(samples)))


def desk_rows(games: Array, seat: int) -> NDArray[np.int64]:
    """(games, some) numbers that are the same where the seat has the same on its desk."""
    return np.column_stack([games["desks"][name][:, seat] for name in _DESK_FIELDS])


def _numbered(rows: NDArray[Any]) -> NDArray[np.intp]:
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


def _plans_of(*turns: Sequence[int]) -> Array:
    found = np.zeros(len(turns), plans.PLAN)
    for plan, actions in zip(found, turns, strict=True):
        actions = actions[: plans.MAX_ACTIONS]
        plan["length"], plan["actions"][: len(actions)] = len(actions), actions
    return found


def _every_way(game: Game) -> Iterator[list[int]]:
    """To play a turn of the draft, which has one or two choices, or a tie-break pick."""
    for action in game.legal_actions():
        after = game.copy()
        after.play(action)
        goes_on = TurnId.of(after) == TurnId.of(game)
        yield from ([action, *rest] for rest in (_every_way(after) if goes_on else [[]]))


def _shortlist(
    scored: Scored, groups: NDArray[np.intp], most: int, variety: int
) -> NDArray[np.intp]:
    """The rows of the best plans, and of the leaders of the `variety` best groups."""
    leaders = scored.best_rows(1, groups)
    return np.union1d(scored.best_rows(most), leaders[scored.take(leaders).best_rows(variety)])


class Candidate(NamedTuple):
    """A plan, with what it leads to in each world."""

    actions: list[int]
    chances: Floats  # (samples, players)
    margins: Floats  # (samples, players)

    def standing(self, seat: int) -> tuple[float, float]:
        """The mean chance and margin. The higher pair is the better plan."""
        chance, points = self.chances[:, seat].mean(), self.margins[:, seat].mean()
        return round(float(chance), DIGITS), float(points)


class Spelled(NamedTuple):
    """A plan as it is told. `Line` explains the parts."""

    moves: list[str]
    sequel: list[str]
    gamble: float


class Decision:
    """A game that is not over, as the player to move sees it."""

    def __init__(self, game: Game, seed: int) -> None:
        self.game, self.seat = game, game.current_player
        advisers_value().accept(game.rules)
        if game.rules.max_rounds - game.round < _LONG_GAME and not game.is_last_round:
            warnings.warn(
                f"the game stops after round {game.rules.max_rounds} with no winner, "
                "but the chances and points are those of a game that is played to its end",
                stacklevel=1,
            )
        structs = structs_of(GameBatch.from_games([game]))
        self._worlds = Worlds.deal(game.rules, structs, advisers_value(), seed, _CHECKED)
        self._turn, self._world = TurnId.of(game), game.determinize(0)

    def best(self, variety: int) -> list[Candidate]:
        """Plans, best first. At least `variety` of them leave different desks, if so many can."""
        if self._turn.phase != "turn":
            return self._ranked(_plans_of(*_every_way(self._world)))
        found = self._worlds.list_plans(_WIDTH, _PLANS, FREE, HandMadeValue(), _ENDGAME)
        return self._ranked(self._narrowed(found, variety))

    def best_with(self, first: int) -> Candidate:
        """The best plan that starts with this action."""
        if self._turn.phase != "turn":
            ways = [way for way in _every_way(self._world) if way[0] == first]
            return self._ranked(_plans_of(*ways))[0]
        after = self._blind(_plans_of([first]), 1)
        if self._has_ended(after):
            return self.valued([first])
        # From the blind game, the search cannot use what the action brought into view.
        onward = dataclasses.replace(self._worlds, structs=after[None])
        found = onward.list_plans(_WIDTH, _PLANS, FREE, HandMadeValue(), _ENDGAME)
        found = found[found["length"] < plans.MAX_ACTIONS - plans.ENDING_ACTIONS]  # room for it
        found["actions"] = np.roll(found["actions"], 1, axis=1)
        found["actions"][:, 0] = first
        found["length"] += 1
        return self._ranked(self._narrowed(found, 1))[0]

    def valued(self, actions: Sequence[int]) -> Candidate:
        """A plan that was found elsewhere."""
        return self._ranked(_plans_of(actions))[0]

    def reveals(self, action: int) -> bool:
        """Whether the players then see something that they could not foresee."""
        batch = batch_of(self.game.rules, take(self._worlds.structs[0], range(_CHECKED)))
        batch.play(np.full(_CHECKED, action))
        return len(np.unique(batch.keys())) > 1

    def boards(self, moves: Sequence[str]) -> list[Game]:
        """The game now and after each move, in which no marble comes into view."""
        plan = _plans_of([action_named(move).number for move in moves])
        blind = self._blind(plan, len(moves))
        # With two dispensers, the blind game lets returned marbles land where a sample put them.
        blind["tracks"][:, OTHER] = self._worlds.structs[0, 0]["tracks"][OTHER]
        return [self.game, *batch_of(self.game.rules, blind)]

    def spell_out(self, plan: Candidate) -> Spelled:
        actions = plan.actions.copy()
        if ACTIONS[actions[-1]].verb == "draw" and actions[-2:] == [actions[-1]] * 2:
            actions.pop()  # the second tile of that stack is still buried
        holding, joined = self._surprises(actions)
        names, count = [NAMES[action] for action in actions], holding.min()
        return Spelled(names[:count], names[count:], self._gamble(plan, joined))

    def _surprises(self, actions: list[int]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """For each world: how many actions it takes to turn out otherwise than the blind game,
        and whether that is because hidden marbles join in."""
        blind = self._blind(_plans_of(actions), len(actions))
        worlds, rules = take(self._worlds.structs[0], range(_CHECKED)), self.game.rules
        holding, joined = np.zeros(_CHECKED, np.intp), np.zeros(_CHECKED, np.bool_)
        alike = np.ones(_CHECKED, np.bool_)
        for step, action in enumerate(actions):
            alike &= batch_of(rules, worlds).action_mask()[:, action]
            holding += alike
            batch_of(rules, worlds).play(np.full(_CHECKED, action), alike)
            expected = blind[step : step + 1]
            differs = (desk_rows(worlds, self.seat) != desk_rows(expected, self.seat)).any(axis=1)
            joined |= alike & differs & (ACTIONS[action].verb in ("cell", "done"))
            alike &= ~differs & (worlds["phase"] == expected["phase"])
        return holding, joined

    def _gamble(self, plan: Candidate, joined: NDArray[np.bool_]) -> float:
        """The chance that hidden marbles join in, if the plan is clearly worse without them."""
        plain = ~joined[_FRESH]
        if plain.all() or not plain.any():
            return 0.0
        hoped = (x[:, self.seat].mean() - x[plain, self.seat].mean() for x in plan[1:])
        counts = any(gain >= limit for gain, limit in zip(hoped, _HOPED_FOR, strict=True))
        return round(float(joined.mean()), 2) * counts

    def _has_ended(self, struct: Array) -> bool:
        return TurnId.of(batch_of(self.game.rules, struct)[0]) != self._turn

    def _blind(self, plan: Array, steps: int) -> Array:
        games = np.empty(steps, GAME)
        plans.play_blind(self._worlds.structs, plan, np.empty(1, plans.NODE), games)
        return games

    def _by_desk(self, found: Array) -> NDArray[np.intp]:
        """A number for each plan, which is the same for those that leave the player the same."""
        return _numbered(desk_rows(self._worlds.leaves(found, range(1), True)[:, 0], self.seat))

    def _narrowed(self, found: Array, variety: int) -> Array:
        """The few plans, ended, that deserve all the samples."""
        worlds, groups = self._worlds, self._by_desk(found)
        rows = _shortlist(worlds.screen(found), groups, _FINALISTS, 3 * variety)
        ended, parents = worlds.endings(found.take(rows))
        only_endings = len(found) == 1
        groups = self._by_desk(ended.plans) if only_endings else groups[rows][parents]
        rows = ended.best_rows(max(2, _ENDINGS // len(rows), variety * only_endings), parents)
        sampled, groups = Sampled.none(ended.take(rows), worlds), groups[rows]
        for samples, left in _HALVINGS:
            sampled = sampled.up_to(samples, worlds)
            rows = _shortlist(sampled.scored(), groups, left, 2 * variety)
            sampled, groups = sampled.take(rows), groups[rows]
        return sampled.plans

    def _ranked(self, found: Array) -> list[Candidate]:
        candidates, rules = [], self.game.rules
        for plan, correction in zip(found, self._worlds.corrections(found), strict=True):
            leaves = self._worlds.leaves(plan[None], _FRESH)[0]
            value = advisers_value()._given(correction[None])
            chances, centred = value.estimate(batch_of(rules, leaves))
            margins = margin(centred, 0, rules.players)
            candidates.append(Candidate(actions_of(plan), chances, margins))
        return sorted(candidates, key=lambda each: each.standing(self.seat), reverse=True)
