"""All of a report's figures, as JSON values. Its tables and curves are made from these alone."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from potion_env import __version__
from potion_env.utils.checks import brief, suggest

from ..arena.statistics import Estimate, written
from . import statistics
from .groups import Group, notes_on
from .logs import GAMES, MARGIN, WIN_RATE, RunLog

FORMAT = 1
CLOCKS = "steps", "cpu_seconds"  # what the curves are drawn against
_POINTS = 100  # of a curve, at most


def _lacking(groups: list[Group], metric: str) -> list[str]:
    """The groups, or else the runs, that have no such figure at their last snapshot."""
    names = []
    for group in groups:
        runs = [run for run in group.runs if not math.isfinite(run.last(metric))]
        whole_group = len(runs) == len(group.runs)
        names += [group.name] if whole_group else [f"{group.name}/{run.path.name}" for run in runs]
    return names


def _logged(groups: list[Group]) -> list[str]:
    runs = (run for group in groups for run in group.runs)
    return list(dict.fromkeys(name for run in runs for name in run.columns))


def _win_rates(columns: list[str]) -> list[str]:
    rates = [name for name in columns if name.startswith(WIN_RATE)]
    return [name for name in rates if name != WIN_RATE + "random"] or rates  # all soon beat it


def _chosen_metrics(groups: list[Group], wanted: Sequence[str] | None) -> list[str]:
    logged = _logged(groups)
    shared = [name for name in logged if not _lacking(groups, name)]
    for name in wanted or []:
        if not any(len(run.column(name)) for group in groups for run in group.runs):
            raise ValueError(f"no run has logged numbers as {brief(name)} {suggest(name, shared)}")
        if runs := _lacking(groups, name):
            raise ValueError(f"{brief(name)} is not in the last row of {', '.join(runs)}")
    if not (metrics := list(dict.fromkeys(wanted or _win_rates(shared)))):
        raise ValueError(f"the runs share no anchor: name a metric {suggest(None, shared)}")
    return metrics


def _notes_on_anchors(groups: list[Group]) -> Iterator[str]:
    for name in _win_rates(_logged(groups)):
        if runs := _lacking(groups, name):
            yield f"The {name} is left out, since it is not in the last row of {', '.join(runs)}."


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _possible(figures: Any, metric: str) -> Any:
    """A win rate's interval ends at 0 and 1. An open one stays open."""
    if not metric.startswith(WIN_RATE):
        return figures
    return np.where(np.isfinite(figures), np.clip(figures, 0, 1), figures)


def _curve(runs: list[RunLog], clock: str, metric: str) -> dict[str, list[Any]] | None:
    """Over the stretch that every run has logged, with straight lines between snapshots."""
    if any(math.isnan(run.last(clock)) for run in runs):
        return None
    lines = []
    for run in runs:
        logged = np.isfinite(run.columns[clock] + run.column(metric))
        lines.append((run.columns[clock][logged], run.column(metric)[logged]))
    first, last = max(x[0] for x, _ in lines), min(x[-1] for x, _ in lines)
    points = np.unique(np.concatenate([x[(first <= x) & (x <= last)] for x, _ in lines]))
    if not len(points):
        return None
    points = points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).round().astype(int)]
    band = statistics.band(np.column_stack([np.interp(points, x, y) for x, y in lines]))
    columns = zip(("x", "value", "low", "high"), (points, *_possible(band, metric)), strict=True)
    return {key: [_number(each) for each in values] for key, values in columns}


def _scores(group: Group, metric: str) -> statistics.Floats:
    """Those of the last snapshots. The best ones were chosen by these very games."""
    return np.array([run.last(metric) for run in group.runs])


def _metric(group: Group, metric: str) -> dict[str, Any]:
    scores = _scores(group, metric)
    anchor = metric.removeprefix(WIN_RATE).removeprefix(MARGIN)
    return {
        "scores": scores.tolist(),
        "games": [_number(run.last(GAMES + anchor)) for run in group.runs],
        "iqm": written(Estimate(*_possible(statistics.interquartile_mean(scores), metric))),
        "mean": written(Estimate(*_possible(statistics.mean(scores), metric))),
        "curves": {clock: _curve(group.runs, clock, metric) for clock in CLOCKS},
    }


def _group(group: Group, metrics: list[str]) -> dict[str, Any]:
    going = {run.path for run in group.unfinished}
    runs = [
        {"path": str(run.path), "seed": run.settings.get("seed"), "finished": run.path not in going}
        | {clock: _number(run.last(clock)) for clock in CLOCKS}
        for run in group.runs
    ]
    return {
        "name": group.name,
        "seeds": len(runs),
        "runs": runs,
        "metrics": {metric: _metric(group, metric) for metric in metrics},
    }


def _comparison(first: Group, second: Group, metric: str) -> dict[str, Any]:
    scores = _scores(first, metric), _scores(second, metric)
    return {
        "metric": metric,
        "group": first.name,
        "other": second.name,
        "probability_of_improvement": written(statistics.probability_of_improvement(*scores)),
        "p_value": statistics.p_value(*scores),
    }


def _notes_on_figures(group: dict[str, Any]) -> Iterator[str]:
    """On curves and intervals that are missing."""
    name, metrics = group["name"], group["metrics"]
    for clock, words in zip(CLOCKS, ("steps", "CPU time"), strict=True):
        if any(run[clock] is None for run in group["runs"]):
            yield f"{name} has runs that logged no {words}, so it has no curve against that."
        elif any(found["curves"][clock] is None for found in metrics.values()):
            yield (
                f"The runs of {name} do not overlap in {words}, so it has no curve against that: "
                "a lower --snapshot-steps gives them more rows."
            )
    for metric, found in metrics.items():
        if group["seeds"] > 1 and found["iqm"]["low"] is None:
            yield f"The runs of {name} all tie in {metric}, so they give no interval."


def summarise(groups: list[Group], wanted: Sequence[str] | None) -> dict[str, Any]:
    metrics, notes = _chosen_metrics(groups, wanted), notes_on(groups)
    figures = [_group(group, metrics) for group in groups]
    if not wanted:
        notes += _notes_on_anchors(groups)
    notes += [note for group in figures for note in _notes_on_figures(group)]
    pairs = list(itertools.combinations(groups, 2))
    return {
        "format": FORMAT,
        "version": __version__,
        "metrics": metrics,
        "groups": figures,
        "comparisons": [_comparison(*pair, metric) for metric in metrics for pair in pairs],
        "notes": notes,
    }
