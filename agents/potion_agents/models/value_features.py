"""What the champion's value network is fed, for a game at the start of a turn.

First the table, then a block for each desk from the player to move on. Only what the players see
is read. Weights files depend on this order and scale: changing either needs a new weights format.
"""

import numpy as np

from potion_env.engine import bag
from potion_env.engine.bits import count_bits, has
from potion_env.engine.cascade import cascade, colour_at, cut, height
from potion_env.engine.desk import stack_height, stack_top
from potion_env.engine.dispenser import BOTTOM_CELLS, SEEN_ROWS, reachable, refresh_previews
from potion_env.engine.ending import end_is_triggered
from potion_env.engine.jit import entry, kernel, routine
from potion_env.engine.potions import seat_after
from potion_env.engine.skills import (
    DIFFERENT,
    five_is_open,
    has_new_five,
    new_triples,
    spare_tiles,
    triple_is_open,
)
from potion_env.engine.state import (
    ALL_KINDS,
    BASE_COLOURS,
    BELL,
    BURNERS,
    CELLS,
    NO_TILE,
    REACH,
    STACKS,
    TRACKS,
    Array,
    Struct,
)
from potion_env.engine.tile import kind_of, points_of, recipe_of

from ..heuristics.greedy import fit, marbles_at, missing

TABLE_SIZE, DESK_SIZE = 32, 88

# For a track: the hauls of taking one marble (by Help or Wisdom) and then picking there.
# The leaves of one search share most tracks, so these are remembered.
_MAX_COMBOS = 24
COMBOS = np.dtype([("track", "i8"), ("count", "i8"), ("hauls", "i4", _MAX_COMBOS)])


@kernel
def _add_haul(combos: Struct, haul: int) -> None:
    """Keep only the hauls that no other contains."""
    kept = 0
    for i in range(combos.count):
        if bag.without(haul, combos.hauls[i]) == 0:
            return
    for i in range(combos.count):
        if bag.without(combos.hauls[i], haul):
            combos.hauls[kept] = combos.hauls[i]
            kept += 1
    combos.count = min(kept + 1, _MAX_COMBOS)
    combos.hauls[combos.count - 1] = haul


@routine
def _combos(memo: Array, track: int) -> Struct:
    combos = memo[(track ^ (track >> 11) ^ (track >> 22)) % len(memo)]
    if combos.track != track:
        combos.track, combos.count = track, 0
        for taken in range(min(REACH, height(track))):
            rest, marble = cut(track, taken, 1)[0], bag.one(colour_at(track, taken))
            for row in range(min(REACH, height(rest))):
                if row == 0 or colour_at(rest, row - 1) == colour_at(rest, row + 1):
                    _add_haul(combos, marble + cascade(rest, row, False)[1])
    return combos


@routine
def _earns_token(game: Struct, desk: Struct, kinds: int) -> bool:
    """Whether these further tiles would earn a Skill token."""
    spare = spare_tiles(game, desk) + kinds
    return new_triples(desk, spare) != 0 or has_new_five(game, desk, spare)


@kernel
def _reach(desk: Struct, near: int, hauls: Array, count: int, best: Array) -> None:
    """Update the most holes filled, and the fewest left on each tile, by any of the hauls."""
    wanted = missing(desk)
    first = bag.without(desk.needs[near], desk.held)
    second = bag.without(desk.needs[1 - near], desk.held)
    both, nearer, further = best[0], best[1], best[2]
    for i in range(count):
        both = max(both, fit(hauls[i], wanted))
        nearer, further = max(nearer, fit(hauls[i], first)), max(further, fit(hauls[i], second))
    best[0], best[1], best[2] = both, nearer, further


@kernel
def _write_reach(desk: Struct, near: int, best: Array, out: Array, at: int) -> int:
    out[at], out[at + 1] = best[0] / 4, (bag.size(missing(desk)) - best[0]) / 6
    for turn in range(BURNERS):
        left = bag.size(bag.without(desk.needs[near ^ turn], desk.held)) - best[1 + turn]
        out[at + 2 + 3 * turn], out[at + 3 + 3 * turn] = left / 3, left == 0
        out[at + 4 + 3 * turn] = left <= 1
    return at + 8


@kernel
def _write_chances(
    game: Struct, desk: Struct, near: int, memo: Array, best: Array, out: Array, at: int
) -> int:
    """What the dispenser offers this desk: by a pick, by a pick after Help, and by potions."""
    best[:] = 0
    _reach(desk, near, game.previews, CELLS, best)
    at = _write_reach(desk, near, best, out, at)
    wanted, total, run = missing(desk), 0, 0
    for track in range(TRACKS):
        marbles = game.tracks[BELL, track] & SEEN_ROWS
        combos = _combos(memo, marbles)
        _reach(desk, near, combos.hauls, combos.count, best)
        most, length = 0, 0
        for row in range(min(REACH, height(marbles))):
            colour = colour_at(marbles, row)
            most = max(most, fit(game.previews[REACH * track + row], wanted))
            length = length + 1 if row and colour == colour_at(marbles, row - 1) else 1
            run = max(run, min(length, bag.count(wanted, colour)))
        total += most
    at = _write_reach(desk, near, best, out, at)
    bottom = bag.one_of_each(marbles_at(game, reachable(game) & BOTTOM_CELLS))
    out[at], out[at + 1], out[at + 2] = total / 12, run / 3, fit(bottom, wanted) / 3
    return at + 3


@routine
def _write_burner(game: Struct, desk: Struct, burner: int, out: Array, at: int) -> int:
    tile = desk.tile[burner]
    if tile != NO_TILE:
        kind, needs = kind_of(game, tile), desk.needs[burner]
        owned = bag.count(spare_tiles(game, desk), kind)
        out[at], out[at + 1] = points_of(game, tile) / 8, bag.size(needs) / 4
        out[at + 2] = count_bits(bag.items(needs)) / 3
        out[at + 3] = _earns_token(game, desk, bag.one(kind))
        out[at + 4], out[at + 5] = owned == 0, owned == 1 and triple_is_open(desk, kind)
        out[at + 6 + kind] = 1
    return at + 6 + ALL_KINDS


@routine
def _write_desk(game: Struct, seat: int, memo: Array, best: Array, out: Array) -> None:
    desk, top, loot = game.desks[seat], -(1 << 40), 0
    wanted, spare = missing(desk), spare_tiles(game, desk)
    for other in range(game.players):
        if other != seat:
            top, loot = (
                max(top, game.desks[other].score),
                max(loot, fit(game.desks[other].held, wanted)),
            )
    near = int(bag.size(desk.needs[1]) < bag.size(desk.needs[0]))
    at = _write_burner(game, desk, near, out, 0)
    at = _write_burner(game, desk, 1 - near, out, at)
    at = _write_chances(game, desk, near, memo, best, out, at)
    pairs = singles = brewing = 0
    for kind in range(ALL_KINDS):
        out[at + kind] = min(3, bag.count(desk.completed - desk.drunk, kind))
        out[at + ALL_KINDS + kind] = bag.count(desk.drunk, kind) > 0
        if triple_is_open(desk, kind):
            singles += bag.count(spare, kind) == 1
            pairs += bag.count(spare, kind) == 2
    at += 2 * ALL_KINDS
    for burner in range(BURNERS):
        if desk.tile[burner] != NO_TILE:
            brewing += bag.one(kind_of(game, desk.tile[burner]))
    token_tiles, most_wanted, bargain = 0, 0, -2.0
    for stack in range(STACKS):
        tile = stack_top(game, stack)
        if tile != NO_TILE:
            token_tiles += _earns_token(game, desk, bag.one(kind_of(game, tile)))
            holes = bag.size(bag.without(recipe_of(game, tile), desk.held))
            bargain = max(bargain, points_of(game, tile) - 1.4 * holes)
    for colour in range(BASE_COLOURS):
        most_wanted = max(most_wanted, bag.count(wanted, colour))
    five_open = five_is_open(game, desk)
    kinds = count_bits(bag.items(spare)) * five_open
    lead, surplus = (
        desk.score - top,
        bag.size(desk.held) - bag.size(desk.needs[0] + desk.needs[1] - wanted),
    )
    out[at], out[at + 1] = max(-4.0, min(4.0, lead / 16)), max(-1.0, min(1.0, lead / 5))
    out[at + 2], out[at + 3], out[at + 4] = bag.size(desk.held) / 3, surplus / 3, loot / 3
    out[at + 5], out[at + 6] = bag.size(wanted) / 8, count_bits(bag.items(wanted)) / 3
    out[at + 7], out[at + 8], out[at + 9] = most_wanted / 4, singles / 3, pairs / 2
    out[at + 10], out[at + 11], out[at + 12] = kinds / 4, kinds == DIFFERENT - 1, five_open
    out[at + 13] = count_bits(bag.items(spare + brewing)) * five_open / 5
    out[at + 14], out[at + 15] = _earns_token(game, desk, brewing), token_tiles / 3
    out[at + 16], out[at + 17] = bargain / 3, count_bits(bag.items(desk.held)) / 3
    out[at + 18] = end_is_triggered(game) and seat < game.seat  # has had its last turn
    out[at + 19], out[at + 20] = seat == game.players - 1, seat == 0
    out[at + 21] = min(8, bag.size(desk.completed - desk.drunk)) / 3
    out[at + 22] = min(24, bag.size(desk.completed)) / 10
    out[at + 23] = count_bits(desk.triples) / 2
    out[at + 24] = 1  # the seat is taken


@kernel
def _write_table(game: Struct, out: Array) -> None:
    tiles, points, holes = 0, 0, 0
    for stack in range(STACKS):
        tile = stack_top(game, stack)
        tiles += stack_height(game, stack)
        if tile != NO_TILE:
            points, holes = points + points_of(game, tile), holes + bag.size(recipe_of(game, tile))
            out[kind_of(game, tile)] += 0.5
    for kind in range(ALL_KINDS):
        out[8 + kind] = has(game.kinds, kind)
    out[16 + min(game.countdown, 6)] = 1
    out[23], out[24], out[25] = tiles / 40, tiles <= 2 * game.players, points / 35
    out[26], out[27], out[28] = holes / 28, end_is_triggered(game), game.achievements
    out[29], out[30] = game.players - 2, (game.players - 1 - game.seat) / 2
    out[31] = count_bits(reachable(game)) / CELLS


@entry
def value_features(games: Array, memo: Array, best: Array, features: Array) -> None:
    """Write into zeros of shape (games, TABLE_SIZE + players * DESK_SIZE)."""
    for i in range(len(games)):
        game, out = games[i], features[i]
        refresh_previews(game)
        _write_table(game, out)
        for place in range(game.players):
            seat = seat_after(game, game.seat, place)
            _write_desk(game, seat, memo, best, out[TABLE_SIZE + DESK_SIZE * place :])
