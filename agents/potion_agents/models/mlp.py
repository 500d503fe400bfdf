"""`mlp`: the plainest baseline. It knows nothing of the observation's structure."""

import torch
from torch import Tensor, nn

from potion_env import Rules, observation_layout
from potion_env.utils.checks import whole


class Mlp(nn.Module):
    scale: Tensor

    def __init__(self, rules: Rules, width: int = 128) -> None:
        super().__init__()
        width, layout = whole(width, "width", 1, 4096), observation_layout(rules)
        # Observations come unscaled. Counts are seldom near their bounds, so 4 is enough.
        self.register_buffer("scale", 1 / torch.tensor(layout.bounds()[1]).clamp(1, 4))
        self.body = nn.Sequential(
            nn.Linear(layout.size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.logits = nn.Linear(width, rules.num_actions)
        self.values = nn.Linear(width, 6)  # so that its weights suit any number of players

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body((observation * self.scale).clamp(-4, 4))
        return self.logits(hidden), self.values(hidden)
