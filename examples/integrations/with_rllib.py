"""A masked game through RLlib's PettingZoo wrapper. Ray itself is not started."""

import numpy as np
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv

import potion_env

env, rng = PettingZooEnv(potion_env.env(players=3)), np.random.default_rng(0)
observations, _ = env.reset(seed=0)
returns, over = dict.fromkeys(env.possible_agents, 0.0), False
while not over:
    actions = {
        agent: rng.choice(seen["action_mask"].nonzero()[0]) for agent, seen in observations.items()
    }
    observations, rewards, terminated, truncated, _ = env.step(actions)
    for agent, reward in rewards.items():
        returns[agent] += reward
    over = terminated["__all__"] or truncated["__all__"]
print(returns)
