"""A field of entrants: snapshots of a run, an anchor, and cycles."""

import json
import math
import shutil

import numpy as np
import pytest

from potion_agents import compare, load
from potion_agents.arena import statistics
from potion_agents.arena.report import report
from potion_agents.cli import main
from potion_agents.loading import PRETRAINED, load_weights


@pytest.fixture
def run(project):
    folder = project / "runs" / "seed-1" / "snapshots"
    folder.mkdir(parents=True)
    (folder.parent / "settings.json").write_text("{}")
    for step, name in ((900, "ppo-v1"), (10_000, "ppo-v2")):
        shutil.copy(PRETRAINED / f"{name}.safetensors", folder / f"{step}.safetensors")
    return "runs/seed-1"


def test_a_snapshot_is_named_by_its_step(run):
    assert load_weights(f"{run}@900", False).features == 1
    assert load_weights(f"{run}@10,000", False).features == 2
    named = compare({"a": f"{run}@all:temperature=1", "b": "random"}, 1, max_rounds=1, workers=1)
    assert named.names == ["a@900", "a@10000", "b"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("runs/seed-1@1000", "no snapshot at step 1000: the nearest are 900, 10000"),
        ("runs/seed-1@all", "several agents: name one, such as runs/seed-1@10000"),
        ("runs/seed-2@900", "no run folder runs/seed-2"),
        ("ppo@latest", "no run folder ppo"),
        ("runs/seed-1@best", "after the @ comes a step, latest or all"),
        ("runs/seed-1/snapshots@900", "has kept no snapshots"),
        ("runs", "a run for each seed: name one, such as runs/seed-1"),
    ],
)
def test_a_wrong_name_is_explained(name, cause, run):
    with pytest.raises((ValueError, FileNotFoundError), match=cause):
        load(name)


@pytest.mark.extras
def test_every_snapshot_is_rated_against_an_anchor(run, project, capsys):
    flags = f"arena {run}@all greedy --games 30 --workers 1 --json --out match --anchor"
    assert main([*flags.split(), "gredy"]) == 1
    assert "did you mean 'greedy'" in capsys.readouterr().err
    assert main([*flags.split(), "greedy"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert [entrant.get("step") for entrant in summary["entrants"]] == [900, 10_000, None]
    assert summary["ratings"]["greedy"] == {"value": 0, "low": 0, "high": 0}
    assert summary["ratings"][f"{run}@10000"]["low"] > 100
    drawn = {path.name for path in (project / "match").glob("*.p??")}
    assert drawn == {"ratings.png", "ratings.pdf", "cross-play.png", "cross-play.pdf"}


@pytest.mark.extras
def test_a_run_is_drawn_under_the_name_that_it_was_given(run):
    results = compare({"mine": f"{run}@all"}, 2, max_rounds=1, workers=1)
    [title] = results.plot_ratings().axes[0].get_legend().get_texts()
    assert title.get_text() == "mine"


def wins_with(chances, deals, rng):
    won = np.triu(rng.random((deals, *np.shape(chances))) < chances, 1)
    return won + np.tril(~won.transpose(0, 2, 1), -1).astype(float)


def test_an_anchor_shifts_the_ratings_and_bounds_only_those_linked_to_it():
    wins = wins_with([[0, 0.76, 1], [0, 0, 1], [0, 0, 0]], 2000, np.random.default_rng(0))
    first, anchor, last = statistics.ratings(wins, anchor=1)
    assert 150 < first.low < 200 < first.high < 250
    assert anchor == (0, 0, 0)
    assert last.low == -math.inf < last.high < -500


def test_a_cycle_is_found_and_shown():
    chances = [[0, 0.7, 0.3, 0.9], [0, 0, 0.7, 0.9], [0, 0, 0, 0.9], [0, 0, 0, 0]]
    settled = statistics.settled_pairs(wins_with(chances, 300, np.random.default_rng(0)))
    assert (settled.sum(), statistics.cycles(settled)) == (6, [[0, 1, 2]])
    summary = compare(["greedy", "random", "random"], 2, max_rounds=1, workers=1).to_dict()
    assert "settle 0 of the 3 pairs, and those form no cycle" in report(summary)
    assert "a beats b beats c beats a" in report(summary | {"cycles": [["a", "b", "c"]]})


def test_luck_seldom_settles_a_pair_among_many_equals():
    rng = np.random.default_rng(1)
    fields = [wins_with(np.full((8, 8), 0.5), 60, rng) for _ in range(200)]
    assert np.mean([statistics.settled_pairs(wins).any() for wins in fields]) < 0.09


def test_a_run_with_a_colon_in_its_name(run, project):
    shutil.copytree(run, "scorer:width=128")
    shutil.copy("scorer:width=128/snapshots/900.safetensors", "scorer:width=128/latest.safetensors")
    entrants = ["scorer:width=128@latest", "scorer:width=128@all:temperature=1"]
    assert len(compare(entrants, 2, max_rounds=1, workers=1).names) == 3
