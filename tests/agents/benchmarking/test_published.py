"""The leaderboard and the baselines in the manual are those of the raw results."""

import json

import pytest

from potion_agents import report
from potion_agents.benchmarking import suite
from potion_agents.loading import versioned
from support import ROOT

PAGE = (ROOT / "docs" / "benchmark.md").read_text()
BASELINES = "ppo-scorer", "ppo-tokens", "ppo-cells", "ppo-mlp", "sb3-scorer", "alphazero-scorer"


def cell(estimate, scale=1, unit=""):
    if estimate["low"] is None:
        return f"{scale * estimate['value']:.1f}{unit} in every run"
    value, low, high = (scale * estimate[key] for key in ("value", "low", "high"))
    return f"{value:.1f}{unit} ({low:.1f}-{high:.1f})"


def test_the_leaderboard():
    rows = []
    for path in (ROOT / "benchmarks" / "leaderboard").glob("*.json"):
        saved = json.loads(path.read_text())
        assert (saved["suite"], saved["quick"]) == (suite.VERSION, False)
        cells = [cell(each) for each in (saved["score"], *saved["parts"].values())]
        row = [f"`{saved['agent']['identity']}`", *cells, str(len(saved["refused"]))]
        rows.append((saved["score"]["value"], f"| {' | '.join(row)} |\n"))
    assert "---|\n" + "".join(row for _, row in sorted(rows, reverse=True)) + "\n" in PAGE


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
