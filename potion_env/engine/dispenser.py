"""Taking marbles from the dispenser and returning them. A cell is 8 * track + row."""

from . import bag
from .bits import all_below, bit_length, lowest, without_lowest
from .cascade import EVERY_ROW, cascade, colour_at, cut, differing, height, in_row, marble_at
from .chance import any_item, roll
from .jit import kernel, routine
from .state import BASE_MARBLES, BELL, CAPACITY, OTHER, REACH, ROWS, SEEN, TRACKS, WHITE, Struct
from .variants import has_two_dispensers, has_wilds

SEEN_ROWS = (1 << (4 * SEEN)) - 1
BOTTOM_CELLS = 0x0101010101


@kernel
def track_of(cell: int) -> int:
    return cell >> 3


@kernel
def row_of(cell: int) -> int:
    return cell & 7


@kernel
def cells_in(track: int) -> int:
    return 0xFF << (REACH * track)


@kernel
def marbles_in(game: Struct, side: int) -> int:
    total = 0
    for track in range(TRACKS):
        total += height(game.tracks[side, track])
    return total


@kernel
def colour_in(game: Struct, cell: int) -> int:
    return colour_at(game.tracks[BELL, track_of(cell)], row_of(cell))


@kernel
def _rows(flags: int) -> int:
    """Rows 1-8, from four bits apart to one."""
    flags &= 0x11111111
    flags = (flags | (flags >> 3)) & 0x03030303
    flags = (flags | (flags >> 6)) & 0x000F000F
    return (flags | (flags >> 12)) & 0xFF


@kernel
def reachable(game: Struct) -> int:
    """The set of cells with a marble that can be taken."""
    cells = 0
    for track in range(TRACKS):
        cells |= (all_below(height(game.tracks[BELL, track])) & 0xFF) << (REACH * track)
    return cells


@kernel
def cells_of(game: Struct, colour: int) -> int:
    cells = 0
    for track in range(TRACKS):
        others = differing(game.tracks[BELL, track], (colour + 1) * EVERY_ROW)
        cells |= _rows(~others) << (REACH * track)
    return cells


@kernel
def neighbours(game: Struct) -> tuple[int, int]:
    """The cells whose marble has one of its colour above it, and one of another, within reach."""
    unlike = 0
    for track in range(TRACKS):
        marbles = game.tracks[BELL, track]
        unlike |= _rows(differing(marbles, marbles >> 4)) << (REACH * track)
    covered = (reachable(game) & ~BOTTOM_CELLS) >> 1
    return covered & ~unlike, covered & unlike


@kernel
def pick(game: Struct, cell: int) -> int:
    """Make a regular pick; return the bag of marbles."""
    track = track_of(cell)
    after, haul, chain = cascade(game.tracks[BELL, track], row_of(cell), game.ectoplasm)
    game.tracks[BELL, track], game.haul, game.chain = after, haul, chain
    return haul


@kernel
def _note_preview(game: Struct, cell: int, haul: int, wilds: bool) -> None:
    game.previews[cell] = haul & BASE_MARBLES
    if wilds:
        game.wild_previews[cell] = haul >> (8 * WHITE)


@routine
def _preview_track(game: Struct, track: int) -> None:
    seen, wilds = game.tracks[BELL, track] & SEEN_ROWS, has_wilds(game)
    # Most picks take one marble. Only where the two around it are alike, or whites are in
    # play, is there a cascade to work out.
    for row in range(REACH):
        _note_preview(game, REACH * track + row, marble_at(seen, row), wilds)
    collisions = -1 if game.ectoplasm else ~differing(seen << 4, seen >> 4)
    rows = _rows(collisions & differing(seen >> 4, 0))
    while rows:
        row, rows = lowest(rows), without_lowest(rows)
        _note_preview(game, REACH * track + row, cascade(seen, row, game.ectoplasm)[1], wilds)
    game.previewed[track] = seen


@kernel
def refresh_previews(game: Struct) -> None:
    """Bring `game.previews` up to date, for just the tracks that look different."""
    stale = 0
    for track in range(TRACKS):
        stale |= ((game.tracks[BELL, track] & SEEN_ROWS) != game.previewed[track]) << track
    while stale:
        _preview_track(game, lowest(stale))
        stale = without_lowest(stale)


@kernel
def preview(game: Struct, cell: int) -> int:
    """The bag that a pick would yield, by the visible rows. Call `refresh_previews` first."""
    return game.previews[cell] | (game.wild_previews[cell] << (8 * WHITE))


@kernel
def take_cells(game: Struct, cells: int) -> int:
    """Take marbles with no explosion; return their bag."""
    marbles = 0
    while cells:
        cell = bit_length(cells) - 1  # from the top down, so that none rolls before its turn
        cells ^= 1 << cell
        marbles += bag.one(colour_in(game, cell))
        track = track_of(cell)
        game.tracks[BELL, track] = cut(game.tracks[BELL, track], row_of(cell), 1)[0]
    return marbles


@kernel
def drop(game: Struct, side: int, track: int, colour: int) -> None:
    game.tracks[side, track] |= in_row(colour, height(game.tracks[side, track]))


@kernel
def _has_room(game: Struct, side: int, track: int) -> bool:
    return 0 <= track < TRACKS and colour_at(game.tracks[side, track], ROWS - 1) < 0


@kernel
def _landing_track(game: Struct, side: int) -> int:
    """A random track or, if that is full, the nearest with room."""
    aim = roll(game, TRACKS)
    if _has_room(game, side, aim):
        return aim
    for distance in range(1, TRACKS):
        left, right = _has_room(game, side, aim - distance), _has_room(game, side, aim + distance)
        if left or right:
            go_left = roll(game, 2) == 0 if left and right else left
            return aim - distance if go_left else aim + distance
    return aim  # not reached: the dispensers have room for every marble


@routine
def return_marbles(game: Struct, marbles: int) -> None:
    for left in range(bag.size(marbles), 0, -1):
        colour = any_item(game, marbles, left)
        marbles -= bag.one(colour)
        side = OTHER if has_two_dispensers(game) and marbles_in(game, OTHER) < CAPACITY else BELL
        track = _landing_track(game, side)
        drop(game, side, track, colour)
        game.landed[side] += bag.one(track)


@kernel
def move_bell(game: Struct) -> None:
    """The Bell changes sides when the other dispenser holds twice as many marbles."""
    if has_two_dispensers(game) and marbles_in(game, OTHER) >= 2 * marbles_in(game, BELL):
        tracks = game.tracks
        for track in range(TRACKS):
            tracks[BELL, track], tracks[OTHER, track] = tracks[OTHER, track], tracks[BELL, track]
        game.landed[BELL], game.landed[OTHER] = game.landed[OTHER], game.landed[BELL]
