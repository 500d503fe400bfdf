"""Positions and records."""

import copy
import json

import pytest

from potion_env import PHASES, Game, Record, Rules
from support import DATA, VARIANTS, contents, midgame, played, position, through_json, walk


def test_a_saved_game_resumes_exactly_in_every_phase():
    phases = set()
    ties = [tile.to_dict() | {"points": 0, "copies": 2 * tile.starter} for tile in Rules().table]
    games = [Game(seed=seed, ectoplasm=True, players=2 + seed % 5) for seed in range(6)]
    for game in [
        *games,
        Game(seed=0, skills="achievements", auto_place=False),
        Game(seed=0, tiles=ties),
    ]:
        seen = set()
        for _ in walk(game, greedy=1.0 if game.rules.tiles else 0.7):
            if (game.phase, game.effect, bool(game.marks)) in seen:
                continue
            seen.add((game.phase, game.effect, bool(game.marks)))
            original, loaded = game.copy(), Game.from_dict(through_json(game.to_dict()))
            assert (loaded.key(), loaded.rules) == (game.key(), game.rules)
            assert list(walk(loaded, greedy=0.9)) == list(walk(original, greedy=0.9))
            assert loaded.to_dict() == original.to_dict()
        assert Game.from_dict(game.to_dict()).winners == game.winners
        phases |= {phase for phase, _, _ in seen}
    assert phases == set(PHASES) - {"over"}


def test_defaults_of_a_typed_position():
    desk = {
        "brewing": [{"tile": "Wisdom-4", "needs": "y r"}],
        "completed": ["love-4", "love-4", "love-7"],
        "helps": 1,
    }
    game = played(position(["r b  B, y"], desk))
    saved = game.to_dict()
    assert saved["tracks"][0] == "RBBY"
    assert saved["desks"][0]["brewing"] == [
        {"tile": "wisdom-4", "needs": "RY", "holds": "RY"},
        None,
    ]
    assert (game.scores, game.countdown) == ([20, 0], 3)
    assert game.kinds == ("wisdom", "magnetism", "love", "sands")
    assert played(position([], desk | {"skills": 0})).countdown == 4


def test_a_typed_position_starts_its_turn():
    assert played(position(["B"], {"brewing": ["wisdom-4"], "held": "RRYY"})).scores == [5, 0]


def test_a_typed_draft():
    start = position(["R"], {"brewing": ["love-4"]}, offer=[None, "wisdom-4", "sands-4", "balm-4"])
    assert [played(start, *["draft 2", "draft 3"][:n]).current_player for n in range(3)] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ([], "must be an object"),
        ({"tracks": [""] * 5}, "'stacks' is missing"),
        (position([], track=[]), "unknown key 'track'"),
        (position([], format=3), "format 3.*upgrade"),
        (position([], rules={"player": 2}), "rules: unknown key 'player'"),
        (position([]) | {"rules": {"players": 3}}, "desks has 2 entries"),
        (position([]) | {"tracks": ["R"]}, "tracks must have 5"),
        (position(["RX"]), "tracks.0: unknown marble 'X'"),
        (position(["W"]), "tracks.0: unknown marble 'W'"),
        (position(["RB" * 9]), "tracks.0 has 18 marbles; the limit is 16"),
        (position(["R" * 16], {"held": "R" * 5}), "desks.0.held: more red.*20"),
        (position(["R" * 16], rules={"mandragora": True}), "more red.*15"),
        (position([], {"brewing": ["wisdom-9"]}), "desks.0.brewing.0: unknown value 'wisdom-9'"),
        (position([], {"completed": ["love-5", "love-5"]}), "more copies of love-5"),
        (
            position([], {"brewing": [{"tile": "wisdom-4", "needs": "B"}]}),
            "needs is outside the recipe",
        ),
        (position([], {"brewing": [{"tile": "wisdom-4", "needs": ""}]}), "needs is empty"),
        (
            position([], {"brewing": [{"tile": "wisdom-4", "needs": "R", "holds": "R"}]}),
            "holds has 1",
        ),
        (position([], {"brewing": [None] * 3}), "brewing must have 0 to 2"),
        (position([], {"drunk": ["love"]}), "desks.0.drunk"),
        (position([], {"helps": -1}), "desks.0.helps"),
        (position([], {"skills": 10**9}), "desks.0.skills.*10000"),
        (position([], countdown=300), "countdown.*99"),
        (position([], current_player=2), "current_player"),
        (position([], cauldron="W"), "ectoplasm"),
        (position([], other_tracks=[""] * 5), "five or six"),
        (
            position([], {"brewing": ["love-4"]}, offer=["sands-4", "sands-4", "balm-4", "balm-4"]),
            "no room",
        ),
        (position(["RBKY" * 4] * 5, {"held": "W"}, rules={"ectoplasm": True}), "only 80"),
        (
            position(
                [],
                {"brewing": [{"tile": "wisdom-4", "needs": "RYY", "holds": "G"}]},
                rules={"mandragora": True},
            ),
            "green_layers",
        ),
    ],
)
def test_an_impossible_position_is_refused_by_key(start, cause):
    with pytest.raises(ValueError, match=cause):
        Game.from_dict(start)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_position_file_in_any_encoding(tmp_path, encoding):
    saved = midgame().to_dict()
    (tmp_path / "game.json").write_text(json.dumps(saved, indent=2), encoding, newline="\r\n")
    assert Game.load(tmp_path / "game.json").to_dict() == saved


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 200_000, "nested too deeply"),
        (" " * 2_000_000, "limit is 1 MB"),
        ("{", "not valid JSON"),
        ('{"a": 1, "a": 2}', "twice"),
    ],
    ids=["deep", "huge", "cut", "repeated"],
)
def test_an_unreadable_file(tmp_path, text, cause):
    (tmp_path / "game.json").write_text(text)
    for load in (Game.load, Record.load):
        if load == Game.load or "MB" not in cause:
            with pytest.raises(ValueError, match=cause):
                load(tmp_path / "game.json")


def recorded(seed=0, **options):
    game = Game(seed=seed, **options)
    record = Record(game)
    for action in walk(game, greedy=0.8):
        record.play(action)
    return record


def table(game):
    saved = game.to_dict()
    del saved["resume"]["generator"]
    return saved


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_record_replays_without_the_generator(variant, tmp_path):
    record = recorded(**VARIANTS[variant])
    record.save(tmp_path / "record.json")
    assert "generator" not in (tmp_path / "record.json").read_text()
    loaded = Record.load(tmp_path / "record.json")
    assert loaded.moves == record.moves
    assert list(map(table, loaded.replay())) == list(map(table, record.replay()))
    assert table(loaded.game) == table(record.game)
    assert table(loaded.first(50).game) == table(list(record.replay())[50])
    assert contents(loaded.game.to_dict()) == contents(next(record.replay()).to_dict())


def test_a_damaged_record_names_the_first_bad_move():
    saved = recorded().to_dict()
    returning = next(i for i, move in enumerate(saved["moves"]) if isinstance(move, dict))
    name = saved["moves"][returning]["move"]
    for index, move, cause in [
        (9, "draft 1", "is not legal"),
        (9, 3.5, "must be an object"),
        (returning, name, "it returns"),
        (returning, {"move": name, "landed": {"a": "R" * 9}}, "it returns"),
        (returning, {"move": name, "landed": {"f": "R"}}, "unknown key 'f'"),
    ]:
        damaged = copy.deepcopy(saved)
        damaged["moves"][index] = move
        with pytest.raises(ValueError, match=f"move {index + 1} .*{cause}"):
            Record.from_dict(damaged)
    for change, cause in [
        ({"moves": saved["moves"][:-1]}, "unfinished"),
        ({"result": {"scores": [0, 0], "winners": [0]}}, "result"),
        ({"format": 2}, "upgrade"),
        ({"tiles": "/etc/hostname"}, "tiles must be a list"),
        ({"notes": 5}, "notes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Record.from_dict(saved | change)


def test_released_formats_still_open():
    saved = json.loads((DATA / "position-v1.json").read_text())
    assert Game.load(DATA / "position-v1.json").to_dict() == saved
    record = Record.load(DATA / "record-v1.json")
    assert record.game.is_over
    assert record.to_dict() == json.loads((DATA / "record-v1.json").read_text())


@pytest.mark.parametrize("field", ["notes", "names"])
def test_a_record_that_could_not_be_loaded_is_not_saved(field, tmp_path):
    record = Record(Game(seed=0))
    setattr(record, field, ["one"])
    with pytest.raises(ValueError, match=field):
        record.save(tmp_path / "record.json")
