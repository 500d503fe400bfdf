"""`LivePolicy`: a network in training as an agent, on whichever device it is."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from potion_env import Rules

from ..models.policy import Floats, Network, Policy
from ..models.weights import Weights
from .gpu.forward import forward
from .gpu.memory import advising


class LivePolicy(Policy):
    """Of `weights` it uses only what they say of their rules and their values."""

    def __init__(self, weights: Weights, module: nn.Module) -> None:
        self._module = module
        super().__init__(weights)

    def _network_for(self, weights: Weights) -> Network:
        return _LiveModule(self._module)


class _LiveModule:
    def __init__(self, module: nn.Module) -> None:
        self._module = module

    @torch.no_grad()
    def outputs(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules, values: bool
    ) -> tuple[Floats, Floats]:
        module, was_training = self._module, self._module.training
        device = next(module.parameters()).device
        with advising(f"{len(masks):,} positions at once", "lower --envs"):
            observation, mask = (torch.as_tensor(x, device=device) for x in (observations, masks))
            logits, chances, *_ = forward(module.eval(), observation, mask, rules.players)
        module.train(was_training)
        return np.where(masks, logits.cpu().numpy(), -np.inf), chances.cpu().numpy()
