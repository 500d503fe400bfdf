"""A row of the tile table as one number, so that every game can carry its own table."""

from collections.abc import Sequence

from .jit import kernel
from .state import Struct

_POINTS, _KIND, _STARTER, _COPIES = 16, 23, 26, 27  # bit places; the recipe fills the first 16


def design(recipe: Sequence[int], points: int, kind: int, starter: bool, copies: int) -> int:
    holes = sum(count << (4 * colour) for colour, count in enumerate(recipe))
    return (
        holes | (points << _POINTS) | (kind << _KIND) | (starter << _STARTER) | (copies << _COPIES)
    )


@kernel
def recipe_of(game: Struct, tile: int) -> int:
    """The bag of a tile's holes."""
    holes = game.designs[tile] & 0xFFFF
    holes = (holes | (holes << 8)) & 0x00FF00FF
    return (holes | (holes << 4)) & 0x0F0F0F0F


@kernel
def points_of(game: Struct, tile: int) -> int:
    return (game.designs[tile] >> _POINTS) & 0x7F


@kernel
def kind_of(game: Struct, tile: int) -> int:
    return (game.designs[tile] >> _KIND) & 7


@kernel
def is_starter(game: Struct, tile: int) -> bool:
    return ((game.designs[tile] >> _STARTER) & 1) == 1


@kernel
def copies_of(game: Struct, tile: int) -> int:
    return game.designs[tile] >> _COPIES
