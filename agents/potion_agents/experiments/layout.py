"""A report's summary as tables and as a figure."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arena.report import with_interval
from ..figures import add_legend, label, mark_steps, new_figure
from .logs import MARGIN, WIN_RATE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = list[list[str]]
METHOD = (
    "Each run counts with its last snapshot; steps and CPU minutes are means over the runs. "
    "Brackets are 95% intervals across seeds: Student's for a mean, Yuen's for the interquartile "
    "mean (IQM), and Newcombe's for a probability. p is from the Mann-Whitney test."
)
_AXES = {"steps": ("steps", 1), "cpu_seconds": ("CPU minutes", 60)}


def _form(metric: str) -> str:
    return ".1%" if metric.startswith(WIN_RATE) else "+.1f" if metric.startswith(MARGIN) else ".4g"


def _mean_of(group: dict[str, Any], clock: str) -> float | None:
    values = [run[clock] for run in group["runs"]]
    return None if None in values else float(np.mean(values))


def _scores(summary: dict[str, Any], metric: str) -> Rows:
    rows = [[metric, "seeds", "steps", "CPU minutes", "IQM", "mean"]]
    for group in summary["groups"]:
        seconds, found = _mean_of(group, "cpu_seconds"), group["metrics"][metric]
        rows.append(
            [
                group["name"],
                str(group["seeds"]),
                f"{_mean_of(group, 'steps'):,.0f}",
                "" if seconds is None else f"{seconds / 60:.1f}",
                *(with_interval(found[key], _form(metric)) for key in ("iqm", "mean")),
            ]
        )
    return rows


def _comparisons(summary: dict[str, Any], metric: str) -> Rows:
    return [["a run of", "scores higher than one of", "with probability", "p"]] + [
        [
            pair["group"],
            pair["other"],
            with_interval(pair["probability_of_improvement"], ".0%"),
            "" if pair["p_value"] is None else f"{pair['p_value']:.2g}",
        ]
        for pair in summary["comparisons"]
        if pair["metric"] == metric
    ]


def as_text(
    summary: dict[str, Any], table: Callable[[Rows], str], sentence: Callable[[str], str]
) -> str:
    parts = []
    for metric in summary["metrics"]:
        parts.append(table(_scores(summary, metric)))
        if summary["comparisons"]:
            parts.append(table(_comparisons(summary, metric)))
    return "\n\n".join([*parts, METHOD, *(f"Note: {sentence(n)}" for n in summary["notes"])])


def _flat(name: str, estimate: dict[str, Any]) -> dict[str, Any]:
    return {name: estimate["value"]} | {f"{name}_{end}": estimate[end] for end in ("low", "high")}


def score_records(summary: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "group": group["name"],
            "metric": metric,
            "seeds": group["seeds"],
            "unfinished": sum(not run["finished"] for run in group["runs"]),
            **{clock: _mean_of(group, clock) for clock in _AXES},
            **_flat("iqm", found["iqm"]),
            **_flat("mean", found["mean"]),
        }
        for group in summary["groups"]
        for metric, found in group["metrics"].items()
    ]


def comparison_records(summary: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {key: pair[key] for key in ("group", "other", "metric")}
        | _flat("probability", pair["probability_of_improvement"])
        | {"p_value": pair["p_value"]}
        for pair in summary["comparisons"]
    ]


def _draw(axes: Any, groups: list[dict[str, Any]], metric: str, clock: str) -> None:
    scale = 100 if metric.startswith(WIN_RATE) else 1
    for number, group in enumerate(groups):
        curve = group["metrics"][metric]["curves"][clock] or {}
        x, value, low, high = (
            np.array(curve.get(key, []), float) for key in ("x", "value", "low", "high")
        )
        x, seeds = x / _AXES[clock][1], group["seeds"]
        axes.plot(
            x,
            scale * value,
            color=f"C{number}",
            linestyle=("-", "--", ":")[number // 10 % 3],  # there are ten colours
            marker="o" if len(x) == 1 else "",
            label=label(f"{group['name']} ({seeds} seed{'s' * (seeds > 1)})"),
        )
        axes.fill_between(x, scale * low, scale * high, color=f"C{number}", alpha=0.2, linewidth=0)
    axes.grid(alpha=0.3)


def curves_figure(summary: dict[str, Any]) -> "Figure":
    """A row for each metric: against steps, and against CPU time."""
    metrics, groups = summary["metrics"], summary["groups"]
    figure = new_figure(8, 0.3 + 2.7 * len(metrics))
    grid = figure.subplots(len(metrics), 2, sharex="col", sharey="row", squeeze=False)
    for row, metric in zip(grid, metrics, strict=True):
        for axes, clock in zip(row, _AXES, strict=True):
            _draw(axes, groups, metric, clock)
        name = metric.replace(WIN_RATE, "win rate (%) against\n").replace(
            MARGIN, "margin against\n"
        )
        row[0].set_ylabel(label(name), fontsize="small")
    for axes, (name, _) in zip(grid[-1], _AXES.values(), strict=True):
        axes.set(xlabel=name, xlim=(0, None))
    mark_steps(grid[-1][0])
    add_legend(figure)
    return figure
