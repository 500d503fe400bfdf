"""Read-only views of a player's desk, for hand-written strategies and for drawing."""

import dataclasses

from .engine import bag
from .engine.state import BASE_COLOURS, BURNERS, KINDS, NO_TILE, Struct
from .rules import Rules
from .tiles import Tile


@dataclasses.dataclass(frozen=True)
class Burner:
    """A tile that is being brewed.

    Attributes:
        tile: the tile.
        needs: its empty holes, for the four base colours.
        holds: the marbles on it, by colour.
        green_layers: the colours of the layers that hold greens.
    """

    tile: Tile
    needs: tuple[int, ...]
    holds: tuple[int, ...]
    green_layers: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Desk:
    """A player's desk, from `Game.desks`.

    Attributes:
        brewing: the two burners, None where empty.
        held: the marbles in hand and Pool, by colour.
        completed: the finished tiles, in order of completion.
        ready: the kinds of the potions that are not yet drunk.
        drunk: the kinds of those that are.
        helps: Little Help tokens.
        skills: Skill tokens.
        score: points so far.
    """

    brewing: tuple[Burner | None, ...]
    held: tuple[int, ...]
    completed: tuple[Tile, ...]
    ready: tuple[str, ...]
    drunk: tuple[str, ...]
    helps: int
    skills: int
    score: int

    @property
    def needs(self) -> tuple[int, ...]:
        """Empty holes that a marble can match, on both burners, by colour as in `held`."""
        burners = [burner for burner in self.brewing if burner]
        return tuple(
            sum(b.needs[c] for b in burners if c < BASE_COLOURS and c not in b.green_layers)
            for c in range(len(self.held))
        )


def members(bits: int) -> tuple[int, ...]:
    """The members of a set held as bits."""
    return tuple(member for member in range(int(bits).bit_length()) if (int(bits) >> member) & 1)


def kind_names(kinds: int) -> tuple[str, ...]:
    """A name for every item in a bag of kinds."""
    counts = bag.unpack(kinds, len(KINDS))
    return tuple(kind for kind, count in zip(KINDS, counts, strict=True) for _ in range(count))


def _burner(desk: Struct, burner: int, rules: Rules) -> Burner | None:
    if desk["tile"][burner] == NO_TILE:
        return None
    return Burner(
        rules.table[desk["tile"][burner]],
        bag.unpack(desk["needs"][burner], BASE_COLOURS),
        bag.unpack(desk["holds"][burner], rules.colours),
        members(desk["green_layers"][burner]),
    )


def view_desk(game: Struct, seat: int, rules: Rules) -> Desk:
    desk = game["desks"][seat]
    *before, own = (bag.size(int(kinds)) for kinds in game["desks"]["completed"][: seat + 1])
    shelf = game["shelf"][sum(before) :][:own]
    return Desk(
        brewing=tuple(_burner(desk, burner, rules) for burner in range(BURNERS)),
        held=bag.unpack(desk["held"], rules.colours),
        completed=tuple(rules.table[tile] for tile in shelf),
        ready=kind_names(desk["completed"] - desk["drunk"]),
        drunk=kind_names(desk["drunk"]),
        helps=int(desk["helps"]),
        skills=int(desk["skills"]),
        score=int(desk["score"]),
    )
