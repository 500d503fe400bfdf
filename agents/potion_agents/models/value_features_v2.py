"""The value network's input, version 2: a row for each desk, from the player to move on.

A row has what version 1 says of the game and of that desk, and then a closer look at the desk's
next turn. It suits every variant. Weights depend on all of this: a change needs a new version.
"""

import numpy as np

from potion_env.engine.api import (
    ABYSSAL,
    BALM,
    BASE_COLOURS,
    BASE_MARBLES,
    BELL,
    BURNERS,
    GREEN,
    LAVAMANCING,
    LOVE,
    MAGNETISM,
    MAX_PLAYERS,
    NO_TILE,
    OTHER,
    PRISMATIC,
    PRISMATIC_LIMIT,
    SANDS,
    SEEN_ROWS,
    STACKS,
    TENTH,
    TRACKS,
    WHITE,
    WISDOM,
    Array,
    Struct,
    all_wants,
    bag,
    colour_at,
    count_bits,
    entry,
    has_two_dispensers,
    height,
    help_cost,
    kernel,
    kind_of,
    offsets,
    points_of,
    recipe_of,
    routine,
    seat_after,
    skill_points,
    spare_tiles,
    stack_top,
    wants,
)

from ..heuristics.greedy import fit, missing
from . import value_features as v1
from .hauls import OFFER, SET_UPS, copy_offer, tally, untally

VERSION = 2

GOALS = 3  # what to complete: the nearer tile, the further one, or both
NEARER, FURTHER, BOTH = range(GOALS)
SHARED = offsets(
    v1=v1.SHARED.size,
    blind=1,
    seen=1,
    explosiwa=1,
    thriftymind=1,
    mandragora=1,
    two_dispensers=1,
    other_seen=1,
    cauldron_whites=1,
    seen_wilds=1,
    more_than_two=1,
)
SHORT = offsets(holes=1, none=1, at_most_one=1)  # what a goal would still lack
COLOUR = offsets(wanted=1, wanted_by_next=1, seen=1)
DESK = offsets(
    v1=v1.DESK.size,
    two_set_ups=v1.GAIN.size,
    potions_and_pick=GOALS * SHORT.size,
    potions_help_and_pick=GOALS * SHORT.size,
    spare_marbles=1,  # in the best haul with Help
    second_track=1,  # holes filled there, in case another player spoils the best
    third_track=1,
    tracks_completing=GOALS,
    colours=BASE_COLOURS * COLOUR.size,  # the most wanted first
    best_tops=3,  # points on top of the stacks, the highest first
    top_lacks=1,  # holes of the best top tile that the spare marbles would leave
    tops_of_new_kinds=1,
    may_end_game=1,
    to_tenth=1,
    whites=1,
    greens=1,
    green_holes=1,
    likely_gain=1,
    likely_lead=1,
    close_likely_lead=1,
    lead_over_mean=1,
    seats_after=1,
    waits=1,
)
SIZE = SHARED.size + DESK.size

NOTES = np.dtype(
    [
        ("offers", OFFER, TRACKS),
        ("marbles", "i8"),  # bags: all that are seen; the longest runs; the bottom row's colours
        ("runs", "i8"),
        ("bottom", "i8"),
        ("wanted", "i8", GOALS),  # tallies
        ("holes", "i8", GOALS),
        ("best", "i8", (SET_UPS, GOALS)),  # see `_rank`
        ("likely", "f8", MAX_PLAYERS),  # each seat's score after its next turn
    ]
)

_WILDS = (0xFF << (8 * WHITE)) | (0xFF << (8 * GREEN))  # as a tally: these fit any hole
_TALLY = (1 << 48) - 1


@kernel
def _rank(haul: int, wanted: int) -> int:
    """A haul, under a number that orders it by the holes that it fills and then by its size."""
    return (count_bits(haul & wanted) << 56) | (count_bits(haul) << 48) | haul


@kernel
def _filled(rank: int) -> int:
    return rank >> 56


@kernel
def _note_goals(desk: Struct, near: int, notes: Struct) -> None:
    wilds = bag.size(desk.held & ~BASE_MARBLES)
    for goal in range(GOALS):
        if goal == BOTH:
            wanted, needs = all_wants(desk), desk.needs[0] + desk.needs[1]
        else:
            wanted, needs = wants(desk, near ^ goal), desk.needs[near ^ goal]
        notes.wanted[goal] = tally(bag.without(wanted, desk.held)) | _WILDS
        notes.holes[goal] = max(0, bag.size(needs) - fit(desk.held, wanted) - wilds)


@kernel
def _find_hauls(notes: Struct, out: Array) -> None:
    """Note the best haul for each goal and number of set-ups, and write how the tracks compare."""
    first = second = third = total = 0
    for set_ups in range(SET_UPS):
        for goal in range(GOALS):
            notes.best[set_ups, goal] = 0
    for offer in notes.offers:
        nearer = further = both = 0
        for set_ups in range(SET_UPS):
            # A set-up that this track has no use for takes a wanted marble from another.
            extra = (set_ups > 0) << 56
            nearer, further, both = nearer + extra, further + extra, both + extra
            for index in range(offer.counts[set_ups]):
                haul = offer.hauls[set_ups, index]
                nearer = max(nearer, _rank(haul, notes.wanted[NEARER]))
                further = max(further, _rank(haul, notes.wanted[FURTHER]))
                both = max(both, _rank(haul, notes.wanted[BOTH]))
            for goal, rank in enumerate((nearer, further, both)):
                notes.best[set_ups, goal] = max(notes.best[set_ups, goal], rank)
                if set_ups == 1:
                    out[DESK.tracks_completing + goal] += (_filled(rank) >= notes.holes[goal]) / 3
            filled = min(_filled(both), notes.holes[BOTH])
            if set_ups == 0:
                total += filled
            elif set_ups == 1:
                third, second = max(third, min(second, filled)), max(second, min(first, filled))
                first = max(first, filled)
    out[v1.DESK.fills_over_tracks] = total / 12
    out[DESK.second_track], out[DESK.third_track] = second / 4, third / 4


@kernel
def _write_short(holes: int, out: Array) -> None:
    out[SHORT.holes], out[SHORT.none], out[SHORT.at_most_one] = holes / 3, holes <= 0, holes <= 1


@kernel
def _lack(notes: Struct, set_ups: int, goal: int) -> int:
    return max(0, notes.holes[goal] - _filled(notes.best[set_ups, goal]))


@routine
def _write_gain(notes: Struct, set_ups: int, out: Array) -> None:
    out[v1.GAIN.filled] = (notes.holes[BOTH] - _lack(notes, set_ups, BOTH)) / 4
    out[v1.GAIN.unfilled] = _lack(notes, set_ups, BOTH) / 6
    _write_short(_lack(notes, set_ups, NEARER), out[v1.GAIN.nearer :])
    _write_short(_lack(notes, set_ups, FURTHER), out[v1.GAIN.further :])


@routine
def _lack_with_potions(
    desk: Struct, notes: Struct, set_ups: int, goal: int, ready: int, pool: int
) -> int:
    """Roughly, the holes left if all `ready` potions were drunk too; below 0, what is to spare."""
    rank, wanted = notes.best[set_ups, goal], notes.wanted[goal]
    haul, lack = rank & _TALLY, notes.holes[goal] - _filled(rank)
    lacking = untally(wanted & ~haul & ~_WILDS)
    for kind, marbles in ((LOVE, pool), (ABYSSAL, notes.bottom)):
        if bag.count(ready, kind):
            lack, lacking = lack - fit(marbles, lacking), bag.without(lacking, marbles)
    if bag.count(ready, BALM):
        runs, longest = bag.common(notes.runs, lacking), 1
        for colour in range(BASE_COLOURS):
            longest = max(longest, bag.count(runs, colour))
        lack -= longest * bag.count(ready, BALM)
    if bag.count(ready, PRISMATIC):
        spare = count_bits(haul & ~wanted) + bag.size(bag.without(desk.held, all_wants(desk)))
        lack -= min(PRISMATIC_LIMIT * bag.count(ready, PRISMATIC), spare)
    lack -= bag.count(ready, MAGNETISM) * (1 + (count_bits(bag.items(lacking)) > 1))
    lack -= bag.count(ready, WISDOM) + 2 * bag.count(ready, SANDS)
    if bag.items(ready) & ((1 << WISDOM) | (1 << LAVAMANCING)):  # these also make good set-ups
        lack -= max(0, _filled(notes.best[set_ups + 1, goal]) - _filled(rank) - 1)
    return max(lack, -3)


@routine
def _prize(game: Struct, desk: Struct, near: int, goal: int) -> tuple[int, int]:
    """The points of a goal's tiles, and the bag of their kinds."""
    points = kinds = 0
    for burner in range(BURNERS):
        tile = desk.tile[burner]
        if tile != NO_TILE and (goal == BOTH or burner == near ^ goal):
            points, kinds = points + points_of(game, tile), kinds + bag.one(kind_of(game, tile))
    return points, kinds


@kernel
def _write_potion_goals(game: Struct, seat: int, near: int, notes: Struct, out: Array) -> float:
    """Returns the points that the next turn is likely to gain."""
    desk, pool, gain = game.desks[seat], 0, 0.0
    ready, wanted = desk.completed - desk.drunk, missing(desk)
    for other in range(game.players):
        if other != seat and fit(game.desks[other].held, wanted) > fit(pool, wanted):
            pool = game.desks[other].held
    for set_ups, start in enumerate((DESK.potions_and_pick, DESK.potions_help_and_pick)):
        for goal in range(GOALS):
            points, kinds = _prize(game, desk, near, goal)
            # The nearer tile's potion helps to complete the other.
            potions = ready + _prize(game, desk, near, NEARER)[1] * (goal == BOTH)
            lack = _lack_with_potions(desk, notes, set_ups, goal, potions, pool)
            _write_short(lack, out[start + SHORT.size * goal :])
            if lack <= 0:
                points += skill_points(game) * v1.earns_token(game, desk, kinds)
                gain = max(gain, points - help_cost(game) * set_ups)
    return gain


@kernel
def _write_colours(desk: Struct, following: Struct, notes: Struct, out: Array) -> None:
    wanted, by_next = missing(desk), missing(following)
    for colour in range(BASE_COLOURS):
        place, own = 0, bag.count(wanted, colour)
        for other in range(BASE_COLOURS):
            place += 8 * bag.count(wanted, other) + other > 8 * own + colour
        at = DESK.colours + COLOUR.size * place
        out[at + COLOUR.wanted] = min(own, 12) / 4
        out[at + COLOUR.wanted_by_next] = min(bag.count(by_next, colour), 12) / 4
        out[at + COLOUR.seen] = (bag.count(notes.marbles, colour) - 10) / 5


@kernel
def _write_tops(game: Struct, desk: Struct, out: Array) -> None:
    first = second = third = lacks = 0
    spare = spare_tiles(game, desk)
    for stack in range(STACKS):
        tile = stack_top(game, stack)
        if tile != NO_TILE:
            points = points_of(game, tile)
            if points > first:
                unused = bag.without(desk.held, all_wants(desk))
                lacks = bag.size(bag.without(recipe_of(game, tile), unused))
            third, second = max(third, min(second, points)), max(second, min(first, points))
            first = max(first, points)
            out[DESK.tops_of_new_kinds] += (bag.count(spare, kind_of(game, tile)) == 0) / 3
    for place, points in enumerate((first, second, third)):
        out[DESK.best_tops + place] = points / 8
    out[DESK.top_lacks] = lacks / 5


@routine
def _write_desk(game: Struct, seat: int, notes: Struct, out: Array) -> None:
    desk = game.desks[seat]
    near = int(bag.size(desk.needs[1]) < bag.size(desk.needs[0]))
    v1.write_burner(game, desk, near, out[v1.DESK.nearer :])
    v1.write_burner(game, desk, 1 - near, out[v1.DESK.further :])
    v1.write_marbles(desk, out)
    v1.write_potions(game, desk, out)
    v1.write_stacks(game, desk, out)
    v1.write_standing(game, seat, out)

    _note_goals(desk, near, notes)
    _find_hauls(notes, out)
    for set_ups, start in enumerate((v1.DESK.pick, v1.DESK.help_and_pick, DESK.two_set_ups)):
        _write_gain(notes, set_ups, out[start:])
    gain = _write_potion_goals(game, seat, near, notes, out) * (1 - out[v1.DESK.had_last_turn])
    notes.likely[seat], out[DESK.likely_gain] = desk.score + gain, gain / 10
    out[v1.DESK.wanted_run] = fit(notes.runs, missing(desk)) / 6
    out[v1.DESK.wanted_bottom] = fit(notes.bottom, missing(desk)) / 3
    out[DESK.spare_marbles] = count_bits(notes.best[1, BOTH] & _TALLY & ~notes.wanted[BOTH]) / 2

    _write_colours(desk, game.desks[seat_after(game, seat, 1)], notes, out)
    _write_tops(game, desk, out)
    out[DESK.may_end_game] = game.countdown == 1 and out[v1.DESK.brewing_earns_token] > 0
    if has_two_dispensers(game) and not desk.tenth:
        out[DESK.to_tenth] = bag.size(desk.completed) >= TENTH - 2
    out[DESK.whites] = bag.count(desk.held, WHITE) / 2
    out[DESK.greens] = bag.count(desk.held, GREEN) / 2
    out[DESK.green_holes] = bag.size(desk.needs[0] + desk.needs[1] - all_wants(desk)) / 2
    out[DESK.seats_after] = (game.players - 1 - seat) / 2


@kernel
def _write_leads(game: Struct, seat: int, notes: Struct, out: Array) -> None:
    best, total = -np.inf, 0.0
    for other in range(game.players):
        if other != seat:
            best, total = max(best, notes.likely[other]), total + notes.likely[other]
    lead, over_mean = notes.likely[seat] - best, notes.likely[seat] - total / (game.players - 1)
    out[DESK.likely_lead] = max(-4.0, min(4.0, lead / 16))
    out[DESK.close_likely_lead] = max(-1.0, min(1.0, lead / 3))
    out[DESK.lead_over_mean] = max(-4.0, min(4.0, over_mean / 16))


@kernel
def _write_shared(game: Struct, blind: bool, cache: Array, notes: Struct, out: Array) -> None:
    """It also takes the notes that all the desks use."""
    marbles = runs = bottom = other_seen = 0
    for track in range(TRACKS):
        seen, offer = game.tracks[BELL, track] & SEEN_ROWS, notes.offers[track]
        copy_offer(cache, seen, game.ectoplasm, offer)
        marbles, runs = marbles + offer.marbles, runs | offer.runs
        bottom |= bag.one(colour_at(seen, 0)) if seen else 0
        other_seen += height(game.tracks[OTHER, track] & SEEN_ROWS)
    notes.marbles, notes.runs, notes.bottom = marbles, untally(runs), bottom
    v1.write_shared(game, out)
    out[v1.SHARED.players] /= 2
    out[SHARED.blind] = blind
    out[SHARED.seen] = (bag.size(marbles) - 40) / 10
    out[SHARED.explosiwa], out[SHARED.thriftymind] = game.explosiwa, game.thriftymind
    out[SHARED.mandragora], out[SHARED.two_dispensers] = game.mandragora, has_two_dispensers(game)
    out[SHARED.other_seen] = other_seen / 40
    out[SHARED.cauldron_whites] = bag.count(game.cauldron, WHITE) / 12
    out[SHARED.seen_wilds] = bag.size(marbles & ~BASE_MARBLES) / 10
    out[SHARED.more_than_two] = game.players > 2


@entry
def value_features_v2(games: Array, blind: bool, cache: Array, notes: Array, rows: Array) -> None:
    """Fill `rows`, of shape (games, players, SIZE). `blind`: whether unseen marbles may follow."""
    for i in range(len(games)):
        game = games[i]
        for place in range(game.players):
            for column in range(SIZE):
                rows[i, place, column] = 0
        _write_shared(game, blind, cache, notes[0], rows[i, 0])
        for place in range(game.players):
            for column in range(SHARED.size):
                rows[i, place, column] = rows[i, 0, column]
            out = rows[i, place, SHARED.size :]
            _write_desk(game, seat_after(game, game.seat, place), notes[0], out)
            out[DESK.waits] = place / 3
        for place in range(game.players):
            seat = seat_after(game, game.seat, place)
            _write_leads(game, seat, notes[0], rows[i, place, SHARED.size :])
