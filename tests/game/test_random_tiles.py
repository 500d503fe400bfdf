"""Random tile tables are playable, and balanced as the built-in one is."""

import numpy as np
import pytest

from potion_agents import compare
from potion_env import KINDS, Rules, random_tiles


def test_a_seed_gives_one_table():
    assert random_tiles(1) == random_tiles(np.int64(1)) != random_tiles(2)
    assert [(tile.points, tile.recipe) for tile in random_tiles(0)[:2]] == [
        (5, (2, 0, 0, 2)),
        (6, (1, 2, 2, 0)),
    ]
    with pytest.raises(ValueError, match="seed"):
        random_tiles(-1)


def test_colours_and_points_are_balanced():
    for seed in range(30):
        table = Rules(6, tiles=random_tiles(seed)).table
        assert np.sum([tile.recipe for tile in table], axis=0).tolist() == [44] * 4
        for kind in KINDS:
            new, old = ([t for t in each if t.kind == kind] for each in (table, Rules().table))
            assert set(np.sum([tile.recipe for tile in new], axis=0)) == {5, 6}
            assert sum(tile.points for tile in new) == sum(tile.points for tile in old)
            assert [(sum(t.recipe), t.starter) for t in new] == [(4, True)] + [
                (size, False) for size in (5, 6, 7)
            ]
            assert all(np.count_nonzero(tile.recipe) in (2, 3) for tile in new)


@pytest.mark.parametrize("players", [2, 6])
def test_games_end_by_the_rules(players):
    for seed in range(3):
        rules = Rules(players, tiles=random_tiles(seed), max_rounds=40)
        results = compare(["greedy", "greedy"], 12, rules=rules, workers=1)
        assert results._columns["win"].any(axis=1).all()
