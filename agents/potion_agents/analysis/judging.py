"""Judging the turns of one record, decision by decision.

Each action is compared with the best one in the same sampled worlds, with the best plan that can
follow each. So a move is judged by what the player had seen when making it.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from potion_env import ACTIONS, Game, Record
from potion_env.spaces.actions import NAMES

from ..search.worlds import Floats
from .decision import DIGITS, Candidate, Decision, standard_error
from .lines import TOP
from .luck import luck
from .story import WITHIN_A_STEP, TurnId, action_named

# The chance of winning, or else the points, that a turn must lose for each grade. Below the first,
# the value network is too often wrong about which of two turns is better.
THRESHOLDS = {"inaccuracy": (0.05, 2.5), "mistake": (0.1, 5.0), "blunder": (0.2, 8.0)}
GRADES = ("good", *THRESHOLDS)
AREAS = "picks", "help", "potions", "placing", "keeping", "draws", "exchanges"

_NOISE = 2  # standard errors: a smaller difference is not counted
_AREA_OF_VERB = {
    "cell": "picks", "help": "help", "drink": "potions", "place": "placing", "end": "keeping",
    "keep": "keeping", "draw": "draws", "draft": "draws",
}  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Turn:
    """One turn of a `Review`. A choice in the draft and a tie-break pick count as turns too.

    Attributes:
        record: which of the reviewed records it is in, from 0.
        first_move: the place of its first action in `record.moves`.
        seat, name: who played it.
        round: counted from 1, with 0 for the draft.
        played: the names of its actions.
        best: a better turn from the same start, or `played` if it lost nothing.
        sequel: how `best` goes on, if it stops early as a `Line` may.
        chance_lost: how much lower the chance of winning is for the player's choices, from 0 to 1.
        points_lost: how much lower the expected margin is.
        grade: "good", "inaccuracy", "mistake" or "blunder".
        areas: `points_lost` by kind of decision: picks, help, potions, placing, keeping, draws
            and exchanges.
        chances: each seat's chance of winning as the turn began, given the best turn.
        luck: what the marbles and tiles that came into view added to each of those.
    """

    record: int
    first_move: int
    seat: int
    name: str
    round: int
    played: list[str]
    best: list[str]
    sequel: list[str]
    chance_lost: float
    points_lost: float
    grade: str
    areas: dict[str, float]
    chances: list[float]
    luck: list[float]


class _Loss(NamedTuple):
    chance: float
    points: float
    area: str
    better: list[str]  # the turn so far, and then the best line
    sequel: list[str]

    @property
    def weight(self) -> float:
        """1 for a loss that is just an inaccuracy."""
        chance, points = THRESHOLDS["inaccuracy"]
        return max(self.chance / chance, self.points / points)


def grade_of(chance_lost: float, points_lost: float) -> str:
    limits = THRESHOLDS.values()
    return GRADES[sum(chance_lost >= chance or points_lost >= points for chance, points in limits)]


def _area(game: Game, played: int, best: int) -> str:
    if game.phase in ("explosiwa", "thriftymind"):
        return "exchanges"
    if game.phase in WITHIN_A_STEP:
        return "help" if game.effect == "help" else "potions"
    # To end a turn too soon is a fault in what was left undone.
    verb = ACTIONS[played].verb
    return _AREA_OF_VERB[ACTIONS[best].verb if verb in ("end", "keep") else verb]


def _beyond_noise(differences: Floats) -> float:
    mean = float(differences.mean())
    return mean if abs(mean) > _NOISE * standard_error(differences) else 0.0


def _shortfall(best: Candidate, played: Candidate, seat: int) -> tuple[float, float]:
    """In chance and in points. Points that were given up for a better chance are no loss."""
    chance = round(_beyond_noise(best.chances[:, seat] - played.chances[:, seat]), DIGITS)
    points = round(_beyond_noise(best.margins[:, seat] - played.margins[:, seat]), 2)
    return (0.0, 0.0) if chance < 0 else (abs(chance), max(0.0, points))


def _losses(decisions: Sequence[Decision], opening: Candidate, actions: list[int]) -> list[_Loss]:
    losses = []
    for step, decision in enumerate(decisions):
        if len(decision.game.legal_actions()) == 1:
            continue
        best = decision.best(TOP)[0] if step else opening
        if best.actions[0] == actions[step]:
            continue
        chance, points = _shortfall(best, decision.best_with(actions[step:]), decision.seat)
        if chance or points:
            moves, sequel = decision.spell_out(best.actions)
            better = [NAMES[action] for action in actions[:step]] + moves
            area = _area(decision.game, actions[step], best.actions[0])
            losses.append(_Loss(chance, points, area, better, sequel))
    return losses


def _better_turn(losses: list[_Loss], played: list[str]) -> tuple[list[str], list[str]]:
    """It departs from the played one at the first loss that is not small beside the largest."""
    largest = max((loss.weight for loss in losses), default=0)
    notable = ((loss.better, loss.sequel) for loss in losses if loss.weight >= largest / 2)
    return next(notable, (played.copy(), []))


def judge(record: Record, seed: int, number: int = 0) -> Iterator[Turn]:
    """The turns of a record, one after another. `number` is its place among the reviewed ones."""
    games, moves = list(record.replay()), record.moves
    for turn, group in itertools.groupby(range(len(moves)), lambda at: TurnId.of(games[at])):
        places = list(group)
        played = [moves[at].name for at in places]
        actions = [action_named(name).number for name in played]
        decisions = [Decision(games[at], seed) for at in places]
        opening = decisions[0].best(TOP)[0]
        losses = _losses(decisions, opening, actions)
        chance_lost = round(min(1.0, sum(loss.chance for loss in losses)), DIGITS)
        points_lost = round(sum((loss.points for loss in losses), 0.0), 2)
        lucks = [luck(games[at], moves[at].name, games[at + 1], seed) for at in places]
        best, sequel = _better_turn(losses, played)
        yield Turn(
            record=number,
            first_move=places[0],
            seat=turn.seat,
            name=record.names[turn.seat],
            round=turn.round,
            played=played,
            best=best,
            sequel=sequel,
            chance_lost=float(chance_lost),
            points_lost=points_lost,
            grade=grade_of(chance_lost, points_lost),
            areas={
                area: round(sum((loss.points for loss in losses if loss.area == area), 0.0), 2)
                for area in AREAS
            },
            chances=opening.chances.mean(axis=0).round(DIGITS).tolist(),
            luck=np.sum(lucks, axis=0).round(DIGITS).tolist(),
        )
