"""What each part of PPO's recipe is worth: three seeds with all of it, and with one part changed.

python benchmarks/recipe.py runs/recipe   # half an hour on one core; the same command resumes
"""

import argparse
import statistics
from pathlib import Path

from potion_agents import report
from potion_agents.experiments.logs import MARGIN, WIN_RATE
from potion_agents.training import Settings, train
from potion_agents.training.snapshots import ANCHORS

SEEDS = 201, 202, 203
# The learning protocol's budget, with one rating at the end.
COMMON = {"steps": 10**6, "snapshot_steps": 10**8, "rating_games": 1000, "final_games": 2}
CHANGES = [
    {},
    {"optimizer": "adamw"},
    {"reward": "win"},
    {"reward": "margin"},
    {"opponent": "greedy"},
    {"trace": 1.0},
    {"schedule": "constant"},
    {"epochs": 2},
]


def figure(estimate, scale):
    value, low, high = (scale * estimate[key] for key in ("value", "low", "high"))
    return f"{value:.1f} ({low:.1f} to {high:.1f})"


def main(out):
    metrics = WIN_RATE + ANCHORS[-1], MARGIN + ANCHORS[-1]
    print("| change | wins, % | margin | CPU minutes |\n|---|---|---|---|")
    for change in CHANGES:
        flags = " ".join(f"--{name} {value}" for name, value in change.items())
        folder = out / (flags.strip("-").replace(" ", "-") or "defaults")
        for seed in SEEDS:
            settings = Settings(seed=seed, workers=1, **COMMON, **change)
            train(folder / f"seed-{seed}", settings, progress=False)
        [group] = report(folder, metrics=metrics).to_dict()["groups"]
        wins, margin = (group["metrics"][name]["mean"] for name in metrics)
        minutes = statistics.mean(run["cpu_seconds"] for run in group["runs"]) / 60
        name = f"`{flags}`" if change else "none"
        print(f"| {name} | {figure(wins, 100)} | {figure(margin, 1)} | {minutes:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    main(parser.parse_args().out)
