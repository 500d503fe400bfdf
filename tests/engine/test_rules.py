"""The engine against the worked cases and against the plain model."""

import json
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from model import Model, pick
from model_observation import expected_fields
from potion_env import Game, GameBatch, Rules, explode, observation_layout, state_layout
from support import DATA, contents, legal, played, position, walk

CASES = [
    case
    for name in ("cases", "expansion_cases")
    for case in json.loads((DATA / f"{name}.json").read_text())
]

OPTIONS = [
    {"players": players, "skills": skills, "auto_place": auto_place}
    for players in (2, 3, 4)
    for skills in ("sets", "achievements")
    for auto_place in (True, False)
] + [
    {"kinds": "beginner"},
    {"kinds": ["balm", "lavamancing", "sands", "love", "prismatic", "magnetism"]},
    {"countdown": 1, "players": 4},
    {"countdown": 30},
    {"help_cost": 3, "skill_points": 5},
    {"help_cost": 0, "skill_points": 99, "players": 5},
    {"help_cost": 99, "skill_points": 0, "skills": "achievements"},
    {"max_rounds": 3, "players": 3},
    {"tiles": DATA / "tiles-v1.csv", "players": 3},
    {"ectoplasm": True},
    {"ectoplasm": True, "professors": "explosiwa", "auto_place": False},
    {"ectoplasm": True, "professors": "thriftymind", "players": 4},
    {"mandragora": True},
    {"mandragora": True, "ectoplasm": True, "players": 3, "auto_place": False},
    {"players": 5},
    {"players": 6, "skills": "achievements", "countdown": 20},
    {"players": 6, "ectoplasm": True},
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_worked_case(case):
    checks = ("expect", "tracks_start", "legal", "illegal")
    assert any(case.get(check) for check in checks)
    assert not set(case) - {"name", "position", "play", *checks}
    game = played(case["position"], *case["play"])
    saved = game.to_dict() | {
        "scores": game.scores,
        "winners": game.winners,
        "is_over": game.is_over,
    }
    for path, expected in case.get("expect", {}).items():
        value = saved
        for key in path.split("."):
            value = value[int(key) if isinstance(value, list) else key]
        assert value == expected, path
    for track, start in case.get("tracks_start", {}).items():
        assert saved["tracks"][int(track)].startswith(start)
    if "legal" in case:
        assert legal(game) == set(case["legal"])
    assert not legal(game) & set(case.get("illegal", []))


def agree(game, seed, greedy):
    """Play a game in both; return the phases that came up."""
    model, box, phases = Model(game.to_dict()), contents(game.to_dict()), set()
    layout = observation_layout(game.rules)
    for step, action in enumerate(walk(game.copy(), seed, greedy)):
        assert legal(game) == model.legal() != set()
        model.play(game.action_names[action])
        game.play(action)
        saved = game.to_dict()
        model.land(saved)
        assert contents(saved) == box
        assert (saved["desks"], saved["stacks"], saved["offer"]) == (
            model.desks,
            model.stacks,
            model.offer,
        )
        assert (game.phase, game.countdown, game.scores) == (
            model.phase,
            model.countdown,
            model.scores,
        )
        assert saved.get("cauldron", "") == model.cauldron
        assert game.is_over or game.current_player == model.seat
        if game.phase not in phases or step % 9 == 0:
            observer = step // 9 % game.rules.players
            seen = layout.split(game.observe(observer))
            for name, expected in expected_fields(model, observer).items():
                assert seen[name].ravel().tolist() == expected, name
        phases.add(game.phase)
    assert game.winners == model.winners
    return phases


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("seed", "greedy"),
    [
        (0, 0),
        pytest.param(1, 0, marks=pytest.mark.slow),
        pytest.param(2, 0.6, marks=pytest.mark.slow),
        (3, 0.9),
    ],
)
def test_the_model_agrees_move_by_move(options, seed, greedy):
    assert "over" in agree(Game(seed=seed, **options), seed, greedy)


def test_the_model_agrees_on_tiebreaks():
    tiles = [tile.to_dict() | {"points": 0, "copies": 2 * tile.starter} for tile in Rules().table]
    games = [Game(players=2 + seed % 5, tiles=tiles, seed=seed) for seed in range(30)]
    assert sum("tiebreak" in agree(game, 0, 1.0) for game in games) > 20


def test_the_model_agrees_on_explosiwa():
    games = (Game(ectoplasm=True, seed=seed) for seed in range(20))
    assert any("explosiwa" in agree(game, 0, 0.9) for game in games)


@pytest.mark.parametrize(
    ("options", "marbles", "tiles", "countdown"),
    [
        ({}, dict.fromkeys("RBKY", 20), 48, 4),
        ({"players": 4, "ectoplasm": True}, dict.fromkeys("RBKY", 20) | {"W": 12}, 48, 6),
        ({"players": 3, "mandragora": True}, dict.fromkeys("RBKY", 15) | {"G": 20}, 48, 5),
        ({"players": 6}, dict.fromkeys("RBKY", 20) | {"G": 30}, 64, 8),
    ],
)
def test_set_up(options, marbles, tiles, countdown):
    game = Game(seed=1, **options)
    saved, heights = game.to_dict(), [len(stack) for stack in game.to_dict()["stacks"]]
    assert contents(saved)[0] == marbles
    assert (contents(saved)[1].total(), len(game.kinds), game.countdown) == (
        tiles,
        tiles // 8,
        countdown,
    )
    assert [len(track) for track in saved["tracks"]] == [16] * 5
    assert max(heights) - min(heights) <= 1
    assert [tile.starter for tile in game.offer] == [True] * 2 * game.rules.players
    assert game.stack_tops == (None,) * 5


def test_deals_are_uniform():
    batch = GameBatch(4000, seed=0)
    tracks = batch.tracks.reshape(4000, 80)
    assert (
        chisquare(
            [(tracks == colour).sum(axis=0) for colour in range(4)], axis=None, ddof=82
        ).pvalue
        > 1e-3
    )
    kinds = Counter(game.kinds for game in batch)
    assert len(kinds) == 28
    assert chisquare(list(kinds.values())).pvalue > 1e-3


@pytest.mark.parametrize(
    ("full", "expected"),
    [
        ((), [2, 2, 2, 2, 2]),
        ((2,), [2, 3, 0, 3, 2]),
        ((0, 1), [0, 0, 6, 2, 2]),
        ((1, 2, 3), [5, 0, 0, 0, 5]),
    ],
)
def test_where_a_returned_marble_lands(full, expected):
    tracks = ["RBKY" * 4 if track in full else "" for track in range(5)]
    tracks[4] = "K"
    start = played(position(tracks, {"held": "RRR"}), "e1")
    batch = GameBatch.from_games(
        [Game.from_dict(start.to_dict(), seed=seed) for seed in range(1500)]
    )
    before = (batch.tracks >= 0).sum(axis=2)
    batch.step(np.full(1500, start.action_names.index("keep red red red")))
    landed, expected = (
        ((batch.tracks >= 0).sum(axis=2) - before).sum(axis=0),
        150 * np.array(expected),
    )
    assert not landed[expected == 0].any()
    assert chisquare(landed[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_tiles_completed_together_return_shuffled_together():
    desk = {
        "brewing": [
            {"tile": "wisdom-4", "needs": "R", "holds": "RRR"},
            {"tile": "sands-4", "needs": "K", "holds": "KKK"},
        ],
        "held": "RK",
    }
    start = position(["B" * 16, "Y" * 16], desk)
    tracks = [Game.from_dict(start, seed=seed).to_dict()["tracks"][2] for seed in range(600)]
    pairs = Counter(track[:2] for track in tracks if len(track) > 1)
    expected = np.array([3, 4, 4, 3]) / 14 * pairs.total()
    assert chisquare([pairs[pair] for pair in ("RR", "RK", "KR", "KK")], expected).pvalue > 1e-3


def test_the_pick_is_waived_until_marbles_return():
    desk = {
        "brewing": [{"tile": "wisdom-4", "needs": "Y"}],
        "completed": ["prismatic-4"],
        "held": "B",
    }
    assert legal(played(position([], desk))) == {"end", "drink prismatic"}
    assert "end" not in legal(played(position([], desk), "drink prismatic", "place blue 1 yellow"))


def test_a_tie_is_shared_when_the_dispenser_empties():
    last_turn = {"current_player": 2, "countdown": 0, "stacks": [[]] * 5, "rules": {"players": 3}}
    assert played(position(["KRB"], **last_turn), "a1", "end", "a1", "a1").winners == [0, 1]
    assert played(position(["K"], **last_turn), "a1", "end").winners == [0, 1, 2]


def test_the_round_limit_ends_the_game_with_no_winner():
    game = played(
        position(["YY"], *[{"brewing": ["balm-7", "love-7"]}] * 2, rules={"max_rounds": 1}),
        "a1",
        "end",
        "a1",
        "end",
    )
    assert (game.is_over, game.winners) == (True, [])


@pytest.mark.parametrize("colours", [4, 5, 6])
def test_explode_agrees_with_the_model(colours):
    rng = np.random.default_rng(colours)
    # Tracks of few colours give long chains.
    palettes = rng.integers(colours, size=(10_000, 3))
    tracks = np.take_along_axis(palettes, rng.integers(3, size=(10_000, 16)), 1).astype(np.int8)
    heights = rng.integers(1, 17, 10_000)
    tracks[np.arange(16) >= heights[:, None]] = -1
    rows, before = rng.integers(heights), tracks.copy()
    after, counts = explode(tracks, rows, colours)
    assert (tracks == before).all()
    for track, row, left, taken in zip(
        tracks.tolist(), rows, after.tolist(), counts.tolist(), strict=True
    ):
        rest, haul = pick("".join("RBKYWG"[c] for c in track if c >= 0), row)
        assert left == ["RBKYWG".index(marble) for marble in rest] + [-1] * (16 - len(rest))
        assert taken == [haul.count(letter) for letter in "RBKYWG"[:colours]]


def test_explode_broadcasts():
    tracks = GameBatch(3, seed=0).tracks
    after, counts = explode(tracks[:, :, None], np.arange(8))
    assert (after.shape, counts.shape, after.dtype) == ((3, 5, 8, 16), (3, 5, 8, 4), np.int8)
    assert (explode(tracks[1, 2], 5)[0] == after[1, 2, 5]).all()
    assert explode(tracks[:0], 0)[1].shape == (0, 5, 4)


@pytest.mark.parametrize(
    ("tracks", "rows", "cause"),
    [
        ([0] * 15, 0, "shape"),
        ([0] * 16, 16, "rows must be from 0 to 15"),
        ([0] * 16, 1.0, "integers"),
        ([4] * 16, 0, "colours=4"),
        ([256] * 16, 0, "from -1 to 3"),
        ([0] + [-1] * 15, 1, "no marble"),
        ([0, -1] * 8, 0, "gap"),
        ([[0] * 16] * 2, [0, 0, 0], "do not fit"),
    ],
)
def test_explode_refuses(tracks, rows, cause):
    with pytest.raises(ValueError, match=cause):
        explode(tracks, rows)


@pytest.mark.parametrize(
    "options",
    [{}, {"players": 4, "skills": "achievements"}, {"players": 6, "ectoplasm": True}],
    ids=str,
)
def test_the_observation_says_what_is_on_the_table(options):
    game = Game(seed=3, **options)
    layout, whole, colours = (
        observation_layout(game.rules),
        state_layout(game.rules),
        game.rules.colours,
    )
    for step, _ in enumerate(walk(game, greedy=0.5)):
        seat = step % game.rules.players
        for bounds, vector in (
            (layout.bounds(), game.observe(seat)),
            (whole.bounds(), game.state()),
        ):
            assert ((bounds[0] <= vector) & (vector <= bounds[1])).all()
        if step % 5:
            continue
        seen, desks, tracks = layout.split(game.observe(seat)), game.desks, game.to_dict()["tracks"]
        assert (seen["tracks"] == (game.visible_tracks[..., None] == np.arange(4))).all()
        for cell in range(40):
            track, row = tracks[cell // 8][:9], cell % 8
            haul = pick(track, row)[1] if row < len(track) else ""
            counts = [haul.count(letter) for letter in "RBKYWG"[:colours]]
            assert game.preview(cell).tolist() == counts
            assert seen["yields"][cell // 8, row].tolist() == counts[:4]
            assert colours == 4 or seen["wild_yields"][cell // 8, row].tolist() == counts[4:]
            assert seen["fits"][cell // 8, row] == sum(map(min, counts, desks[seat].needs))
        assert tuple(np.flatnonzero(seen["marks"])) == game.marks
        assert tuple(seen["stack_height"]) == game.stack_heights
        assert seen["stack_points"].tolist() == [
            tile.points if tile else 0 for tile in game.stack_tops
        ]
        for place, desk in enumerate(desks[seat:] + desks[:seat]):
            own = {
                name[6:]: field for name, field in seen.items() if name.startswith(f"desk{place}_")
            }
            assert own["score"] @ [16, 1] == desk.score
            assert tuple(own["held"]) == desk.held[:4]
            assert colours == 4 or tuple(seen["wild_held"][place]) == desk.held[4:]
            assert own["needs"].tolist() == [list(b.needs) if b else [0] * 4 for b in desk.brewing]
            assert (own["ready"].sum(), own["drunk"].sum()) == (len(desk.ready), len(desk.drunk))


def test_scores_beyond_a_byte_do_not_wrap():
    game = played(position(["R"], {"skills": 50}, {"helps": 200}))
    seen = observation_layout().split(game.observe(0))
    assert [seen[f"desk{n}_score"] @ [16, 1] for n in (0, 1)] == [200, -400]
    assert (seen["desk1_lead"], seen["desk1_helps"]) == (-128, 127)
