"""The scorer's input, version 1: a summary of the game, and a row for each legal action.

All of it is worked out from the observation, and much of it is hand-made look-ahead, such as what
a pick would fill. Weights depend on the order and the scale: a change needs a new version.
"""

from potion_env.engine.api import (
    ALIKE,
    ALL_KINDS,
    ASK_HELP,
    AT,
    BASE_COLOURS,
    BASE_MARBLES,
    BASE_OFFER,
    BELL,
    BURNERS,
    DIFFERENT,
    DONE,
    DRAW,
    DRINK,
    EFFECTS,
    HELP,
    IN_DESK,
    LAVAMANCING,
    LOVE,
    MARKING,
    PHASES,
    POOL,
    PRISMATIC,
    PRISMATIC_LIMIT,
    REACH,
    SANDS,
    STACKS,
    TIEBREAK,
    TRACKS,
    WHITE,
    Array,
    Struct,
    all_below,
    all_wants,
    bag,
    cascade,
    cells_in,
    count_bits,
    desk_start,
    entry,
    exchange_of,
    has,
    height,
    is_cell,
    is_drafting,
    is_drawing,
    is_drinking,
    is_ending,
    is_exchanging,
    is_placing,
    is_stealing,
    kept_by,
    kernel,
    lowest,
    markable,
    offsets,
    opponent_of,
    placing,
    read,
    routine,
    row_of,
    starter_of,
    take_cells,
    tile_starts,
    track_of,
    triple_is_open,
    wants,
    without_lowest,
)

from ..heuristics.greedy import finish_marks, fit, marbles_at, missing
from ..models.rebuilding import rebuild

VERSION = 1
_PHASE_COUNT, _EFFECT_COUNT = len(PHASES), len(EFFECTS)

ACTION = offsets(
    # What the action brings, and what it leaves.
    fills=1,
    surplus=1,
    wilds=1,
    completes=1,
    points=1,
    nearest=1,
    holes_left=1,
    pooled=1,
    token=1,
    next_pick=1,
    next_pick_gain=1,
    opponents_pick=1,
    row=1,
    # The tile that it concerns.
    tile_points=1,
    tile_holes=1,
    tile_held=1,
    tile_overlap=1,
    tile_colours=1,
    tile_token=1,
    tile_pick=1,
    # One-hot: the kind of that tile or potion, and the type of action.
    kind=ALL_KINDS,
    is_pick=1,
    is_tiebreak_pick=1,
    is_mark=1,
    is_help=1,
    is_drink=1,
    is_done=1,
    is_place=1,
    is_end=1,
    is_steal=1,
    is_draw=1,
    is_draft=1,
    is_exchange=1,
)
# Columns that mean something else for a placing, an ending or an Exchange.
_OTHER_BURNERS_HOLES = ACTION.holes_left
_KEPT_FIT_STACKS = _GIVES_SURPLUS = ACTION.tile_held
_GIVES_WILD = ACTION.tile_token
DESK = offsets(
    holes=BURNERS,
    held=1,
    kinds=1,
    best_pick=1,
    drunk=1,
    points=BURNERS,
    ready=ALL_KINDS,
    spare=ALL_KINDS,
)
SUMMARY = offsets(
    own=DESK.size,
    leader=DESK.size,  # the opponent with most points
    needs=BURNERS * BASE_COLOURS,
    held=BASE_COLOURS,
    drunk=ALL_KINDS,
    triples=ALL_KINDS,
    phase=_PHASE_COUNT,
    effect=_EFFECT_COUNT,
    picked=1,
    helped=1,
    placed=1,
    last_round=1,
    achievements=1,
    leaders_lead=1,
    leaders_close_lead=1,
    countdown=1,
    countdown_is_low=1,
    players=1,
    last_seat=1,
    tiles_left=1,
    first_seat=1,
    wilds=1,
    score=1,
    wanted=1,
)


@routine
def best_fit_in(marbles: int, wanted: int, whites: bool) -> int:
    """The most holes that one pick in a track would fill."""
    best = 0
    for row in range(min(REACH, height(marbles))):
        best = max(best, fit(cascade(marbles, row, whites)[1], wanted))
    return best


@routine
def _best_pick(obs: Array, wanted: int, skipped: int) -> int:
    """The same over the tracks as they stand, but for a set of skipped ones."""
    best = 0
    for track in range(TRACKS):
        if not has(skipped, track):
            for cell in range(REACH * track, REACH * track + REACH):
                best = max(best, fit(read(obs, AT.yields + 4 * cell, 4), wanted))
    return best


@kernel
def _token_progress(obs: Array, desk: Struct, kinds: int) -> float:
    """How near to a Skill token a further tile would bring us. `kinds` is a bag of its kind."""
    if kinds == 0:
        return 0.0
    spare, kind = read(obs, AT.desk0_spare, 8), bag.first_item(kinds)
    owned = bag.count(spare, kind)
    if owned == 0:
        return (count_bits(bag.items(spare)) + 1) ** 2 / DIFFERENT**2
    return (owned + 1) ** 2 / ALIKE**2 if triple_is_open(desk, kind) else 0.0


@routine
def _describe_gain(obs: Array, desk: Struct, gain: int, row: Array) -> None:
    """What holding these further marbles would do for the tiles."""
    held, wanted = desk.held + gain, all_wants(desk)
    row[ACTION.fills] = fit(gain, missing(desk)) / 3
    row[ACTION.surplus] = bag.size(bag.without(gain, missing(desk))) / 3
    row[ACTION.wilds] = bag.size(gain & ~BASE_MARBLES) / 3
    row[ACTION.holes_left] = bag.size(bag.without(wanted, held)) / 6
    row[ACTION.pooled] = min(POOL, bag.size(bag.without(held, wanted))) / POOL
    nearest = 8
    for burner in range(BURNERS):
        if desk.needs[burner] == 0:
            continue
        short = bag.size(bag.without(desk.needs[burner], held))
        if short:
            nearest = min(nearest, short)
            continue
        held -= desk.needs[burner]
        row[ACTION.completes] += 1
        row[ACTION.points] += obs[AT.desk0_points + burner] / 8
        row[ACTION.token] += _token_progress(obs, desk, read(obs, AT.desk0_kind + 8 * burner, 8))
    row[ACTION.nearest] = 1 / nearest


@routine
def _take(obs: Array, game: Struct, effect: int, marks: int) -> tuple[int, int]:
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
    return gain, max(best, _best_pick(obs, wanted, touched))


@routine
def _describe_take(obs: Array, game: Struct, gain: int, next_fills: int, row: Array) -> None:
    _describe_gain(obs, game.desks[0], gain, row)
    if not game.picked:
        row[ACTION.next_pick] = next_fills / 3
        row[ACTION.next_pick_gain] = (next_fills - _best_pick(obs, missing(game.desks[0]), 0)) / 2


@routine
def _describe_effect(obs: Array, game: Struct, effects: int, row: Array) -> None:
    """The best that one of a set of effects offers: what it fills, plus the pick after it."""
    desk = game.desks[0]
    wanted, best, best_gain, best_next = missing(desk), -1, 0, 0
    for effect in range(_EFFECT_COUNT):
        if not has(effects, effect) or effect == SANDS:
            continue
        if effect == LOVE:
            options = all_below(game.players) & ~1  # the other desks
        else:
            options = 1 if effect == PRISMATIC else markable(game, effect, 0)
        while options:
            option, options = lowest(options), without_lowest(options)
            if effect == LOVE or effect == PRISMATIC:
                gain = game.desks[option].held if effect == LOVE else _prismatic_gain(desk)
                next_fills = _take(obs, game, effect, 0)[1]
            else:
                marks = finish_marks(
                    game, effect, 1 << option, 0 if effect == LAVAMANCING else wanted
                )
                gain, next_fills = _take(obs, game, effect, marks)
            if fit(gain, wanted) + next_fills > best:
                best, best_gain, best_next = fit(gain, wanted) + next_fills, gain, next_fills
    _describe_take(obs, game, best_gain, best_next, row)


@kernel
def _prismatic_gain(desk: Struct) -> int:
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
def _describe_cell(obs: Array, game: Struct, cell: int, row: Array) -> None:
    marbles = game.tracks[BELL, track_of(cell)]
    if row_of(cell) >= height(marbles):
        return
    row[ACTION.row] = row_of(cell) / REACH
    if game.phase == MARKING:
        wanted = 0 if game.effect == LAVAMANCING else missing(game.desks[0])
        marks = finish_marks(game, game.effect, game.marks | (1 << cell), wanted)
        gain, next_fills = _take(obs, game, game.effect, marks)
        _describe_take(obs, game, gain, next_fills, row)
        row[ACTION.is_mark] = 1
        return
    after, haul, _ = cascade(marbles, row_of(cell), game.ectoplasm)
    _describe_gain(obs, game.desks[0], haul, row)
    opponent_wants = missing(game.desks[1])
    left = max(
        best_fit_in(after, opponent_wants, game.ectoplasm),
        _best_pick(obs, opponent_wants, 1 << track_of(cell)),
    )
    row[ACTION.opponents_pick] = left / 3
    row[ACTION.is_tiebreak_pick if game.phase == TIEBREAK else ACTION.is_pick] = 1


@routine
def _describe_tile(
    obs: Array, desk: Struct, holes: int, kinds: int, points: int, others: int, row: Array
) -> None:
    row[ACTION.tile_points], row[ACTION.tile_holes] = points / 8, bag.size(holes) / 4
    row[ACTION.tile_held] = fit(desk.held, holes) / 3
    row[ACTION.tile_overlap] = fit(holes, others) / 3
    row[ACTION.tile_colours] = count_bits(bag.items(holes)) / 3
    row[ACTION.tile_token] = _token_progress(obs, desk, kinds)
    row[ACTION.tile_pick] = _best_pick(obs, bag.without(holes + others, desk.held), 0) / 3
    row[ACTION.nearest] = 1 / (1 + bag.size(bag.without(holes, desk.held)))
    if kinds:
        row[ACTION.kind + bag.first_item(kinds)] = 1


@kernel
def _describe_new_tile(
    obs: Array, desk: Struct, at: int, slot: int, slots: int, row: Array
) -> None:
    recipe_at, kind_at, points_at = tile_starts(at, slot, slots)
    holes, kinds = read(obs, recipe_at, 4), read(obs, kind_at, 8)
    _describe_tile(obs, desk, holes, kinds, obs[points_at], all_wants(desk), row)
    # This is no count of colours, but it is what all weights of this version were trained on.
    weighted = 0
    for colour in range(BASE_COLOURS):
        weighted += bag.count(holes, colour) << colour
    row[ACTION.tile_colours] = count_bits(weighted) / 3


@kernel
def _describe_placing(obs: Array, desk: Struct, action: int, row: Array) -> None:
    marble, burner, hole = placing(action)
    kinds, points = read(obs, AT.desk0_kind + 8 * burner, 8), obs[AT.desk0_points + burner]
    _describe_tile(obs, desk, desk.needs[burner], kinds, points, desk.needs[1 - burner], row)
    row[ACTION.completes] = bag.without(desk.needs[burner], desk.held | bag.one(hole)) == 0
    row[_OTHER_BURNERS_HOLES] = bag.size(desk.needs[1 - burner]) / 6
    row[ACTION.fills] = bag.count(all_wants(desk), hole) / 3
    row[ACTION.surplus], row[ACTION.wilds] = bag.count(desk.held, marble) / 3, marble >= WHITE
    row[ACTION.is_place] = 1


@kernel
def _describe_ending(obs: Array, kept: int, row: Array) -> None:
    for stack in range(STACKS):
        row[_KEPT_FIT_STACKS] += fit(kept, read(obs, AT.stack_recipe + 4 * stack, 4)) / 8
    row[ACTION.tile_colours] = count_bits(bag.items(kept)) / 3
    row[ACTION.wilds] = bag.size(kept & ~BASE_MARBLES) / 3
    row[ACTION.pooled] = bag.size(kept) / POOL
    row[ACTION.is_end] = 1


@routine
def _describe(obs: Array, game: Struct, action: int, row: Array) -> None:
    desk = game.desks[0]
    if is_cell(action):
        _describe_cell(obs, game, action, row)
    elif action == ASK_HELP:
        _describe_effect(obs, game, 1 << HELP, row)
        row[ACTION.is_help] = 1
    elif is_drinking(action):
        kind = action - DRINK
        effects = bag.items(read(obs, AT.desk0_drunk, 8)) if kind == SANDS else 1 << kind
        _describe_effect(obs, game, effects, row)
        row[ACTION.is_drink] = row[ACTION.kind + kind] = 1
    elif action == DONE:
        gain, next_fills = _take(obs, game, game.effect, game.marks)
        _describe_take(obs, game, gain, next_fills, row)
        row[ACTION.is_done] = 1
    elif is_placing(action):
        _describe_placing(obs, desk, action, row)
    elif is_ending(action):
        _describe_ending(obs, kept_by(action, desk.held), row)
    elif is_stealing(action):
        if opponent_of(action) + 1 < game.players:
            _describe_gain(obs, desk, game.desks[opponent_of(action) + 1].held, row)
        row[ACTION.is_steal] = 1
    elif is_drawing(action):
        _describe_new_tile(obs, desk, AT.stack_recipe, action - DRAW, STACKS, row)
        row[ACTION.is_draw] = 1
    elif is_exchanging(action):
        give, take = exchange_of(action)
        _describe_gain(obs, desk, bag.one(take), row)
        row[_GIVES_SURPLUS] = bag.count(bag.without(desk.held, all_wants(desk)), give) > 0
        row[_GIVES_WILD], row[ACTION.is_exchange] = give >= WHITE, 1
    elif is_drafting(action):
        slot = starter_of(action)
        if slot < BASE_OFFER:
            _describe_new_tile(obs, desk, AT.offer_recipe, slot, BASE_OFFER, row)
        elif slot < 2 * game.players:
            _describe_new_tile(obs, desk, AT.far_offer_recipe, slot - BASE_OFFER, 4, row)
        row[ACTION.is_draft] = 1
    else:
        raise ValueError("unknown action")


@routine
def _copy(obs: Array, start: int, count: int, scale: float, out: Array, at: int) -> None:
    for i in range(count):
        out[at + i] = min(obs[start + i] * scale, 4.0)


@routine
def _summarise_desk(obs: Array, game: Struct, place: int, out: Array) -> None:
    desk, start = game.desks[place], desk_start(place)
    for burner in range(BURNERS):
        out[DESK.holes + burner] = bag.size(desk.needs[burner]) / 4
    out[DESK.held] = min(bag.size(desk.held), 8) / 3
    out[DESK.kinds] = count_bits(bag.items(read(obs, start + IN_DESK.spare, 8))) / 4
    out[DESK.best_pick] = _best_pick(obs, missing(desk), 0) / 3
    out[DESK.drunk] = bag.size(read(obs, start + IN_DESK.drunk, 8)) / 8
    _copy(obs, start + IN_DESK.points, BURNERS, 1 / 8, out, DESK.points)
    _copy(obs, start + IN_DESK.ready, ALL_KINDS, 1.0, out, DESK.ready)
    _copy(obs, start + IN_DESK.spare, ALL_KINDS, 1 / 2, out, DESK.spare)


@kernel
def _summarise(obs: Array, game: Struct, out: Array) -> None:
    leader, tiles_left = 1, 0
    for place in range(2, game.players):
        if obs[desk_start(place) + IN_DESK.lead] > obs[desk_start(leader) + IN_DESK.lead]:
            leader = place
    for stack in range(STACKS):
        tiles_left += obs[AT.stack_height + stack]
    lead = obs[desk_start(leader) + IN_DESK.lead]
    _summarise_desk(obs, game, 0, out[SUMMARY.own :])
    _summarise_desk(obs, game, leader, out[SUMMARY.leader :])
    _copy(obs, AT.desk0_needs, BURNERS * BASE_COLOURS, 1 / 2, out, SUMMARY.needs)
    _copy(obs, AT.desk0_held, BASE_COLOURS, 1 / 2, out, SUMMARY.held)
    _copy(obs, AT.desk0_drunk, ALL_KINDS, 1 / 2, out, SUMMARY.drunk)
    _copy(obs, AT.desk0_triples, ALL_KINDS, 1.0, out, SUMMARY.triples)
    _copy(obs, AT.phase, _PHASE_COUNT, 1.0, out, SUMMARY.phase)
    _copy(obs, AT.effect, _EFFECT_COUNT, 1.0, out, SUMMARY.effect)
    out[SUMMARY.picked] = obs[AT.picked]
    out[SUMMARY.helped] = obs[AT.helped]
    out[SUMMARY.placed] = obs[AT.placed]
    out[SUMMARY.last_round] = obs[AT.last_round]
    out[SUMMARY.achievements] = obs[AT.achievements]
    out[SUMMARY.leaders_lead] = lead / 20
    out[SUMMARY.leaders_close_lead] = max(-1.0, min(1.0, lead / 6))
    out[SUMMARY.countdown] = min(obs[AT.countdown], 8) / 4
    out[SUMMARY.countdown_is_low] = obs[AT.countdown] <= 1
    out[SUMMARY.players] = game.players - 2
    out[SUMMARY.last_seat] = obs[AT.seat] == game.players - 1
    out[SUMMARY.tiles_left] = tiles_left / 40
    out[SUMMARY.first_seat] = obs[AT.seat] == 0
    out[SUMMARY.wilds] = bag.size(game.desks[0].held & ~BASE_MARBLES) / 3
    out[SUMMARY.score] = obs[AT.desk0_score] / 8
    out[SUMMARY.wanted] = bag.size(missing(game.desks[0])) / 6


@entry
def scorer_features(
    observations: Array, masks: Array, wilds: bool, scratch: Array, summaries: Array, rows: Array
) -> None:
    """Write into zeros a summary for each observation, and a row for each action in its mask.

    `wilds` says whether the observations have the fields for white and green marbles.
    """
    game, written = scratch[0], 0
    for i in range(len(observations)):
        obs = observations[i]
        rebuild(obs, wilds, game)
        _summarise(obs, game, summaries[i])
        for action in range(masks.shape[1]):
            if masks[i, action]:
                _describe(obs, game, action, rows[written])
                written += 1
