"""Writing observations. `fields.py` says what each field means."""

from typing import Any

from . import bag
from .bits import has, spread, write
from .desk import all_wants, open_to_green, stack_height, stack_top
from .dispenser import refresh_previews
from .ending import is_last_round
from .fields import AT, IN_DESK, IN_EXPANSIONS, IN_PILE, IN_SECRET
from .jit import kernel, routine_without_aliases
from .numbering import BASE_OFFER
from .potions import seat_after
from .skills import DIFFERENT, spare_tiles
from .state import (
    ALL_COLOURS,
    BASE_COLOURS,
    BASE_PLAYERS,
    BELL,
    BURNERS,
    CELLS,
    DRAFT,
    EXPLOSIWA,
    MARKING,
    NO_TILE,
    OTHER,
    OVER,
    ROWS,
    SEEN,
    STACKS,
    TRACKS,
    WHITE,
    Array,
    Struct,
)
from .tile import kind_of, points_of, recipe_of
from .variants import has_two_dispensers, has_wilds
from .vectors import Flag, flag_writer, set_writer, write_array, write_overlaps, zero_writer

_MOST = 127  # in a byte


def _row_writer(rows: range, colours: range) -> Any:
    """A kernel `(out, at, track)` that writes these rows, one-hot over these colours."""
    return flag_writer([Flag(4 * row, 4, colour + 1) for row in rows for colour in colours])


_write_base_rows = _row_writer(range(SEEN), range(BASE_COLOURS))
_write_wild_rows = _row_writer(range(SEEN), range(WHITE, ALL_COLOURS))
_write_seen_rows = _row_writer(range(SEEN), range(ALL_COLOURS))
_write_hidden_rows = _row_writer(range(SEEN, ROWS), range(ALL_COLOURS))
_write_cells = set_writer(CELLS)
# These fields are not written in full. Those of the dispensers are.
_clear_base = zero_writer(AT.wild_tracks - AT.desk0_seated)
_clear_wild = zero_writer(AT.desk4_seated - AT.wild_held)
_clear_far_desks = zero_writer(AT.other_tracks - AT.desk4_seated)
_clear_far_offer = zero_writer(AT.size - AT.far_offer_recipe)


@kernel
def desk_start(place: int) -> int:
    """Where the desk that is `place` seats after the observer's begins."""
    first = AT.desk0_seated if place < BASE_PLAYERS else AT.desk4_seated
    return first + IN_DESK.size * (place % BASE_PLAYERS)


@kernel
def tile_starts(at: int, slot: int, slots: int) -> tuple[int, int, int]:
    """Where a tile's recipe, kind and points are, in three fields with a row for each slot."""
    return at + 4 * slot, at + 4 * slots + 8 * slot, at + (4 + 8) * slots + slot


@kernel
def _saturate(number: int) -> int:
    return max(-128, min(_MOST, number))


@kernel
def _write_dispenser(game: Struct, wanted: int, out: Array) -> None:
    for track in range(TRACKS):
        _write_base_rows(out, AT.tracks + SEEN * BASE_COLOURS * track, game.tracks[BELL, track])
    _write_cells(out, AT.marks, game.marks)
    write_array(out, AT.yields, game.previews)
    write_overlaps(out, AT.fits, game.previews, wanted)


@kernel
def _write_desk(game: Struct, seat: int, own_score: int, out: Array, at: int) -> None:
    desk = game.desks[seat]
    out[at + IN_DESK.seated] = 1
    out[at + IN_DESK.to_move] = (game.seat == seat) & (game.phase != OVER)
    out[at + IN_DESK.contender] = has(game.contenders, seat)
    out[at + IN_DESK.tiebreak_haul] = desk.tiebreak_haul
    out[at + IN_DESK.score] = _saturate(desk.score >> 4)
    out[at + IN_DESK.score + 1] = desk.score & 15
    out[at + IN_DESK.lead] = _saturate(desk.score - own_score)
    out[at + IN_DESK.skills] = min(_MOST, desk.skills)
    out[at + IN_DESK.helps] = min(_MOST, desk.helps)
    out[at + IN_DESK.fives] = bag.size(desk.in_fives) // DIFFERENT
    write(out, at + IN_DESK.held, desk.held, 4)
    write(out, at + IN_DESK.ready, desk.completed - desk.drunk, 8)
    write(out, at + IN_DESK.drunk, desk.drunk, 8)
    write(out, at + IN_DESK.spare, spare_tiles(game, desk), 8)
    write(out, at + IN_DESK.triples, spread(desk.triples), 8)
    for burner in range(BURNERS):
        tile = desk.tile[burner]
        if tile != NO_TILE:
            write(out, at + IN_DESK.points + burner, points_of(game, tile), 1)
            write(out, at + IN_DESK.needs + 4 * burner, desk.needs[burner], 4)
            write(out, at + IN_DESK.holds + 4 * burner, desk.holds[burner], 4)
            write(out, at + IN_DESK.kind + 8 * burner, bag.one(kind_of(game, tile)), 8)


@kernel
def _write_tile(game: Struct, tile: int, out: Array, at: int, slot: int, slots: int) -> None:
    if tile != NO_TILE:
        recipe_at, kind_at, points_at = tile_starts(at, slot, slots)
        write(out, recipe_at, recipe_of(game, tile), 4)
        write(out, kind_at, bag.one(kind_of(game, tile)), 8)
        write(out, points_at, points_of(game, tile), 1)


@kernel
def _write_tiles(game: Struct, out: Array) -> None:
    if game.phase != DRAFT:
        for stack in range(STACKS):
            _write_tile(game, stack_top(game, stack), out, AT.stack_recipe, stack, STACKS)
            out[AT.stack_height + stack] = min(_MOST, stack_height(game, stack))
        return
    for slot in range(2 * game.players):
        if slot < BASE_OFFER:
            _write_tile(game, game.offer[slot], out, AT.offer_recipe, slot, BASE_OFFER)
        else:
            _write_tile(game, game.offer[slot], out, AT.far_offer_recipe, slot - BASE_OFFER, 4)


@kernel
def _write_turn(game: Struct, seat: int, out: Array) -> None:
    out[AT.phase + game.phase] = 1
    out[AT.effect + game.effect] = game.phase == MARKING
    out[AT.picked], out[AT.helped], out[AT.placed] = game.picked, game.helped, game.placed
    out[AT.countdown], out[AT.last_round] = game.countdown, is_last_round(game)
    out[AT.rounds_left] = _saturate(game.max_rounds - game.round)
    out[AT.seat], out[AT.players] = seat, game.players
    write(out, AT.kinds, spread(game.kinds), 8)
    out[AT.achievements], out[AT.auto_place] = game.achievements, game.auto_place


@kernel
def _clear(game: Struct, out: Array) -> None:
    _clear_base(out, AT.desk0_seated)
    if has_wilds(game):
        _clear_wild(out, AT.wild_held)
    if has_two_dispensers(game):
        _clear_far_desks(out, AT.desk4_seated)
        _clear_far_offer(out, AT.far_offer_recipe)


@routine_without_aliases
def _write_expansions(game: Struct, seat: int, out: Array) -> None:
    wilds = 8 * WHITE  # where a bag's wild counts begin
    for track in range(TRACKS):
        _write_wild_rows(out, AT.wild_tracks + 2 * SEEN * track, game.tracks[BELL, track])
        if has_two_dispensers(game):
            at = AT.other_tracks + ALL_COLOURS * SEEN * track
            _write_seen_rows(out, at, game.tracks[OTHER, track])
    write_array(out, AT.wild_yields, game.wild_previews)
    for place in range(game.players):
        desk = game.desks[seat_after(game, seat, place)]
        write(out, AT.wild_held + 2 * place, desk.held >> wilds, 2)
        for burner in range(BURNERS):
            slot = BURNERS * place + burner
            write(out, AT.wild_holds + 2 * slot, desk.holds[burner] >> wilds, 2)
            write(out, AT.green_layers + 4 * slot, spread(desk.green_layers[burner]), 4)
            write(out, AT.open_to_green + 4 * slot, spread(open_to_green(game, desk, burner)), 4)
    write(out, AT.cauldron, game.cauldron, ALL_COLOURS)
    write(out, AT.haul, game.haul if game.phase == EXPLOSIWA else 0, ALL_COLOURS)
    out[AT.expansions + IN_EXPANSIONS.ectoplasm] = game.ectoplasm
    out[AT.expansions + IN_EXPANSIONS.explosiwa] = game.explosiwa
    out[AT.expansions + IN_EXPANSIONS.thriftymind] = game.thriftymind
    out[AT.expansions + IN_EXPANSIONS.mandragora] = game.mandragora


@routine_without_aliases
def observe(game: Struct, seat: int, out: Array) -> None:
    refresh_previews(game)
    _clear(game, out)
    own = game.desks[seat]
    _write_dispenser(game, all_wants(own), out)
    for place in range(game.players):
        _write_desk(game, seat_after(game, seat, place), own.score, out, desk_start(place))
    _write_tiles(game, out)
    _write_turn(game, seat, out)
    if has_wilds(game):
        _write_expansions(game, seat, out)


@kernel
def write_secrets(game: Struct, out: Array) -> None:
    """Write the fields that only `state()` has, into zeros."""
    for track in range(2 * TRACKS):
        marbles = game.tracks[track // TRACKS, track % TRACKS]
        _write_hidden_rows(out, ALL_COLOURS * (ROWS - SEEN) * track, marbles)
    at = IN_SECRET.pile
    for stack in range(STACKS):
        for place in range(game.stack_start[stack], game.stack_end[stack]):
            tile = game.pile[place]
            out[at + IN_PILE.stack] = stack + 1
            write(out, at + IN_PILE.recipe, recipe_of(game, tile), 4)
            out[at + IN_PILE.kind] = kind_of(game, tile)
            out[at + IN_PILE.points] = points_of(game, tile)
            at += IN_PILE.size
