"""From a position to a game. Whatever passes these checks is safe for the kernels."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...engine import bag, state
from ...engine.cpu import calls
from ...engine.deal import WHITES, coloured_marbles
from ...engine.state import (
    ALL_COLOURS,
    BASE_COLOURS,
    BELL,
    BURNERS,
    CAPACITY,
    COLOURS,
    GREEN,
    KINDS,
    MAX_TILES,
    NO_TILE,
    OTHER,
    ROWS,
    STACKS,
    TRACKS,
    Array,
    Struct,
)
from ...rules import OPTIONS, PRINTED_POINTS, Rules, blank_structs, resolve
from ...tiles import short_kinds
from ...utils.checks import brief, choice, keyed, listed, readable_format, seed_bits, whole
from .notation import FORMAT, pack_track, read_bag, read_marbles
from .resuming import read_resume

_REQUIRED = ("tracks", "stacks", "desks")
_KEYS = (
    *_REQUIRED, "format", "rules", "current_player", "countdown", "offer", "cauldron",
    "other_tracks", "resume",
)  # fmt: skip
_DESK_KEYS = ("brewing", "held", "completed", "drunk", "helps", "skills")
_BURNER_KEYS = ("tile", "needs", "holds", "green_layers")
_MAX_SKILLS = 10_000


class _Reader:
    """Writes a position's parts into a struct, counting them against the box."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.structs = blank_structs(rules, 1)
        self.game = self.structs[0]
        self.rows = {tile.name: row for row, tile in enumerate(rules.table)}
        self.tiles_used: Counter[int] = Counter()
        self.marbles_used: Counter[int] = Counter()
        box = coloured_marbles(bool(rules.mandragora), rules.dispensers == 2)
        self.box = bag.unpack(box + WHITES * rules.ectoplasm, ALL_COLOURS)

    def tile(self, name: object, key: str) -> int:
        row = self.rows[choice(name, key, self.rows)]
        tile = self.rules.table[row]
        self.tiles_used[row] += 1
        if self.tiles_used[row] > tile.copies:
            raise ValueError(f"{key}: more copies of {tile.name} than the {tile.copies} in the box")
        self.game["kinds"] |= 1 << KINDS.index(tile.kind)
        return row

    def use(self, marbles: list[int], key: str) -> int:
        """Take marbles from the box; return their bag."""
        self.marbles_used.update(marbles)
        for colour in set(marbles):
            if self.marbles_used[colour] > self.box[colour]:
                raise ValueError(
                    f"{key}: more {COLOURS[colour]} marbles in the position than the "
                    f"{self.box[colour]} in the box"
                )
        return sum(map(bag.one, marbles))

    def marbles(self, text: object, key: str) -> int:
        return self.use(read_marbles(text, key, self.rules.colours), key)

    def tracks(self, texts: object, key: str, side: int) -> None:
        for track, text in enumerate(listed(texts, key, TRACKS, TRACKS)):
            marbles = read_marbles(text, f"{key}.{track}", self.rules.colours)
            if len(marbles) > ROWS:
                raise ValueError(f"{key}.{track} has {len(marbles)} marbles; the limit is {ROWS}")
            self.use(marbles, f"{key}.{track}")
            self.game["tracks"][side, track] = pack_track(marbles)

    def stacks(self, stacks: object) -> None:
        piled = 0
        for stack, names in enumerate(listed(stacks, "stacks", STACKS, STACKS)):
            self.game["stack_start"][stack] = piled
            for name in listed(names, f"stacks.{stack}", MAX_TILES):
                self.game["pile"][piled] = self.tile(name, f"stacks.{stack}")
                piled += 1
            self.game["stack_end"][stack] = piled

    def burner(self, written: object, key: str, desk: Struct, burner: int) -> None:
        given = {"tile": written} if isinstance(written, str) else written
        given = keyed(given, key, _BURNER_KEYS, ["tile"])
        row = self.tile(given["tile"], key)
        recipe = bag.pack(self.rules.table[row].recipe)
        green = set(
            read_marbles(given.get("green_layers", ""), f"{key}.green_layers", BASE_COLOURS)
        )
        if green and not self.rules.mandragora:
            raise ValueError(f"{key}.green_layers needs the rule mandragora")
        if "needs" in given:
            needs = read_bag(given["needs"], f"{key}.needs", BASE_COLOURS)
        else:
            holds = read_bag(given.get("holds", ""), f"{key}.holds", self.rules.colours)
            if bag.exceeds(holds, recipe):
                raise ValueError(f"{key}.holds has marbles outside the recipe: give needs as well")
            needs = recipe - holds
        if bag.exceeds(needs, recipe):
            raise ValueError(f"{key}.needs is outside the recipe of {self.rules.table[row].name}")
        if needs == 0:
            raise ValueError(f"{key}.needs is empty: a full tile belongs in completed")

        filled = [c for c in range(BASE_COLOURS) for _ in range(bag.count(recipe - needs, c))]
        usual = [GREEN if colour in green else colour for colour in filled]
        holds = (
            self.marbles(given["holds"], f"{key}.holds")
            if "holds" in given
            else self.use(usual, key)
        )
        if bag.size(holds) != len(filled):
            raise ValueError(
                f"{key}.holds has {bag.size(holds)} marbles for {len(filled)} filled holes"
            )
        if not green <= set(filled) or bag.count(holds, GREEN) != usual.count(GREEN):
            raise ValueError(f"{key}.green_layers must name just the layers that the greens are in")
        desk["tile"][burner], desk["needs"][burner], desk["holds"][burner] = row, needs, holds
        desk["green_layers"][burner] = sum(1 << colour for colour in green)

    def desk(self, given: dict[str, Any], seat: int) -> None:
        game, desk, key = self.game, self.game["desks"][seat], f"desks.{seat}"
        for burner, written in enumerate(
            listed(given.get("brewing", []), f"{key}.brewing", BURNERS)
        ):
            if written is not None:
                self.burner(written, f"{key}.brewing.{burner}", desk, burner)
        desk["held"] = self.marbles(given.get("held", ""), f"{key}.held")
        for name in listed(given.get("completed", []), f"{key}.completed", MAX_TILES):
            calls.shelve_one(self.structs, seat, self.tile(name, f"{key}.completed"))
        for name in listed(given.get("drunk", []), f"{key}.drunk", MAX_TILES):
            kind = KINDS.index(choice(short_kinds(name), f"{key}.drunk", KINDS))
            if bag.count(desk["drunk"], kind) == bag.count(desk["completed"], kind):
                raise ValueError(f"{key}.drunk has more {KINDS[kind]} than completed has")
            desk["drunk"] += bag.one(kind)
        desk["helps"] = whole(given.get("helps", 0), f"{key}.helps", 0, state.MAX_ROUNDS)
        earned = calls.form_sets_one(self.structs, seat)
        skills = whole(given.get("skills", earned), f"{key}.skills", 0, _MAX_SKILLS)
        desk["skills"] = skills
        desk["score"] += self.rules.skill_points * skills - self.rules.help_cost * desk["helps"]
        game["countdown"] = max(0, int(game["countdown"]) - skills)

    def offer(self, offer: object) -> None:
        slots = 2 * self.rules.players
        names = listed(offer, "offer", slots, slots if offer else 0)
        for slot, name in enumerate(names):
            self.game["offer"][slot] = NO_TILE if name is None else self.tile(name, f"offer.{slot}")
        left = sum(name is not None for name in names)
        self.game["phase"] = state.DRAFT if left else state.TURN
        for seat in range(self.rules.players):
            choices = (left > seat) + (left >= slots - seat)
            if (self.game["desks"]["tile"][seat] == NO_TILE).sum() < choices:
                raise ValueError(
                    f"desks.{seat}.brewing has no room for {choices} more from the offer"
                )

    def expansions(self, position: dict[str, Any]) -> None:
        if self.rules.dispensers == 2:
            self.tracks(position.get("other_tracks", [""] * TRACKS), "other_tracks", OTHER)
        elif "other_tracks" in position:
            raise ValueError("other_tracks needs five or six players")
        if self.marbles_used.total() > CAPACITY * self.rules.dispensers:
            raise ValueError(
                f"cauldron: {self.marbles_used.total()} marbles are outside it, "
                f"and the tracks can hold only {CAPACITY}"
            )
        if "cauldron" in position and not self.rules.ectoplasm:
            raise ValueError("cauldron needs the rule ectoplasm")
        self.game["cauldron"] = self.marbles(position.get("cauldron", ""), "cauldron")


def _stated_options(position: Mapping[str, Any]) -> dict[str, Any]:
    if "rules" not in position:
        return {}
    implied = PRINTED_POINTS if position.get("format") == 1 else {}
    return implied | keyed(position["rules"], "rules", OPTIONS)


def _rules(seats: int, defaults: Rules | None, options: Mapping[str, Any]) -> Rules:
    try:
        rules = resolve(defaults, {"players": seats, **options})
    except (ValueError, OSError) as error:
        raise ValueError(f"rules: {error}") from None
    if rules.players != seats:
        raise ValueError(f"desks has {seats} entries, but rules.players is {brief(rules.players)}")
    return rules


def read(
    position: object, seed: int | None, defaults: Rules | None, options: Mapping[str, Any]
) -> tuple[Rules, Array]:
    if isinstance(position, Mapping):  # first, since a newer format may have other keys
        readable_format(position.get("format", FORMAT), "the position", FORMAT)
    position = keyed(position, "the position", _KEYS, _REQUIRED)
    desks = listed(position["desks"], "desks", state.MAX_PLAYERS, 2)
    rules = _rules(len(desks), defaults, {**_stated_options(position), **options})

    reader = _Reader(rules)
    game, structs = reader.game, reader.structs
    game["countdown"] = game["tokens"]
    reader.tracks(position["tracks"], "tracks", BELL)
    reader.stacks(position["stacks"])
    for seat, desk in enumerate(desks):
        reader.desk(keyed(desk, f"desks.{seat}", _DESK_KEYS), seat)
    reader.offer(position.get("offer", []))
    reader.expansions(position)
    if position.get("countdown") is not None:
        game["countdown"] = whole(position["countdown"], "countdown", 0, state.MAX_TOKENS)

    drafter = calls.drafter_one(structs)
    seat = whole(position.get("current_player", drafter), "current_player", 0, rules.players - 1)
    if game["phase"] == state.DRAFT and seat != drafter:
        raise ValueError(f"current_player is {seat}, but the offer shows seat {drafter} to draft")
    game["seat"] = seat

    calls.seed_games(structs, seed_bits(seed), np.zeros(1, np.int64))
    if "resume" in position:
        read_resume(position["resume"], rules, structs, keep_generator=seed is not None)
    else:
        calls.resume_one(structs, True)
    return rules, structs
