"""`tokens`: a network that sees only the observation. Copy this file to start your own.

Each colour, tile on offer and desk is a token, and tokens talk through one summary vector. A marble
is described by its colour's token, and a cell by the marbles around it. One set of weights suits
every variant. No shape depends on the games, so it can be compiled and captured in a CUDA graph.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from potion_agents.models.token_features import REACH, SEATS, TRACKS, Features, read
from potion_agents.models.token_wiring import (
    CELLS,
    MARGIN,
    MOST,
    OUTPUTS,
    WIN,
    WINDOW,
    windows,
    wiring,
)
from potion_env import ACTIONS, Rules, observation_layout


def norm(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


def pooled(tokens: Tensor, scale: float) -> list[Tensor]:
    """Compiled in bfloat16, `amax` has NaN gradients; and on a CPU, `max` is slower than this."""
    image = tokens[:, None].permute(0, 3, 1, 2)
    highest = functional.max_pool2d(image, image.shape[2:]).flatten(1)
    return [highest.relu(), tokens.sum(1) / scale]


class Residual(nn.Module):
    """A step that starts out changing nothing."""

    def __init__(self, width: int, hidden: int, context: int) -> None:
        super().__init__()
        self.own, self.context = nn.Linear(width, hidden), nn.Linear(context, hidden, False)
        self.out = nn.Linear(hidden, width, False)
        nn.init.zeros_(self.out.weight)

    def forward(self, values: Tensor, context: Tensor) -> Tensor:
        change: Tensor = self.out((self.own(norm(values)) + self.context(context)).relu())
        return values + change


class Cells(nn.Module):
    """A vector for each cell, from the marbles around it and from what its pick would fill."""

    windows: Tensor

    def __init__(self, width: int, example: Features, hidden: int, out: int) -> None:
        super().__init__()
        described = 4 + width // 32
        self.register_buffer("windows", torch.from_numpy(windows()), persistent=False)
        self.marble = nn.Linear(width // 4, described)
        self.window = nn.Linear(WINDOW * (described + example.patterns.shape[-1]), hidden, False)
        self.pick = nn.Linear(example.picks.shape[-1], hidden, False)
        self.rows = nn.Parameter(torch.zeros(REACH, hidden))
        self.out = nn.Linear(hidden, out)

    def forward(self, seen: Features, colours: Tensor) -> Tensor:
        described = (seen.marbles.flatten(1, 2) @ self.marble(colours)).unflatten(1, (TRACKS, -1))
        tracks = torch.cat([described, seen.patterns], -1).flatten(2)
        # A convolution along the track. One matrix for all the rows is faster than `conv1d`.
        kernel = torch.unflatten(self.window.weight, 1, (WINDOW, -1))
        matrix = torch.einsum("rsw,hwf->rhsf", self.windows, kernel).flatten(2).flatten(0, 1)
        hidden = functional.linear(tracks, matrix, self.rows.flatten()).view(-1, len(kernel))
        hidden = hidden.addmm(seen.picks.flatten(0, 1), self.pick.weight.T).relu_()
        cells: Tensor = self.out(hidden).relu_().unflatten(0, (-1, CELLS))
        return cells


class Tokens(nn.Module):
    """`width` is that of the summary. The depth and the other widths follow from it."""

    wiring: Tensor

    def __init__(self, rules: Rules, width: int = 128) -> None:
        super().__init__()
        if not (isinstance(width, int) and 8 <= width <= 1024):
            raise ValueError(f"width must be a whole number from 8 to 1024, not {width!r}")
        token, cell, depth = width // 4, width // 8, max(1, width // 128)
        self.players = rules.players
        self.pass_bytes = 40_000 + 200 * width * (depth + 1)  # so that a batch too large is refused
        example = read(torch, torch.zeros(1, observation_layout(rules).size), rules.players)
        self.register_buffer("wiring", torch.from_numpy(wiring()), persistent=False)

        self.summary_in = nn.Linear(example.summary.shape[-1], width)
        self.tokens_in = nn.ModuleDict(
            {name: nn.Linear(getattr(example, name).shape[-1], token) for name in MOST}
        )
        self.cells = Cells(width, example, width // 4, cell)
        self.token_steps = nn.ModuleList(
            Residual(token, 2 * token, width) for _ in range(depth + 1)
        )
        gathered = 2 * (cell + len(MOST) * token)
        self.summary_steps = nn.ModuleList(Residual(width, width, gathered) for _ in range(depth))
        self.last_step = Residual(width, width, 2 * cell)
        self.query, self.tokens_out = nn.Linear(width, cell), nn.Linear(token, OUTPUTS)
        self.logits, self.values = (
            nn.Linear(width, len(ACTIONS) - CELLS),
            nn.Linear(width, 2 * SEATS),
        )
        for layer in (self.query, self.tokens_out, self.logits, self.values):  # it starts out even
            nn.init.normal_(layer.weight, std=0.003)
            nn.init.zeros_(layer.bias)

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits; and from the mover on, logits of winning and the margins to come."""
        return self.from_features(read(torch, observation, self.players), mask.shape[1])

    def from_features(self, seen: Features, actions: int) -> tuple[Tensor, Tensor, Tensor]:
        by_type = [layer(getattr(seen, name)) for name, layer in self.tokens_in.items()]
        counts = [each.shape[1] for each in by_type]
        summary = self.summary_in(seen.summary)
        tokens = self.token_steps[0](torch.cat(by_type, 1), (context := norm(summary))[:, None])
        cells = self.cells(seen, tokens[:, : counts[0]])
        of_cells = pooled(cells, 20)

        for step, read_tokens in enumerate(self.summary_steps, 1):
            of_tokens = [
                x for each in (tokens * seen.present).split(counts, 1) for x in pooled(each, 4)
            ]
            summary = read_tokens(summary, norm(torch.cat(of_cells + of_tokens, 1)))
            if step == len(self.summary_steps):
                summary = self.last_step(summary, torch.cat(of_cells, 1))
            tokens = self.token_steps[step](tokens, (context := norm(summary))[:, None])

        by_cell = (self.query(context)[:, None] @ cells.mT)[:, 0]
        outputs = self.tokens_out(norm(tokens))
        wired = torch.cat([ones[:count] for ones, count in zip(self.wiring, counts, strict=True)])
        others = outputs.flatten(1) @ wired.flatten(0, 1)[:, CELLS:actions]
        others = others + self.logits(context)[:, : actions - CELLS]
        by_desk = functional.pad(outputs[:, -counts[-1] :], (0, 0, 0, SEATS - counts[-1]))
        wins, margins = self.values(context).chunk(2, 1)
        logits = torch.cat([by_cell, others], 1)
        return logits, wins + by_desk[..., WIN], margins + by_desk[..., MARGIN]
