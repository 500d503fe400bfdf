"""A few policy-gradient steps of self-play through TorchRL's PettingZoo wrapper."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor

import potion_env

torch.manual_seed(0)
game = potion_env.env(reward="margin")
# One group for all seats, so that one network plays them all.
env = PettingZooWrapper(game, use_mask=True, group_map={"seats": game.possible_agents}, seed=0)
network = torch.nn.Linear(potion_env.observation_layout().size, game.rules.num_actions)
torch.nn.init.zeros_(network.weight)


def logits_and_mask(observation, legal):
    # A waiting seat has no legal action. Its choice is ignored, but it must have one to sample.
    return network(observation.float() / 10), legal | ~legal.any(-1, keepdim=True)


actor = ProbabilisticActor(
    TensorDictModule(
        logits_and_mask,
        in_keys=[("seats", "observation", "observation"), ("seats", "action_mask")],
        out_keys=["logits", "allowed"],
    ),
    in_keys={"logits": "logits", "mask": "allowed"},
    out_keys=[("seats", "action")],
    distribution_class=MaskedCategorical,
    default_interaction_type="random",
)
optimizer = torch.optim.Adam(network.parameters(), 1e-3)

for _ in range(3):
    with torch.no_grad():
        steps = env.rollout(100, actor, break_when_any_done=False)
    returns = steps["next", "seats", "reward"].squeeze(-1).flip(0).cumsum(0).flip(0)
    log_probs = actor.get_dist(steps).log_prob(steps["seats", "action"])
    loss = -(log_probs * returns)[steps["seats", "mask"]].mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"loss {loss.item():.2f}")
