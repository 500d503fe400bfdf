"""Mangled input gives a clear error or a sound game. `make test-slow` repeats this with numba's
bounds checks on."""

import copy
import functools
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import potion_agents
from potion_agents.models.scorer import check_input, features
from potion_env import (
    KINDS,
    PHASES,
    Game,
    GameBatch,
    Record,
    Rules,
    observation_layout,
    state_layout,
)
from support import DATA, VARIANTS, contents, midgame, position, through_json


def fuzz(examples=250):
    """Makes a test of a function that says whether its input was accepted.

    It fails unless both happen often, since refusing everything would otherwise pass.
    """

    def decorate(accepts):
        def test():
            outcomes = Counter()

            @settings(
                max_examples=examples,
                deadline=None,
                derandomize=True,
                suppress_health_check=list(HealthCheck),
            )
            @given(st.data())
            def run(data):
                outcomes[accepts(data)] += 1

            run()
            assert min(outcomes[True], outcomes[False]) >= examples // 20, outcomes

        return test

    return decorate


WORDS = [*KINDS, *PHASES, "help", "a1", "b8", "love-4", "wisdom-7", "tile", "needs", "holds"]
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers(-2, 20)
    | st.sampled_from([99, 127, 128, 255, 2**31, 2**64, 1.5, float("nan")])
    | st.sampled_from(WORDS)
    | st.text("RBKYWGrb ", max_size=18)
    | st.text(max_size=4)
)
VALUES = (
    LEAVES
    | st.lists(LEAVES, max_size=6)
    | st.dictionaries(st.sampled_from(WORDS), LEAVES, max_size=3)
)


@functools.cache
def starts():
    saved = [
        midgame(1, moves, **options).to_dict()
        for options in VARIANTS.values()
        for moves in (1, 77, 130)
    ]
    typed = [{key: value for key, value in each.items() if key != "resume"} for each in saved]
    return [*saved, *typed, position(["RB"], {"held": "KKKK"})]


def places(value):
    """Every (container, key) inside a JSON value."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    )
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def mangle(data, value):
    value = copy.deepcopy(value)
    for _ in range(data.draw(st.integers(1, 3))):
        container, key = data.draw(st.sampled_from(places(value)))
        alike = [c[k] for c, k in places(value) if type(c[k]) is type(container[key])]
        if data.draw(st.integers(0, 5)) == 0:
            del container[key]
        else:
            container[key] = copy.deepcopy(data.draw(st.sampled_from(alike) | VALUES))
    return value


def assert_plays_soundly(game):
    box, greedy = contents(game.to_dict()), potion_agents.load("greedy")
    batch = GameBatch.from_games([game, game.determinize(0)], autoreset=False)
    low, high = observation_layout(game.rules).bounds()
    for _ in range(300):
        actions = batch.random_actions()
        actions[1] = greedy.act_batch(batch)[1]
        step = batch.step(actions)
        assert ((low <= step.observation) & (step.observation <= high)).all()
        assert (step.action_mask.any(axis=1) != batch.is_over).all()
    low, high = state_layout(game.rules).bounds()
    assert ((low <= batch.state()) & (batch.state() <= high)).all()
    batch.playout()
    for ended in batch:
        assert ended.is_over
        assert contents(ended.to_dict()) == box
        assert Game.from_dict(through_json(ended.to_dict())).key() == ended.key()


@fuzz()
def test_mangled_positions(data):
    mangled = mangle(data, data.draw(st.sampled_from(starts())))
    try:
        game = Game.from_dict(mangled, seed=0)
    except ValueError as error:
        assert 10 < len(str(error)) < 1000
        return False
    assert_plays_soundly(game)
    return True


@fuzz()
def test_any_phase_on_any_table(data):
    start = copy.deepcopy(data.draw(st.sampled_from(starts()[:15])))
    start["resume"] |= {
        "phase": data.draw(st.sampled_from(PHASES)),
        **data.draw(st.sampled_from([{}, {"contenders": [0, 1]}, {"haul": "RR"}, {"placed": 2}])),
        **data.draw(st.sampled_from([{"effect": None}, {"effect": "balm", "marks": ["a1", "a2"]}])),
    }
    try:
        game = Game.from_dict(start)
    except ValueError as error:
        assert "resume" in str(error)
        return False
    assert_plays_soundly(game)
    return True


@pytest.mark.filterwarnings("ignore:.*is not Unicode")  # the noise is any bytes
@fuzz()
def test_mangled_tile_tables(data):
    options = data.draw(
        st.sampled_from([{}, {"players": 4}, {"mandragora": True, "ectoplasm": True}])
    )
    rows = [line.split(",") for line in (DATA / "tiles-v1.csv").read_text().splitlines()]
    cell = st.integers(0, 15).map(str) | LEAVES.map(str)
    for row, column, text in data.draw(
        st.lists(st.tuples(st.integers(0, 21), st.integers(0, 8), cell), max_size=4)
    ):
        rows[row][column] = text
    saved = "\n".join(map(",".join, rows)).encode(errors="replace")
    at, noise = (
        data.draw(st.integers(0, len(saved))),
        data.draw(st.just(b"") | st.binary(max_size=4)),
    )
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "tiles.csv").write_bytes(saved[:at] + noise + saved[at:])
            rules = Rules(tiles=Path(folder, "tiles.csv"), **options)
    except ValueError as error:
        assert "tiles" in str(error)
        return False
    assert_plays_soundly(Game(rules, seed=0))
    return True


@fuzz(examples=60)
def test_mangled_records(data):
    saved = Record.load(DATA / "record-v1.json").first(40).to_dict()
    try:
        record = Record.from_dict(mangle(data, saved))
    except ValueError as error:
        assert 10 < len(str(error)) < 2000
        return False
    assert_plays_soundly(record.game)
    return True


@fuzz()
def test_mangled_observations(data):
    """Whatever the policy accepts, its feature kernel can read."""
    game = Game.from_dict(data.draw(st.sampled_from(starts())), seed=0)
    layout, seen = observation_layout(game.rules), game.observe()
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    for name in data.draw(
        st.lists(st.sampled_from([*layout, *["phase", "effect"] * 9]), max_size=12)
    ):
        field = layout[name]
        seen[field.slice] = rng.integers(field.low, field.high + 1, seen[field.slice].shape)
    masks = np.ones((1, game.rules.num_actions), bool)
    try:
        check_input(seen[None], masks, game.rules)
    except ValueError as error:
        assert "not one that a game gives" in str(error)
        return False
    found = features(seen[None], masks, game.rules)
    assert np.isfinite(found.rows).all() and np.isfinite(found.summaries).all()
    return True


def test_the_largest_table():
    tiles = [
        {
            "name": f"t{n}",
            "kind": KINDS[n % 8],
            "points": 99,
            "red": 1,
            "blue": 0,
            "black": 0,
            "yellow": 0,
        }
        | {"starter": n < 32, "copies": 2}
        for n in range(64)
    ]
    for players in (2, 6):
        assert_plays_soundly(Game(tiles=tiles, players=players, countdown=99, seed=0))
