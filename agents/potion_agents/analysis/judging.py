"""Judging the turns of one record, from its last decision back to its first.

Each action is compared with the best one in the same sampled worlds, with the best plan that can
follow each. So a move is judged by what the player had seen when making it. All the figures come
from one account: the chance before an action, less its loss, plus its luck, is the chance after it.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from potion_env import ACTIONS, Game, GameBatch, Record
from potion_env.engine.api import margin

from ..evaluator import results_of
from ..search.worlds import Floats
from .decision import DIGITS, Candidate, Decision, Spelled, standard_error
from .lines import TOP
from .story import WITHIN_A_STEP, TurnId, action_named

# The chance of winning, or else the points, that a turn must lose for each grade. Below the first,
# the value network is too often wrong about which of two turns is better.
THRESHOLDS = {"inaccuracy": (0.05, 2.5), "mistake": (0.1, 5.0), "blunder": (0.2, 8.0)}
GRADES = ("good", *THRESHOLDS)
AREAS = "picks", "help", "potions", "placing", "keeping", "draws", "exchanges"

_NOISE = 2  # standard errors: a smaller difference is not counted
_CLEARLY = 0.01  # a chance that is so much higher makes up for any points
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
        luck: what was added to each of those when marbles and tiles came into view. The mover's
            chance, less `chance_lost`, plus this, is their chance as the next turn begins.
        gamble: that of `best`, as for a `Line`.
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
    gamble: float = 0.0


class _Outlook(NamedTuple):
    """What each seat can expect."""

    chances: Floats
    margins: Floats

    @classmethod
    def of(cls, plan: Candidate) -> Self:
        return cls(plan.chances.mean(axis=0), plan.margins.mean(axis=0))

    def raised(self, best: "_Outlook", seat: int, gains: tuple[float, float]) -> "_Outlook":
        """Moved towards `best` until the seat has gained so much chance, and so many points."""
        moved = (
            own + (goal - own) * gain / max(gain, goal[seat] - own[seat]) if gain else own
            for own, goal, gain in zip(self, best, gains, strict=True)
        )
        return _Outlook(*moved)


class _Loss(NamedTuple):
    chance: float
    points: float
    area: str
    better: Spelled  # the turn so far, and then the best line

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


def _in_hindsight(
    lost: tuple[float, float], best: _Outlook, later: _Outlook, seat: int
) -> tuple[float, float]:
    """A later search that knows no more may have found more in the action than this one did."""
    chance, points = (float(x[seat] - y[seat]) for x, y in zip(best, later, strict=True))
    if chance < -_CLEARLY:
        return 0.0, 0.0
    return float(np.clip(chance, 0, lost[0])), float(np.clip(points, 0, lost[1]))


def _at_the_end(games: list[Game], moves: list[str], seed: int) -> _Outlook | None:
    """Where a record breaks off, a search is needed only to tell the luck of its last move."""
    if (game := games[-1]).is_over:
        scores, [shares] = np.array(game.scores, float), results_of(GameBatch.from_games([game]))
        return _Outlook(shares, margin(scores, scores.sum(), len(scores)))
    if moves and Decision(games[-2], seed).reveals(action_named(moves[-1]).number):
        return _Outlook.of(Decision(game, seed).best(TOP)[0])
    return None


def _judge_turn(
    games: list[Game], played: list[str], outlook: _Outlook | None, seed: int
) -> tuple[_Outlook, list[_Loss], Floats]:
    """From the games before its moves and any outlook after them: that before, losses and luck."""
    actions, seat = [action_named(name).number for name in played], games[0].current_player
    losses, luck = [], np.zeros(games[0].rules.players)
    onward: list[int] = []  # the best plan that is known from the next decision
    for step in reversed(range(len(actions))):
        decision, action = Decision(games[step], seed), actions[step]
        reveals = decision.reveals(action)
        if outlook and not reveals and len(games[step].legal_actions()) == 1:
            onward = [action, *onward]
            continue
        best = decision.best(TOP)[0]
        is_best = best.actions[0] == action
        plans = [best if is_best else decision.best_with(action)]
        plans += map(decision.valued, (actions[step:], [action, *onward]) if onward else ())
        chosen = max(plans, key=lambda plan: plan.standing(seat))
        lost = (0.0, 0.0) if is_best else _shortfall(best, chosen, seat)
        if outlook and not reveals:
            lost = _in_hindsight(lost, _Outlook.of(best), outlook, seat)
        else:
            expected = _Outlook.of(chosen)
            luck += (outlook or expected).chances - expected.chances
            outlook = expected
        if any(lost):
            line, area = decision.spell_out(best), _area(games[step], action, best.actions[0])
            losses.append(_Loss(*lost, area, line._replace(moves=played[:step] + line.moves)))
        outlook = outlook.raised(_Outlook.of(best), seat, lost)
        onward = (best if any(lost) else chosen).actions
    assert outlook is not None
    return outlook, losses[::-1], luck


def _better_turn(losses: list[_Loss], played: list[str]) -> Spelled:
    """It departs from the played one at the first loss that is not small beside the largest."""
    largest = max((loss.weight for loss in losses), default=0)
    notable = (loss.better for loss in losses if loss.weight >= largest / 2)
    return next(notable, Spelled(played.copy(), [], 0.0))


def judge(record: Record, seed: int, number: int = 0) -> Iterator[Turn]:
    """The turns of a record, the last one first. `number` is its place among the reviewed ones."""
    games, moves = list(record.replay()), [move.name for move in record.moves]
    groups = itertools.groupby(range(len(moves)), lambda at: TurnId.of(games[at]))
    outlook = _at_the_end(games, moves, seed)
    for turn, places in reversed([(turn, list(group)) for turn, group in groups]):
        played = [moves[at] for at in places]
        outlook, losses, luck = _judge_turn([games[at] for at in places], played, outlook, seed)
        areas = {a: round(sum((x.points for x in losses if x.area == a), 0.0), 2) for a in AREAS}
        chance_lost = round(min(1.0, sum((loss.chance for loss in losses), 0.0)), DIGITS)
        points_lost = round(sum(areas.values()), 2)
        better = _better_turn(losses, played)
        yield Turn(
            record=number,
            first_move=places[0],
            seat=turn.seat,
            name=record.names[turn.seat],
            round=turn.round,
            played=played,
            best=better.moves,
            sequel=better.sequel,
            chance_lost=chance_lost,
            points_lost=points_lost,
            grade=grade_of(chance_lost, points_lost),
            areas=areas,
            chances=outlook.chances.round(DIGITS).tolist(),
            luck=luck.round(DIGITS).tolist(),
            gamble=better.gamble,
        )
