"""The cascade as whole-array NumPy operations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .engine import cascade
from .engine.bits import count_bits
from .engine.state import ALL_COLOURS, BASE_COLOURS, ROWS, WHITE
from .utils.checks import whole

_BLOCK = 8192  # tracks at a time, so that the temporary arrays stay in the processor's cache


def pack_tracks(tracks: NDArray[np.int8]) -> NDArray[np.int64]:
    """From (..., 16) colours to the engine's (...) integers."""
    pairs = np.add(tracks, 1, order="C").view(np.uint16)
    pairs |= pairs >> 4
    return pairs.astype(np.uint8).view(np.int64)[..., 0]


def unpack_tracks(packed: NDArray[np.int64]) -> NDArray[np.int8]:
    pairs = np.ascontiguousarray(packed)[..., None].view(np.uint8).astype(np.uint16)
    pairs |= pairs << 4
    pairs &= 0x0F0F
    tracks = pairs.view(np.int8)
    tracks -= 1
    return tracks


def _pick(packed: NDArray[np.int64], rows: NDArray[np.int64], whites: bool) -> tuple[Any, Any]:
    """Each pass of the loop is one explosion, in all tracks that are still exploding."""
    below, above = cascade.split(packed, rows)
    lowest, length = rows.copy(), np.ones_like(rows)
    live = np.flatnonzero((((below ^ above) & 15) == 0) | whites)
    below, above = below[live], above[live]
    while len(live):
        down, up = cascade.explosion(below, above, whites)
        lowest[live] -= down
        length[live] += down + up
        going = np.flatnonzero(down)
        live, below, above = live[going], (below >> (4 * down))[going], (above >> (4 * up))[going]
    return cascade.cut(packed, lowest, length)


def _integers(values: ArrayLike, name: str, low: int, high: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {array.dtype}")
    if array.size and not low <= array.min() <= array.max() <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {array.min()} to {array.max()}")
    return array


def _check_marbles(packed: NDArray[np.int64], rows: NDArray[np.int64], start: int) -> None:
    filled = cascade.differing(packed, 0)
    for faults, fault in (
        ((filled >> 4) & ~filled, "has a gap below a marble"),
        ((~filled >> (4 * rows)) & 1, "has no marble in the picked row: it is empty"),
    ):
        if faults.any():
            raise ValueError(f"track {start + np.flatnonzero(faults)[0]} {fault}")


def explode(
    tracks: ArrayLike, rows: ArrayLike, colours: int = 4
) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """Make a regular pick in every track at once.

    Args:
        tracks: (..., 16) colours, bottom first, with -1 for empty.
        rows: (...) the picked rows, from 0; broadcast against the tracks.
        colours: 4 for the base game, 5 with white, 6 with green too.

    Returns:
        The (..., 16) tracks afterwards, and the (..., colours) counts of marbles taken.
    """
    colours = whole(colours, "colours", BASE_COLOURS, ALL_COLOURS)
    tracks = _integers(tracks, f"tracks (with colours={colours})", -1, colours - 1)
    rows = _integers(rows, "rows", 0, ROWS - 1)
    if tracks.shape[-1:] != (ROWS,):
        raise ValueError(f"tracks must have shape (..., {ROWS}), not {tracks.shape}")
    try:
        shape = np.broadcast_shapes(tracks.shape[:-1], rows.shape)
    except ValueError:
        raise ValueError(f"rows of shape {rows.shape} do not fit tracks {tracks.shape}") from None
    tracks = np.broadcast_to(tracks.astype(np.int8, copy=False), (*shape, ROWS)).reshape(-1, ROWS)
    rows = np.broadcast_to(rows.astype(np.int64, copy=False), shape).reshape(-1)

    after, counts = np.empty_like(tracks, order="C"), np.empty((len(rows), colours), np.int8)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        packed = pack_tracks(tracks[block])
        _check_marbles(packed, rows[block], start)
        packed, taken = _pick(packed, rows[block], colours > WHITE)
        after[block] = unpack_tracks(packed)
        for colour in range(colours):
            others = cascade.differing(taken, (colour + 1) * cascade.EVERY_ROW)
            counts[block, colour] = ROWS - count_bits(others)
    return after.reshape(*shape, ROWS), counts.reshape(*shape, colours)


def blasts(track: NDArray[np.int8], row: int) -> list[list[int]]:
    """The rows that one pick takes from a track, blast by blast, starting with the picked row."""
    packed = pack_tracks(np.pad(track, (0, ROWS - len(track)), constant_values=-1)[None])
    below, above = cascade.split(packed, np.array([row]))
    found, low, high = [[row]], row, row + 1
    while True:
        down, up = (int(count[0]) for count in cascade.explosion(below, above, True))
        if not down:
            return found
        found.append([*range(low - down, low), *range(high, high + up)])
        below, above, low, high = below >> (4 * down), above >> (4 * up), low - down, high + up
