"""What the policy network is fed: a summary of the table, and a row for each legal action.

All of it is worked out from the observation. Weights files depend on the order and the scale of
these features: changing either needs a new weights format.
"""

from potion_env.engine import bag
from potion_env.engine.bits import all_below, count_bits, has, lowest, read, without_lowest
from potion_env.engine.cascade import cascade, height
from potion_env.engine.desk import all_wants, wants
from potion_env.engine.dispenser import cells_in, row_of, take_cells, track_of
from potion_env.engine.fields import AT, BASE_SIZE, IN_DESK
from potion_env.engine.jit import entry, kernel, routine
from potion_env.engine.numbering import (
    ASK_HELP,
    BASE_OFFER,
    DONE,
    DRAW,
    DRINK,
    exchange_of,
    is_cell,
    is_drafting,
    is_drawing,
    is_drinking,
    is_ending,
    is_exchanging,
    is_placing,
    is_stealing,
    kept_by,
    opponent_of,
    placing,
    starter_of,
)
from potion_env.engine.observation import desk_start
from potion_env.engine.potions import markable
from potion_env.engine.skills import ALIKE, DIFFERENT, triple_is_open
from potion_env.engine.state import (
    ALL_KINDS,
    BASE_COLOURS,
    BASE_MARBLES,
    BELL,
    BURNERS,
    HELP,
    LAVAMANCING,
    LOVE,
    MARKING,
    PHASES,
    POOL,
    PRISMATIC,
    PRISMATIC_LIMIT,
    REACH,
    SANDS,
    SEEN,
    STACKS,
    TIEBREAK,
    TRACKS,
    WHITE,
    Array,
    Struct,
)

from ..heuristics.greedy import finish_marks, fit, marbles_at, missing

SUMMARY_SIZE = 112
_PHASE_COUNT = len(PHASES)

# The columns of an action's row. First, what it brings and what it leaves:
FILLS, SURPLUS, WILDS, COMPLETES, POINTS, NEAREST, HOLES_LEFT, POOLED, TOKEN = range(9)
NEXT_PICK, NEXT_PICK_GAIN, RIVAL_PICK, ROW = range(9, 13)
# the tile that it concerns:
TILE_POINTS, TILE_HOLES, TILE_HELD, TILE_OVERLAP, TILE_COLOURS, TILE_OWNED, TILE_PICK = range(
    13, 20
)
# and, one-hot, the kind of that tile or potion and the sort of action.
KIND = 20
PICKING, TIEBREAKING, MARK, HELPING, DRINKING, FINISHING = range(28, 34)
PLACING, ENDING, ROBBING, DRAWING, DRAFTING, EXCHANGING = range(34, 40)
ROW_SIZE = 40


@kernel
def _sketch(seen: Array, game: Struct) -> None:
    """Rebuild as much of the game as the features need, with the observer in seat 0."""
    wild = len(seen) > BASE_SIZE
    game.players, game.ectoplasm = seen[AT.players], wild and seen[AT.expansions] == 1
    game.picked, game.marks, game.phase = seen[AT.picked] == 1, 0, 0
    game.effect = HELP
    for phase in range(_PHASE_COUNT):
        game.phase += phase * seen[AT.phase + phase]
    for effect in range(HELP):
        game.effect -= (HELP - effect) * seen[AT.effect + effect]
    for track in range(TRACKS):
        marbles = 0
        for row in range(SEEN):
            colour = read(seen, AT.tracks + 4 * (SEEN * track + row), 4)
            if wild:
                colour |= read(seen, AT.wild_tracks + 2 * (SEEN * track + row), 2) << (8 * WHITE)
            if colour == 0:
                break
            marbles |= (bag.first_item(colour) + 1) << (4 * row)
        game.tracks[BELL, track] = marbles
        game.marks |= bag.items(read(seen, AT.marks + REACH * track, 8)) << (REACH * track)
    for place in range(game.players):
        desk, at = game.desks[place], desk_start(place)
        desk.held = read(seen, at + IN_DESK.held, 4)
        desk.triples = bag.items(read(seen, at + IN_DESK.triples, 8))
        if wild:
            desk.held |= read(seen, AT.wild_held + 2 * place, 2) << (8 * WHITE)
        for burner in range(BURNERS):
            desk.needs[burner] = read(seen, at + IN_DESK.needs + 4 * burner, 4)
            layers = AT.green_layers + 4 * (BURNERS * place + burner)
            desk.green_layers[burner] = bag.items(read(seen, layers, 4)) if wild else 0


@routine
def best_fit_in(marbles: int, wanted: int, whites: bool) -> int:
    """The most holes that one pick in a track would fill."""
    best = 0
    for row in range(min(REACH, height(marbles))):
        best = max(best, fit(cascade(marbles, row, whites)[1], wanted))
    return best


@routine
def _best_pick(seen: Array, wanted: int, skipped: int) -> int:
    """The same over the tracks as they stand, but for a set of skipped ones."""
    best = 0
    for track in range(TRACKS):
        if not has(skipped, track):
            for cell in range(REACH * track, REACH * track + REACH):
                best = max(best, fit(read(seen, AT.yields + 4 * cell, 4), wanted))
    return best


@kernel
def _token_progress(seen: Array, desk: Struct, kinds: int) -> float:
    """How near to a Skill token a further tile would bring us. `kinds` is a bag of its kind."""
    if kinds == 0:
        return 0.0
    spare, kind = read(seen, AT.desk0_spare, 8), bag.first_item(kinds)
    owned = bag.count(spare, kind)
    if owned == 0:
        return (count_bits(bag.items(spare)) + 1) ** 2 / DIFFERENT**2
    return (owned + 1) ** 2 / ALIKE**2 if triple_is_open(desk, kind) else 0.0


@routine
def _describe_gain(seen: Array, desk: Struct, gain: int, row: Array) -> None:
    """What holding these further marbles would do for the tiles."""
    held, wanted = desk.held + gain, all_wants(desk)
    row[FILLS] = fit(gain, missing(desk)) / 3
    row[SURPLUS] = bag.size(bag.without(gain, missing(desk))) / 3
    row[WILDS] = bag.size(gain & ~BASE_MARBLES) / 3
    row[HOLES_LEFT] = bag.size(bag.without(wanted, held)) / 6
    row[POOLED] = min(POOL, bag.size(bag.without(held, wanted))) / POOL
    nearest = 8
    for burner in range(BURNERS):
        if desk.needs[burner] == 0:
            continue
        short = bag.size(bag.without(desk.needs[burner], held))
        if short:
            nearest = min(nearest, short)
            continue
        held -= desk.needs[burner]
        row[COMPLETES] += 1
        row[POINTS] += seen[AT.desk0_points + burner] / 8
        row[TOKEN] += _token_progress(seen, desk, read(seen, AT.desk0_kind + 8 * burner, 8))
    row[NEAREST] = 1 / nearest


@routine
def _take(seen: Array, game: Struct, effect: int, marks: int) -> tuple[int, int]:
    """The marbles that these marks bring, and the holes that the pick could fill afterwards."""
    gain = 0 if effect == LAVAMANCING else marbles_at(game, marks)
    if game.picked:
        return gain, 0
    wanted, touched, best = bag.without(missing(game.desks[0]), gain), 0, 0
    for track in range(TRACKS):
        cells = marks & cells_in(track)
        if cells:
            before = game.tracks[BELL, track]
            take_cells(game, cells)
            best = max(best, best_fit_in(game.tracks[BELL, track], wanted, game.ectoplasm))
            game.tracks[BELL, track] = before
            touched |= 1 << track
    return gain, max(best, _best_pick(seen, wanted, touched))


@routine
def _describe_take(seen: Array, game: Struct, gain: int, then: int, row: Array) -> None:
    _describe_gain(seen, game.desks[0], gain, row)
    if not game.picked:
        row[NEXT_PICK] = then / 3
        row[NEXT_PICK_GAIN] = (then - _best_pick(seen, missing(game.desks[0]), 0)) / 2


@routine
def _describe_effect(seen: Array, game: Struct, effects: int, row: Array) -> None:
    """The best that one of a set of effects offers, judged as marks are."""
    desk = game.desks[0]
    wanted, best, best_gain, best_then = missing(desk), -1, 0, 0
    for effect in range(HELP + 1):
        if not has(effects, effect) or effect == SANDS:
            continue
        if effect == LOVE:
            options = all_below(game.players) & ~1  # the other desks
        else:
            options = 1 if effect == PRISMATIC else markable(game, effect, 0)
        while options:
            option, options = lowest(options), without_lowest(options)
            if effect == LOVE or effect == PRISMATIC:
                gain = game.desks[option].held if effect == LOVE else _recoloured(desk)
                then = _take(seen, game, effect, 0)[1]
            else:
                marks = finish_marks(
                    game, effect, 1 << option, 0 if effect == LAVAMANCING else wanted
                )
                gain, then = _take(seen, game, effect, marks)
            if fit(gain, wanted) + then > best:
                best, best_gain, best_then = fit(gain, wanted) + then, gain, then
    _describe_take(seen, game, best_gain, best_then, row)


@kernel
def _recoloured(desk: Struct) -> int:
    """The marbles that Prismatic Joy would stand in for, nearer tile first."""
    near = int(0 < bag.size(desk.needs[1]) < bag.size(desk.needs[0]))
    gain = 0
    for _ in range(min(PRISMATIC_LIMIT, bag.size(desk.held))):
        holes = bag.without(wants(desk, near), gain)
        holes = holes if holes else bag.without(all_wants(desk), gain)
        if holes:
            gain += bag.one(bag.first_item(holes))
    return gain


@kernel
def _describe_cell(seen: Array, game: Struct, cell: int, row: Array) -> None:
    marbles = game.tracks[BELL, track_of(cell)]
    if row_of(cell) >= height(marbles):
        return
    row[ROW] = row_of(cell) / REACH
    if game.phase == MARKING:
        wanted = 0 if game.effect == LAVAMANCING else missing(game.desks[0])
        marks = finish_marks(game, game.effect, game.marks | (1 << cell), wanted)
        gain, then = _take(seen, game, game.effect, marks)
        _describe_take(seen, game, gain, then, row)
        row[MARK] = 1
        return
    after, haul, _ = cascade(marbles, row_of(cell), game.ectoplasm)
    _describe_gain(seen, game.desks[0], haul, row)
    rival = missing(game.desks[1])
    left = max(
        best_fit_in(after, rival, game.ectoplasm), _best_pick(seen, rival, 1 << track_of(cell))
    )
    row[RIVAL_PICK] = left / 3
    row[TIEBREAKING if game.phase == TIEBREAK else PICKING] = 1


@routine
def _describe_tile(
    seen: Array, desk: Struct, holes: int, kinds: int, points: int, others: int, row: Array
) -> None:
    row[TILE_POINTS], row[TILE_HOLES] = points / 8, bag.size(holes) / 4
    row[TILE_HELD], row[TILE_OVERLAP] = fit(desk.held, holes) / 3, fit(holes, others) / 3
    row[TILE_COLOURS] = count_bits(bag.items(holes)) / 3
    row[TILE_OWNED] = _token_progress(seen, desk, kinds)
    row[TILE_PICK] = _best_pick(seen, bag.without(holes + others, desk.held), 0) / 3
    row[NEAREST] = 1 / (1 + bag.size(bag.without(holes, desk.held)))
    if kinds:
        row[KIND + bag.first_item(kinds)] = 1


@kernel
def _describe_new_tile(
    seen: Array, desk: Struct, at: int, slot: int, slots: int, row: Array
) -> None:
    holes, kinds = read(seen, at + 4 * slot, 4), read(seen, at + 4 * slots + 8 * slot, 8)
    _describe_tile(seen, desk, holes, kinds, seen[at + 12 * slots + slot], all_wants(desk), row)


@kernel
def _describe_placing(seen: Array, desk: Struct, action: int, row: Array) -> None:
    marble, burner, hole = placing(action)
    kinds, points = read(seen, AT.desk0_kind + 8 * burner, 8), seen[AT.desk0_points + burner]
    _describe_tile(seen, desk, desk.needs[burner], kinds, points, desk.needs[1 - burner], row)
    row[COMPLETES] = bag.without(desk.needs[burner], desk.held | bag.one(hole)) == 0
    row[HOLES_LEFT] = bag.size(desk.needs[1 - burner]) / 6
    row[FILLS] = bag.count(all_wants(desk), hole) / 3
    row[SURPLUS], row[WILDS] = bag.count(desk.held, marble) / 3, marble >= WHITE
    row[PLACING] = 1


@kernel
def _describe_ending(seen: Array, kept: int, row: Array) -> None:
    for stack in range(STACKS):
        row[TILE_HELD] += fit(kept, read(seen, AT.stack_recipe + 4 * stack, 4)) / 8
    row[TILE_COLOURS] = count_bits(bag.items(kept)) / 3
    row[WILDS], row[POOLED] = bag.size(kept & ~BASE_MARBLES) / 3, bag.size(kept) / POOL
    row[ENDING] = 1


@routine
def _describe(seen: Array, game: Struct, action: int, row: Array) -> None:
    desk = game.desks[0]
    if is_cell(action):
        _describe_cell(seen, game, action, row)
    elif action == ASK_HELP:
        _describe_effect(seen, game, 1 << HELP, row)
        row[HELPING] = 1
    elif is_drinking(action):
        kind = action - DRINK
        effects = bag.items(read(seen, AT.desk0_drunk, 8)) if kind == SANDS else 1 << kind
        _describe_effect(seen, game, effects, row)
        row[DRINKING] = row[KIND + kind] = 1
    elif action == DONE:
        gain, then = _take(seen, game, game.effect, game.marks)
        _describe_take(seen, game, gain, then, row)
        row[FINISHING] = 1
    elif is_placing(action):
        _describe_placing(seen, desk, action, row)
    elif is_ending(action):
        _describe_ending(seen, kept_by(action, desk.held), row)
    elif is_stealing(action):
        if opponent_of(action) + 1 < game.players:
            _describe_gain(seen, desk, game.desks[opponent_of(action) + 1].held, row)
        row[ROBBING] = 1
    elif is_drawing(action):
        _describe_new_tile(seen, desk, AT.stack_recipe, action - DRAW, STACKS, row)
        row[DRAWING] = 1
    elif is_exchanging(action):
        give, take = exchange_of(action)
        _describe_gain(seen, desk, bag.one(take), row)
        row[TILE_HELD] = bag.count(bag.without(desk.held, all_wants(desk)), give) > 0
        row[TILE_OWNED], row[EXCHANGING] = give >= WHITE, 1
    elif is_drafting(action):
        slot = starter_of(action)
        if slot < BASE_OFFER:
            _describe_new_tile(seen, desk, AT.offer_recipe, slot, BASE_OFFER, row)
        elif slot < 2 * game.players:
            _describe_new_tile(seen, desk, AT.far_offer_recipe, slot - BASE_OFFER, 4, row)
        row[DRAFTING] = 1
    else:
        raise ValueError("unknown action")


@routine
def _copy(seen: Array, start: int, count: int, scale: float, out: Array, at: int) -> int:
    for i in range(count):
        out[at + i] = min(seen[start + i] * scale, 4.0)
    return at + count


@routine
def _summarise_desk(seen: Array, game: Struct, place: int, out: Array, at: int) -> int:
    desk, start = game.desks[place], desk_start(place)
    spare = read(seen, start + IN_DESK.spare, 8)
    out[at], out[at + 1] = bag.size(desk.needs[0]) / 4, bag.size(desk.needs[1]) / 4
    out[at + 2], out[at + 3] = min(bag.size(desk.held), 8) / 3, count_bits(bag.items(spare)) / 4
    out[at + 4] = _best_pick(seen, missing(desk), 0) / 3
    out[at + 5] = bag.size(read(seen, start + IN_DESK.drunk, 8)) / 8
    at = _copy(seen, start + IN_DESK.points, BURNERS, 1 / 8, out, at + 6)
    at = _copy(seen, start + IN_DESK.ready, ALL_KINDS, 1.0, out, at)
    return _copy(seen, start + IN_DESK.spare, ALL_KINDS, 1 / 2, out, at)


@kernel
def _summarise(seen: Array, game: Struct, out: Array) -> None:
    leader, tiles_left = 1, 0
    for place in range(2, game.players):
        if seen[desk_start(place) + IN_DESK.lead] > seen[desk_start(leader) + IN_DESK.lead]:
            leader = place
    for stack in range(STACKS):
        tiles_left += seen[AT.stack_height + stack]
    at = _summarise_desk(seen, game, 0, out, 0)
    at = _summarise_desk(seen, game, leader, out, at)
    at = _copy(seen, AT.desk0_needs, BURNERS * BASE_COLOURS, 1 / 2, out, at)
    at = _copy(seen, AT.desk0_held, BASE_COLOURS, 1 / 2, out, at)
    at = _copy(seen, AT.desk0_drunk, ALL_KINDS, 1 / 2, out, at)
    at = _copy(seen, AT.desk0_triples, ALL_KINDS, 1.0, out, at)
    at = _copy(seen, AT.phase, _PHASE_COUNT + HELP + 4, 1.0, out, at)  # through `placed`
    at = _copy(seen, AT.last_round, 1, 1.0, out, at)
    at = _copy(seen, AT.achievements, 1, 1.0, out, at)
    lead = seen[desk_start(leader) + IN_DESK.lead]
    out[at], out[at + 1] = lead / 20, max(-1.0, min(1.0, lead / 6))
    out[at + 2], out[at + 3] = min(seen[AT.countdown], 8) / 4, seen[AT.countdown] <= 1
    out[at + 4], out[at + 5] = game.players - 2, seen[AT.seat] == game.players - 1
    out[at + 6], out[at + 7] = tiles_left / 40, seen[AT.seat] == 0
    out[at + 8] = bag.size(game.desks[0].held & ~BASE_MARBLES) / 3
    out[at + 9] = seen[AT.desk0_score] / 8
    out[at + 10] = bag.size(missing(game.desks[0])) / 6


@entry
def policy_features(
    observations: Array, masks: Array, scratch: Array, summaries: Array, rows: Array
) -> None:
    """Write into zeros a summary for each observation, and a row for each action in its mask."""
    game, written = scratch[0], 0
    for i in range(len(observations)):
        seen = observations[i]
        _sketch(seen, game)
        _summarise(seen, game, summaries[i])
        for action in range(masks.shape[1]):
            if masks[i, action]:
                _describe(seen, game, action, rows[written])
                written += 1
