"""`cells`: a network that sees only the observation. Copy this file to start your own.

One small network scores each of the 40 cells, so what it learns about one holds for all, and
another scores each tile that can be drawn. The other actions have an output each. It matches
colours to holes, and plays nothing ahead.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from potion_env import ACTIONS, Rules, observation_layout

CELLS, ROWS = 40, 8  # the cells are the first actions, track by track
DRAWS = [number for number, action in enumerate(ACTIONS) if action.verb == "draw"]
# The fields that it reads as they are.
PLAIN = (
    "phase", "effect", "picked", "helped", "countdown", "last_round",
    "desk0_points", "desk0_ready", "desk0_drunk", "desk0_spare", "desk1_lead", "desk1_ready",
)  # fmt: skip


class Scores(nn.Module):
    """A logit for each of several like things, from its own features and the whole game's."""

    def __init__(self, features: int, context: int, width: int) -> None:
        super().__init__()
        self.own, self.context = nn.Linear(features, width), nn.Linear(context, width)
        self.logit = nn.Sequential(nn.ReLU(), nn.Linear(width, 1))

    def forward(self, features: Tensor, context: Tensor, legal: Tensor) -> Tensor:
        """(N, things), from (N, things, features). Illegal ones are skipped, for speed."""
        games, things = legal.nonzero(as_tuple=True)
        hidden = self.own(features[games, things]) + self.context(context).index_select(0, games)
        return context.new_zeros(legal.shape).index_put((games, things), self.logit(hidden)[:, 0])


class Cells(nn.Module):
    def __init__(self, rules: Rules, width: int = 128, cell_width: int = 32) -> None:
        super().__init__()
        if not (0 < width <= 4096 and 0 < cell_width <= 4096):
            raise ValueError("width and cell_width must be from 1 to 4096")
        self.layout = observation_layout(rules)
        size = sum(self.layout[name].shape[0] for name in PLAIN) + 20  # the rest of `summary`
        self.body = nn.Sequential(
            nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.cells, self.tiles = Scores(9, width, cell_width), Scores(13, width, cell_width)
        self.others = nn.Linear(width, rules.num_actions)
        self.values = nn.Linear(width, 6)  # so that its weights suit any number of players

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        def field(name: str) -> Tensor:
            return observation[:, self.layout[name].slice].view(-1, *self.layout[name].shape)

        needs, held = field("desk0_needs"), field("desk0_held")  # (N, 2, 4) and (N, 4)
        holes, wanted = needs.sum(2), needs.sum(1)
        # (N, 5, 11): whether each marble is wanted, from below row 1 to above row 9.
        matches = field("tracks").flatten(1, 2) @ wanted.clamp(max=1)[..., None]
        matches = functional.pad(matches.view(-1, 5, ROWS + 1), (1, 1))
        yields, fits = field("yields").flatten(1, 2), field("fits").flatten(1)
        takes = yields @ needs.clamp(max=1).mT  # (N, 40, 2): of the colours that each tile needs
        marks = functional.pad(field("marks"), (1, 1))
        by_cell = [
            matches[..., 1 : ROWS + 1], matches[..., :ROWS], matches[..., 2 : ROWS + 2],
            marks[..., :ROWS] + marks[..., 2:], fits / 2, yields.sum(2) / 4,
            takes[..., 0] / 2, takes[..., 1] / 2, fits >= holes.sum(1, keepdim=True),
        ]  # fmt: skip
        cells = torch.stack([each.flatten(1) for each in by_cell], 2)

        recipes, kinds = field("stack_recipe"), field("stack_kind")
        by_tile = [
            field("stack_points") / 4, recipes.sum(2) / 3, recipes.minimum(held[:, None]).sum(2),
            recipes.minimum(wanted[:, None]).sum(2), (kinds * field("desk0_spare")[:, None]).sum(2),
        ]  # fmt: skip
        tiles = torch.cat([torch.stack(by_tile, 2), kinds], 2)

        summary = [field(name).clamp(-8, 8) / 2 for name in PLAIN] + [
            holes / 2, holes == 0, holes == 1, holes == 2, needs.count_nonzero(2) / 2,
            wanted.count_nonzero(1) / 2, held / 2, held.sum(1) / 2,
            fits.amax(1) / 2, matches[..., 1].sum(1) / 2,  # the best pick, and the bottom row
            field("desk1_held").minimum(wanted).sum(1), field("desk1_needs").sum((1, 2)) / 4,
        ]  # fmt: skip
        hidden = self.body(torch.column_stack(summary))

        logits = self.others(hidden)
        logits[:, :CELLS] = self.cells(cells, hidden, mask[:, :CELLS])
        logits[:, DRAWS] = self.tiles(tiles, hidden, mask[:, DRAWS])
        return logits, self.values(hidden)
