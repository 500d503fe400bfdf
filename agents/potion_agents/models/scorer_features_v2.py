"""The scorer's input, version 2: a summary of the game, and rows that describe the actions.

All of it is worked out from the observation, with the hand-made look-ahead of `outlook.py`. Each
legal action has a row, except that only the best cells have their own: the others share one.
Weights depend on the order and the scale: a change needs a new version.
"""

from potion_env.engine.api import (
    ALIKE,
    ALL_KINDS,
    ASK_HELP,
    AT,
    BASE_COLOURS,
    BASE_MARBLES,
    BASE_OFFER,
    BURNERS,
    CELLS,
    DIFFERENT,
    DONE,
    DRAW,
    DRINK,
    EFFECTS,
    HELP,
    HELP_COST,
    IN_DESK,
    LOVE,
    MARKING,
    MAX_PLAYERS,
    NO_TILE,
    PHASES,
    PLACING_FREELY,
    POOL,
    PRISMATIC,
    PRISMATIC_LIMIT,
    REACH,
    SANDS,
    SKILL_POINTS,
    STACKS,
    TIEBREAK,
    TRACKS,
    TURN,
    WHITE,
    Array,
    Struct,
    all_wants,
    bag,
    count_bits,
    desk_start,
    entry,
    exchange_of,
    five_is_open,
    has,
    has_new_five,
    is_drafting,
    is_drawing,
    is_drinking,
    is_ending,
    is_exchanging,
    is_placing,
    is_stealing,
    kept_by,
    kernel,
    new_triples,
    offsets,
    opponent_of,
    placing,
    read,
    routine,
    row_of,
    starter_of,
    tile_starts,
    triple_is_open,
    wants,
)

from ..heuristics.greedy import fit
from . import outlook
from .outlook import NO_PICK, PER_HOLE, WORST
from .rebuilding import rebuild

VERSION = 2
BEST_CELLS = 10  # that get a row of their own

OUTLOOK = offsets(
    holes=1,
    pooled=1,
    surplus=1,
    completes=1,
    both_complete=1,
    points=1,  # with the Skill tokens
    tokens=1,
    toward_token=1,
    triggers_end=1,
    nearest=1,
    one_short=1,
    nearest_points=1,
    potion_fills=1,
    potion_completes=1,
    potion_completes_both=1,
    next_fills=1,  # by the pick of a later turn
    next_completes=1,
)
TILE = offsets(
    points=1,
    holes=1,
    held=1,
    overlap=1,
    colours=1,
    token=1,
    their_token=1,
    # Gains in worth from a track. The best may be gone by the next turn, so the mean counts too.
    mean_pick=1,
    best_combo=1,
    mean_combo=1,
    combo_tiles=1,
)
ACTION = offsets(
    outlook=OUTLOOK.size,
    tile=TILE.size,  # that is drawn or drafted
    gain=1,  # in worth, over the plain pick or the plain end of the turn
    marbles=1,  # that the action itself brings
    wilds=1,
    close_lead=1,
    lead=1,
    row=1,
    their_gain=1,  # in the next player's worth, from their best pick afterwards
    their_tiles=1,
    their_combo_gain=1,  # the same with Little Help
    their_combo_tiles=1,
    best_stack_fit=1,  # of the marbles left over
    mean_stack_fit=1,
    # One-hot: the kind of the potion or the tile, and the type of action.
    kind=ALL_KINDS,
    is_pick=1,
    is_mark=1,
    is_other_cell=1,
    is_help=1,
    is_drink=1,
    is_done=1,
    is_place=1,
    is_end=1,
    is_steal=1,
    is_draw=1,
    is_exchange=1,
)
DESK = offsets(
    outlook=OUTLOOK.size,
    ready=ALL_KINDS,
    brewing=ALL_KINDS,
    brewing_token=1,
    drunk=1,
    kinds=1,
    pairs=1,
    held=1,
)
PLACE = offsets(seated=1, lead=1, close_lead=1, ready=1, brewing=1, holes=1, toward_token=1, due=1)
SUMMARY = offsets(
    own=DESK.size,
    rival=DESK.size,  # the opponent with most points
    phase=len(PHASES),
    effect=len(EFFECTS),
    drunk=ALL_KINDS,
    picked=1,
    helped=1,
    empty_burners=1,
    best_gain=1,
    their_combo_gain=1,
    last_round=1,
    countdown=3,  # scaled; whether it is at most one; at most two
    achievements=1,
    tiles_left=1,
    score=1,
    places=MAX_PLAYERS * PLACE.size,  # from the observer on
)


@kernel
def _rebuild(obs: Array, wilds: bool, game: Struct, notes: Struct) -> None:
    """As for version 1, and also what the Skill rules and the outlook read."""
    rebuild(obs, wilds, game)
    game.achievements = obs[AT.achievements] == 1
    for place in range(game.players):
        desk, at = game.desks[place], desk_start(place)
        desk.in_fives = obs[at + IN_DESK.fives]  # only whether there are any matters here
        desk.score = obs[at + IN_DESK.lead]
        for burner in range(BURNERS):
            desk.tile[burner] = 0 if desk.needs[burner] else NO_TILE
            notes.points[place, burner] = obs[at + IN_DESK.points + burner]
            notes.kinds[place, burner] = read(obs, at + IN_DESK.kind + 8 * burner, 8)


@kernel
def _of_desk(obs: Array, place: int, field: int) -> int:
    """One of a desk's bags of kinds."""
    return read(obs, desk_start(place) + field, 8)


@kernel
def _clipped(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


@routine
def _toward_token(game: Struct, desk: Struct, spare: int) -> float:
    """How near a bag of spare tiles is to Skill tokens: 1 for each that it earns."""
    near = (
        five_is_open(game, desk) * (min(DIFFERENT, count_bits(bag.items(spare))) / DIFFERENT) ** 2
    )
    for kind in range(ALL_KINDS):
        near += triple_is_open(desk, kind) * (min(ALIKE, bag.count(spare, kind)) / ALIKE) ** 2
    return near


@routine
def _token_step(obs: Array, game: Struct, place: int, kinds: int) -> float:
    """How much nearer to tokens a bag of further tiles would bring a desk."""
    desk, spare = game.desks[place], _of_desk(obs, place, IN_DESK.spare)
    return _toward_token(game, desk, spare + kinds) - _toward_token(game, desk, spare)


@kernel
def _at_hand(obs: Array, place: int, spent: int) -> int:
    """The set of effects that a player could still have, after drinking a bag of potions."""
    ready = bag.items(bag.without(_of_desk(obs, place, IN_DESK.ready), spent))
    drunk = bag.items(_of_desk(obs, place, IN_DESK.drunk) + spent)
    return ready | drunk if has(ready, SANDS) else ready


@routine
def _describe_outlook(
    obs: Array,
    game: Struct,
    notes: Struct,
    place: int,
    held: int,
    free: int,
    spent: int,
    out: Array,
) -> int:
    """What a desk would make of these marbles. Returns the points that it would gain."""
    desk = game.desks[place]
    holes, marbles, complete = outlook.fill(desk, held, free)
    points = kinds = used = 0
    for burner in range(BURNERS):
        if has(complete, burner):
            points += notes.points[place, burner]
            kinds += notes.kinds[place, burner]
            used += wants(desk, burner)
    spare = _of_desk(obs, place, IN_DESK.spare) + kinds
    tokens = count_bits(new_triples(desk, spare)) + has_new_five(game, desk, spare)
    points += SKILL_POINTS * tokens
    out[OUTLOOK.holes] = holes / 5
    out[OUTLOOK.pooled], out[OUTLOOK.surplus] = min(POOL, marbles) / POOL, min(marbles, 8) / 5
    out[OUTLOOK.completes], out[OUTLOOK.both_complete] = complete != 0, count_bits(complete) == 2
    out[OUTLOOK.points], out[OUTLOOK.tokens] = points / 8, tokens
    out[OUTLOOK.toward_token] = _token_step(obs, game, place, kinds) if kinds else 0.0
    out[OUTLOOK.triggers_end] = 0 < obs[AT.countdown] <= tokens

    # A potion can be drunk in the turn that completes it.
    potions, left = _at_hand(obs, place, spent) | bag.items(kinds), bag.without(held, used)
    nearest = 99
    for burner in range(BURNERS):
        if desk.tile[burner] == NO_TILE or has(complete, burner):
            continue
        short = max(1, min(holes, outlook.short_of(desk, burner, left)))
        missing = bag.without(wants(desk, burner), left)
        if outlook.potion_fill(game, notes, potions, missing, marbles) >= short:
            out[OUTLOOK.potion_completes] = 1
        if outlook.next_fit(game, notes, missing) >= short:
            out[OUTLOOK.next_completes] = 1
        if short < nearest:
            nearest, out[OUTLOOK.nearest_points] = short, notes.points[place, burner] / 8
    missing = bag.without(all_wants(desk), held)
    fills = outlook.potion_fill(game, notes, potions, missing, marbles)
    out[OUTLOOK.next_fills] = outlook.next_fit(game, notes, missing) / 3
    out[OUTLOOK.nearest], out[OUTLOOK.one_short] = 1 / nearest, nearest == 1
    out[OUTLOOK.potion_fills], out[OUTLOOK.potion_completes_both] = fills / 3, 0 < holes <= fills
    return points


@kernel
def _rival(game: Struct) -> int:
    rival = 1
    for place in range(2, game.players):
        if game.desks[place].score > game.desks[rival].score:
            rival = place
    return rival


@kernel
def _picks_next(game: Struct) -> bool:
    return not game.picked and game.phase != TIEBREAK


@routine
def _gain(desk: Struct, haul: int) -> tuple[float, int]:
    """How much a haul adds to a desk's worth, and how many tiles are then complete."""
    gain = outlook.worth(desk, desk.held + haul, 0) - outlook.worth(desk, desk.held, 0)
    return gain / (4 * PER_HOLE), count_bits(outlook.fill(desk, desk.held + haul, 0)[2])


@routine
def _describe_turn(
    obs: Array, game: Struct, notes: Struct, held: int, free: int, spent: int, row: Array
) -> int:
    """The outlook from the tracks as a trial left them, which it then undoes. Returns its worth.

    `free` marbles may go in any hole, and `spent` is the bag of potions that the action drinks.
    """
    desk = game.desks[0]
    row[ACTION.marbles] = (bag.size(held) - bag.size(desk.held)) / 3
    if row[ACTION.is_draw] or (_picks_next(game) and not row[ACTION.is_pick]):
        _, cell, haul = outlook.best_pick(game, notes, desk, held, free)
        if cell != NO_PICK:
            held += outlook.try_pick(game, cell)
    points = _describe_outlook(obs, game, notes, 0, held, free, spent, row[ACTION.outlook :])
    lead = points - HELP_COST * row[ACTION.is_help] - game.desks[_rival(game)].score
    row[ACTION.close_lead], row[ACTION.lead] = _clipped(lead / 4, 1.0), _clipped(lead / 16, 3.0)

    left = bag.without(held, all_wants(desk))
    row[ACTION.wilds] = bag.size(left & ~BASE_MARBLES) / 3
    for stack in range(STACKS if left else 0):
        share = min(POOL, fit(left, read(obs, AT.stack_recipe + 4 * stack, 4))) / POOL
        row[ACTION.best_stack_fit] = max(row[ACTION.best_stack_fit], share)
        row[ACTION.mean_stack_fit] += share / STACKS

    if not row[ACTION.is_draw]:  # there, the pick above is the next turn's
        theirs = game.desks[1]
        haul = outlook.best_pick(game, notes, theirs, theirs.held, 0)[2]
        row[ACTION.their_gain], row[ACTION.their_tiles] = _gain(theirs, haul)
        haul = outlook.their_best_combo(game, notes)
        row[ACTION.their_combo_gain], row[ACTION.their_combo_tiles] = _gain(theirs, haul)
    outlook.undo(game, notes)
    return outlook.worth(desk, held, free)


@kernel
def _free_places(obs: Array, game: Struct) -> int:
    return PRISMATIC_LIMIT - obs[AT.placed] if game.phase == PLACING_FREELY else 0


@routine
def _worth_with(game: Struct, notes: Struct, held: int, free: int) -> int:
    if _picks_next(game):
        return outlook.best_pick(game, notes, game.desks[0], held, free)[0]
    return outlook.worth(game.desks[0], held, free)


@routine
def _try_effect(game: Struct, notes: Struct, effect: int) -> tuple[int, int]:
    """Use an effect as well as it can be: the marbles then held, and how many may go anywhere."""
    desk = game.desks[0]
    if effect == PRISMATIC:
        return desk.held, min(PRISMATIC_LIMIT, bag.size(desk.held))
    if effect != LOVE:
        marks = outlook.best_marks_for(game, notes, effect)
        return desk.held + outlook.try_marks(game, effect, marks), 0
    best, best_held = WORST, desk.held
    for place in range(1, game.players):
        held = desk.held + game.desks[place].held
        value = _worth_with(game, notes, held, 0)
        if value > best:
            best, best_held = value, held
    return best_held, 0


@kernel
def _best_to_repeat(obs: Array, game: Struct, notes: Struct) -> int:
    best, best_kind, drunk = WORST, LOVE, bag.items(_of_desk(obs, 0, IN_DESK.drunk))
    for kind in range(ALL_KINDS):
        if has(drunk, kind) and kind != SANDS:
            held, free = _try_effect(game, notes, kind)
            value = _worth_with(game, notes, held, free)
            if value > best:
                best, best_kind = value, kind
            outlook.undo(game, notes)
    return best_kind


@routine
def _describe_tile(
    obs: Array, game: Struct, notes: Struct, at: int, slot: int, slots: int, row: Array
) -> None:
    desk, out = game.desks[0], row[ACTION.tile :]
    recipe_at, kind_at, points_at = tile_starts(at, slot, slots)
    holes, kinds = read(obs, recipe_at, 4), read(obs, kind_at, 8)
    burner = 0 if desk.tile[0] == NO_TILE else 1
    if kinds == 0 or desk.tile[burner] != NO_TILE:  # the mask allows more than the game does
        return
    row[ACTION.is_draw] = row[ACTION.kind + bag.first_item(kinds)] = 1
    out[TILE.points], out[TILE.holes] = obs[points_at] / 8, bag.size(holes) / 4
    out[TILE.held], out[TILE.overlap] = fit(desk.held, holes) / 3, fit(holes, all_wants(desk)) / 3
    out[TILE.colours] = count_bits(bag.items(holes + all_wants(desk))) / BASE_COLOURS
    brewing = notes.kinds[0, 1 - burner]
    with_tile = _token_step(obs, game, 0, brewing + kinds)
    out[TILE.token] = 2 * (with_tile - _token_step(obs, game, 0, brewing))
    out[TILE.their_token] = 2 * _token_step(obs, game, 1, kinds)

    # The next turn's outlook, with the tile on its burner.
    desk.tile[burner], desk.needs[burner] = 0, holes
    notes.points[0, burner], notes.kinds[0, burner] = obs[points_at], kinds
    _describe_turn(obs, game, notes, desk.held, 0, 0, row)
    for track in range(TRACKS):
        marbles = notes.tracks[track]
        pick = outlook.best_in_track(marbles, game.ectoplasm, desk, desk.held)[1]
        gain, tiles = _gain(desk, outlook.best_combo(marbles, game.ectoplasm, desk, desk.held))
        out[TILE.mean_pick] += 2 * _gain(desk, pick)[0] / TRACKS
        out[TILE.mean_combo] += 2 * gain / TRACKS
        out[TILE.best_combo] = max(out[TILE.best_combo], gain)
        out[TILE.combo_tiles] += tiles / 2
    desk.tile[burner], desk.needs[burner], notes.kinds[0, burner] = NO_TILE, 0, 0


@routine
def _describe(obs: Array, game: Struct, notes: Struct, action: int, plain: int, row: Array) -> None:
    """`plain` is the worth of doing nothing but the pick."""
    desk = game.desks[0]
    held, free, spent, needs = desk.held, 0, 0, (desk.needs[0], desk.needs[1])
    if is_drawing(action):
        _describe_tile(obs, game, notes, AT.stack_recipe, action - DRAW, STACKS, row)
        return
    if is_drafting(action):
        slot = starter_of(action)
        if slot < BASE_OFFER:
            _describe_tile(obs, game, notes, AT.offer_recipe, slot, BASE_OFFER, row)
        elif slot < 2 * game.players:
            _describe_tile(obs, game, notes, AT.far_offer_recipe, slot - BASE_OFFER, 4, row)
        return
    if action < CELLS:
        row[ACTION.row] = row_of(action) / REACH
        if game.phase == MARKING:
            held += outlook.try_marks(game, game.effect, notes.marks[action])
            row[ACTION.is_mark] = 1
        else:
            held += outlook.try_pick(game, action)
            row[ACTION.is_pick] = 1
    elif action == ASK_HELP:
        held, free = _try_effect(game, notes, HELP)
        row[ACTION.is_help] = 1
    elif is_drinking(action):
        kind = action - DRINK
        effect = _best_to_repeat(obs, game, notes) if kind == SANDS else kind
        held, free = _try_effect(game, notes, effect)
        spent = bag.one(kind) if game.phase == TURN else 0
        row[ACTION.is_drink] = row[ACTION.kind + kind] = 1
    elif action == DONE:
        held += outlook.try_marks(game, game.effect, game.marks)
        row[ACTION.is_done] = 1
    elif is_placing(action):
        marble, burner, hole = placing(action)
        held, free = bag.without(held, bag.one(marble)), max(0, _free_places(obs, game) - 1)
        desk.needs[burner] = bag.without(desk.needs[burner], bag.one(hole))
        row[ACTION.is_place] = 1
    elif is_ending(action):
        held = kept_by(action, held)
        row[ACTION.tile + TILE.colours] = count_bits(bag.items(held)) / POOL
        row[ACTION.is_end] = 1
    elif is_stealing(action):
        if opponent_of(action) + 1 < game.players:
            held += game.desks[opponent_of(action) + 1].held
        row[ACTION.is_steal] = 1
    elif is_exchanging(action):
        give, take = exchange_of(action)
        held = bag.without(held, bag.one(give)) + bag.one(take)
        row[ACTION.tile + TILE.held], row[ACTION.is_exchange] = give >= WHITE, 1
    else:
        raise ValueError("unknown action")
    value = _describe_turn(obs, game, notes, held, free, spent, row)
    row[ACTION.gain] = (value - plain) / (2 * PER_HOLE)
    desk.needs[0], desk.needs[1] = needs


@routine
def _best_cells(game: Struct, notes: Struct, mask: Array) -> int:
    """The set of legal cells of highest worth. It also notes the marks that each leads to."""
    desk, best = game.desks[0], 0
    for cell in range(CELLS):
        if not mask[cell]:
            notes.worths[cell] = WORST
        elif game.phase == MARKING:
            marks = game.marks | (1 << cell)
            found = outlook.best_marks_with(game, notes, game.effect, marks)
            notes.worths[cell], notes.marks[cell] = found
        else:
            haul = outlook.try_pick(game, cell)
            outlook.undo(game, notes)
            filling = 0 if game.phase == TIEBREAK else outlook.worth(desk, desk.held + haul, 0)
            notes.worths[cell] = filling + bag.size(haul)
    for _ in range(BEST_CELLS):
        top, top_worth = 0, WORST
        for cell in range(CELLS):
            if notes.worths[cell] > top_worth:
                top, top_worth = cell, notes.worths[cell]
        if top_worth == WORST:
            break
        best, notes.worths[top] = best | (1 << top), WORST
    return best


@routine
def _summarise_desk(obs: Array, game: Struct, notes: Struct, place: int, out: Array) -> None:
    desk = game.desks[place]
    held, spare = desk.held, _of_desk(obs, place, IN_DESK.spare)
    if place or _picks_next(game):
        held += outlook.best_pick(game, notes, desk, held, 0)[2]
    _describe_outlook(obs, game, notes, place, held, 0, 0, out[DESK.outlook :])
    brewing = notes.kinds[place, 0] + notes.kinds[place, 1]
    out[DESK.brewing_token] = _token_step(obs, game, place, brewing)
    for kind in range(ALL_KINDS):
        out[DESK.brewing + kind] = bag.count(brewing, kind)
        out[DESK.ready + kind] = min(4, bag.count(_of_desk(obs, place, IN_DESK.ready), kind))
        out[DESK.pairs] += (bag.count(spare, kind) == ALIKE - 1 and triple_is_open(desk, kind)) / 2
    out[DESK.drunk] = bag.size(_of_desk(obs, place, IN_DESK.drunk)) / 8
    out[DESK.kinds] = count_bits(bag.items(spare)) / 4
    out[DESK.held] = min(bag.size(desk.held), 8) / 3


@kernel
def _summarise_place(obs: Array, game: Struct, place: int, out: Array) -> None:
    desk, at = game.desks[place], desk_start(place)
    lead = desk.score if place else -game.desks[_rival(game)].score
    out[PLACE.seated] = 1
    out[PLACE.lead], out[PLACE.close_lead] = _clipped(lead / 16, 3.0), _clipped(lead / 4, 1.0)
    out[PLACE.ready] = min(8, bag.size(_of_desk(obs, place, IN_DESK.ready))) / 3
    out[PLACE.brewing] = (obs[at + IN_DESK.points] + obs[at + IN_DESK.points + 1]) / 16
    out[PLACE.holes] = outlook.fill(desk, desk.held, 0)[0] / 6
    out[PLACE.toward_token] = _toward_token(game, desk, _of_desk(obs, place, IN_DESK.spare))
    out[PLACE.due] = obs[AT.seat] + place < game.players  # still moves in this round


@routine
def _summarise(obs: Array, game: Struct, notes: Struct, out: Array) -> None:
    desk, countdown = game.desks[0], obs[AT.countdown]
    _summarise_desk(obs, game, notes, 0, out[SUMMARY.own :])
    _summarise_desk(obs, game, notes, _rival(game), out[SUMMARY.rival :])
    for place in range(game.players):
        _summarise_place(obs, game, place, out[SUMMARY.places + PLACE.size * place :])
    for kind in range(ALL_KINDS):
        out[SUMMARY.drunk + kind] = obs[AT.desk0_drunk + kind] > 0
    for stack in range(STACKS):
        out[SUMMARY.tiles_left] += obs[AT.stack_height + stack] / 40
    out[SUMMARY.their_combo_gain] = _gain(game.desks[1], outlook.their_best_combo(game, notes))[0]
    out[SUMMARY.phase + game.phase] = 1
    out[SUMMARY.effect + game.effect] = game.phase == MARKING
    out[SUMMARY.picked], out[SUMMARY.helped] = game.picked, obs[AT.helped]
    out[SUMMARY.empty_burners] = (desk.needs[0] == 0) + (desk.needs[1] == 0)
    out[SUMMARY.last_round] = obs[AT.last_round] == 1 or obs[AT.rounds_left] == 0
    out[SUMMARY.countdown] = min(countdown, 8) / 4
    out[SUMMARY.countdown + 1], out[SUMMARY.countdown + 2] = countdown <= 1, countdown <= 2
    out[SUMMARY.achievements] = game.achievements
    out[SUMMARY.score] = _clipped(obs[AT.desk0_score] / 6, 3.0)


@entry
def scorer_features_v2(
    observations: Array,
    masks: Array,
    wilds: bool,
    scratch: Array,
    note_rows: Array,
    summaries: Array,
    rows: Array,
    counts: Array,
    row_of_action: Array,
) -> None:
    """Write into zeros each observation's summary, and its rows after those of the one before.

    `counts` gets how many rows each has, and `row_of_action` which of them describes each legal
    action. `wilds` says whether the observations have the fields for white and green marbles.
    """
    game, notes, first = scratch[0], note_rows[0], 0
    for i in range(len(observations)):
        obs, mask, summary = observations[i], masks[i], summaries[i]
        _rebuild(obs, wilds, game, notes)
        outlook.take_notes(game, notes)
        _summarise(obs, game, notes, summary)
        plain = _worth_with(game, notes, game.desks[0].held, 0)
        best_cells, count, shared = _best_cells(game, notes, mask), 0, -1
        for action in range(len(mask)):
            if not mask[action]:
                continue
            row = rows[first + count]
            if action >= CELLS or has(best_cells, action):
                _describe(obs, game, notes, action, plain, row)
                summary[SUMMARY.best_gain] = max(summary[SUMMARY.best_gain], row[ACTION.gain])
                row_of_action[i, action], count = count, count + 1
                continue
            if shared < 0:
                row[ACTION.is_other_cell], shared, count = 1, count, count + 1
            row_of_action[i, action] = shared
        counts[i], first = count, first + count
