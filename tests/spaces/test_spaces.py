"""Action numbers, the observation's layout, and the symmetries."""

import random

import pytest

from potion_env import ACTIONS, Game, observation_layout, symmetries, symmetry
from support import DATA, VARIANTS, walk


def test_action_numbers():
    names = Game().action_names
    assert len(names) == 119
    promised = {
        0: "a1", 9: "b2", 39: "e8", 40: "help", 41: "drink wisdom", 48: "drink lavamancing",
        49: "done", 50: "place red 1", 51: "place red 1 blue", 63: "place blue 2",
        81: "place yellow 2", 82: "end", 83: "keep red red red", 84: "keep red red blue",
        102: "keep yellow yellow yellow", 103: "opponent 1", 106: "draw 1", 118: "draft 8",
    }  # fmt: skip
    assert {number: names[number] for number in promised} == promised
    assert Game(players=6).action_names[:119] == names
    assert Game(ectoplasm=True).action_names == Game(players=6).action_names
    assert (ACTIONS[9].cell, ACTIONS[51].colours, ACTIONS[108].index) == ((1, 1), (0, 1), 2)


def test_a_variant_appends_to_the_base_observation():
    base, wild, large = (
        dict(observation_layout(**o)) for o in ({}, {"ectoplasm": True}, {"players": 5})
    )
    assert base.items() <= wild.items() <= large.items()
    assert dict(observation_layout(players=4, tiles=DATA / "tiles-v1.csv")) == base


def transformed(game, mirror, swap, stacks):
    saved = game.to_dict()
    saved["stacks"] = [saved["stacks"][stack] for stack in stacks]
    for desk in saved["desks"] if swap else []:
        desk["brewing"].reverse()
    if mirror:
        saved["tracks"].reverse()
        saved.get("other_tracks", []).reverse()
        saved["resume"]["marks"] = [
            m.translate(str.maketrans("abde", "edba")) for m in saved["resume"]["marks"]
        ]
    return Game.from_dict(saved)


@pytest.mark.parametrize("variant", ["base", "everything"])
def test_symmetries_commute_with_play(variant):
    game, rng, commuted = Game(seed=2, **VARIANTS[variant]), random.Random(0), 0
    for action in walk(game, greedy=0.7):
        choice = rng.random() < 0.5, rng.random() < 0.5, rng.sample(range(5), 5)
        sym = symmetry(game.rules, mirror=choice[0], swap_burners=choice[1], stacks=choice[2])
        image, after = transformed(game, *choice), game.copy()
        assert (image.observe() == game.observe()[sym.observation]).all()
        assert (image.action_mask() == game.action_mask()[sym.mask]).all()
        image.play(sym.action[action])
        after.play(action)
        assert image.scores == after.scores
        returned = game.to_dict()["resume"]["generator"] != after.to_dict()["resume"]["generator"]
        if not (
            returned or (choice[1] and game.desks[game.current_player].brewing == (None, None))
        ):
            assert (image.observe() == after.observe()[sym.observation]).all()
            commuted += 1
    assert commuted > 100


def test_there_are_480_symmetries():
    assert len({sym.action.tobytes() for sym in symmetries()}) == 480
    with pytest.raises(ValueError, match="ordering of 0 to 4"):
        symmetry(stacks=[1, 2, 3, 4, 5])
