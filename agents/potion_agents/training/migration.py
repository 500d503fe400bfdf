"""Checkpoints of formats 1 and 2, which held one network, one Adam and what else was needed.

A PPO run of those formats resumes under today's PPO, with its own settings and its Adam. `scorer`'s
critic then had one row, and the others start at zero.
"""

from typing import Any

import torch

from ..models.torch_networks import widen_critic
from ..models.weights import Tensors
from .kept import to_bytes

_CRITIC = "16", "17"  # the places of the critic's weight and bias among the parameters of `scorer`


def _under(prefix: str, tensors: Tensors) -> dict[str, torch.Tensor]:
    found = (name for name in tensors if name.startswith(prefix))
    return {name.removeprefix(prefix): torch.tensor(tensors[name]) for name in found}


def kept_in(tensors: Tensors, learner: Any, algo: str) -> dict[str, bytes]:
    """By the names under which the algorithms keep those things now."""
    network, moments = _under("network.", tensors), dict[int, dict[str, torch.Tensor]]()
    for key, moment in _under("optimizer.", tensors).items():
        index, _, name = key.partition(".")
        is_critic = index in _CRITIC and "chances.weight" in network and "critic.weight" in network
        moment = widen_critic(moment) if is_critic and name != "step" else moment
        moments.setdefault(int(index), {})[name] = moment
    kept: dict[str, Any] = {"network": network, "optimizer": {"state": moments}}
    if algo == "ppo":
        members = {each["name"]: _under(f"league.{n}.", tensors) for n, each in enumerate(learner)}
        kept["league"] = {
            "beaten": {each["name"]: each["beaten"] for each in learner},
            "snapshots": {name: layers for name, layers in members.items() if layers},
        }
    elif algo != "imitate":
        kept["state"] = {"impatience" if algo == "alphazero" else "updates": learner}
    return {name: to_bytes(thing) for name, thing in kept.items()}
