"""Figures across seeds, where the unit is the run.

The interquartile mean and the probability of improvement are those of Agarwal et al., *Deep
reinforcement learning at the edge of the statistical precipice* (2021). Their bootstrap needs many
tasks, and here there is one, so the intervals are Yuen's and Newcombe's. `benchmarks/intervals.py`
shows how often they hold.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arena.statistics import ALPHA, Estimate, student

Floats = NDArray[np.float64]
_YUEN_ALPHA = 0.04  # at 0.05, it holds only 93% of the time with four or eight runs


def _trimmed_mean(scores: Floats, cut: int, alpha: float) -> tuple[Floats, Floats, Floats]:
    """The values, lows and highs, with `cut` runs off each end. Runs are on the last axis."""
    runs = scores.shape[-1]
    middle, kept = np.sort(scores)[..., cut : runs - cut], runs - 2 * cut
    winsorised = scores.clip(middle[..., :1], middle[..., -1:])
    # Scores that tie say nothing of the spread. If the middle ones do, the others must tell.
    spread = np.where(np.ptp(middle, axis=-1) > 0, winsorised.var(axis=-1), scores.var(axis=-1))
    error = np.sqrt(spread * runs / max(1, kept * (kept - 1)))
    half = np.where(np.ptp(scores, axis=-1) > 0, error, math.inf) * student(kept - 1, alpha)
    value = middle.mean(axis=-1)
    return value, value - half, value + half


def mean(scores: Floats) -> Estimate:
    """With Student's interval."""
    return Estimate(*map(float, _trimmed_mean(scores, 0, ALPHA)))


def band(curves: Floats) -> tuple[Floats, Floats, Floats]:
    """The interquartile mean at each point of (points, runs) curves: values, lows and highs."""
    cut = curves.shape[-1] // 4
    return _trimmed_mean(curves, cut, _YUEN_ALPHA if cut else ALPHA)


def interquartile_mean(scores: Floats) -> Estimate:
    """The mean without the best and the worst quarter of the runs, rounded down."""
    return Estimate(*map(float, band(scores)))


def _share_better(first: Floats, second: Floats, axis: int) -> Any:
    from scipy import stats  # noqa: PLC0415 (slow to import)

    count, others = first.shape[axis], second.shape[axis]
    ranks = stats.rankdata(np.concatenate([first, second], axis), axis=axis)[..., :count]
    return (ranks.sum(axis) - count * (count + 1) / 2) / (count * others)


def probability_of_improvement(first: Floats, second: Floats) -> Estimate:
    """That a run of the first group scores higher than one of the second. Ties count half.

    The interval has every probability under which the share seen is within 1.96 standard errors.
    The share moves in steps, so half a step is allowed for as well.
    """
    share, pairs = float(_share_better(first, second, 0)), len(first) * len(second)
    if min(len(first), len(second)) < 2:
        return Estimate(share, -math.inf, math.inf)
    p, others = np.linspace(0, 1, 2001), (len(first) + len(second)) / 2 - 1
    variance = p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p))) / pairs
    possible = p[abs(p - share) <= 1.96 * np.sqrt(variance) + 0.5 / pairs]
    return Estimate(share, float(possible.min(initial=share)), float(possible.max(initial=share)))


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
