"""A bag is up to eight small counts, one in each byte of an integer.

Held marbles, a tile's holes and a player's potions by kind are all bags. They add and subtract
as plain numbers, and the functions here treat all eight counts at once. Counts stay below 128.
"""

from collections.abc import Iterable

from .bits import lowest, times
from .jit import kernel

_ONES = 0x0101010101010101
_SEVEN_BITS = 0x7F * _ONES


def pack(counts: Iterable[int]) -> int:
    return int.from_bytes(bytes(counts), "little")


def unpack(bag: int, length: int) -> tuple[int, ...]:
    return tuple(int(bag).to_bytes(8, "little")[:length])


@kernel
def one(item: int) -> int:
    return 1 << (8 * item)


@kernel
def count(bag: int, item: int) -> int:
    return (bag >> (8 * item)) & 0xFF


@kernel
def size(bag: int) -> int:
    return (times(bag, _ONES) >> 56) & 0xFF


@kernel
def without(bag: int, other: int) -> int:
    """What is left of `bag` after taking out as much of `other` as it has."""
    difference = (bag | ~_SEVEN_BITS) - other
    return difference & (((difference >> 7) & _ONES) * 0x7F)


@kernel
def common(bag: int, other: int) -> int:
    """The smaller count of each item."""
    return bag - without(bag, other)


@kernel
def one_of_each(bag: int) -> int:
    return common(bag, _ONES)


@kernel
def items(bag: int) -> int:
    """The set of items that the bag has any of, a bit for each."""
    return (times(one_of_each(bag), 0x0102040810204080) >> 56) & 0xFF


@kernel
def first_item(bag: int) -> int:
    """The lowest item in a bag that is not empty."""
    return lowest(bag) >> 3
