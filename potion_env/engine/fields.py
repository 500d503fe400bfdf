"""The fields of the observation, in order. Users rely on them, so only ever append."""

import itertools
import math
from types import ModuleType
from typing import Any, NamedTuple

from .state import MAX_HOLES, MAX_POINTS, MAX_TILES, PHASES, PRISMATIC_LIMIT


class Spec(NamedTuple):
    name: str
    shape: tuple[int, ...]
    high: int
    meaning: str
    low: int = 0


def _tiles(prefix: str, count: int, what: str) -> list[Spec]:
    return [
        Spec(f"{prefix}_recipe", (count, 4), MAX_HOLES, f"holes by colour of {what}"),
        Spec(f"{prefix}_kind", (count, 8), 1, "their kinds, one-hot"),
        Spec(f"{prefix}_points", (count,), MAX_POINTS, "their points"),
    ]


def _desks(*numbers: int) -> list[Spec]:
    return [spec._replace(name=f"desk{n}_{spec.name}") for n in numbers for spec in DESK]


DESK = [
    Spec("seated", (1,), 1, "there is such a player"),
    Spec("to_move", (1,), 1, "it is their move"),
    Spec("contender", (1,), 1, "still in the tie-break or, at the end, a winner"),
    Spec("tiebreak_haul", (1,), 16, "marbles taken in this round of the tie-break"),
    Spec("score", (2,), 127, "score // 16 (saturating) and score % 16", low=-128),
    Spec("lead", (1,), 127, "their score less the observer's, saturating", low=-128),
    Spec("skills", (1,), 127, "Skill tokens, saturating"),
    Spec("helps", (1,), 127, "Little Help tokens, saturating"),
    Spec("fives", (1,), 25, "tokens earned for five different kinds"),
    Spec("points", (2,), MAX_POINTS, "points of the tile on each burner"),
    Spec("held", (4,), 20, "held marbles by colour"),
    Spec("needs", (2, 4), MAX_HOLES, "empty holes by burner and colour"),
    Spec("holds", (2, 4), 20, "placed marbles by burner and colour"),
    Spec("kind", (2, 8), 1, "kind of the tile on each burner, one-hot"),
    Spec("ready", (8,), 127, "potions not yet drunk, by kind"),
    Spec("drunk", (8,), 127, "potions drunk, by kind"),
    Spec("spare", (8,), 127, "completed tiles that can still count toward a token"),
    Spec("triples", (8,), 1, "kinds that have earned their token for three alike"),
]

BASE = [
    Spec("tracks", (5, 9, 4), 1, "track, row and colour of the visible marbles"),
    Spec("yields", (5, 8, 4), 9, "marbles by colour that each pick would take from rows 1-9"),
    Spec("fits", (5, 8), 9, "how many of those match the observer's empty holes"),
    Spec("marks", (5, 8), 1, "cells marked so far"),
    *_desks(0, 1, 2, 3),
    *_tiles("stack", 5, "the top tiles; stack fields are 0 during the draft"),
    Spec("stack_height", (5,), 127, "tiles in each stack, saturating"),
    *_tiles("offer", 8, "the starters left in the draft"),
    Spec("phase", (len(PHASES),), 1, "one-hot: " + ", ".join(PHASES)),
    Spec("effect", (9,), 1, "what is being marked for, one-hot: the kinds, then Little Help"),
    Spec("picked", (1,), 1, "this turn's regular pick is made"),
    Spec("helped", (1,), 1, "this turn's Little Help is used"),
    Spec("placed", (1,), PRISMATIC_LIMIT - 1, "marbles placed so far with Prismatic Joy"),
    Spec("countdown", (1,), 127, "Skill tokens left in the countdown"),
    Spec("last_round", (1,), 1, "the end is triggered"),
    Spec("rounds_left", (1,), 127, "rounds after this one before `max_rounds`, saturating"),
    Spec("seat", (1,), 5, "the observer's seat"),
    Spec("players", (1,), 6, "number of players"),
    Spec("kinds", (8,), 1, "kinds in play"),
    Spec("achievements", (1,), 1, 'the Skill rule is "achievements"'),
    Spec("auto_place", (1,), 1, "forced marbles place themselves"),
]

WILD = [
    Spec("wild_tracks", (5, 9, 2), 1, "as `tracks`, for white and green"),
    Spec("wild_yields", (5, 8, 2), 9, "as `yields`, for white and green"),
    Spec("wild_held", (6, 2), 30, "held whites and greens, by desk"),
    Spec("wild_holds", (6, 2, 2), 30, "placed whites and greens, by desk and burner"),
    Spec("green_layers", (6, 2, 4), 1, "layers that hold greens, by desk and burner"),
    Spec("open_to_green", (6, 2, 4), 1, "layers that a green could enter"),
    Spec("cauldron", (6,), 30, "marbles on the Cauldron by colour"),
    Spec("haul", (6,), 16, "the picked marbles, while Explosiwa offers an Exchange"),
    Spec("expansions", (4,), 1, "ectoplasm, Explosiwa, Thriftymind, mandragora"),
]

LARGE = [
    *_desks(4, 5),
    Spec("other_tracks", (5, 9, 6), 1, "visible marbles of the dispenser without the Bell"),
    *_tiles("far_offer", 4, "starters 9-12"),
]

# What `state()` appends to seat 0's observation.
SECRET = [
    Spec("hidden_tracks", (2, 5, 7, 6), 1, "dispenser, track, row 10-16 and colour"),
    Spec("pile", (MAX_TILES, 7), MAX_POINTS, "tiles, top first: stack 1-5, recipe, kind, points"),
]


def offsets(**sizes: int) -> Any:
    """Where each named part of a vector starts, and the whole `size`.

    They are attributes of a module, because numba compiles those in as constants.
    """
    starts = itertools.accumulate(sizes.values(), initial=0)
    found = ModuleType("offsets")
    vars(found).update(zip([*sizes, "size"], starts, strict=True))
    return found


def _offsets(specs: list[Spec]) -> Any:
    return offsets(**{spec.name: math.prod(spec.shape) for spec in specs})


AT, IN_DESK, IN_SECRET = _offsets(BASE + WILD + LARGE), _offsets(DESK), _offsets(SECRET)
IN_EXPANSIONS = offsets(ectoplasm=1, explosiwa=1, thriftymind=1, mandragora=1)
IN_PILE = offsets(stack=1, recipe=4, kind=1, points=1)  # one tile's row
