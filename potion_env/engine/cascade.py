"""Picks and chain explosions, as bit arithmetic.

A track is one integer with four bits per marble, bottom first: 0 is empty, else colour + 1.
The functions typed `Tracks` have no branch on their data, so the one source runs compiled on a
single track and, through NumPy, on whole arrays of them.
"""

from typing import Any, TypeAlias

import numpy as np

from .bits import bit_length, lowest
from .jit import kernel
from .state import ALL_COLOURS, GREEN, RED, WHITE

Tracks: TypeAlias = Any  # an int64, or an array of them

EVERY_ROW = 0x1111111111111111

# Bags, by the bits of one marble and of three: a lookup is faster than a loop here.
_MARBLE = np.array([0, *(1 << (8 * colour) for colour in range(ALL_COLOURS))] + [0] * 9)
_THREE_MARBLES = (_MARBLE[:8, None, None] + _MARBLE[:, None] + _MARBLE).ravel()


@kernel
def differing(track: Tracks, other: Tracks) -> Tracks:
    """The lowest bit of every row in which two tracks differ."""
    difference = track ^ other
    return (difference | (difference >> 1) | (difference >> 2)) & EVERY_ROW


@kernel
def split(track: Tracks, row: Tracks) -> tuple[Tracks, Tracks]:
    """The marbles below and above a row, each side read from the gap outwards."""
    below = (track << (4 * (15 - row))) << 4
    below = ((below & 0x0F0F0F0F0F0F0F0F) << 4) | ((below >> 4) & 0x0F0F0F0F0F0F0F0F)
    below = ((below & 0x00FF00FF00FF00FF) << 8) | ((below >> 8) & 0x00FF00FF00FF00FF)
    below = ((below & 0x0000FFFF0000FFFF) << 16) | ((below >> 16) & 0x0000FFFF0000FFFF)
    return (below << 32) | ((below >> 32) & 0xFFFFFFFF), (track >> (4 * row)) >> 4


@kernel
def _run(side: Tracks, marble: Tracks, whites: bool) -> Tracks:
    """How many marbles from the gap are of this colour, or stand for it."""
    others = differing(side, marble * EVERY_ROW)
    if whites:
        others &= differing(side, (WHITE + 1) * EVERY_ROW) | ((marble == GREEN + 1) * EVERY_ROW)
    return lowest(others | (1 << 60)) >> 2


@kernel
def _runs(below: Tracks, above: Tracks, marble: Tracks, whites: bool) -> tuple[Tracks, Tracks]:
    """The runs of one colour on both sides, if they meet across the gap."""
    down, up = _run(below, marble, whites), _run(above, marble, whites)
    meet = (down > 0) & (up > 0) & (marble > 0)
    return down * meet, up * meet


@kernel
def _copied(side: Tracks) -> Tracks:
    """The first marble of a side or, for whites, the base colour behind them."""
    whites = _run(side, WHITE + 1, False)
    marble = (side >> (4 * whites)) & 15
    nothing_to_copy = (whites > 0) & ((marble == 0) | (marble == GREEN + 1))
    return marble + nothing_to_copy * (RED + 1 - marble)  # then any base colour will do


@kernel
def explosion(below: Tracks, above: Tracks, whites: bool) -> tuple[Tracks, Tracks]:
    """How many marbles explode on each side when two sides collide."""
    if not whites:
        return _runs(below, above, below & 15, False)
    down, up = _runs(below, above, _copied(below), True)
    other_down, other_up = _runs(below, above, _copied(above), True)
    longer = other_down + other_up > down + up  # the lower colour wins a tie
    return down + longer * (other_down - down), up + longer * (other_up - up)


@kernel
def cut(track: Tracks, row: Tracks, length: Tracks) -> tuple[Tracks, Tracks]:
    """Remove `length` marbles, at least one, from `row` up: the track after, and those marbles."""
    upper = track >> (4 * row)
    rest = (upper >> (4 * (length - 1))) >> 4  # in two steps, since a shift by 64 is undefined
    return track ^ ((upper ^ rest) << (4 * row)), upper ^ ((rest << (4 * (length - 1))) << 4)


@kernel
def height(track: int) -> int:
    return (bit_length(track) + 3) >> 2


@kernel
def colour_at(track: int, row: int) -> int:
    """The colour in a row, or -1."""
    return ((track >> (4 * row)) & 15) - 1


@kernel
def in_row(colour: int, row: int) -> int:
    """The bits of one marble in a track."""
    return (colour + 1) << (4 * row)


@kernel
def marble_at(track: int, row: int) -> int:
    """The bag of the one marble in a row, if there is one."""
    return _MARBLE[(track >> (4 * row)) & 7]


@kernel
def bag_of(marbles: int) -> int:
    counts = 0
    while marbles:
        counts += _THREE_MARBLES[marbles & 0x777]
        marbles >>= 12
    return counts


@kernel
def cascade(track: int, row: int, whites: bool) -> tuple[int, int, int]:
    """A regular pick: the track after, the bag of marbles taken, and the number of explosions."""
    if not whites and (row == 0 or colour_at(track, row - 1) != colour_at(track >> 4, row)):
        return cut(track, row, 1)[0], marble_at(track, row), 0  # no explosion, as is usual
    below, above = split(track, row)
    length, chain = 1, 0
    while True:
        down, up = explosion(below, above, whites)
        if down == 0:
            break
        below, above = below >> (4 * down), above >> (4 * up)
        row, length, chain = row - down, length + down + up, chain + 1
    after, taken = cut(track, row, length)
    return after, bag_of(taken), chain
