"""The value network's input, version 1, for a game at the start of a turn.

First what all players share, then a block for each desk, from the player to move on. Only what the
players see is read. Weights depend on the order and the scale: a change needs a new version.
"""

import numpy as np

from potion_env.engine.api import (
    ALL_KINDS,
    BASE_COLOURS,
    BELL,
    BOTTOM_CELLS,
    BURNERS,
    CELLS,
    DIFFERENT,
    NO_TILE,
    REACH,
    SEEN_ROWS,
    STACKS,
    TRACKS,
    Array,
    Struct,
    bag,
    cascade,
    colour_at,
    count_bits,
    cut,
    end_is_triggered,
    entry,
    five_is_open,
    has,
    has_new_five,
    height,
    kernel,
    kind_of,
    new_triples,
    offsets,
    points_of,
    reachable,
    recipe_of,
    refresh_previews,
    routine,
    seat_after,
    spare_tiles,
    stack_height,
    stack_top,
    triple_is_open,
)

from ..heuristics.greedy import fit, marbles_at, missing

VERSION = 1

SHARED = offsets(
    top_kinds=ALL_KINDS,  # on top of the stacks
    kinds=ALL_KINDS,  # in play
    countdown=7,  # one-hot, up to 6
    tiles_left=1,
    few_tiles_left=1,
    top_points=1,
    top_holes=1,
    last_round=1,
    achievements=1,
    players=1,
    turns_left_in_round=1,
    reachable=1,
)
BURNER = offsets(
    points=1, holes=1, colours=1, earns_token=1, new_kind=1, makes_pair=1, kind=ALL_KINDS
)
# What the best of some hauls leaves to do on one tile, and on a desk.
LEFT = offsets(holes=1, none=1, at_most_one=1)
GAIN = offsets(filled=1, unfilled=1, nearer=LEFT.size, further=LEFT.size)
DESK = offsets(
    nearer=BURNER.size,  # the tile with fewer empty holes
    further=BURNER.size,
    pick=GAIN.size,
    help_and_pick=GAIN.size,
    fills_over_tracks=1,  # the sum of each track's best pick
    wanted_run=1,  # for Balm
    wanted_bottom=1,  # for Abyssal
    ready=ALL_KINDS,
    drunk=ALL_KINDS,
    lead=1,
    close_lead=1,
    held=1,
    surplus=1,
    best_pool=1,  # for Blind Love
    wanted=1,
    wanted_colours=1,
    most_of_a_colour=1,
    singles=1,
    pairs=1,
    kinds=1,
    one_kind_short=1,
    five_is_open=1,
    kinds_with_brewing=1,
    brewing_earns_token=1,
    tops_earning_tokens=1,
    best_top=1,
    held_colours=1,
    had_last_turn=1,
    last_seat=1,
    first_seat=1,
    ready_count=1,
    completed_count=1,
    triples=1,
    seated=1,
)

# For a track: the hauls of taking one marble (by Help or Wisdom) and then picking there.
# The leaves of one search share most tracks, so these are cached.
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
def _combos(cache: Array, track: int) -> Struct:
    combos = cache[(track ^ (track >> 11) ^ (track >> 22)) % len(cache)]
    if combos.track != track:
        combos.track, combos.count = track, 0
        for taken in range(min(REACH, height(track))):
            rest, marble = cut(track, taken, 1)[0], bag.one(colour_at(track, taken))
            for row in range(min(REACH, height(rest))):
                if row == 0 or colour_at(rest, row - 1) == colour_at(rest, row + 1):
                    _add_haul(combos, marble + cascade(rest, row, False)[1])
    return combos


@routine
def earns_token(game: Struct, desk: Struct, kinds: int) -> bool:
    """Whether these further tiles would earn a Skill token."""
    spare = spare_tiles(game, desk) + kinds
    return new_triples(desk, spare) != 0 or has_new_five(game, desk, spare)


@kernel
def _update_best(desk: Struct, near: int, hauls: Array, count: int, best: Array) -> None:
    """Raise `best` to the most holes that a haul fills: in all, on tile `near`, on the other."""
    wanted = missing(desk)
    first = bag.without(desk.needs[near], desk.held)
    second = bag.without(desk.needs[1 - near], desk.held)
    both, nearer, further = best[0], best[1], best[2]
    for i in range(count):
        both = max(both, fit(hauls[i], wanted))
        nearer, further = max(nearer, fit(hauls[i], first)), max(further, fit(hauls[i], second))
    best[0], best[1], best[2] = both, nearer, further


@kernel
def _write_left(desk: Struct, burner: int, filled: int, out: Array) -> None:
    left = bag.size(bag.without(desk.needs[burner], desk.held)) - filled
    out[LEFT.holes], out[LEFT.none], out[LEFT.at_most_one] = left / 3, left == 0, left <= 1


@kernel
def _write_gain(desk: Struct, near: int, best: Array, out: Array) -> None:
    out[GAIN.filled] = best[0] / 4
    out[GAIN.unfilled] = (bag.size(missing(desk)) - best[0]) / 6
    _write_left(desk, near, best[1], out[GAIN.nearer :])
    _write_left(desk, 1 - near, best[2], out[GAIN.further :])


@kernel
def _write_dispenser(
    game: Struct, desk: Struct, near: int, cache: Array, best: Array, out: Array
) -> None:
    """What the dispenser offers this desk: by a pick, by a pick after Help, and by potions."""
    best[:] = 0
    _update_best(desk, near, game.previews, CELLS, best)
    _write_gain(desk, near, best, out[DESK.pick :])
    wanted, total, run = missing(desk), 0, 0
    for track in range(TRACKS):
        marbles = game.tracks[BELL, track] & SEEN_ROWS
        combos = _combos(cache, marbles)
        _update_best(desk, near, combos.hauls, combos.count, best)
        most, length = 0, 0
        for row in range(min(REACH, height(marbles))):
            colour = colour_at(marbles, row)
            most = max(most, fit(game.previews[REACH * track + row], wanted))
            length = length + 1 if row and colour == colour_at(marbles, row - 1) else 1
            run = max(run, min(length, bag.count(wanted, colour)))
        total += most
    _write_gain(desk, near, best, out[DESK.help_and_pick :])
    bottom = bag.one_of_each(marbles_at(game, reachable(game) & BOTTOM_CELLS))
    out[DESK.fills_over_tracks] = total / 12
    out[DESK.wanted_run] = run / 3
    out[DESK.wanted_bottom] = fit(bottom, wanted) / 3


@routine
def write_burner(game: Struct, desk: Struct, burner: int, out: Array) -> None:
    tile = desk.tile[burner]
    if tile == NO_TILE:
        return
    kind, needs = kind_of(game, tile), desk.needs[burner]
    owned = bag.count(spare_tiles(game, desk), kind)
    out[BURNER.points] = points_of(game, tile) / 8
    out[BURNER.holes] = bag.size(needs) / 4
    out[BURNER.colours] = count_bits(bag.items(needs)) / 3
    out[BURNER.earns_token] = earns_token(game, desk, bag.one(kind))
    out[BURNER.new_kind] = owned == 0
    out[BURNER.makes_pair] = owned == 1 and triple_is_open(desk, kind)
    out[BURNER.kind + kind] = 1


@kernel
def write_marbles(desk: Struct, out: Array) -> None:
    wanted, most = missing(desk), 0
    for colour in range(BASE_COLOURS):
        most = max(most, bag.count(wanted, colour))
    matching = bag.size(desk.needs[0] + desk.needs[1] - wanted)
    out[DESK.held] = bag.size(desk.held) / 3
    out[DESK.held_colours] = count_bits(bag.items(desk.held)) / 3
    out[DESK.surplus] = (bag.size(desk.held) - matching) / 3
    out[DESK.wanted] = bag.size(wanted) / 8
    out[DESK.wanted_colours] = count_bits(bag.items(wanted)) / 3
    out[DESK.most_of_a_colour] = most / 4


@kernel
def write_potions(game: Struct, desk: Struct, out: Array) -> None:
    """The potions, and how near they are to Skill tokens."""
    spare, ready = spare_tiles(game, desk), desk.completed - desk.drunk
    pairs = singles = brewing = 0
    for kind in range(ALL_KINDS):
        out[DESK.ready + kind] = min(3, bag.count(ready, kind))
        out[DESK.drunk + kind] = bag.count(desk.drunk, kind) > 0
        if triple_is_open(desk, kind):
            singles += bag.count(spare, kind) == 1
            pairs += bag.count(spare, kind) == 2
    for burner in range(BURNERS):
        if desk.tile[burner] != NO_TILE:
            brewing += bag.one(kind_of(game, desk.tile[burner]))
    five_open = five_is_open(game, desk)
    kinds = count_bits(bag.items(spare)) * five_open
    out[DESK.singles] = singles / 3
    out[DESK.pairs] = pairs / 2
    out[DESK.kinds] = kinds / 4
    out[DESK.one_kind_short] = kinds == DIFFERENT - 1
    out[DESK.five_is_open] = five_open
    out[DESK.kinds_with_brewing] = count_bits(bag.items(spare + brewing)) * five_open / 5
    out[DESK.brewing_earns_token] = earns_token(game, desk, brewing)
    out[DESK.ready_count] = min(8, bag.size(ready)) / 3
    out[DESK.completed_count] = min(24, bag.size(desk.completed)) / 10
    out[DESK.triples] = count_bits(desk.triples) / 2


@kernel
def write_stacks(game: Struct, desk: Struct, out: Array) -> None:
    """What the top tiles offer this desk."""
    earning, best = 0, -2.0
    for stack in range(STACKS):
        tile = stack_top(game, stack)
        if tile != NO_TILE:
            earning += earns_token(game, desk, bag.one(kind_of(game, tile)))
            holes = bag.size(bag.without(recipe_of(game, tile), desk.held))
            best = max(best, points_of(game, tile) - 1.4 * holes)
    out[DESK.tops_earning_tokens] = earning / 3
    out[DESK.best_top] = best / 3


@kernel
def write_standing(game: Struct, seat: int, out: Array) -> None:
    """The seat beside the others."""
    desk, top_score, best_pool = game.desks[seat], -(1 << 40), 0
    for other in range(game.players):
        if other != seat:
            top_score = max(top_score, game.desks[other].score)
            best_pool = max(best_pool, fit(game.desks[other].held, missing(desk)))
    lead = desk.score - top_score
    out[DESK.lead] = max(-4.0, min(4.0, lead / 16))
    out[DESK.close_lead] = max(-1.0, min(1.0, lead / 5))
    out[DESK.best_pool] = best_pool / 3
    out[DESK.had_last_turn] = end_is_triggered(game) and seat < game.seat
    out[DESK.last_seat] = seat == game.players - 1
    out[DESK.first_seat] = seat == 0
    out[DESK.seated] = 1


@routine
def _write_desk(game: Struct, seat: int, cache: Array, best: Array, out: Array) -> None:
    desk = game.desks[seat]
    near = int(bag.size(desk.needs[1]) < bag.size(desk.needs[0]))
    write_burner(game, desk, near, out[DESK.nearer :])
    write_burner(game, desk, 1 - near, out[DESK.further :])
    _write_dispenser(game, desk, near, cache, best, out)
    write_marbles(desk, out)
    write_potions(game, desk, out)
    write_stacks(game, desk, out)
    write_standing(game, seat, out)


@kernel
def write_shared(game: Struct, out: Array) -> None:
    tiles, points, holes = 0, 0, 0
    for stack in range(STACKS):
        tile = stack_top(game, stack)
        tiles += stack_height(game, stack)
        if tile != NO_TILE:
            points, holes = points + points_of(game, tile), holes + bag.size(recipe_of(game, tile))
            out[SHARED.top_kinds + kind_of(game, tile)] += 0.5
    for kind in range(ALL_KINDS):
        out[SHARED.kinds + kind] = has(game.kinds, kind)
    out[SHARED.countdown + min(game.countdown, 6)] = 1
    out[SHARED.tiles_left] = tiles / 40
    out[SHARED.few_tiles_left] = tiles <= 2 * game.players
    out[SHARED.top_points] = points / 35
    out[SHARED.top_holes] = holes / 28
    out[SHARED.last_round] = end_is_triggered(game)
    out[SHARED.achievements] = game.achievements
    out[SHARED.players] = game.players - 2
    out[SHARED.turns_left_in_round] = (game.players - 1 - game.seat) / 2
    out[SHARED.reachable] = count_bits(reachable(game)) / CELLS


def feature_count(players: int) -> int:
    return SHARED.size + players * DESK.size


@entry
def value_features(games: Array, cache: Array, best: Array, features: Array) -> None:
    """Write into zeros of shape (games, feature_count(players)). `best` holds three counts."""
    for i in range(len(games)):
        game, out = games[i], features[i]
        refresh_previews(game)
        write_shared(game, out)
        for place in range(game.players):
            seat = seat_after(game, game.seat, place)
            _write_desk(game, seat, cache, best, out[SHARED.size + DESK.size * place :])
