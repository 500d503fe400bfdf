"""`Game`: the contract, bad input, copies, and what stays hidden."""

import copy
import dataclasses
import hashlib
import pickle
import random

import numpy as np
import pytest

import potion_agents
import potion_env
from potion_env import ACTIONS, KINDS, Game, IllegalAction, Rules, Tile
from support import (
    DATA,
    VARIANTS,
    contents,
    midgame,
    played,
    position,
    python,
    walk,
    with_other_secrets,
)

COPIES = [copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]


def playthrough(options):
    game, lines, observations = Game(seed=7, **options), [], hashlib.sha256()
    for step, action in enumerate(walk(game, seed=7, greedy=0.8)):
        if step % 100 == 0:
            lines.append(f"\n{game}\n")
        observations.update(game.observe().tobytes() + game.state().tobytes())
        name, choices = game.action_names[action], len(game.legal_actions())
        lines.append(f"{game.current_player}: {name} ({action}) of {choices}")
    return "\n".join([*lines, f"\n{game}\n", f"observations {observations.hexdigest()}\n"])


@pytest.mark.parametrize("variant", ["base", "everything"])
def test_the_recorded_playthrough(variant):
    """Seeded games, action numbers and observations are promised: a diff here is a break."""
    assert playthrough(VARIANTS[variant]) == (DATA / f"playthrough-{variant}.txt").read_text()


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("a1", "'a1' .action 0. is not legal"),
        (119, "out of range 0-118"),
        (-1, "out of range"),
        (10**30, "out of range"),
        (111.0, "integer or a name"),
        (True, "integer or a name"),
        (None, "integer or a name"),
        (np.array([111]), "integer or a name"),
        ("draught 1", "not the name of an action"),
        ("draft 9", "not the name of an action in this game"),
    ],
)
def test_a_bad_action_is_explained_and_changes_nothing(action, cause):
    game = Game(seed=0)
    before = game.to_dict()
    with pytest.raises(IllegalAction, match=f"{cause}.*draft 1, draft 2, draft 3, draft 4$"):
        game.play(action)
    assert game.to_dict() == before


def test_actions_as_people_and_libraries_give_them():
    game = Game(seed=0)
    for action in (np.uint8(111), np.array(112), " Draft  3 ", ACTIONS[114]):
        game.play(action)
    assert game.phase == "turn"
    start = position(["KKKY"], {"brewing": ["wisdom-4", "abyssal-6"], "held": "BB"})
    assert played(start, "A2", "keep black blue black").desks[0].held == (0, 1, 2, 0)


def test_no_move_after_the_end():
    game = midgame(moves=10_000)
    assert game.legal_actions() == []
    with pytest.raises(IllegalAction, match="the game is over"):
        game.play("end")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"player": 3}, "unknown option 'player' .did you mean 'players'"),
        ({"players": 7}, "players must be a whole number from 2 to 6"),
        ({"players": 2.0}, "players"),
        ({"skills": "set"}, "did you mean 'sets'"),
        ({"kinds": "easy"}, "kinds must be"),
        ({"kinds": ["love"] * 6}, "twice"),
        ({"kinds": ["love", "balm"]}, "6 kinds"),
        ({"countdown": 0}, "countdown"),
        ({"max_rounds": 0}, "max_rounds"),
        ({"auto_place": "no"}, "auto_place must be true or false"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"rules": {"players": 3}}, "Rules object"),
        ({"players": 5, "mandragora": False}, "always on"),
        ({"players": 5, "kinds": "beginner"}, "all 8"),
        ({"professors": "explosiwa"}, "ectoplasm"),
        ({"ectoplasm": True, "professors": ["snape"]}, "professors"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Game(**options)


def test_rules_as_an_object_or_keywords():
    assert Game(Rules(players=3), seed=1).to_dict() == Game(players=3, seed=1).to_dict()
    assert Game(Rules(skills="achievements"), players=5).rules == Rules(5, skills="achievements")
    assert Game(kinds="beginner").kinds == potion_env.KINDS[:6]


@pytest.mark.parametrize("duplicate", [Game.copy, *COPIES])
def test_a_copy_plays_on_identically_and_independently(duplicate):
    game = midgame(players=3)
    other, before = duplicate(game), game.to_dict()
    moves = list(walk(other))
    assert game.to_dict() == before
    assert list(walk(game)) == moves
    assert game.to_dict() == other.to_dict()


def test_the_seed_fixes_the_game_in_any_process():
    random.seed(1)
    np.random.seed(1)  # noqa: NPY002
    code = (
        "import potion_env as p; b = p.GameBatch(1, seed=2**70); b.playout(); print(b[0].to_dict())"
    )
    batch = potion_env.GameBatch(1, seed=2**70)
    batch.playout()
    assert python("-c", code).stdout.strip() == str(batch[0].to_dict())
    assert len({Game().key() for _ in range(5)}) == 5


@pytest.mark.parametrize("variant", VARIANTS)
def test_nothing_hidden_shows(variant):
    game, differed = Game(seed=5, **VARIANTS[variant]), 0
    for step, _ in zip(range(300), walk(game, greedy=0.5), strict=False):
        if step % 7:
            continue
        other = with_other_secrets(game, step)
        differed += (game.state() != other.state()).any()
        for seat in range(game.rules.players):
            assert (game.observe(seat) == other.observe(seat)).all()
        assert (game.key(), str(game), game.desks) == (other.key(), str(other), other.desks)
        dealt = game.determinize(step)
        assert (
            dealt.to_dict()
            == other.determinize(step).to_dict()
            != game.determinize(step + 1).to_dict()
        )
        assert (dealt.key(), contents(dealt.to_dict())) == (game.key(), contents(game.to_dict()))
    assert differed > 10


def test_the_key_tells_positions_apart():
    game = Game(seed=0)
    keys = [game.key() for _ in walk(game)]
    assert len(set(keys)) == len(keys)


def test_editing_what_a_game_returns_changes_nothing():
    game = midgame()
    before = game.to_dict()
    for array in (
        game.observe(0),
        game.action_mask(),
        game.visible_tracks,
        game.state(),
        game.preview(0),
    ):
        array[...] = 1
    assert game.to_dict() == before


def test_determinizing_keeps_the_tiles_of_the_largest_table():
    copies = [15, 8, 7, 4, 3, 2] + [1] * 57 + [13]
    tiles = [Tile(f"t{n}", KINDS[n % 6], 5, (1, 1, 1, 1), True, c) for n, c in enumerate(copies)]
    for seed in range(20):
        game = midgame(seed, moves=seed, tiles=tiles)
        assert contents(game.determinize(seed).to_dict()) == contents(game.to_dict())
        assert with_other_secrets(game).determinize(1).to_dict() == game.determinize(1).to_dict()


def test_replacing_options_keeps_what_was_automatic():
    five = dataclasses.replace(Rules(), players=5)
    assert five == Rules(5)
    assert dataclasses.replace(five, players=2) == Game(five, players=2).rules == Rules()
    assert (
        dataclasses.replace(dataclasses.replace(five, max_rounds=9), players=2).mandragora is False
    )
    assert dataclasses.replace(pickle.loads(pickle.dumps(five)), players=2) == Rules()
    assert five.to_dict()["mandragora"] is True and "mandragora=True" in repr(five)
    for chosen in (
        dataclasses.replace(five, players=2, mandragora=True),
        Rules(mandragora=five.mandragora),
        dataclasses.replace(Rules(5, mandragora=True), players=2),
        dataclasses.replace(dataclasses.replace(five, mandragora=True), players=2),
    ):
        assert chosen == Rules(mandragora=True)
    with pytest.raises(ValueError, match="always on"):
        dataclasses.replace(five, mandragora=False)
    with pytest.raises(ValueError, match="always on"):
        dataclasses.replace(Rules(), players=5, mandragora=False)


def test_the_last_round():
    assert not played(position(["R"])).is_last_round
    assert played(position(["R"], countdown=0)).is_last_round
    assert played(position(["R"]) | {"stacks": [[]] * 5}).is_last_round
    drafting = position(["R"], offer=["love-4", "balm-4", "sands-4", "wisdom-4"], countdown=0)
    assert not played(drafting).is_last_round


def test_a_third_professor_would_change_no_default(monkeypatch):
    stored = Rules().to_dict()
    monkeypatch.setattr(potion_env.rules, "PROFESSORS", (*potion_env.rules.PROFESSORS, "third"))
    assert Rules(**stored) == Rules()
    assert Rules(ectoplasm=True, professors="both").professors == ("explosiwa", "thriftymind")
    assert Rules(ectoplasm=True, professors="third").professors == ("third",)
    assert potion_agents.load("ppo").act(game := Game()) in game.legal_actions()
