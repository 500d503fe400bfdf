"""SplitMix64, a random generator small enough for every game to have its own.

A `source` is any struct with an `rng` field: a game, or the dice of whoever chooses moves.
"""

import numpy as np

from .bits import byte_holding, count_bits, nth_bit
from .jit import kernel
from .state import Array, Struct

DICE = np.dtype([("rng", "i8")], align=True)

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


@kernel
def scramble(number: int) -> int:
    bits = np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@kernel
def stream(seed: int, index: int) -> int:
    """The start of one of a seed's many independent sequences."""
    return scramble(np.uint64(scramble(seed)) + np.uint64(index + 1) * _STRIDE)  # type: ignore[arg-type]


@kernel
def roll(source: Struct, sides: int) -> int:
    """A number from 0 to `sides` - 1."""
    source.rng = np.int64(np.uint64(source.rng) + _STRIDE)
    return ((scramble(source.rng) & 0xFFFFFFFF) * sides) >> 32


@kernel
def any_item(source: Struct, items: int, size: int) -> int:
    """One item of a bag, drawn blind. With the size given, a draw need not wait for the last."""
    return byte_holding(items, roll(source, size))[0]


@kernel
def any_member(source: Struct, members: int) -> int:
    """One member of a set."""
    return nth_bit(members, roll(source, count_bits(members)))


@kernel
def shuffle(source: Struct, values: Array, length: int) -> None:
    for last in range(length - 1, 0, -1):
        other = roll(source, last + 1)
        values[last], values[other] = values[other], values[last]
