"""The hand-made value of a position, in points."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch
from potion_env.batch import structs_of
from potion_env.engine.api import (
    ALIKE,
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
    all_wants,
    bag,
    count_bits,
    end_is_triggered,
    entry,
    five_is_open,
    has,
    has_new_five,
    kernel,
    kind_of,
    new_triples,
    points_of,
    recipe_of,
    refresh_previews,
    routine,
    share_of_win,
    skill_points,
    spare_tiles,
    triple_is_open,
    wants,
)
from potion_env.utils.checks import real, whole

from ..evaluator import Evaluation, ValueFunction
from .greedy import fit, missing

# How much each part of the value counts. The planner's styles differ in these.
COEFFICIENTS = np.dtype([("skills", "f8"), ("big_tiles", "f8"), ("deny", "f8")])

MARBLE = 1.4  # what filling a hole is worth
_POOLED, _WILD, _WIN = 0.7, 1.2, 20.0
_POTIONS = np.array([2.2, 2.6, 3.0, 2.0, 2.8, 3.0, 2.4, 1.2])  # while ready, by kind
# Progress toward a Skill token of the printed value.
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
def _token_scale(game: Struct) -> float:
    return skill_points(game) / SKILL_POINTS


@kernel
def _tokens(game: Struct, desk: Struct, spare: int, discount: float) -> float:
    """The tokens that spare tiles earn at the turn's end, plus discounted progress toward more."""
    points, triples = 0.0, new_triples(desk, spare)
    for kind in range(ALL_KINDS):
        if has(triples, kind):
            points += SKILL_POINTS
        elif triple_is_open(desk, kind):
            points += discount * _TOWARD_TRIPLE[bag.count(spare, kind)]
    if has_new_five(game, desk, spare):
        points += SKILL_POINTS
    elif five_is_open(game, desk):
        points += discount * _TOWARD_FIVE[count_bits(bag.items(spare))]
    return points * _token_scale(game)


@routine
def _value_filling(
    game: Struct, desk: Struct, first: int, discount: float, coefficients: Struct
) -> float:
    """A desk's value if its held marbles go to one burner first."""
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
        tile_value = points_of(game, tile) * (1 + coefficients.big_tiles * (holes - 5) / 8)
        if left == 0:
            points += tile_value
            ready, spare = (
                ready + bag.one(kind_of(game, tile)),
                spare + bag.one(kind_of(game, tile)),
            )
        else:
            kind = kind_of(game, tile)
            useful = bag.count(spare, kind) == 0 or triple_is_open(desk, kind)
            step = coefficients.skills * 0.4 * useful * (1 + (bag.count(spare, kind) == ALIKE - 1))
            tile_value += _POTIONS[kind] + step * _token_scale(game)
            points += discount * (0.9 * tile_value - 0.8 - MARBLE * left)
    for kind in range(ALL_KINDS):
        points += discount * _POTIONS[kind] * bag.count(ready, kind)
    wilds = min(POOL, bag.size(held & ~BASE_MARBLES))
    points += discount * (
        _WILD * wilds + _POOLED * min(POOL - wilds, bag.size(held & BASE_MARBLES))
    )
    return (
        points
        + coefficients.skills * _tokens(game, desk, spare, discount)
        + (coefficients.skills - 1) * skill_points(game) * desk.skills
    )


@kernel
def desk_value(game: Struct, seat: int, discount: float, coefficients: Struct) -> float:
    """Points, plus the discounted value of unfinished tiles, potions and held marbles."""
    desk = game.desks[seat]
    value = _value_filling(game, desk, 0, discount, coefficients)
    if bag.common(desk.held, all_wants(desk)):
        value = max(value, _value_filling(game, desk, 1, discount, coefficients))
    return value


@kernel
def discount_of(game: Struct, turns_to_come: bool) -> float:
    """1 in mid-game. It falls as the end nears, and less time is left to finish things."""
    if end_is_triggered(game):
        return 0.7 if turns_to_come else 0.0
    return 0.8 if game.countdown == 1 else 1.0


@routine
def _seat_value(game: Struct, seat: int, coefficients: Struct) -> float:
    """A seat's value at the start of someone's turn."""
    if game.phase == OVER:
        return game.desks[seat].score + _WIN * share_of_win(game, seat)
    value = desk_value(game, seat, discount_of(game, seat >= game.seat), coefficients)
    if seat == game.seat:  # centred, so that ending the game neither gains nor loses by it
        value += coefficients.deny * MARBLE * (best_pick(game, missing(game.desks[seat])) - 4)
    return value


@routine
def lead(game: Struct, seat: int, coefficients: Struct) -> float:
    """A seat's value less the others', with the best of them counting most."""
    best, total = -1e9, 0.0
    for other in range(game.players):
        if other != seat:
            value = _seat_value(game, other, coefficients)
            best, total = max(best, value), total + value
    return _seat_value(game, seat, coefficients) - (best + total / (game.players - 1)) / 2


@entry
def leads(games: Array, seat: int, coefficient_rows: Array, values: Array) -> None:
    for i in range(len(games)):
        values[i] = lead(games[i], seat, coefficient_rows[0])


@dataclasses.dataclass(frozen=True)
class HandMadeValue(ValueFunction):
    """An `Evaluator`: a seat's lead in points, counting unfinished tiles, potions, Pools and sets.

    Attributes:
        skills: how much Skill tokens, and progress toward them, count.
        big_tiles: how much more large recipes count.
        deny: how much the next player's best pick counts.
    """

    skills: float = 1.0
    big_tiles: float = 0.0
    deny: float = 0.5

    def __post_init__(self) -> None:
        for name, coefficient in vars(self).items():
            real(coefficient, name, -10, 10)

    def _coefficients(self) -> Array:
        return np.array([(self.skills, self.big_tiles, self.deny)], COEFFICIENTS)

    def __call__(self, leaves: GameBatch, seat: int) -> NDArray[np.float64]:
        """(games,) the values for one seat."""
        values = np.empty(len(leaves))
        seat = whole(seat, "seat", 0, leaves.rules.players - 1)
        leads(structs_of(leaves), seat, self._coefficients(), values)
        return values

    def evaluate(self, batch: GameBatch) -> Evaluation:
        """The (games, players) values for all seats. It has no logits."""
        seats = range(batch.rules.players)
        return Evaluation(np.column_stack([self(batch, seat) for seat in seats]))
