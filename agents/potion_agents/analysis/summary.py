"""What the turns of a review add up to, for each seat and for each name."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arena.statistics import mean_interval, written
from .judging import AREAS, GRADES, Turn


def _totals(turns: Sequence[Turn]) -> dict[str, Any]:
    return {
        "turns": len(turns),
        "grades": {grade: sum(turn.grade == grade for turn in turns) for grade in GRADES},
        "chance_lost": round(sum((turn.chance_lost for turn in turns), 0.0), 3),
        "points_lost": round(sum((turn.points_lost for turn in turns), 0.0), 2),
        "areas": {area: round(sum((t.areas[area] for t in turns), 0.0), 2) for area in AREAS},
    }


def by_seat(number: int, names: Sequence[str], turns: Sequence[Turn]) -> list[dict[str, Any]]:
    """For one record. A seat's luck includes what came into view in the others' turns."""
    return [
        {"record": number, "seat": seat, "name": name}
        | _totals([turn for turn in turns if turn.seat == seat])
        | {"luck": round(sum((turn.luck[seat] for turn in turns), 0.0), 3)}
        for seat, name in enumerate(names)
    ]


def _pooled(games: Sequence[Sequence[dict[str, Any]]], deals: Sequence[bytes]) -> dict[str, Any]:
    """One name's seats, game by game. Games on one deal are not independent: it is the unit."""
    numbers: dict[bytes, int] = {}
    units = [numbers.setdefault(deals[game[0]["record"]], len(numbers)) for game in games]

    def by_deal(values: list[Any]) -> Any:
        return np.bincount(units, values) / np.bincount(units)

    def per_turn(read: Any) -> Any:
        return by_deal([sum(map(read, g)) / sum(seat["turns"] for seat in g) for g in games])

    luck = by_deal([np.mean([seat["luck"] for seat in game]) for game in games])
    return {
        "games": len(games),
        "turns": sum(seat["turns"] for game in games for seat in game),
        "grades": {g: sum(seat["grades"][g] for game in games for seat in game) for g in GRADES},
        "chance_lost_per_turn": written(mean_interval(per_turn(lambda s: s["chance_lost"]))),
        "points_lost_per_turn": written(mean_interval(per_turn(lambda s: s["points_lost"]))),
        "areas_per_turn": {
            area: float(per_turn(lambda s, area=area: s["areas"][area]).mean()) for area in AREAS
        },
        "luck_per_game": written(mean_interval(luck)),
    }


def by_name(seats: Sequence[dict[str, Any]], deals: Sequence[bytes]) -> list[dict[str, Any]]:
    """For all the records; `deals` has each one's start. Seats that had no turn are left out."""
    games: dict[str, dict[int, list[dict[str, Any]]]] = collections.defaultdict(dict)
    for seat in seats:
        if seat["turns"]:
            games[seat["name"]].setdefault(seat["record"], []).append(seat)
    return [{"name": name} | _pooled(list(own.values()), deals) for name, own in games.items()]
