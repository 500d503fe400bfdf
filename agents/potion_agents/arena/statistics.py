"""Intervals and tests. The unit is a deal or a start, since its games are not independent."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
EVEN = 0.02  # the sequential test calls a match even within this distance of a half
_BETS = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8])  # as shares of what could be lost
_RATES = np.linspace(0, 1, 1001)
_ELO = 400 / math.log(10)
_RESAMPLES = 300


class Estimate(NamedTuple):
    """A figure and its 95% interval.

    Attributes:
        value: the figure.
        low, high: the ends of the interval, which may be infinite.
    """

    value: float
    low: float
    high: float


def written(estimate: Estimate) -> dict[str, float | None]:
    """As JSON values: an open end is None."""
    return {key: float(x) if math.isfinite(x) else None for key, x in estimate._asdict().items()}


def student(degrees: int, alpha: float = ALPHA) -> float:
    """How many standard errors an interval reaches on each side."""
    from scipy.special import stdtrit  # noqa: PLC0415 (slow to import, and workers never need it)

    return float(stdtrit(degrees, 1 - alpha / 2)) if degrees > 0 else math.inf


def mean_interval(values: NDArray[Any], alpha: float = ALPHA) -> Estimate:
    """Student's interval; from one value nothing is known."""
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Estimate(mean, -math.inf, math.inf)
    half = student(count - 1, alpha) * float(values.std(ddof=1)) / math.sqrt(count)
    return Estimate(mean, mean - half, mean + half)


def alpha_at_look(look: int) -> float:
    """For a match that may stop after any chunk. Over all the looks, these add up to ALPHA."""
    return ALPHA / (look * (look + 1))


def rate_interval(rates: NDArray[Any], alpha: float = ALPHA) -> Estimate:
    """For values from 0 to 1. A lost and a won deal are added, so that it never has width 0."""
    rate, (_, low, high) = float(rates.mean()), mean_interval(np.append(rates, [0, 1]), alpha)
    return Estimate(rate, max(0.0, min(low, rate)), min(1.0, max(high, rate)))


def rate_difference_interval(differences: NDArray[Any]) -> Estimate:
    """Likewise for values from -1 to 1."""
    _, low, high = rate_interval((1 + differences) / 2)
    value = float(differences.mean())
    return Estimate(value, min(2 * low - 1, value), max(2 * high - 1, value))


def anytime_interval(rates: NDArray[Any]) -> Estimate:
    """An interval that holds however often it was looked at before stopping.

    For each possible rate, gamblers bet that the deals come out above it or below it. Were it the
    true rate, their mean wealth would ever reach 1 / ALPHA with probability ALPHA at most.
    """
    values, counts = np.unique(rates, return_counts=True)
    gaps = values - _RATES[:, None]
    above, below = gaps / (_RATES[:, None] + 1e-3), -gaps / (1.001 - _RATES[:, None])
    growth = np.log1p(_BETS[:, None, None, None] * np.array([above, below])) @ counts
    wealth = np.logaddexp.reduce(growth.reshape(-1, len(_RATES))) - math.log(2 * len(_BETS))
    rate = float(rates.mean())
    possible = np.append(_RATES[wealth < -math.log(ALPHA)], rate)
    step = float(_RATES[1])
    return Estimate(rate, max(0.0, possible.min() - step), min(1.0, possible.max() + step))


def verdict(advantages: NDArray[Any]) -> str | None:
    """Whether the "first" or the "second" is better, or they are "even"; None while unsettled."""
    _, low, high = anytime_interval(advantages)
    if low > 0.5 or high < 0.5:
        return "first" if low > 0.5 else "second"
    return "even" if low >= 0.5 - EVEN and high <= 0.5 + EVEN else None


def ahead(wins: NDArray[Any], first: int, second: int, alpha: float = ALPHA) -> Estimate:
    """How often the first finishes ahead of the second, from wins (deal, winner, loser)."""
    won, lost = wins[:, first, second], wins[:, second, first]
    return rate_interval(won / (won + lost), alpha)


def settled_pairs(wins: NDArray[Any], alpha: float = ALPHA) -> NDArray[np.bool_]:
    """(winner, loser) where the games show who is better. All of them hold together at 95%."""
    entrants = wins.shape[1]
    settled, alpha = np.zeros((entrants, entrants), bool), alpha / math.comb(entrants, 2)
    for first, second in itertools.combinations(range(entrants), 2):
        _, low, high = ahead(wins, first, second, alpha)
        settled[first, second], settled[second, first] = low > 0.5, high < 0.5
    return settled


def cycles(beats: NDArray[np.bool_]) -> list[list[int]]:
    """For each entrant that is in a cycle of (winner, loser) pairs, a shortest one; no repeats."""
    from scipy.sparse.csgraph import shortest_path  # noqa: PLC0415

    lengths, previous = shortest_path(beats, return_predecessors=True)
    found: dict[frozenset[int], list[int]] = {}
    for first in range(len(beats)):
        closing = np.where(beats[:, first], lengths[first], np.inf)
        if np.isfinite(closing.min()):
            cycle = [int(closing.argmin())]
            while cycle[0] != first:
                cycle.insert(0, int(previous[first, cycle[0]]))
            found.setdefault(frozenset(cycle), cycle)
    return sorted(found.values(), key=len)


def ratings(wins: NDArray[Any], anchor: int | None = None, alpha: float = ALPHA) -> list[Estimate]:
    """Bradley-Terry ratings on the Elo scale. The anchor's is 0, or else their mean is."""
    import choix  # noqa: PLC0415 (slow to import, and workers never need it)
    from scipy.sparse.csgraph import shortest_path  # noqa: PLC0415

    deals, entrants = wins.shape[:2]

    def fit(weights: Any, prior: Any) -> Any:
        totals = np.tensordot(weights, wins, 1) + prior * (1 - np.eye(entrants))
        fitted = _ELO * choix.ilsr_pairwise_dense(totals, max_iter=5000, tol=1e-6)
        return fitted if anchor is None else fitted - fitted[anchor]

    # Half a win each way keeps the rating of an entrant that never lost finite. The Bayesian
    # bootstrap reweighs those halves along with the deals.
    rng = np.random.default_rng(0)
    priors = rng.gamma(0.5, size=(_RESAMPLES, entrants, entrants)).clip(0.01)
    resampled = [fit(rng.exponential(size=deals), prior) for prior in priors]
    fitted = fit(np.ones(deals), 0.5)
    ends = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2], axis=0) - fitted
    # The bootstrap takes the spread of these deals for the true one. Widen it as Student would.
    degrees = max(1, deals - 1)
    widening = student(degrees, alpha) / 1.96 * math.sqrt((deals + 1) / degrees)
    low, high = fitted + widening * ends
    # The games bound a rating from above only if a chain of wins leads to it from the anchor, or
    # with none, from everyone else. Otherwise the priors alone would set that end, so it is left
    # open; likewise from below.
    chains = np.isfinite(shortest_path(wins.sum(axis=0) > 0))  # (winner, loser)
    zero = slice(None) if anchor is None else [anchor]
    low[~chains[:, zero].all(axis=1)], high[~chains[zero].all(axis=0)] = -math.inf, math.inf
    return [Estimate(*map(float, row)) for row in zip(fitted, low, high, strict=True)]
