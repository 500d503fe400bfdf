"""Actions by number, by name and decoded."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..engine import numbering
from ..engine.state import (
    BASE_COLOURS,
    BURNERS,
    COLOURS,
    GREEN,
    KINDS,
    MAX_PLAYERS,
    REACH,
    STACKS,
    TRACKS,
    WHITE,
)
from ..tiles import short_kinds
from ..utils.checks import brief, is_whole, tidy

TRACK_NAMES = "abcde"


class IllegalAction(ValueError):
    """A `ValueError` for an action that cannot be played now. Nothing has changed."""


@dataclasses.dataclass(frozen=True)
class Action:
    """An action, decoded. Fields that do not apply to its verb are None or empty.

    Attributes:
        number: its place in `ACTIONS`, and in a mask.
        name: as in "drink wisdom".
        verb: cell, help, drink, done, place, end, keep, opponent, draw, draft or exchange.
        cell: the track and the row, from 0.
        kind: the potion to drink.
        colours: for place, the marble and the hole; for keep, the three marbles; for exchange, the
            one to give and the one to take.
        index: the burner, stack, starter or opponent, from 0.
    """

    number: int
    name: str
    verb: str
    cell: tuple[int, int] | None = None
    kind: str | None = None
    colours: tuple[int, ...] = ()
    index: int | None = None


def _places(marbles: range) -> Iterator[dict[str, Any]]:
    for marble in marbles:
        for burner in range(BURNERS):
            for hole in range(BASE_COLOURS):
                name = f"place {COLOURS[marble]} {burner + 1}"
                name += "" if hole == marble else f" {COLOURS[hole]}"
                yield {"name": name, "verb": "place", "colours": (marble, hole), "index": burner}


def _coloured(verb: str, choices: Any) -> Iterator[dict[str, Any]]:
    for colours in choices:
        name = " ".join([verb, *(COLOURS[colour] for colour in colours)])
        yield {"name": name, "verb": verb, "colours": tuple(map(int, colours))}


def _counted(verb: str, indices: range) -> Iterator[dict[str, Any]]:
    return ({"name": f"{verb} {index + 1}", "verb": verb, "index": index} for index in indices)


def _in_order() -> Iterator[dict[str, Any]]:
    for track in range(TRACKS):
        for row in range(REACH):
            yield {"name": f"{TRACK_NAMES[track]}{row + 1}", "verb": "cell", "cell": (track, row)}
    yield {"name": "help", "verb": "help"}
    yield from ({"name": f"drink {kind}", "verb": "drink", "kind": kind} for kind in KINDS)
    yield {"name": "done", "verb": "done"}
    yield from _places(range(BASE_COLOURS))
    yield {"name": "end", "verb": "end"}
    yield from _coloured("keep", numbering.KEEPS[: numbering.BASE_KEEPS])
    yield from _counted("opponent", range(numbering.BASE_OPPONENTS))
    yield from _counted("draw", range(STACKS))
    yield from _counted("draft", range(numbering.BASE_OFFER))
    # The expansions.
    yield from _coloured("exchange", numbering.EXCHANGES)
    yield from _places(range(WHITE, GREEN + 1))
    yield from _coloured("keep", numbering.KEEPS[numbering.BASE_KEEPS :])
    yield from _counted("opponent", range(numbering.BASE_OPPONENTS, MAX_PLAYERS - 1))
    yield from _counted("draft", range(numbering.BASE_OFFER, 2 * MAX_PLAYERS))


ACTIONS = tuple(Action(number, **fields) for number, fields in enumerate(_in_order()))
NAMES = tuple(action.name for action in ACTIONS)
_NUMBERS = {name: number for number, name in enumerate(NAMES)}


def _usual_name(typed: str) -> str:
    verb, *words = tidy(typed).split() or [""]
    if verb == "drink":
        words = [str(short_kinds(" ".join(words)))]
    if verb == "keep" and set(words) <= set(COLOURS):
        words.sort(key=COLOURS.index)
    if verb == "place" and len(words) == 3 and words[0] == words[2]:
        words.pop()
    return " ".join([verb, *words])


def action_number(action: Any, count: int) -> int:
    """The number of an action given by number or name, in a variant with `count` actions."""
    if isinstance(action, np.ndarray) and action.ndim == 0:
        action = action.item()
    if isinstance(action, Action):
        action = action.number
    if isinstance(action, str):
        number = _NUMBERS.get(_usual_name(action), count)
        if number >= count:
            raise IllegalAction(f"{brief(action)} is not the name of an action in this game")
        return number
    if not is_whole(action):
        raise IllegalAction(f"an action is an integer or a name, not {brief(action)}")
    if not 0 <= action < count:
        raise IllegalAction(f"action {brief(int(action))} is out of range 0-{count - 1}")
    return int(action)
