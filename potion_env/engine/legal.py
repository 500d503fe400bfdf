"""The legal actions, worked out once after each move and kept in `game.legal`."""

import numpy as np

from . import bag
from .bits import all_below, count_bits, has, lowest, nth_bit
from .chance import roll
from .desk import has_match, holes_for, stacks_with_tiles, wants
from .dispenser import reachable
from .jit import kernel, routine
from .numbering import (
    ALL_ACTIONS,
    ASK_HELP,
    BASE_ACTIONS,
    BASE_KEEPS,
    BASE_OFFER,
    BASE_OPPONENTS,
    CELL,
    DONE,
    DRAFT_TILE,
    DRAW,
    DRINK,
    END,
    EXCHANGE,
    EXCHANGES,
    FAR_DRAFT_TILE,
    FAR_OPPONENT,
    KEEP,
    KEEP_WILD,
    KEEPS,
    OPPONENT,
    PLACE,
    PLACE_WILD,
)
from .potions import drinkable, markable, marks_suffice, repeatable, victims
from .state import (
    ALL_COLOURS,
    BASE_COLOURS,
    BASE_MARBLES,
    CELLS,
    DRAFT,
    DRAWING,
    EXPLOSIWA,
    GREEN,
    LEGAL_WORDS,
    MARKING,
    NO_TILE,
    OVER,
    PLACING_FREELY,
    POOL,
    REPEATING,
    STEALING,
    THRIFTYMIND,
    TIEBREAK,
    TURN,
    WHITE,
    Array,
    Struct,
)
from .variants import has_wilds
from .vectors import set_writer

WORD = 56  # actions in each word of `game.legal`: clear of the sign bit
_write_word = set_writer(WORD)
_write_last_base_word = set_writer(BASE_ACTIONS % WORD)
_write_last_wild_word = set_writer(ALL_ACTIONS % WORD)

# For each set of colours, the `place` actions that put them in their own holes on burner 1.
_MATCHING = np.array(
    [sum(1 << (9 * c) for c in range(BASE_COLOURS) if (colours >> c) & 1) for colours in range(16)]
)
# For a colour and a count, the set of keeps that need no more of it.
_KEEPS_WITHIN = np.array(
    [
        [
            sum((kept.count(colour) <= count) << choice for choice, kept in enumerate(KEEPS))
            for count in range(POOL + 1)
        ]
        for colour in range(ALL_COLOURS)
    ]
)


@kernel
def _allow(game: Struct, first: int, members: int) -> None:
    """Allow a set of actions, counted from `first`."""
    word, place = first // WORD, first % WORD
    game.legal[word] |= (members << place) & all_below(WORD)
    if word + 1 < LEGAL_WORDS:
        game.legal[word + 1] |= members >> (WORD - place)


@kernel
def _allow_split(game: Struct, first: int, length: int, appended: int, members: int) -> None:
    """Allow actions of a range that the expansions continue at `appended`."""
    _allow(game, first, members & all_below(length))
    _allow(game, appended, members >> length)


@kernel
def _allow_wilds(game: Struct, desk: Struct) -> None:
    if desk.held > BASE_MARBLES:
        _allow(game, PLACE_WILD, holes_for(game, desk, WHITE) | (holes_for(game, desk, GREEN) << 8))


@kernel
def _allow_ending(game: Struct, held: int) -> None:
    if bag.size(held) <= POOL:
        _allow(game, END, 1)
        return
    keeps = -1
    for colour in range(ALL_COLOURS):
        keeps &= _KEEPS_WITHIN[colour, min(POOL, bag.count(held, colour))]
    _allow_split(game, KEEP, BASE_KEEPS, KEEP_WILD, keeps)


@kernel
def _allow_turn(game: Struct, desk: Struct) -> None:
    cells = reachable(game)
    _allow(game, CELL, 0 if game.picked else cells)
    _allow(game, ASK_HELP, int(cells != 0 and not game.helped))
    if desk.completed != desk.drunk:
        _allow(game, DRINK, drinkable(game, desk))
    if has_match(desk):
        first = _MATCHING[bag.items(bag.common(desk.held, wants(desk, 0)))]
        second = _MATCHING[bag.items(bag.common(desk.held, wants(desk, 1)))]
        _allow(game, PLACE, first | (second << BASE_COLOURS))
        return
    _allow_wilds(game, desk)
    if game.picked or cells == 0:
        _allow_ending(game, desk.held)


@routine
def exchanges(game: Struct, marbles: int) -> int:
    """The set of Exchanges that give one of a bag of marbles."""
    found = 0
    for choice in range(len(EXCHANGES)):
        give, take = EXCHANGES[choice, 0], EXCHANGES[choice, 1]
        found |= (bag.count(marbles, give) > 0 and bag.count(game.cauldron, take) > 0) << choice
    return found


@kernel
def starters_left(game: Struct) -> int:
    found = 0
    for slot in range(2 * game.players):
        found |= (game.offer[slot] != NO_TILE) << slot
    return found


@kernel
def update_legal(game: Struct) -> None:
    for word in range(LEGAL_WORDS):
        game.legal[word] = 0
    desk, phase = game.desks[game.seat], game.phase
    if phase == TURN:
        _allow_turn(game, desk)
    elif phase == MARKING:
        _allow(game, CELL, markable(game, game.effect, game.marks))
        _allow(game, DONE, int(marks_suffice(game.effect, game.marks)))
    elif phase == DRAWING:
        _allow(game, DRAW, stacks_with_tiles(game))
    elif phase == PLACING_FREELY:
        for marble in range(BASE_COLOURS):
            _allow(game, PLACE + 8 * marble, holes_for(game, desk, marble))
        _allow_wilds(game, desk)
        _allow(game, DONE, int(game.placed > 0))
    elif phase == REPEATING:
        _allow(game, DRINK, repeatable(game, desk))
    elif phase == STEALING:
        _allow_split(game, OPPONENT, BASE_OPPONENTS, FAR_OPPONENT, victims(game))
    elif phase == EXPLOSIWA or phase == THRIFTYMIND:
        _allow(game, EXCHANGE, exchanges(game, game.haul if phase == EXPLOSIWA else desk.held))
        _allow(game, DONE, 1)
    elif phase == DRAFT:
        _allow_split(game, DRAFT_TILE, BASE_OFFER, FAR_DRAFT_TILE, starters_left(game))
    elif phase == TIEBREAK:
        _allow(game, CELL, reachable(game))
    elif phase != OVER:
        raise ValueError("unknown phase")


@kernel
def is_legal(game: Struct, action: int) -> bool:
    return 0 <= action < ALL_ACTIONS and has(game.legal[action // WORD], action % WORD)


@kernel
def legal_cells(game: Struct) -> int:
    """The set of cells that can be picked or marked."""
    return game.legal[0] & all_below(CELLS)


@kernel
def count_legal(game: Struct) -> int:
    total = 0
    for word in range(LEGAL_WORDS):
        total += count_bits(game.legal[word])
    return total


@kernel
def next_legal(game: Struct, first: int) -> int:
    """The lowest legal action from `first` on, or -1."""
    for word in range(first // WORD, LEGAL_WORDS):
        skipped = max(0, first - WORD * word)
        if game.legal[word] >> skipped:
            return WORD * word + skipped + lowest(game.legal[word] >> skipped)
    return -1


@kernel
def nth_legal(game: Struct, n: int) -> int:
    """Legal action number `n`, counted from 0."""
    word = before = running = 0
    for earlier in range(LEGAL_WORDS - 1):  # no early exit: the processor would mispredict it
        running += count_bits(game.legal[earlier])
        word, before = word + (n >= running), running if n >= running else before
    return WORD * word + nth_bit(game.legal[word], n - before)


@kernel
def random_action(game: Struct, dice: Struct) -> int:
    return nth_legal(game, roll(dice, count_legal(game)))


@kernel
def write_mask(game: Struct, out: Array) -> None:
    """Write a byte for each action of the game's variant."""
    _write_word(out, 0, game.legal[0])
    _write_word(out, WORD, game.legal[1])
    if has_wilds(game):
        _write_word(out, 2 * WORD, game.legal[2])
        _write_last_wild_word(out, 3 * WORD, game.legal[3])
    else:
        _write_last_base_word(out, 2 * WORD, game.legal[2])
