"""The algorithm and the network of a sample run."""

import torch

from potion_agents.training import gae


class Net(torch.nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.layer = torch.nn.Linear(2, 121)

    def forward(self, observation, mask):
        return self.layer(observation[:, :2]).split([119, 2], 1)


def fit_values(run, rollout=16):
    optimizer = run.keep("optimizer", torch.optim.Adam(run.network.parameters()))
    collector = run.collector()
    while not run.is_done:
        games = collector.collect(rollout)
        _, returns = gae(games)
        for rows in games.minibatches(128):
            optimizer.zero_grad()
            (games.evaluate(run.network, rows).values - returns[rows]).square().mean().backward()
            optimizer.step()
        run.log(games.learning.sum())
