"""Draw the learning curves of several run folders in one picture."""

import argparse
import csv
from pathlib import Path

from matplotlib.figure import Figure

PREFIX = "win rate against "

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="+", type=Path)
parser.add_argument("--out", default="docs/images/learning-curves.png")
args = parser.parse_args()

runs = {
    run.name: list(csv.DictReader((run / "progress.csv").read_text("utf-8").splitlines()))
    for run in args.runs
}
columns = [c for c in next(iter(runs.values()))[0] if c.startswith(PREFIX) and "random" not in c]
figure = Figure(figsize=(9, 3.4), layout="constrained")
for axes, column in zip(figure.subplots(1, len(columns), sharey=True), columns, strict=True):
    for name, rows in runs.items():
        minutes = [float(row["seconds"]) / 60 for row in rows]
        axes.plot(minutes, [100 * float(row[column]) for row in rows], ".-", label=name)
    axes.set(title=column.removeprefix("win rate "), xlabel="minutes of training", ylim=(0, 102))
    axes.grid(alpha=0.3)
figure.axes[0].set_ylabel("win rate (%)")
figure.axes[0].legend(loc="lower right")
figure.savefig(args.out, dpi=100)
