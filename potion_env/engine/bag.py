"""A bag is up to eight small counts, one in each byte of an integer.

Held marbles, a tile's holes and a player's potions by kind are all bags. They add and subtract
as plain numbers, and the functions here treat all eight counts at once. Counts stay below 128.
"""

from collections.abc import Iterable

from .bits import lowest
from .jit import kernel
from .vectors import nonzero_bytes, smaller_bytes, subtract_bytes

_ONES = 0x0101010101010101


def pack(counts: Iterable[int]) -> int:
    return int.from_bytes(bytes(counts), "little")


def unpack(bag: int, length: int) -> tuple[int, ...]:
    return tuple(int(bag).to_bytes(8, "little")[:length])


def exceeds(bag: int, other: int) -> bool:
    """Whether `bag` has more of some item. For Python, where `without` does not run."""
    return any(own > others for own, others in zip(unpack(bag, 8), unpack(other, 8), strict=True))


@kernel
def one(item: int) -> int:
    return 1 << (8 * item)


@kernel
def count(bag: int, item: int) -> int:
    return (bag >> (8 * item)) & 0xFF


@kernel
def size(bag: int) -> int:
    return ((int(bag) * _ONES) >> 56) & 0xFF  # from Python, a NumPy integer would overflow


@kernel
def without(bag: int, other: int) -> int:
    """What is left of `bag` after taking out as much of `other` as it has."""
    return subtract_bytes(bag, other)


@kernel
def common(bag: int, other: int) -> int:
    """The smaller count of each item."""
    return smaller_bytes(bag, other)


@kernel
def one_of_each(bag: int) -> int:
    return common(bag, _ONES)


@kernel
def items(bag: int) -> int:
    """The set of items that the bag has any of, a bit for each."""
    return nonzero_bytes(bag)


@kernel
def first_item(bag: int) -> int:
    """The lowest item in a bag that is not empty."""
    return lowest(bag) >> 3
