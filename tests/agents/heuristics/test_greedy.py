"""`greedy`."""

import hashlib

import pytest

from potion_agents import load
from potion_env import Game
from support import VARIANTS, move, played, position, walk


@pytest.mark.parametrize(
    ("tracks", "desk", "before", "expected"),
    [
        (["KKBKK", "RBR"], {"brewing": ["wisdom-4"]}, [], "b2"),  # most holes
        (["RBR", "RKKBKKR"], {"brewing": ["wisdom-4"]}, [], "b4"),  # then the largest haul
        (["BBBBBBKRBRRR", "Y"], {"brewing": ["wisdom-4"]}, [], "a8"),  # from visible marbles
        (
            ["B", "KYK"],
            {"brewing": ["wisdom-4"], "completed": ["wisdom-5"]},
            ["a1"],
            "drink wisdom",
        ),
        (
            ["B", "KYK"],
            {"brewing": ["wisdom-4"], "completed": ["wisdom-5"]},
            ["a1", "drink wisdom"],
            "b2",
        ),
        (["B", "KK"], {"brewing": ["wisdom-4"], "completed": ["wisdom-5"]}, ["a1"], "end"),
        (["B", "Y"], {"brewing": [{"tile": "wisdom-4", "needs": "Y"}]}, ["a1"], "end"),  # no Help
        (["Y"], {"brewing": ["wisdom-6", "wisdom-4"]}, ["a1"], "place yellow 2"),
        (["Y"], {}, ["a1", "end"], "draw 3"),
    ],
)
def test_greedys_habits(tracks, desk, before, expected):
    assert move("greedy", played(position(tracks, desk), *before)) == expected


def test_greedy_v1_never_changes():
    moves = [list(walk(Game(seed=1, **options), greedy=1)) for options in VARIANTS.values()]
    assert hashlib.sha256(str(moves).encode()).hexdigest()[:16] == "18d9c8944cc4aae2"
    assert type(load("greedy")) is type(load("greedy-v1"))
