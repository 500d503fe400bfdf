"""A field of entrants as pictures, drawn from a match's summary."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..figures import label, mark_steps, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NUMBERED = 16  # entrants, above which the heat map's cells are too small for numbers


def _bars(axes: Any, places: list[int], ratings: list[dict[str, Any]], **style: Any) -> None:
    """Ratings with their intervals. An open end is an arrow."""
    values, lows, highs = (
        np.array([rating[key] for rating in ratings], float) for key in ("value", "low", "high")
    )
    errors = np.nan_to_num([values - lows, highs - values]).clip(0)
    line = axes.errorbar(places, values, errors, markersize=4, capsize=2, **style).lines[0]
    for ends, way in ((lows, -1), (highs, 1)):
        for at in np.isnan(ends).nonzero()[0]:
            axes.annotate(
                "",
                (places[at], values[at]),
                (0, 18 * way),
                textcoords="offset points",
                arrowprops={"arrowstyle": "<-", "color": line.get_color()},
            )


def ratings_figure(summary: dict[str, Any]) -> "Figure":
    """Snapshots against their steps, and beside them the other entrants."""
    runs: dict[str, list[tuple[int, str]]] = {}
    for entrant in summary["entrants"]:
        if "step" in entrant:
            runs.setdefault(entrant["run"], []).append((entrant["step"], entrant["name"]))
    others = [entrant["name"] for entrant in summary["entrants"] if "step" not in entrant]
    widths = [5.5] * bool(runs) + [1 + 0.5 * len(others)] * bool(others)
    figure, ratings = new_figure(max(4, 1 + sum(widths)), 4), summary["ratings"]
    panels = figure.subplots(1, len(widths), sharey=True, squeeze=False, width_ratios=widths)[0]

    for run, snapshots in runs.items():
        steps, names = zip(*sorted(snapshots), strict=True)
        given = {name.replace(f"@{step}", "") for step, name in snapshots}  # as in a dict of names
        title = label(given.pop() if len(given) == 1 else run)
        _bars(panels[0], list(steps), [ratings[name] for name in names], fmt="o-", label=title)
    if runs:
        panels[0].set(xlabel="training steps", xlim=(0, None))
        mark_steps(panels[0])
        panels[0].legend()
    if others:
        places = list(range(len(others)))
        _bars(panels[-1], places, [ratings[name] for name in others], fmt="o", color="dimgrey")
        panels[-1].set_xticks(places, map(label, others), rotation=30, ha="right")
        panels[-1].set_xlim(-0.5, len(others) - 0.5)
    for axes in panels:
        axes.grid(axis="y", alpha=0.3)
        axes.margins(y=0.1)
    zero = label(summary.get("anchor", "the mean"))
    panels[0].set_ylabel(f"Elo rating, with {zero} at 0")
    return figure


def cross_play_figure(summary: dict[str, Any]) -> "Figure":
    names, pairwise = [entrant["name"] for entrant in summary["entrants"]], summary["pairwise"]
    rates = np.array(
        [[100 * pairwise[a][b]["value"] if a != b else math.nan for b in names] for a in names]
    )
    side = min(2.5 + 0.35 * len(names), 14) + 0.05 * min(max(map(len, names)), 60)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    image = axes.imshow(rates, cmap="RdBu", vmin=0, vmax=100)
    figure.colorbar(image, shrink=0.7, label="row finished ahead of column (%)")
    labels = [label(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), labels)
    for (row, column), rate in np.ndenumerate(rates):
        if row != column and len(names) <= _MOST_NUMBERED:
            colour = "white" if abs(rate - 50) > 30 else "black"
            axes.text(column, row, f"{rate:.0f}", ha="center", va="center", color=colour, size=8)
    return figure
