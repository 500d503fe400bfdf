"""The input of `tokens`: the observation, sorted into marbles, picks, colours, tiles and desks.

It matches colours to holes, and plays nothing ahead. Each token has the same features in every
variant. `xp` is NumPy or torch. Weights depend on the order and the scale.
"""

from types import ModuleType
from typing import Any, NamedTuple

from potion_env import observation_layout

Array = Any  # of `xp`

TRACKS, SEEN, REACH, STACKS, SEATS, BASE_COLOURS, ALL_COLOURS = 5, 9, 8, 5, 6, 4, 6
_BASE_SIZE = observation_layout().size
# The layout of every other variant is the start of this one.
_FIELDS = {name: (x.slice, x.shape) for name, x in observation_layout(players=SEATS).items()}
# The fields that are read as they are: for the whole game, and for each desk.
_PLAIN = (
    "phase", "effect", "picked", "helped", "placed", "countdown", "last_round", "seat", "players",
    "kinds", "achievements", "auto_place", "expansions",
)  # fmt: skip
_COUNTS = (
    "contender", "tiebreak_haul", "skills", "helps", "fives", "points", "held", "needs", "holds",
    "kind", "ready", "drunk", "spare", "triples",
)  # fmt: skip
_WILD_COUNTS = "wild_held", "wild_holds", "green_layers", "open_to_green"


class Features(NamedTuple):
    colours: Array  # (N, colours, features)
    tiles: Array  # (N, stacks or starters, features)
    desks: Array  # (N, players, features), from the mover on
    present: Array  # (N, all of those, 1): 0 for an empty stack or seat
    marbles: Array  # (N, tracks, seen rows, colours), one-hot
    patterns: Array  # (N, tracks, seen rows, features), whatever the colours are
    picks: Array  # (N, cells, features)
    summary: Array  # (N, features)


def read(xp: ModuleType, observation: Array, players: int) -> Features:
    """From (N, size) observations as floats, of games with at most so many players."""
    return _Reader(xp, observation, players).features()


def most_players(observation: Array) -> int:
    """To `read` no more desks than these games have is faster, but it makes a GPU wait."""
    return int(observation[:, _FIELDS["players"][0]].max())


def total(values: Array, axis: int = -1) -> Array:
    return values.sum(axis, keepdims=True)


def flat(values: Array, kept: int) -> Array:
    """With all but the first axes made into one."""
    return values.reshape(*values.shape[:kept], -1)


class _Reader:
    def __init__(self, xp: ModuleType, observation: Array, players: int) -> None:
        self.xp, self.players = xp, players
        self.colour_count = BASE_COLOURS if observation.shape[1] == _BASE_SIZE else ALL_COLOURS
        self.observation = observation
        self.desk = {
            name: xp.stack([self.field(f"desk{place}_{name}") for place in range(players)], 1)
            for name in (*_COUNTS, "seated", "lead")
        } | {name: self.field(name)[:, :players] for name in _WILD_COUNTS}
        # The holes that the held marbles would leave: on each burner, and on both.
        needs, held = self.desk["needs"], self.desk["held"][:, :, None]
        self.wanted = (xp.concatenate([needs, total(needs, 2)], 2) - held).clip(min=0)
        self.yields = self.field("yields").reshape(-1, TRACKS * REACH, BASE_COLOURS)

    def field(self, name: str) -> Array:
        """Zeros, if this variant has no such field."""
        place, shape = _FIELDS[name]
        if place.start >= self.observation.shape[1]:
            return 0 * self.observation[:, : place.stop - place.start].reshape(-1, *shape)
        return self.observation[:, place].reshape(-1, *shape)

    def lengthened(self, values: Array, length: int, axis: int = -1) -> Array:
        """Cut, or padded with zeros."""
        values = values.swapaxes(axis, -1)[..., :length]
        if missing := length - values.shape[-1]:
            zeros = self.xp.broadcast_to(0 * values[..., :1], (*values.shape[:-1], missing))
            values = self.xp.concatenate([values, zeros], -1)
        return values.swapaxes(axis, -1)

    def joined(self, parts: list[Array]) -> Array:
        """Side by side, padded to a multiple of eight, which a GPU multiplies far faster."""
        missing = -sum(part.shape[-1] for part in parts) % 8
        return self.xp.concatenate(parts + missing * [0 * parts[0][..., :1]], -1)

    def with_wilds(self, base: Array, wilds: Array) -> Array:
        return self.xp.concatenate([base, wilds], -1) if self.colour_count > BASE_COLOURS else base

    def fits(self, holes: Array) -> Array:
        """(N, sets, cells) how many of each of (N, sets, colours) holes each pick would fill."""
        by_colour = [
            self.xp.minimum(holes[:, :, colour, None], self.yields[:, None, :, colour])
            for colour in range(BASE_COLOURS)
        ]
        return sum(by_colour[1:], by_colour[0])

    def features(self) -> Features:
        marbles = self.with_wilds(self.field("tracks"), self.field("wild_tracks"))
        recipes, desks = self.on_offer("recipe"), self.desks()
        colours = self.colours(marbles, recipes)
        present = [1 + 0 * colours[..., :1], total(recipes).clip(max=1), self.desk["seated"]]
        summary = [self.field(name).clip(max=8) for name in _PLAIN]
        summary += [desks[:, 0], desks[:, 1], total(flat(self.field("marks"), 1))]
        summary.append(self.field("rounds_left").clip(max=4) / 4)
        return Features(
            colours, self.tiles(recipes), desks, self.xp.concatenate(present, 1),
            marbles, self.patterns(marbles), self.picks(), self.joined(summary),
        )  # fmt: skip

    def on_offer(self, part: str) -> Array:
        """Of the tops of the stacks or, in the draft, of the starters."""
        tops, *starters = (
            flat(self.field(f"{x}_{part}"), 2) for x in ("stack", "offer", "far_offer")
        )
        count = max(STACKS, 2 * self.players)
        return self.lengthened(tops, count, 1) + self.xp.concatenate(starters, 1)[:, :count]

    def tiles(self, recipes: Array) -> Array:
        xp, kinds = self.xp, self.on_offer("kind")
        heights = self.lengthened(self.field("stack_height"), recipes.shape[1])[..., None]
        parts = [recipes / 2, kinds, self.on_offer("points") / 5, heights.clip(max=4) / 4]
        parts += [total(recipes) / 3, total(recipes.clip(max=1)) / 2]
        for place in (0, 1):
            held, spare, triples = (
                self.desk[x][:, place, None] for x in ("held", "spare", "triples")
            )
            parts += [total(xp.minimum(recipes, x)) / 2 for x in (held, self.wanted[:, place, 2:])]
            alike = total(kinds * spare)
            parts += [alike.clip(max=1), alike.clip(max=3), total(kinds * triples)]
        fits = self.fits((recipes - self.desk["held"][:, :1]).clip(min=0))
        return self.joined([*parts, xp.amax(fits, -1)[..., None] / 2, total(fits) / 20])

    def desks(self) -> Array:
        xp, desk = self.xp, self.desk
        lead, holes, spare = desk["lead"], self.wanted.sum(-1), desk["spare"]
        alike = (desk["kind"] * spare[:, :, None]).sum(-1)  # spare tiles like those on the burners
        parts = [flat(desk[name], 2).clip(max=12) / 2 for name in (*_COUNTS, *_WILD_COUNTS)]
        parts += [lead / 12, xp.tanh(lead / 3), xp.tanh(lead / 8), xp.sign(lead)]
        parts += [holes / 2, *(holes == count for count in range(4))]
        parts += [total(each) / 2 for each in (desk["held"], desk["ready"], spare.clip(max=1))]
        return self.joined([*parts, alike.clip(max=1), alike.clip(max=3)])

    def colours(self, marbles: Array, recipes: Array) -> Array:
        count, wanted = self.colour_count, self.wanted
        held = self.with_wilds(self.desk["held"], self.desk["wild_held"])[:, :2]
        holes = self.lengthened(self.xp.concatenate([wanted[:, 0], wanted[:, 1]], 1), count)
        counts = self.xp.concatenate([holes, held], 1)  # of the first two desks
        parts = [counts.clip(max=6) / 2, counts.clip(max=1), (counts - 1).clip(0, 1)]
        parts += [total(wanted[:, 2:, 2], 1) / 4, total(recipes, 1) / 6]
        parts += [total(marbles[:, :, 0], 1) / 2, total(marbles.sum(1), 1) / 10]
        parts += [total(self.yields, 1) / 20, total(self.field("other_tracks").sum(1), 1) / 10]
        parts += [self.field(name)[:, None] / 4 for name in ("cauldron", "haul")]
        return self.joined([self.lengthened(each, count).swapaxes(1, 2) for each in parts])

    def patterns(self, marbles: Array) -> Array:
        """Which of the next four marbles are alike, whether there is one, and its mark."""
        codes: Array = sum((n + 1) * marbles[..., n] for n in range(self.colour_count))
        above, there = self.lengthened(codes, SEEN + 4), codes.clip(max=1)
        alike = [there * (codes == above[..., rise : rise + SEEN]) for rise in range(1, 5)]
        return self.xp.stack([*alike, there, 2 * self.lengthened(self.field("marks"), SEEN)], -1)

    def picks(self) -> Array:
        """What each would fill: of each own tile, of both, and of both of the next player's."""
        wanted = self.xp.concatenate([self.wanted[:, 0], self.wanted[:, 1, 2:]], 1)
        fits = self.fits(wanted)
        short = total(wanted).clip(min=1) - fits
        wilds = self.field("wild_yields").reshape(-1, TRACKS * REACH, 2).swapaxes(1, 2)
        size = self.yields.sum(-1)[:, None]
        parts = [fits / 2, short == 0, short <= 1, size / 3, size > 1, wilds / 2]
        return self.xp.concatenate(parts, 1).swapaxes(1, 2)
