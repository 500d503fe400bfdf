"""`game.prompt()`"""

import dataclasses

import pytest

from potion_env import KINDS, Game, Rules
from support import (
    SLOW_VARIANTS,
    VARIANTS,
    legal,
    midgame,
    played,
    position,
    walk,
    with_other_secrets,
)


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_a_prompt_tells_positions_apart_hides_secrets_and_ends_with_the_legal_moves(variant):
    game, prompts = Game(seed=1, countdown=2, **VARIANTS[variant]), {}
    for step, _ in enumerate(walk(game, greedy=0.7)):
        prompt = game.prompt()
        assert prompts.setdefault(prompt, game.key()) == game.key()
        assert set(prompt.split("Legal moves\n")[1].split(", ")) == legal(game)
        if step % 20 == 0:
            assert with_other_secrets(game).prompt() == prompt
    assert "is over" in game.prompt() and "Move:" not in game.prompt()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ectoplasm": True}, ["white", "Cauldron", "eight marbles", "when you keep"]),
        ({"ectoplasm": True, "professors": "explosiwa"}, ["white", "Cauldron", "eight marbles"]),
        ({"mandragora": True}, ["green"]),
        ({"players": 5}, ["green", "Bell"]),
        ({"skills": "achievements"}, ["toward both"]),
        ({}, []),
    ],
)
def test_only_the_rules_in_play_are_explained(options, words):
    game = Game(seed=0, **options)
    rules = game.prompt().split("## Legend")[0]
    every = ["white", "Cauldron", "eight marbles", "when you keep", "green", "Bell", "toward both"]
    assert [word for word in every if word in rules] == words
    assert tuple(kind for kind in KINDS if kind in rules) == game.kinds


def test_automatic_placing_is_explained_only_if_it_is_on():
    assert "placed for you" in Game().prompt()
    assert "placed for you" not in Game(auto_place=False).prompt()


def test_without_the_rules_all_else_stays():
    game = midgame()
    short = game.prompt(rules=False)
    assert "## Rules" not in short
    assert game.prompt().endswith(short[short.index("## Legend") :])
    with pytest.raises(ValueError, match="rules must be true or false"):
        game.prompt("no")


def test_the_turn_so_far():
    start = position(["YRBRYKBKYR", "RB"], {"completed": ["magnetism-4"]})
    before = played(start).prompt()
    assert "a1=Y a2=R a3=B a4=R a5=Y a6=K a7=B a8=K (a9=Y)\nb1=R b2=B\ntrack c is empty" in before
    assert "a3 takes RRBYY" in before and "pick has not been made" in before
    after = played(start, "b1", "drink magnetism", "a1").prompt()
    assert "pick has been made" in after and "Help has not been used" in after
    assert "Cells chosen so far: a1." in after and "explode, as far" not in after


def test_a_tile_with_a_name_of_its_own_shows_its_kind():
    tiles = [dataclasses.replace(tile, name=f"t{n}") for n, tile in enumerate(Rules().table)]
    game = Game(seed=0, tiles=tiles)
    assert f"draft 1: {game.offer[0].name} ({game.offer[0].kind})" in game.prompt()
