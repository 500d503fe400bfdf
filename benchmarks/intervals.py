"""How often the intervals of `potion report` hold the truth, in simulated experiments."""

import argparse

import numpy as np

from potion_agents.arena.statistics import mean_interval
from potion_agents.experiments import statistics

# How a run's score may vary with its seed.
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "one run in five fails": lambda rng, size: rng.normal(size=size) - 6 * (rng.random(size) < 0.2),
}
LEAD = 0.5  # of the better group


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def coverage(shape, seeds, experiments, rng):
    """Of the IQM, the mean and the probability of improvement; then the p-value's false alarms."""
    draw = SHAPES[shape]
    many, others = draw(rng, (2, 1_000_000))
    iqm, better = np.sort(many)[250_000:750_000].mean(), (many + LEAD > others).mean()
    found = [
        (
            holds(statistics.interquartile_mean(one), iqm),
            holds(mean_interval(one), many.mean()),
            holds(statistics.probability_of_improvement(one + LEAD, other), better),
            statistics.p_value(one, other) <= 0.05,
        )
        for one, other in draw(rng, (experiments, 2, seeds))
    ]
    return np.mean(found, axis=0).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=2000)
    experiments, rng = parser.parse_args().experiments, np.random.default_rng(0)
    print("| scores | seeds | IQM | mean | probability of improvement | false p ≤ 0.05 |")
    print("|---" * 6 + "|")
    for shape in SHAPES:
        for seeds in (3, 5, 10):
            cells = (f"{share:.0%}" for share in coverage(shape, seeds, experiments, rng))
            print(f"| {shape} | {seeds} | {' | '.join(cells)} |", flush=True)
