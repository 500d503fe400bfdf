"""Train your own network in the league, with your own reward: python own_network.py [STEPS]"""

import sys

from torch import nn

from potion_agents.training import Settings, train
from potion_env import observation_layout


class Net(nn.Module):
    def __init__(self, rules, width=128):
        super().__init__()
        size = observation_layout(rules).size
        self.body = nn.Sequential(nn.Linear(size, width), nn.LayerNorm(width), nn.ReLU())
        self.policy = nn.Linear(width, rules.num_actions)
        self.value = nn.Linear(width, rules.players)

    def forward(self, observation, mask):
        hidden = self.body(observation.clamp(-4, 4) / 2)
        return self.policy(hidden), self.value(hidden)


def brewer(before, after):
    """(games, players): a tenth for each point, a half for each potion, and 1 for the win."""
    potions = (after.completed - before.completed).sum(axis=2)
    return (after.scores - before.scores) / 10 + potions / 2 + after.win_shares


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000
    settings = Settings(network=Net, reward=brewer, opponent="league", steps=steps, final_games=200)
    train("runs/own-network", settings)
    # From this file's folder: potion arena runs/own-network greedy --allow-import
