"""Magnetic mirror descent: each step is held near the last policy, and near a slow "magnet".

The method is that of Sokota and others, "A unified approach to reinforcement learning, quantal
response equilibria, and two-player zero-sum games" (2023).

potion train --algo magnetic:descend:pull=0.05   # from this folder
"""

import copy

import torch
from torch.nn import functional

from potion_agents.training import gae


def divergence(log_probs, other):
    return (log_probs.exp() * (log_probs - other.log_softmax(1))).sum(1).mean()


def descend(run, learning_rate=2e-3, batch_size=None, pull=0.02, stay=0.5, follow=0.05):
    network, collector = run.network, run.collector()
    optimizer = run.keep("optimizer", torch.optim.Adam(network.parameters(), learning_rate))
    magnet = run.keep("magnet", copy.deepcopy(network).eval())

    while not run.is_done:
        games, last = collector.collect(run.settings.rollout), copy.deepcopy(network).eval()
        advantages, returns = gae(games, trace=0.9)
        advantages = advantages / advantages[games.learning].std()

        for rows in games.minibatches(batch_size):
            outputs = games.evaluate(network, rows)
            log_probs = outputs.logits.log_softmax(1)
            chosen = log_probs.gather(1, games.action[rows][:, None])[:, 0]
            gain = ((chosen - games.log_prob[rows]).exp() * advantages[rows]).mean()
            with torch.no_grad():
                others = [games.evaluate(each, rows).logits for each in (last, magnet)]
            from_last, from_magnet = (divergence(log_probs, other) for other in others)
            value_loss = functional.mse_loss(outputs.values, returns[rows])
            optimizer.zero_grad()
            (stay * from_last + pull * from_magnet - gain + value_loss).backward()
            optimizer.step()

        for slow, fast in zip(magnet.parameters(), network.parameters(), strict=True):
            slow.data.lerp_(fast.data, follow)
        run.log(games.learning.sum(), value_loss=value_loss, from_magnet=from_magnet)
