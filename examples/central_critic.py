"""PPO with an auxiliary loss, and a critic that sees the hidden marbles. The agent never does.

potion train --algo central_critic:train --network central_critic:Net   # from this folder
"""

import torch
from torch import nn
from torch.nn import functional

from potion_agents.models.cells import Cells
from potion_agents.training import gae
from potion_env import state_layout


class Net(Cells):
    """It also predicts the points that its move will bring, from its last hidden layer."""

    def __init__(self, rules, width=128):
        super().__init__(rules, width)
        self.points = nn.Linear(width, 1)
        self.body.register_forward_hook(self.note)

    def note(self, body, inputs, hidden):
        self.predicted = self.points(hidden)[:, 0]


def train(run, learning_rate=2e-3, batch_size=None, auxiliary=0.1):
    network, players = run.network, run.rules.players
    size = state_layout(run.rules).size
    critic = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, players))
    run.keep("critic", critic.to(run.device))
    parameters = [*network.parameters(), *critic.parameters()]
    optimizer = run.keep("optimizer", torch.optim.Adam(parameters, learning_rate))
    collector = run.collector(state=True)

    def judge(state):
        """By seat, since a state is always written from seat 0's side."""
        return critic(state.float().clamp(-4, 4) / 4)

    while not run.is_done:
        games = collector.collect(run.settings.rollout)
        with torch.no_grad():
            values = games.from_mover(judge(torch.cat([games.state, games.next_state[None]])))
        advantages, returns = gae(games, trace=0.9, values=values)
        advantages = advantages / advantages[games.learning].std()
        returns, points = games.by_seat(returns), games.from_mover(games.points)[..., 0]

        for rows in games.minibatches(batch_size):
            log_probs = games.evaluate(network, rows).logits.log_softmax(1)
            chosen = log_probs.gather(1, games.action[rows][:, None])[:, 0]
            ratio, advantage = (chosen - games.log_prob[rows]).exp(), advantages[rows]
            policy_loss = -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
            critic_loss = functional.mse_loss(judge(games.state[rows]), returns[rows])
            points_loss = functional.mse_loss(network.predicted, points[rows])
            optimizer.zero_grad()
            (policy_loss + critic_loss + auxiliary * points_loss).backward()
            optimizer.step()
        run.log(games.learning.sum(), critic_loss=critic_loss, points_loss=points_loss)
