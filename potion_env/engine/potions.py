"""When a potion can be drunk, and which cells it may mark."""

from . import bag
from .bits import count_bits, has, lowest, without_lowest
from .desk import has_match, holes_for
from .dispenser import BOTTOM_CELLS, cells_in, cells_of, colour_in, neighbours, reachable, track_of
from .jit import kernel, routine
from .state import (
    ABYSSAL,
    ABYSSAL_LIMIT,
    ALL_COLOURS,
    BALM,
    HELP,
    LAVAMANCING,
    LAVAMANCING_LIMIT,
    LOVE,
    MAGNETISM,
    PRISMATIC,
    REACH,
    SANDS,
    WISDOM,
    Struct,
)


@kernel
def seat_after(game: Struct, seat: int, steps: int) -> int:
    seat += steps
    return seat - game.players if seat >= game.players else seat


@kernel
def victims(game: Struct) -> int:
    """The set of opponents with marbles in their Pool; member 0 is the next seat."""
    found = 0
    for steps in range(1, game.players):
        found |= (game.desks[seat_after(game, game.seat, steps)].held != 0) << (steps - 1)
    return found


@routine
def can_place_freely(game: Struct, desk: Struct) -> bool:
    if desk.held == 0 or has_match(desk):
        return False
    holes = 0
    for marble in range(ALL_COLOURS):
        holes |= holes_for(game, desk, marble)
    return holes != 0


@kernel
def usable(game: Struct, desk: Struct, kinds: int) -> int:
    """Which of a set of kinds would do something now. Sands of Time is never among them."""
    able = 0
    if reachable(game):
        able = (1 << WISDOM) | (1 << ABYSSAL) | (1 << LAVAMANCING)
    if kinds & ((1 << BALM) | (1 << MAGNETISM)):
        alike, unlike = neighbours(game)
        able |= ((alike != 0) << BALM) | ((unlike != 0) << MAGNETISM)
    if has(kinds, LOVE) and victims(game):
        able |= 1 << LOVE
    if has(kinds, PRISMATIC) and can_place_freely(game, desk):
        able |= 1 << PRISMATIC
    return kinds & able


@routine
def repeatable(game: Struct, desk: Struct) -> int:
    return usable(game, desk, bag.items(desk.drunk))


@kernel
def drinkable(game: Struct, desk: Struct) -> int:
    ready = bag.items(desk.completed - desk.drunk)
    again = bag.items(desk.drunk) * has(ready, SANDS)
    able = usable(game, desk, ready | again)
    return (able & ready) | ((able & again != 0) << SANDS)


@kernel
def _linked(pairs: int, marks: int) -> int:
    """Cells paired with a mark; with no marks, all paired cells. A pair is its lower cell."""
    if marks == 0:
        return pairs | (pairs << 1)
    return (((pairs & marks) << 1) | (pairs & (marks >> 1))) & ~marks


@kernel
def _abyssal_cells(game: Struct, marks: int) -> int:
    cells = reachable(game) & BOTTOM_CELLS
    while marks:
        cells &= ~cells_of(game, colour_in(game, lowest(marks)))
        marks = without_lowest(marks)
    return cells


@kernel
def _lavamancing_cells(game: Struct, marks: int) -> int:
    if marks == 0:
        return reachable(game)
    first = lowest(marks)
    return cells_of(game, colour_in(game, first)) & cells_in(track_of(first)) & ~marks


@kernel
def most_marks(effect: int) -> int:
    """The most cells that an effect can take."""
    if effect == WISDOM or effect == HELP:
        return 1
    if effect == MAGNETISM:
        return 2
    if effect == ABYSSAL:
        return ABYSSAL_LIMIT
    return LAVAMANCING_LIMIT if effect == LAVAMANCING else REACH


@routine
def _markable_together(game: Struct, effect: int, marks: int) -> int:
    if effect == MAGNETISM:
        return _linked(neighbours(game)[1], marks)
    if effect == BALM:
        return _linked(neighbours(game)[0], marks)
    if effect == ABYSSAL:
        return _abyssal_cells(game, marks)
    if effect == LAVAMANCING:
        return _lavamancing_cells(game, marks)
    raise ValueError("this effect marks no cells")


@kernel
def markable(game: Struct, effect: int, marks: int) -> int:
    """The set of cells that can join the marks."""
    if count_bits(marks) >= most_marks(effect):
        return 0
    if effect == WISDOM or effect == HELP:
        return reachable(game)
    return _markable_together(game, effect, marks)


@kernel
def marks_suffice(effect: int, marks: int) -> bool:
    fewest = 2 if effect == MAGNETISM or effect == BALM else 1
    return count_bits(marks) >= fewest
