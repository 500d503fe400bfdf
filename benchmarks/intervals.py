"""How often the intervals that are called 95% hold the truth, in simulated experiments."""

import argparse
import itertools

import numpy as np

from potion_agents.arena import statistics as arena
from potion_agents.experiments import statistics

# How a run's score may vary with its seed.
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "one run in five fails": lambda rng, size: rng.normal(size=size) - 6 * (rng.random(size) < 0.2),
}
LEADS = np.arange(0, 3.1, 0.25)  # of the better group, in standard deviations


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def improvement(groups, lead, truth):
    """The interval depends only on how many pairs are won, so each count is worked out once."""
    won = (groups[:, 0, :, None] + lead > groups[:, 1, None, :]).sum(axis=(1, 2))
    _, examples, which = np.unique(won, return_index=True, return_inverse=True)
    found = [statistics.probability_of_improvement(a + lead, b) for a, b in groups[examples]]
    return np.array([holds(each, truth) for each in found])[which].mean()


def coverage(shape, seeds, experiments, rng):
    """Of the IQM, the mean, and the probability of improvement at the lead where it is lowest."""
    draw = SHAPES[shape]
    many, others = draw(rng, (2, 1_000_000))
    iqm, mean = np.sort(many)[250_000:750_000].mean(), many.mean()
    groups = draw(rng, (experiments, 2, seeds))
    return [
        np.mean([holds(statistics.interquartile_mean(one), iqm) for one in groups[:, 0]]),
        np.mean([holds(statistics.mean(one), mean) for one in groups[:, 0]]),
        min(improvement(groups, lead, (many + lead > others).mean()) for lead in LEADS),
    ]


def ratings_coverage(deals, gap, matches, rng):
    """For three entrants, each `gap` Elo points above the one before, with two games a deal."""
    elo = np.array([-gap, 0, gap])
    chances = 1 / (1 + 10 ** ((elo - elo[:, None]) / 400))
    held = []
    for _ in range(matches):
        won = rng.binomial(2, chances, (deals, 3, 3))
        wins = np.triu(won, 1) + np.triu(2 - won, 1).transpose(0, 2, 1)
        held += map(holds, arena.ratings(wins), elo)
    return np.mean(held)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=20_000)
    parser.add_argument("--matches", type=int, default=200)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    print("| scores | seeds | IQM | mean | probability of improvement |\n" + "|---" * 5 + "|")
    sizes = [("normal", n) for n in range(2, 11)] + [*itertools.product([*SHAPES][1:], (3, 5, 10))]
    for shape, seeds in sizes:
        cells = (f"{share:.1%}" for share in coverage(shape, seeds, args.experiments, rng))
        print(f"| {shape} | {seeds} | {' | '.join(cells)} |", flush=True)
    print("\n| deals | ratings of equals | 200 Elo apart |\n" + "|---" * 3 + "|")
    rng = np.random.default_rng(0)
    for deals in (5, 20):
        cells = (f"{ratings_coverage(deals, gap, args.matches, rng):.1%}" for gap in (0, 200))
        print(f"| {deals} | {' | '.join(cells)} |", flush=True)
