"""What one track offers: the best hauls of a pick, after taking up to two marbles out of its way.

A haul is kept as a *tally*, in which each colour's byte has a bit for each marble. The marbles
that two tallies have in common are then counted with one AND.
"""

import numpy as np

from potion_env.engine.api import (
    ALL_COLOURS,
    REACH,
    Array,
    Struct,
    all_below,
    bag,
    bag_of,
    cascade,
    colour_at,
    cut,
    height,
    kernel,
    overwrite,
    routine,
    scramble,
)

SET_UPS = 3  # a pick may follow the taking of 0, 1 or 2 marbles
_MAX_HAULS = 16

# The leaves of one search share most of their tracks, so these are cached.
OFFER = np.dtype(
    [
        ("key", "i8"),
        ("marbles", "i8"),  # bag of all that are seen
        ("runs", "i8"),  # tally of the longest run of each colour, if it is of two or more
        ("counts", "i8", SET_UPS),
        (
            "hauls",
            "i8",
            (SET_UPS, _MAX_HAULS),
        ),  # with the marbles taken before; none within another
    ]
)
CACHED_TRACKS = 2048


@kernel
def tally(marbles: int) -> int:
    """From a bag. It counts up to eight of each colour."""
    bits = 0
    for colour in range(ALL_COLOURS):
        bits |= all_below(min(8, bag.count(marbles, colour))) << (8 * colour)
    return bits


@kernel
def untally(bits: int) -> int:
    """The bag with as many of each colour as there are bits in its byte."""
    bits -= (bits >> 1) & 0x555555555555
    bits = (bits & 0x333333333333) + ((bits >> 2) & 0x333333333333)
    return (bits + (bits >> 4)) & 0x0F0F0F0F0F0F


@kernel
def _add_haul(offer: Struct, set_ups: int, haul: int) -> None:
    hauls, kept = offer.hauls[set_ups], 0
    for index in range(offer.counts[set_ups]):
        if haul & ~hauls[index] == 0:
            return
    for index in range(offer.counts[set_ups]):
        hauls[kept] = hauls[index]
        kept += hauls[index] & ~haul != 0
    offer.counts[set_ups] = min(kept + 1, _MAX_HAULS)
    hauls[offer.counts[set_ups] - 1] = haul


@routine
def _add_picks(offer: Struct, set_ups: int, track: int, taken: int, whites: bool) -> None:
    for row in range(min(REACH, height(track))):
        if (
            set_ups == 0
            or whites
            or (row and colour_at(track, row - 1) == colour_at(track, row + 1))
        ):
            _, haul, chain = cascade(track, row, whites)
            if chain or set_ups == 0:
                _add_haul(offer, set_ups, tally(taken + haul))


@kernel
def _starts_run(track: int, row: int) -> bool:
    """To take any other marble of a run would leave the same track."""
    return row == 0 or colour_at(track, row) != colour_at(track, row - 1)


@routine
def _work_out(offer: Struct, track: int, whites: bool) -> None:
    offer.marbles, offer.runs, run = bag_of(track), 0, 0
    offer.counts[:] = 0
    _add_picks(offer, 0, track, 0, whites)
    for row in range(min(REACH, height(track))):
        run = 1 if _starts_run(track, row) else run + 1
        if run > 1:
            offer.runs |= all_below(run) << (8 * colour_at(track, row))
            continue
        rest, first = cut(track, row, 1)[0], bag.one(colour_at(track, row))
        _add_picks(offer, 1, rest, first, whites)
        for other in range(row, min(REACH, height(rest))):
            if other == row or _starts_run(rest, other):
                both = first + bag.one(colour_at(rest, other))
                _add_picks(offer, 2, cut(rest, other, 1)[0], both, whites)


@kernel
def copy_offer(cache: Array, track: int, whites: bool, offer: Struct) -> None:
    """`track` has only its seen rows."""
    key = (track << 2) | (whites << 1) | 1
    cached = cache[scramble(key) & (CACHED_TRACKS - 1)]
    if cached.key != key:
        cached.key = key
        _work_out(cached, track, whites)
    overwrite(offer, cached)
