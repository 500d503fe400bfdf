"""How well an agent's chances of winning foretell its games against itself, as a table and a plot.

A policy is asked at every decision, and the champion at the start of every turn.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import potion_agents
from potion_env import GameBatch

SEED = 2027  # used neither in training nor in choosing weights and settings
BINS = 10
VARIANTS = {
    **{f"{players} players": {"players": players} for players in (2, 3, 4)},
    "2 players, both expansions": {"ectoplasm": True, "mandragora": True},
    "6 players, both expansions": {"ectoplasm": True, "players": 6},
}
# A small search, so that the games take minutes. The chances are those of the full one.
AGENTS = {
    "ppo-v3": "ppo-v3",
    "champion-v3": "champion-v3:samples=4,width=32,plans=16,finalists=4",
}


def forecasts(agent, games, options):
    """A row for each forecast: its game, and each seat's chance and share of the win."""
    batch, made = GameBatch.from_deals(range(games), seed=SEED, **options), []
    movers = np.full(games, -1)
    while not batch.is_over.all():
        if hasattr(agent, "evaluate"):
            rows = (~batch.is_over).nonzero()[0]
            made.append((rows, agent.evaluate(batch).values[rows]))
        else:
            rows = (batch.is_turn_start & (batch.current_player != movers)).nonzero()[0]
            movers[rows] = batch.current_player[rows]
            made.append((rows, agent.value.estimate(batch.take(rows))[0]))
        batch.play(agent.act_batch(batch))
    rows, chances = map(np.concatenate, zip(*made, strict=True))
    return rows, chances, batch.win_shares[rows]


def binned(rows, chances, shares):
    """For each tenth: its size, mean chance, win rate, and that rate's error over games."""
    bins, found = np.minimum(chances * BINS, BINS - 1).astype(int), []
    for index in np.unique(bins):
        inside = bins == index
        rate = shares[inside].mean()
        by_game = np.bincount(rows, ((shares - rate) * inside).sum(axis=1))
        error = np.sqrt((by_game**2).sum()) / inside.sum()
        found.append((inside.sum(), chances[inside].mean(), rate, error))
    return np.array(found).T


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--games", type=int, default=500)
parser.add_argument("--out", default="docs/images/calibration.png")
args = parser.parse_args()

print("| agent | game | Brier score | of equal chances | mean gap |\n|---|---|---|---|---|")
figure = Figure(figsize=(9, 4.4), layout="constrained")
for axes, (name, spec) in zip(figure.subplots(1, 2), AGENTS.items(), strict=True):
    axes.plot([0, 100], [0, 100], color="grey", linewidth=1)
    for variant, options in VARIANTS.items():
        rows, chances, shares = forecasts(potion_agents.load(spec, seed=0), args.games, options)
        sizes, said, won, errors = binned(rows, chances, shares)
        axes.errorbar(100 * said, 100 * won, 196 * errors, fmt=".-", linewidth=1, label=variant)
        brier, equal = ((chances - shares) ** 2).sum(axis=1).mean(), 1 - 1 / chances.shape[1]
        gap = np.average(abs(said - won), weights=sizes)
        print(f"| `{name}` | {variant} | {brier:.2f} | {equal:.2f} | {gap:.1%} |", flush=True)
    axes.set(title=name, xlabel="chance of winning that it gave (%)", ylabel="games won (%)")
    axes.legend(loc="upper left")
figure.savefig(args.out, dpi=100)
