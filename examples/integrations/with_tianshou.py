"""A few DQN updates against a random player, through Tianshou's PettingZoo wrapper."""

import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import potion_env


def make_env():
    return PettingZooEnv(potion_env.env(reward="margin"))


torch.manual_seed(0)
env = make_env()
network = Net(state_shape=potion_env.observation_layout().size, action_shape=119, hidden_sizes=[64])
policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.3)
learner = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3))
opponent = MARLRandomDiscreteMaskedOffPolicyAlgorithm(env.action_space)
both = MultiAgentOffPolicyAlgorithm(algorithms=[learner, opponent], env=env)

buffer = VectorReplayBuffer(4000, 2)
collector = Collector(both, DummyVectorEnv([make_env] * 2), buffer, exploration_noise=True)
collector.reset()
with policy_within_training_step(both.policy):
    for _ in range(3):
        collector.collect(n_step=400)
        losses = both.update(buffer, sample_size=64).get_loss_stats_dict()
        print(f"loss {losses['player_0/loss']:.2f}")
