"""`hybrid`, the network of `ppo-v3`: the mean of what `scorer` and `tokens` say.

`scorer` knows what its hand-made look-ahead shows, and `tokens` learns what that leaves out.
"""

import torch
from torch import Tensor, nn

from potion_env import Rules

from .token_features import most_players, read
from .tokens import Tokens
from .torch_networks import ScorerV2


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
