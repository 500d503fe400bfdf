"""Figures across seeds, where the unit is the run.

The protocol is that of Agarwal et al., *Deep reinforcement learning at the edge of the statistical
precipice* (2021): the interquartile mean and the probability of improvement, with percentile
bootstrap intervals. With few seeds those are too narrow; docs/experiments.md says by how much.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arena.statistics import ALPHA, Estimate

Floats = NDArray[np.float64]
_RESAMPLES = 2000


def _bootstrap(statistic: Callable[..., Any], *groups: Floats) -> tuple[Any, Any, Any]:
    """A statistic and the ends of its interval. Runs are on the last axis."""
    from scipy import stats  # noqa: PLC0415 (slow to import)

    value = statistic(*groups, axis=-1)
    if min(group.shape[-1] for group in groups) < 2:  # one run says nothing of the spread
        return value, value - np.inf, value + np.inf
    low, high = stats.bootstrap(
        groups,
        statistic,
        n_resamples=_RESAMPLES,
        batch=250,
        axis=-1,
        confidence_level=1 - ALPHA,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return value, low, high


def _iqm(scores: Floats, axis: int) -> Any:
    from scipy import stats  # noqa: PLC0415

    return stats.trim_mean(scores, 0.25, axis=axis)


def interquartile_mean(scores: Floats) -> Estimate:
    """The mean without the best and the worst quarter of the runs, rounded down."""
    return Estimate(*map(float, _bootstrap(_iqm, scores)))


def band(curves: Floats) -> tuple[Floats, Floats, Floats]:
    """The same at each point of (points, runs) curves: the values, the lows and the highs."""
    return _bootstrap(_iqm, curves)


def _share_better(first: Floats, second: Floats, axis: int) -> Any:
    from scipy import stats  # noqa: PLC0415

    count, others = first.shape[axis], second.shape[axis]
    ranks = stats.rankdata(np.concatenate([first, second], axis), axis=axis)[..., :count]
    return (ranks.sum(axis) - count * (count + 1) / 2) / (count * others)


def probability_of_improvement(first: Floats, second: Floats) -> Estimate:
    """That a run of the first group scores higher than one of the second. Ties count half."""
    return Estimate(*map(float, _bootstrap(_share_better, first, second)))


def p_value(first: Floats, second: Floats) -> float | None:
    """Of the two-sided Mann-Whitney test, which permutes the runs and so holds with few of them."""
    from scipy import stats  # noqa: PLC0415

    def lead(one: Floats, other: Floats, axis: int) -> Any:
        return abs(_share_better(one, other, axis) - 0.5)

    if min(len(first), len(second)) < 2:
        return None
    return float(
        stats.permutation_test(
            (first, second),
            lead,
            batch=250,
            alternative="greater",
            random_state=np.random.default_rng(0),
        ).pvalue
    )
