"""The hand-made value of a position, in points."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch
from potion_env.batch import structs_of
from potion_env.engine import bag
from potion_env.engine.bits import count_bits, has
from potion_env.engine.desk import all_wants, wants
from potion_env.engine.dispenser import refresh_previews
from potion_env.engine.ending import end_is_triggered, share_of_win
from potion_env.engine.jit import entry, kernel, routine
from potion_env.engine.skills import (
    ALIKE,
    five_is_open,
    has_new_five,
    new_triples,
    spare_tiles,
    triple_is_open,
)
from potion_env.engine.state import (
    ALL_KINDS,
    BASE_MARBLES,
    BURNERS,
    CELLS,
    NO_TILE,
    OVER,
    POOL,
    SKILL_POINTS,
    Array,
    Struct,
)
from potion_env.engine.tile import kind_of, points_of, recipe_of
from potion_env.utils.checks import real, whole

from .greedy import fit, missing

# A taste weighs the parts of the value; the planner's styles differ only in these.
TASTE = np.dtype([("skills", "f8"), ("big_tiles", "f8"), ("deny", "f8")])

MARBLE = 1.4  # what filling a hole is worth
_POOLED, _WILD, _WIN = 0.7, 1.2, 20.0
_POTIONS = np.array([2.2, 2.6, 3.0, 2.0, 2.8, 3.0, 2.4, 1.2])  # while ready, by kind
_TOWARD_FIVE = np.array([0.0, 0.3, 0.7, 1.3, 2.2])
_TOWARD_TRIPLE = np.array([0.0, 0.3, 1.4])


@routine
def best_pick(game: Struct, wanted: int) -> int:
    """The most holes that a regular pick would fill."""
    refresh_previews(game)
    best = 0
    for cell in range(CELLS):
        best = max(best, fit(game.previews[cell], wanted))
    return best


@kernel
def _tokens(game: Struct, desk: Struct, spare: int, hope: float) -> float:
    """Tokens that spare tiles earn at the turn's end, and with `hope`, progress toward more."""
    points, triples = 0.0, new_triples(desk, spare)
    for kind in range(ALL_KINDS):
        if has(triples, kind):
            points += SKILL_POINTS
        elif triple_is_open(desk, kind):
            points += hope * _TOWARD_TRIPLE[bag.count(spare, kind)]
    if has_new_five(game, desk, spare):
        points += SKILL_POINTS
    elif five_is_open(game, desk):
        points += hope * _TOWARD_FIVE[count_bits(bag.items(spare))]
    return points


@routine
def _worth_filling(game: Struct, desk: Struct, first: int, hope: float, taste: Struct) -> float:
    """A desk's worth if its held marbles go to one burner first."""
    points, held = float(desk.score), desk.held
    ready, spare = desk.completed - desk.drunk, spare_tiles(game, desk)
    for turn in range(BURNERS):
        burner = first ^ turn
        tile = desk.tile[burner]
        if tile == NO_TILE:
            continue
        placed = bag.common(held, wants(desk, burner))
        held -= placed
        holes, left = bag.size(recipe_of(game, tile)), bag.size(desk.needs[burner] - placed)
        prize = points_of(game, tile) * (1 + taste.big_tiles * (holes - 5) / 8)
        if left == 0:
            points += prize
            ready, spare = (
                ready + bag.one(kind_of(game, tile)),
                spare + bag.one(kind_of(game, tile)),
            )
        else:
            kind = kind_of(game, tile)
            useful = bag.count(spare, kind) == 0 or triple_is_open(desk, kind)
            prize += _POTIONS[kind] + taste.skills * 0.4 * useful * (
                1 + (bag.count(spare, kind) == ALIKE - 1)
            )
            points += hope * (0.9 * prize - 0.8 - MARBLE * left)
    for kind in range(ALL_KINDS):
        points += hope * _POTIONS[kind] * bag.count(ready, kind)
    wilds = min(POOL, bag.size(held & ~BASE_MARBLES))
    points += hope * (_WILD * wilds + _POOLED * min(POOL - wilds, bag.size(held & BASE_MARBLES)))
    return (
        points
        + taste.skills * _tokens(game, desk, spare, hope)
        + (taste.skills - 1) * SKILL_POINTS * desk.skills
    )


@kernel
def desk_worth(game: Struct, seat: int, hope: float, taste: Struct) -> float:
    """Points, plus what unfinished business is worth, scaled by the hope of finishing it."""
    desk = game.desks[seat]
    worth = _worth_filling(game, desk, 0, hope, taste)
    if bag.common(desk.held, all_wants(desk)):
        worth = max(worth, _worth_filling(game, desk, 1, hope, taste))
    return worth


@kernel
def hope_of(game: Struct, turns_to_come: bool) -> float:
    """1 in mid-game, falling as the end nears."""
    if end_is_triggered(game):
        return 0.7 if turns_to_come else 0.0
    return 0.8 if game.countdown == 1 else 1.0


@routine
def _prospects(game: Struct, seat: int, taste: Struct) -> float:
    """A seat's worth at the start of someone's turn."""
    if game.phase == OVER:
        return game.desks[seat].score + _WIN * share_of_win(game, seat)
    worth = desk_worth(game, seat, hope_of(game, seat >= game.seat), taste)
    if seat == game.seat:  # centred, so that ending the game neither gains nor loses by it
        worth += taste.deny * MARBLE * (best_pick(game, missing(game.desks[seat])) - 4)
    return worth


@routine
def lead(game: Struct, seat: int, taste: Struct) -> float:
    """A seat's prospects less the others', with the best of them counting most."""
    best, total = -1e9, 0.0
    for other in range(game.players):
        if other != seat:
            prospects = _prospects(game, other, taste)
            best, total = max(best, prospects), total + prospects
    return _prospects(game, seat, taste) - (best + total / (game.players - 1)) / 2


@entry
def leads(games: Array, seat: int, tastes: Array, values: Array) -> None:
    for i in range(len(games)):
        values[i] = lead(games[i], seat, tastes[0])


@dataclasses.dataclass(frozen=True)
class HandMadeValue:
    """A seat's lead in points, counting unfinished tiles, potions, Pools and sets in progress."""

    skills: float = 1.0  # the weight of Skill tokens and progress toward them
    big_tiles: float = 0.0  # a liking for large recipes
    deny: float = 0.5  # the weight of the next player's best pick

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            real(weight, name, -10, 10)

    def _tastes(self) -> Array:
        return np.array([(self.skills, self.big_tiles, self.deny)], TASTE)

    def __call__(self, leaves: GameBatch, seat: int) -> NDArray[np.float64]:
        values = np.empty(len(leaves))
        seat = whole(seat, "seat", 0, leaves.rules.players - 1)
        leads(structs_of(leaves), seat, self._tastes(), values)
        return values
