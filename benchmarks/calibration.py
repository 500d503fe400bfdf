"""How well an agent's chances of winning foretell its games against itself, at every decision."""

import argparse

import numpy as np

import potion_agents
from potion_env import GameBatch

SEED = 2026  # used neither in training nor in choosing checkpoints

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("agent", nargs="?", default="ppo-v2")
parser.add_argument("--games", type=int, default=1000)
args = parser.parse_args()

agent = potion_agents.load(args.agent)
print("| players | Brier score | of equal chances | mean error for the mover |\n|---|---|---|---|")
for players in (2, 3, 4):
    batch, decisions = GameBatch.from_deals(range(args.games), seed=SEED, players=players), []
    while len(rows := (~batch.is_over).nonzero()[0]):
        out = agent.evaluate(batch)
        decisions.append((rows, batch.current_player[rows], out.values[rows]))
        batch.play(out.logits.argmax(axis=1))
    games, movers, chances = map(np.concatenate, zip(*decisions, strict=True))
    errors = chances - batch.win_shares[games]
    brier, bias = (errors**2).sum(axis=1).mean(), errors[np.arange(len(games)), movers].mean()
    print(f"| {players} | {brier:.2f} | {1 - 1 / players:.2f} | {bias:+.3f} |")
