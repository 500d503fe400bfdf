"""`tokens`: a network that sees only the observation, for every variant, on a CPU or a GPU.

Each track, colour, tile on offer and desk is a token. Tokens of a type share their weights, and
talk only through one summary vector. A marble is described by who needs its colour. It plays
nothing ahead, and no shape depends on the games, so it can be compiled and captured in a graph.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from potion_env import ACTIONS, Action, Rules, observation_layout

TRACKS, SEEN, REACH, STACKS, SEATS = 5, 9, 8, 5, 6
CELLS = TRACKS * REACH  # the first actions, track by track
CELL_WIDTH = 32
OUTPUTS = 12  # of each colour, tile and desk; see `sources_of`
WIN, MARGIN = 1, 2  # among those of a desk
# The fields that the summary reads as they are, if the variant has them.
PLAIN = (
    "phase", "effect", "picked", "helped", "placed", "countdown", "last_round", "seat", "players",
    "kinds", "achievements", "auto_place", "expansions", "other_tracks",
)  # fmt: skip
COUNTS = (
    "contender", "tiebreak_haul", "skills", "helps", "fives", "points", "held", "needs", "holds",
    "kind", "ready", "drunk", "spare", "triples",
)  # fmt: skip


class Features(NamedTuple):
    colours: Tensor  # (N, colours, features)
    tiles: Tensor  # (N, stacks or starters, features)
    desks: Tensor  # (N, players, features), from the mover on
    cells: Tensor  # (N, tracks, rows, features)
    marbles: Tensor  # (N, tracks, rows, colours), one-hot
    summary: Tensor  # (N, features)


def total(values: Tensor, dim: int = -1) -> Tensor:
    return values.sum(dim, keepdim=True)


def joined(parts: list[Tensor]) -> Tensor:
    """Side by side, padded to a multiple of eight, which a GPU multiplies far faster."""
    features = torch.cat(parts, -1)
    return functional.pad(features, (0, -features.shape[-1] % 8))


def lengthened(values: Tensor, length: int, dim: int = -1) -> Tensor:
    """Cut, or padded with zeros, along the last or the next to last dimension."""
    return functional.pad(values, (0, 0) * (-1 - dim) + (0, length - values.shape[dim]))


class Reader(nn.Module):
    """From observations to `Features`. It has no weights."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.places = {name: (x.slice, x.shape) for name, x in observation_layout(rules).items()}
        self.players, self.has_wilds = rules.players, "wild_tracks" in self.places

    def forward(self, observation: Tensor) -> Features:
        field = {
            name: observation[:, place].reshape(-1, *shape)
            for name, (place, shape) in self.places.items()
        }
        desk = {
            name: torch.stack([field[f"desk{place}_{name}"] for place in range(self.players)], 1)
            for name in (*COUNTS, "seated", "lead")
        }
        marbles, yields, held = field["tracks"], field["yields"], desk["held"]
        if self.has_wilds:
            marbles = torch.cat([marbles, field["wild_tracks"]], -1)
            yields = torch.cat([yields, field["wild_yields"]], -1)
            held = torch.cat([held, field["wild_held"][:, : self.players]], -1)
        needs = lengthened(desk["needs"], held.shape[-1])  # (N, players, burners, colours)

        tiles, recipes = self.tiles(field, desk)
        desks = self.desks(field, desk)
        plain = [field[name].flatten(1).clamp(max=8) for name in PLAIN if name in field]
        summary = [*plain, desks[:, 0], desks[:, 1], total(field["marks"].flatten(1))]
        summary.append(field["rounds_left"].clamp(max=4) / 4)
        colours = self.colours(field, needs, held, marbles, recipes)
        cells = self.cells(field, needs, marbles, yields)
        return Features(colours, tiles, desks, cells, marbles, joined(summary))

    def tiles(self, field: dict[str, Tensor], desk: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The tops of the stacks or, in the draft, the starters. Also their recipes."""
        count = max(STACKS, 2 * self.players)

        def shown(part: str) -> Tensor:
            names = [f"{where}_{part}" for where in ("stack", "offer", "far_offer")]
            found = (field[name] for name in names if name in field)
            tops, *starters = (each if each.ndim == 3 else each[..., None] for each in found)
            return lengthened(tops, count, -2) + lengthened(torch.cat(starters, 1), count, -2)

        recipes, kinds = shown("recipe"), shown("kind")
        heights = lengthened(field["stack_height"], count)[..., None]
        parts = [recipes / 2, kinds, shown("points") / 5, heights.clamp(max=4) / 4]
        parts += [total(recipes) / 3, total(recipes.clamp(max=1)) / 2]
        for place in (0, 1):
            held, wanted = desk["held"][:, place, None], total(desk["needs"][:, place], 1)
            alike = total(kinds * desk["spare"][:, place, None])
            parts += [total(recipes.minimum(held)) / 2, total(recipes.minimum(wanted)) / 2]
            parts += [alike.clamp(max=1), alike.clamp(max=3)]
            parts.append(total(kinds * desk["triples"][:, place, None]))
        return joined(parts), recipes

    def desks(self, field: dict[str, Tensor], desk: dict[str, Tensor]) -> Tensor:
        lead, holes, spare = desk["lead"], desk["needs"].sum(-1), desk["spare"]
        alike = (desk["kind"] * spare[:, :, None]).sum(-1)  # spare tiles like those on the burners
        parts = [desk[name].flatten(2).clamp(max=12) / 2 for name in COUNTS]
        parts += [desk["seated"], lead / 12, (lead / 3).tanh(), (lead / 8).tanh(), lead.sign()]
        parts += [holes / 2, *(holes == count for count in range(4))]
        parts += [total(each) / 2 for each in (desk["held"], desk["ready"], spare.clamp(max=1))]
        parts += [alike.clamp(max=1), alike.clamp(max=3)]
        for name in ("wild_held", "wild_holds", "green_layers", "open_to_green"):
            parts += [field[name][:, : self.players].flatten(2) / 2] if self.has_wilds else []
        return joined(parts)

    def colours(
        self,
        field: dict[str, Tensor],
        needs: Tensor,
        held: Tensor,
        marbles: Tensor,
        recipes: Tensor,
    ) -> Tensor:
        count = held.shape[-1]
        counts = torch.cat([needs[:, :2].flatten(1, 2), held[:, :2]], 1)  # of the first two desks
        parts = [counts.clamp(max=6) / 2, counts.clamp(max=1), (counts - 1).clamp(0, 1)]
        parts += [total(needs[:, 2:].flatten(1, 2), 1) / 4, total(marbles[:, :, 0], 1) / 2]
        parts.append(lengthened(total(recipes, 1), count) / 6)
        parts += [field[name][:, None] / 4 for name in ("cauldron", "haul") if self.has_wilds]
        parts.append(torch.eye(count, device=held.device).expand(len(held), -1, -1))
        return joined([each.mT for each in parts])

    def cells(
        self, field: dict[str, Tensor], needs: Tensor, marbles: Tensor, yields: Tensor
    ) -> Tensor:
        yields, above = lengthened(yields, SEEN, -2), lengthened(marbles, SEEN + 4, -2)
        parts = [total(marbles * above[:, :, rise : rise + SEEN]) for rise in range(1, 5)]
        parts += [total(marbles), 2 * lengthened(field["marks"], SEEN)[..., None]]
        parts += [total(yields) / 3, yields[..., 4:] / 2]  # the latter are the wilds
        # What a pick would fill: of each own tile, of both, and of both of the next player's.
        wanted = torch.cat([needs[:, 0], needs[:, :2].sum(2)], 1)[:, None, None]
        fits = yields[..., None, :].minimum(wanted).sum(-1)
        return torch.cat([*parts, fits / 2, fits >= wanted.sum(-1).clamp(min=1)], -1)


def sources_of(action: Action) -> Iterator[tuple[str, int, int]]:
    """The outputs that add up to its logit: each as a type of token, which one, and its place."""
    index = action.index or 0
    if action.verb in ("draw", "draft"):
        yield "tiles", index, int(action.verb == "draft")
    elif action.verb == "opponent":
        yield "desks", index + 1, 0
    elif action.verb == "place":
        marble, hole = action.colours
        yield from (("colours", marble, index), ("colours", hole, 2 + index))
        if marble == hole:
            yield "colours", marble, 4 + index
    elif action.verb == "keep":  # the first, second or third marble of its colour
        for place, colour in enumerate(action.colours):
            yield "colours", colour, 6 + action.colours[:place].count(colour)
    elif action.verb == "exchange":
        yield from (("colours", action.colours[0], 9), ("colours", action.colours[1], 10))


def wiring_of(counts: dict[str, int], actions: int) -> Tensor:
    """(all the small tokens' outputs, actions) ones where an output counts toward an action."""
    wiring = {name: torch.zeros(count, OUTPUTS, actions) for name, count in counts.items()}
    for action in ACTIONS[:actions]:
        for name, token, output in sources_of(action):
            if token < counts[name]:  # some actions need more players
                wiring[name][token, output, action.number] = 1
    return torch.cat(list(wiring.values())).flatten(0, 1)


def norm(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


class Update(nn.Module):
    """A residual step for some tokens, in the light of the summary."""

    def __init__(self, width: int, hidden: int, summary: int) -> None:
        super().__init__()
        self.own, self.context = nn.Linear(width, hidden, False), nn.Linear(summary, hidden)
        self.out = nn.Linear(hidden, width, False)
        nn.init.zeros_(self.out.weight)

    def forward(self, tokens: Tensor, summary: Tensor) -> Tensor:
        change: Tensor = self.out((self.own(norm(tokens)) + self.context(summary)[:, None]).relu())
        return tokens + change


class Block(nn.Module):
    """The tokens read the summary, and then the summary reads each type of token."""

    def __init__(self, width: int, small: int, summary: int, counts: list[int]) -> None:
        super().__init__()
        self.counts = counts  # of the small tokens, by type
        self.tracks, self.small = Update(width, summary, summary), Update(small, 2 * small, summary)
        self.read = nn.Linear(summary + 2 * width + 2 * len(counts) * small, summary)
        self.out = nn.Linear(summary, summary, False)
        nn.init.zeros_(self.out.weight)

    def forward(self, tracks: Tensor, small: Tensor, summary: Tensor) -> tuple[Tensor, ...]:
        pooled = [context := norm(summary)]
        tracks, small = self.tracks(tracks, context), self.small(small, context)
        for tokens in (tracks, *small.split(self.counts, 1)):
            # Compiled in bfloat16, `amax` has NaN gradients.
            pooled += [norm(tokens.max(1).values), norm(tokens.mean(1))]
        return tracks, small, summary + self.out(self.read(torch.cat(pooled, 1)).relu())


class Tokens(nn.Module):
    """`width` is that of a track. The depth and the other widths follow from it."""

    wiring: Tensor

    def __init__(self, rules: Rules, width: int = 96) -> None:
        super().__init__()
        if not (isinstance(width, int) and 8 <= width <= 512):
            raise ValueError(f"width must be a whole number from 8 to 512, not {width!r}")
        small, summary, depth = min(64, width), width * 3 // 2, max(1, round(width / 64))
        self.pass_bytes = 40_000 + 200 * width * (depth + 1)  # so that a batch too large is refused
        self.reader = Reader(rules)
        example = self.reader(torch.zeros(1, observation_layout(rules).size))._asdict()
        size = {name: features.shape[-1] for name, features in example.items()}
        counts = {name: example[name].shape[1] for name in ("colours", "tiles", "desks")}
        self.register_buffer("wiring", wiring_of(counts, rules.num_actions), persistent=False)

        self.marble_in = nn.Linear(size["colours"], CELL_WIDTH - size["cells"])
        self.small_in = nn.ModuleDict({name: nn.Linear(size[name], small) for name in counts})
        self.track_in = nn.Linear(SEEN * CELL_WIDTH, width)
        self.summary_in = nn.Linear(size["summary"], summary)
        self.blocks = nn.ModuleList(
            Block(width, small, summary, list(counts.values())) for _ in range(depth)
        )
        self.last_tracks = Update(width, width, summary)
        self.last_small = Update(small, 2 * small, summary)
        self.cell_own = nn.Linear(CELL_WIDTH, CELL_WIDTH)
        self.cell_context = nn.Linear(width, REACH * CELL_WIDTH, False)
        self.cell_out = nn.Parameter(0.02 * torch.randn(CELL_WIDTH))
        self.small_out, self.logits = (
            nn.Linear(small, OUTPUTS),
            nn.Linear(summary, rules.num_actions),
        )
        self.values = nn.Linear(
            summary, 2 * SEATS
        )  # so that its weights suit any number of players
        for layer in (self.small_out, self.logits, self.values):  # it starts out even
            nn.init.normal_(layer.weight, std=0.003)
            nn.init.zeros_(layer.bias)

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits; and from the mover on, logits of winning and the margins to come."""
        seen = self.reader(observation)
        described = seen.marbles.flatten(1, 2) @ self.marble_in(seen.colours)
        cells = torch.cat([described.unflatten(1, (TRACKS, SEEN)), seen.cells], -1)
        tracks, summary = self.track_in(cells.flatten(2)), self.summary_in(seen.summary)
        small = torch.cat([layer(getattr(seen, x)) for x, layer in self.small_in.items()], 1)
        for block in self.blocks:
            tracks, small, summary = block(tracks, small, summary)

        summary = norm(summary)
        tracks = self.cell_context(norm(self.last_tracks(tracks, summary)))
        by_cell = tracks.unflatten(2, (REACH, CELL_WIDTH)) + self.cell_own(cells[:, :, :REACH])
        by_cell = (by_cell.relu() * self.cell_out).sum(-1).flatten(1)
        outputs = self.small_out(norm(self.last_small(small, summary)))
        others = self.logits(summary) + outputs.flatten(1) @ self.wiring
        by_desk = lengthened(outputs[:, -self.reader.players :], SEATS, -2)
        wins, margins = self.values(summary).chunk(2, 1)
        logits = torch.cat([by_cell, others[:, CELLS:]], 1)
        return logits, wins + by_desk[..., WIN], margins + by_desk[..., MARGIN]
