"""How many calls a turn `TextAgent` makes, with a built-in agent answering in place of a model."""

import argparse

import numpy as np

import potion_agents
from potion_env import GameBatch

SEED = 2027
AGENTS = "greedy-v1", "planner-v1", "champion-v2"


def per_turn(name, games, whole_turns):
    """Calls and actions, after the draft."""
    adviser = potion_agents.load(name, seed=0)

    def complete(prompt):
        """It cannot read, so it looks at the game, with a guess at what is hidden."""
        guess, moves = game.determinize(0), []
        while not guess.is_over and guess.current_player == game.current_player:
            moves.append(guess.action_names[adviser.act(guess)])
            guess.play(moves[-1])
            if not whole_turns:
                break
        return f"Move: {', '.join(moves)}"

    rates = []
    for game in GameBatch.from_deals(range(games), seed=SEED):
        agent, actions = potion_agents.TextAgent(complete), 0
        while game.phase == "draft":
            game.play(adviser.act(game))
        while not game.is_over:
            game.play(agent.act(game))
            actions += 1
        rates.append(np.array([agent.counts["calls"], actions]) / (game.round * game.rules.players))
    return np.mean(rates, axis=0)  # by game, or one that stalls would outweigh the rest


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--games", type=int, default=40)
args = parser.parse_args()
print("| playing like | calls a turn, in whole turns | in single moves | actions a turn |")
print("|---|---|---|---|")
for name in AGENTS:
    (whole, actions), (single, _) = (per_turn(name, args.games, each) for each in (True, False))
    print(f"| `{name}` | {whole:.1f} | {single:.1f} | {actions:.1f} |", flush=True)
