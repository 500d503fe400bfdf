"""Setting up a game from the options, the tile table and the generator in its struct."""

from . import bag
from .bits import count_bits, has
from .cascade import in_row
from .chance import any_item, any_member, shuffle
from .dispenser import return_marbles
from .jit import kernel, routine
from .state import (
    BELL,
    BURNERS,
    CAPACITY,
    DRAFT,
    GREEN,
    KINDS_IN_PLAY,
    MAX_DESIGNS,
    NO_TILE,
    OTHER,
    ROWS,
    STACKS,
    TRACKS,
    WHITE,
    Struct,
)
from .tile import copies_of, is_starter, kind_of
from .turn import settle
from .variants import has_two_dispensers

_EACH_BASE_COLOUR = 0x01010101
WHITES = 12 << (8 * WHITE)


@kernel
def coloured_marbles(mandragora: bool, two_dispensers: bool) -> int:
    """The bag of marbles that start in the dispensers."""
    if two_dispensers:
        return 20 * _EACH_BASE_COLOUR + 30 * bag.one(GREEN)
    return 15 * _EACH_BASE_COLOUR + 20 * bag.one(GREEN) if mandragora else 20 * _EACH_BASE_COLOUR


@kernel
def _clear_desk(desk: Struct) -> None:
    desk.held = desk.completed = desk.drunk = desk.in_fives = 0
    desk.score = desk.helps = desk.skills = desk.triples = desk.tiebreak_haul = 0
    desk.tenth = False
    for burner in range(BURNERS):
        desk.tile[burner] = NO_TILE
        desk.holds[burner] = desk.needs[burner] = desk.green_layers[burner] = 0


@kernel
def _fill_dispensers(game: Struct) -> None:
    for track in range(TRACKS):
        game.tracks[BELL, track] = game.tracks[OTHER, track] = 0
    marbles = coloured_marbles(game.mandragora, has_two_dispensers(game))
    total = bag.size(marbles)
    for place in range(CAPACITY):
        colour = any_item(game, marbles, total - place)
        marbles -= bag.one(colour)
        game.tracks[BELL, place // ROWS] |= in_row(colour, place % ROWS)
    return_marbles(game, marbles)
    game.landed[BELL] = game.landed[OTHER] = 0
    game.cauldron = WHITES if game.ectoplasm else 0


@kernel
def _choose_kinds(game: Struct) -> int:
    """Six of the named kinds, or of all that have tiles. Five or six players use all eight."""
    kinds = game.named_kinds
    if kinds == 0:
        for tile in range(MAX_DESIGNS):
            kinds |= (copies_of(game, tile) > 0) << kind_of(game, tile)
    while count_bits(kinds) > KINDS_IN_PLAY and not has_two_dispensers(game):
        kinds ^= 1 << any_member(game, kinds)
    return kinds


@routine
def _pile_up(game: Struct, piled: int, starters: bool) -> int:
    """Add the starters, or the other tiles, of the kinds in play; return the pile's new size."""
    for tile in range(MAX_DESIGNS):
        if has(game.kinds, kind_of(game, tile)) and is_starter(game, tile) == starters:
            for _ in range(copies_of(game, tile)):
                game.pile[piled] = tile
                piled += 1
    return piled


@kernel
def _deal_tiles(game: Struct) -> None:
    game.kinds = _choose_kinds(game)
    piled = _pile_up(game, 0, True)
    shuffle(game, game.pile, piled)
    for slot in range(2 * game.players):
        piled -= 1
        game.offer[slot] = game.pile[piled]
    piled = _pile_up(game, piled, False)
    shuffle(game, game.pile, piled)
    start = 0
    for stack in range(STACKS):
        game.stack_start[stack] = start
        start += (piled + STACKS - 1 - stack) // STACKS
        game.stack_end[stack] = start


@routine
def deal(game: Struct) -> None:
    game.phase, game.round, game.countdown = DRAFT, 1, game.tokens
    game.seat = game.effect = game.placed = game.contenders = game.shelved = 0
    game.marks = game.haul = game.chain = 0
    game.picked = game.helped = False
    for seat in range(game.players):
        _clear_desk(game.desks[seat])
    _fill_dispensers(game)
    _deal_tiles(game)
    settle(game)
