"""The leaderboard and the baselines in the manual are those of the raw results."""

import json
import re
import runpy
import shutil

import pytest

from potion_agents import report
from potion_agents.loading import versioned
from support import ROOT

PAGE = (ROOT / "docs" / "reference" / "benchmark.md").read_text()
HOW_TO = (ROOT / "docs" / "how-to" / "run-the-benchmark.md").read_text()
LEADERBOARD = runpy.run_path(str(ROOT / "benchmarks" / "leaderboard.py"))
BASELINES = "ppo-scorer", "ppo-tokens", "ppo-cells", "ppo-mlp", "sb3-scorer", "alphazero-scorer"


def cell(estimate, scale=1, unit=""):
    if estimate["low"] is None:
        return f"{scale * estimate['value']:.1f}{unit} in every run"
    value, low, high = (scale * estimate[key] for key in ("value", "low", "high"))
    return f"{value:.1f}{unit} ({low:.1f}-{high:.1f})"


def test_the_leaderboard():
    """If this fails, run `python benchmarks/leaderboard.py`."""
    assert LEADERBOARD["table"]() in PAGE == LEADERBOARD["page"]()
    for path in LEADERBOARD["ENTRIES"].glob("*.json"):
        saved = json.loads(path.read_text())
        cells = [cell(each) for each in (saved["score"], *saved["parts"].values())]
        assert f"{path.stem}.toml) | {' | '.join(cells)} | {len(saved['refused'])} |" in PAGE


@pytest.fixture
def entry(tmp_path):
    """As the manual says to make one."""
    shutil.copy(LEADERBOARD["ENTRIES"] / "ppo-v2.json", tmp_path / "mine-v1.json")
    (tmp_path / "mine-v1.toml").write_text(re.search(r"```toml\n(.*?)```", HOW_TO, re.S)[1])
    return tmp_path / "mine-v1"


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_new_entry_and_its_text(entry):
    replace_in(entry.with_suffix(".toml"), "one CPU core", "a | <b>GPU</b>")
    assert LEADERBOARD["table"](entry.parent).endswith(
        r"| 3 | 20,000,000 | a \| \<b\>GPU\</b\>, for 40 minutes | nothing | no |" + "\n"
    )


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        (".toml", "kept_to_split", "# ", "'kept_to_split' is missing"),
        (".toml", "search = false", 'search = "some"', "search must be"),
        (".toml", "20_000_000", '" "', "training_steps must be"),
        (".toml", "20_000_000", "inf", "training_steps must be"),
        (".toml", "search =", "search", "not valid TOML"),
        (".json", '"games": 400', '"games": 40', "quick or partial"),
        (".json", '"value": 53.', '"value": 93.', "not that of its tasks"),
        (".json", '"tasks"', '"entrants"', "not the results.json"),
    ],
)
def test_a_bad_entry(entry, suffix, old, new, cause):
    replace_in(entry.with_suffix(suffix), old, new)
    with pytest.raises(ValueError, match=cause):
        LEADERBOARD["table"](entry.parent)


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline(name):
    [group] = report(ROOT / "benchmarks" / "baselines" / name).to_dict()["groups"]
    assert [(run["seed"], run["finished"]) for run in group["runs"]] == [
        (seed, True) for seed in range(101, 106)
    ]
    metrics = sorted(group["metrics"].items())
    greedy, planner = (cell(found["iqm"], 100, "%") for _, found in metrics)
    assert f"| `{name}` | {planner} | {greedy} |" in PAGE


@pytest.mark.extras
def test_new_runs_are_rated_against_the_protocols_anchors():
    """If this fails, runs can no longer be compared with the baselines."""
    from potion_agents.training.snapshots import ANCHORS  # noqa: PLC0415 (needs torch)

    assert {"greedy", "planner:samples=1,width=2,plans=4"} <= set(ANCHORS)
    assert (versioned("greedy"), versioned("planner")) == ("greedy-v1", "planner-v1")
