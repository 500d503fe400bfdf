"""Dealing afresh what the players cannot see, and hashing what they can."""

from . import bag
from .bits import bit_length
from .cascade import bag_of, height
from .chance import any_item, any_member, roll, scramble, stream
from .desk import stack_height, stack_top
from .dispenser import SEEN_ROWS, drop
from .jit import kernel, routine
from .state import BELL, BURNERS, DRAFT, EXPLOSIWA, OTHER, ROWS, SEEN, STACKS, TRACKS, Struct


@kernel
def strip_hidden_marbles(game: Struct) -> int:
    """Empty rows 10-16; return their bag."""
    marbles = 0
    for side in range(2):
        for track in range(TRACKS):
            marbles += bag_of(game.tracks[side, track] >> (4 * SEEN))
            game.tracks[side, track] &= SEEN_ROWS
    return marbles


@kernel
def _redeal_marbles(game: Struct) -> None:
    marbles = strip_hidden_marbles(game)
    room = 0  # the set of tracks that may go on above row 9
    for side in range(2):
        for track in range(TRACKS):
            room |= (height(game.tracks[side, track]) == SEEN) << (8 * side + track)
    for left in range(bag.size(marbles), 0, -1):
        colour, spot = any_item(game, marbles, left), any_member(game, room)
        marbles -= bag.one(colour)
        side, track = spot >> 3, spot & 7
        drop(game, side, track, colour)
        room ^= (height(game.tracks[side, track]) == ROWS) << spot


@kernel
def _redeal_tiles(game: Struct) -> None:
    """Shuffle the buried tiles. The result must not depend on their old order."""
    shown = 0 if game.phase == DRAFT else 1
    # So first count the copies of each tile, in binary, with a set of tiles for each digit.
    ones = twos = fours = eights = 0
    for stack in range(STACKS):
        for place in range(game.stack_start[stack] + shown, game.stack_end[stack]):
            carry = 1 << game.pile[place]
            ones, carry = ones ^ carry, ones & carry
            twos, carry = twos ^ carry, twos & carry
            fours, eights = fours ^ carry, eights | (fours & carry)
    # The shelf's unused end has room for every tile in the stacks, so it serves as scratch.
    scratch, first = game.shelf, game.shelved
    last = first
    for copies, tiles in ((1, ones), (2, twos), (4, fours), (8, eights)):
        while tiles:
            tile = bit_length(tiles) - 1
            tiles ^= 1 << tile
            for _ in range(copies):
                scratch[last] = tile
                last += 1
    for stack in range(STACKS):
        for place in range(game.stack_start[stack] + shown, game.stack_end[stack]):
            drawn = first + roll(game, last - first)
            last -= 1
            game.pile[place], scratch[drawn] = scratch[drawn], scratch[last]


@routine
def determinize(game: Struct, rng: int) -> None:
    """Deal all that is hidden afresh. The result depends only on what is known, and on `rng`."""
    game.rng = rng
    game.landed[BELL] = game.landed[OTHER] = 0
    _redeal_marbles(game)
    _redeal_tiles(game)


@kernel
def determinizing_rng(seed: int, row: int) -> int:
    return stream(seed ^ 0x5EED, row)  # not the sequence that `seed` deals


@kernel
def _fold(digest: int, value: int) -> int:
    digest = (digest ^ value) * 0x2545F4914F6CDD1D
    return digest ^ ((digest >> 29) & 0x7FFFFFFFF)


@kernel
def _desk_key(desk: Struct) -> int:
    key = _fold(_fold(_fold(_fold(1, desk.held), desk.completed), desk.drunk), desk.in_fives)
    key = _fold(key, (desk.score << 32) | desk.helps)
    key = _fold(
        key, desk.skills | (desk.triples << 16) | (desk.tenth << 24) | (desk.tiebreak_haul << 32)
    )
    for burner in range(BURNERS):
        tile = (desk.tile[burner] << 40) | (desk.green_layers[burner] << 32) | desk.needs[burner]
        key = _fold(_fold(key, tile), desk.holds[burner])
    return key


@routine
def visible_key(game: Struct) -> int:
    """A hash of what the players see."""
    turn = (
        game.phase | (game.seat << 4) | (game.picked << 7) | (game.helped << 8) | (game.effect << 9)
    )
    turn |= (
        (game.placed << 13) | (game.countdown << 16) | (game.contenders << 24) | (game.round << 32)
    )
    key = _fold(_fold(_fold(game.kinds, turn), game.marks), game.cauldron)
    key = _fold(key, game.haul if game.phase == EXPLOSIWA else 0)
    for track in range(TRACKS):
        key = _fold(key, game.tracks[BELL, track] & SEEN_ROWS)
        key = _fold(key, game.tracks[OTHER, track] & SEEN_ROWS)
    if game.phase == DRAFT:
        for slot in range(2 * game.players):
            key = _fold(key, game.offer[slot])
    else:
        for stack in range(STACKS):
            key = _fold(key, (stack_top(game, stack) << 8) | stack_height(game, stack))
    for seat in range(game.players):
        key = _fold(key, _desk_key(game.desks[seat]))
    return scramble(key)
