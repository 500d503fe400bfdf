"""`hybrid`, the network of `ppo-v3`: the mean of what `scorer` and `tokens` say.

`scorer` knows what its hand-made look-ahead shows, and `tokens` learns what that leaves out.
"""

from typing import Any

import torch
from torch import Tensor, nn

from potion_env import Rules

from . import value_features_v2
from .token_features import most_players, read
from .token_wiring import CELLS
from .tokens import Tokens
from .torch_modules import tensors_of
from .torch_networks import ScorerV2, ValueDesks
from .value_network_v3 import HYBRID_SHARE, as_gains
from .weights import Search, Weights


class Hybrid(nn.Module):
    def __init__(self, rules: Rules, width: int = 128) -> None:
        super().__init__()
        self.scorer, self.tokens = ScorerV2(rules, width), Tokens(rules, width)
        self.pass_bytes = 2 * self.tokens.pass_bytes

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        scored = self.scorer(observation, mask)  # which also checks them
        seen = read(torch, observation, most_players(observation))
        learned = self.tokens.from_features(seen, mask.shape[1])
        return tuple((first + second) / 2 for first, second in zip(scored, learned, strict=True))


class ValueHybrid(ValueDesks):
    """The value of `value_network_v3.py`. Its `forward` leaves the hybrid out."""

    def __init__(self) -> None:
        super().__init__()
        self["hybrid"] = Hybrid(Rules())

    def mixed(
        self, logits: Tensor, gains: Tensor, observation: Tensor, summary: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The outputs of `forward`, with the hybrid's share."""
        hybrid: Any = self["hybrid"]
        seen = read(torch, observation.float(), players := logits.shape[1])
        halves = (
            hybrid.scorer.estimates(summary.float()),
            hybrid.tokens.from_features(seen, CELLS)[1:],
        )
        wins, margins = (
            (first + second)[:, :players] / 2 for first, second in zip(*halves, strict=True)
        )
        return logits.lerp(wins, HYBRID_SHARE), gains.lerp(as_gains(margins), HYBRID_SHARE)

    def weights(self, rules: tuple[Rules, ...]) -> Weights:
        search = Search("champion-v3", {})
        return Weights("value-hybrid", value_features_v2.VERSION, tensors_of(self), rules, search)
