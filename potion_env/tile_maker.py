"""Random tile tables, for studies of generalisation."""

import numpy as np

from .engine.state import BASE_COLOURS, KINDS
from .formats.tile_table import built_in_tiles
from .tiles import Tile
from .utils.checks import seed_bits


def random_tiles(seed: int | None = None) -> tuple[Tile, ...]:
    """A new tile table for `Rules(tiles=...)`, as playable and balanced as the built-in one.

    It has the same names, kinds, sizes and copies. Each recipe is new, and worth a point more or
    less than the built-in tile, or the same. Each kind keeps its total of points, and needs all
    four colours about equally, so that any six kinds do too. The whole table needs them exactly so.

    Args:
        seed: of the table; by default a fresh one.
    """
    rng = np.random.default_rng(seed_bits(seed) % 2**64)
    table = []
    # A kind has 22 holes, so two colours get six and two get five. Pairs of kinds even that out.
    for pair in rng.permutation(KINDS).reshape(-1, 2):
        totals = rng.permutation([5, 5, 6, 6])
        for kind, wanted in zip(pair, (totals, 11 - totals), strict=True):
            tiles = [tile for tile in built_in_tiles() if tile.kind == kind]
            changes = rng.permutation([-1, 0, 0, 1])
            table += [
                Tile(old.name, old.kind, old.points + int(change), recipe, old.starter, old.copies)
                for old, change, recipe in zip(
                    tiles, changes, _recipes(tiles, wanted, rng), strict=True
                )
            ]
    return tuple(sorted(table, key=lambda tile: KINDS.index(tile.kind)))


def _recipes(
    tiles: list[Tile], totals: np.ndarray, rng: np.random.Generator
) -> list[tuple[int, ...]]:
    """Deal holes of these colours to the tiles, until each has two or three layers of 1 to 4."""
    holes, ends = np.repeat(range(BASE_COLOURS), totals), np.cumsum([sum(t.recipe) for t in tiles])
    while True:
        hands = np.split(rng.permutation(holes), ends[:-1])
        recipes = [np.bincount(hand, minlength=BASE_COLOURS) for hand in hands]
        if all(2 <= np.count_nonzero(recipe) <= 3 and recipe.max() <= 4 for recipe in recipes):
            return [tuple(recipe.tolist()) for recipe in recipes]
