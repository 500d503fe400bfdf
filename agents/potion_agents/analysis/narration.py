"""What an action did, in the game's words. It is read from the boards before and after it."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from potion_env import COLOURS, Action, Desk, Game, Tile
from potion_env.render.pieces import marbles_of
from potion_env.spaces.actions import NAMES

_PAST = {
    "ask": "asked", "decline": "declined", "draft": "drafted", "draw": "drew", "drink": "drank",
    "earn": "earned", "end": "ended", "finish": "finished", "give": "gave", "keep": "kept",
    "pick": "picked", "put": "put", "repeat": "repeated", "return": "returned", "take": "took",
}  # fmt: skip


class Words(NamedTuple):
    """Some text, and the colour of marble or the kind of potion that it names, if any."""

    text: str
    marble: int | None = None
    kind: str | None = None


@dataclasses.dataclass(frozen=True)
class Event:
    """As in "put", "2 red and 1 blue", " on Wisdom"."""

    verb: str
    marbles: tuple[int, ...] = ()  # colours, one for each marble
    rest: tuple[Words, ...] = ()

    def words(self, past: bool) -> list[Words]:
        words, colours = [Words(f"{_PAST[self.verb] if past else self.verb} ")], set(self.marbles)
        for place, colour in enumerate(sorted(colours)):
            if place:
                words.append(Words(" and " if place == len(colours) - 1 else ", "))
            words.append(Words(f"{self.marbles.count(colour)} {COLOURS[colour]}", marble=colour))
        return [*words, *self.rest]


def _potion(kind: str) -> Words:
    return Words(kind.capitalize(), kind=kind)


def _taking_tile(verb: str, tile: Tile | None) -> Event:
    assert tile is not None
    return Event(verb, rest=(_potion(tile.kind), Words(f" worth {tile.points}")))


def haul(before: Desk, after: Desk) -> tuple[int, ...]:
    """The marbles that a pick took, though some may have gone straight onto tiles."""
    gained = np.subtract(after.held, before.held)
    for old, new in zip(before.brewing, after.brewing, strict=True):
        if old:
            gained[: len(old.needs)] += np.subtract(old.needs, new.needs if new else 0)
    return marbles_of(gained.tolist())


def _marking(before: Game, action: Action) -> Event:
    cells = sorted([*before.marks, *[action.number] * (action.verb == "cell")])
    colours = tuple(int(before.visible_tracks[before.actions[cell].cell]) for cell in cells)
    where = Words(f" from {' '.join(NAMES[cell] for cell in cells)}")
    return Event("return" if before.effect == "lavamancing" else "take", colours, (where,))


def _choice(before: Game, action: Action, after: Game, names: Sequence[str]) -> Iterator[Event]:
    seat, index = before.current_player, action.index or 0
    desk = before.desks[seat]
    match action.verb:
        case "cell" | "done" if before.effect:
            if not after.effect:
                yield _marking(before, action)
        case "cell":
            yield Event("pick", rest=(Words(action.name),))
            yield Event("take", haul(desk, after.desks[seat]))
        case "done":
            if before.phase != "prismatic":
                yield Event("decline", rest=(Words("the Exchange"),))
        case "help":
            yield Event("ask", rest=(Words("for Little Help"),))
        case "drink":
            verb = "repeat" if before.phase == "sands" else "drink"
            yield Event(verb, rest=(_potion(action.kind or ""),))
        case "place":
            burner = desk.brewing[index]
            assert burner is not None
            yield Event("put", action.colours[:1], (Words(" on "), _potion(burner.tile.kind)))
        case "end" | "keep":
            kept = action.colours or marbles_of(desk.held)
            yield Event("keep", kept) if kept else Event("end", rest=(Words("the turn"),))
        case "opponent":
            victim = victim_of(before, action)
            pool = marbles_of(before.desks[victim].held)
            yield Event("take", pool, (Words(f" from {names[victim]}"),))
        case "exchange":
            taken = Words(f"1 {COLOURS[action.colours[1]]}", marble=action.colours[1])
            yield Event("give", action.colours[:1], (Words(" for "), taken))
        case "draw":
            yield _taking_tile("draw", before.stack_tops[index])
        case "draft":
            yield _taking_tile("draft", before.offer[index])
        case _:
            raise ValueError(f"unknown action {action.name!r}")


def victim_of(game: Game, action: Action) -> int:
    """The seat that an `opponent` action names."""
    return (game.current_player + (action.index or 0) + 1) % game.rules.players


def gains(before: Desk, after: Desk) -> Iterator[Event]:
    """What came by itself: finished potions and Skill tokens."""
    for tile in after.completed[len(before.completed) :]:
        yield Event("finish", rest=(_potion(tile.kind), Words(f" for {tile.points}")))
    if tokens := after.skills - before.skills:
        what = "a Skill token" if tokens == 1 else f"{tokens} Skill tokens"
        yield Event("earn", rest=(Words(what),))


def events(before: Game, action: Action, after: Game, names: Sequence[str]) -> list[Event]:
    """Those of the player who moved. A mark that leaves more to mark has none."""
    seat = before.current_player
    return [*_choice(before, action, after, names), *gains(before.desks[seat], after.desks[seat])]
