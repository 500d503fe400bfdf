"""What `SharedScorerPolicy` was up to 0.2.0. Zips of those releases name this module and class."""

from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from potion_env import Rules

from ..models.torch_networks import ScorerV1
from ..models.weights import Weights
from . import sb3_policy


class SharedScorerPolicy(sb3_policy.SharedScorerPolicy):
    """On the network `scorer-v1`."""

    def _add_layers(self) -> None:
        network = ScorerV1(self._rules)
        self.layers, self.critic = network.layers, network.critic

    def _score(self, observations: NDArray[Any], masks: NDArray[Any]) -> tuple[Tensor, Tensor]:
        logits, summary = self.layers(observations, masks, self._rules)
        return self.critic(summary), logits

    def _weights(self, trained_on: tuple[Rules, ...]) -> Weights:
        return self.layers.weights(trained_on)
