"""What each action does, and what follows it."""

from . import bag
from .bits import count_bits
from .desk import (
    complete_full_tiles,
    has_empty_burner,
    place,
    place_forced,
    stack_top,
    stacks_with_tiles,
    start_brewing,
)
from .dispenser import move_bell, pick, return_marbles, take_cells
from .ending import end_game, end_is_triggered, tiebreak_pick
from .jit import kernel, routine
from .legal import exchanges, starters_left, update_legal
from .numbering import (
    ASK_HELP,
    DONE,
    DRAW,
    DRINK,
    exchange_of,
    is_cell,
    is_drinking,
    is_ending,
    is_placing,
    kept_by,
    opponent_of,
    placing,
    starter_of,
)
from .potions import can_place_freely, markable, seat_after
from .skills import take_skill_tokens
from .state import (
    BELL,
    DRAFT,
    DRAWING,
    EXPLOSIWA,
    HELP,
    LAVAMANCING,
    LOVE,
    MARKING,
    MARKING_EFFECTS,
    NO_TILE,
    OTHER,
    OVER,
    PLACING_FREELY,
    POOL,
    PRISMATIC,
    PRISMATIC_LIMIT,
    REPEATING,
    SANDS,
    STEALING,
    THRIFTYMIND,
    TIEBREAK,
    TURN,
    Struct,
)
from .variants import help_cost

EXPLOSIWA_HAUL = 8


@kernel
def drafter(game: Struct) -> int:
    """Whose choice it is: in seat order, then back."""
    left = count_bits(starters_left(game))
    return 2 * game.players - left if left > game.players else max(0, left - 1)


@kernel
def _draft(game: Struct, desk: Struct, slot: int) -> None:
    start_brewing(game, desk, game.offer[slot])
    game.offer[slot] = NO_TILE
    game.seat = drafter(game)
    if starters_left(game) == 0:
        game.phase = TURN


@kernel
def _regular_pick(game: Struct, desk: Struct, cell: int) -> None:
    haul = pick(game, cell)
    desk.held += haul
    game.picked = True
    if game.explosiwa and bag.size(haul) >= EXPLOSIWA_HAUL and exchanges(game, haul):
        game.phase = EXPLOSIWA


@kernel
def _ask_help(game: Struct, desk: Struct) -> None:
    desk.helps += 1
    desk.score -= help_cost(game)
    game.helped, game.phase, game.effect = True, MARKING, HELP


@kernel
def _drink(game: Struct, desk: Struct, kind: int) -> None:
    if game.phase != REPEATING:
        desk.drunk += bag.one(kind)
    if kind == SANDS:
        game.phase = REPEATING
    elif kind == LOVE:
        game.phase = STEALING
    elif kind == PRISMATIC:
        game.phase = PLACING_FREELY
    elif kind in MARKING_EFFECTS:
        game.phase, game.effect = MARKING, kind
    else:
        raise ValueError("unknown potion")


@kernel
def _mark(game: Struct, desk: Struct, action: int) -> None:
    """Mark a cell or say `done`. The effect resolves when no more cells are wanted or legal."""
    if action != DONE:
        game.marks |= 1 << action
        if markable(game, game.effect, game.marks):
            return
    marbles = take_cells(game, game.marks)
    if game.effect == LAVAMANCING:
        return_marbles(game, marbles)
    else:
        desk.held += marbles
    game.phase, game.marks, game.effect = TURN, 0, 0


@kernel
def _place(game: Struct, desk: Struct, action: int) -> None:
    marble, burner, hole = placing(action)
    place(desk, marble, burner, hole)


@kernel
def _place_freely(game: Struct, desk: Struct, action: int) -> None:
    if action != DONE:
        _place(game, desk, action)
        game.placed += 1
    if action == DONE or game.placed == PRISMATIC_LIMIT or not can_place_freely(game, desk):
        game.phase, game.placed = TURN, 0


@kernel
def _steal(game: Struct, desk: Struct, opponent: int) -> None:
    victim = game.desks[seat_after(game, game.seat, opponent + 1)]
    desk.held += victim.held
    victim.held = 0
    game.phase = TURN


@routine
def _exchange(game: Struct, desk: Struct, action: int) -> None:
    if action != DONE:
        give, take = exchange_of(action)
        gain = bag.one(take) - bag.one(give)
        desk.held += gain
        game.cauldron -= gain
    game.phase = TURN if game.phase == EXPLOSIWA else DRAWING


@kernel
def _keep(game: Struct, desk: Struct, kept: int) -> None:
    if kept != desk.held:
        return_marbles(game, desk.held - kept)
        desk.held = kept
    thrifty = game.thriftymind and bag.size(kept) == POOL and exchanges(game, kept) != 0
    game.phase = THRIFTYMIND if thrifty else DRAWING


@kernel
def _draw(game: Struct, desk: Struct, stack: int) -> None:
    start_brewing(game, desk, stack_top(game, stack))
    game.stack_start[stack] += 1


@kernel
def _pass_turn(game: Struct, desk: Struct) -> None:
    take_skill_tokens(game, desk)
    move_bell(game)
    game.phase, game.picked, game.helped = TURN, False, False
    if game.seat + 1 < game.players:
        game.seat += 1
    elif end_is_triggered(game):
        end_game(game)
    elif game.round >= game.max_rounds:
        game.phase = OVER
    else:
        game.seat = 0
        game.round += 1


@kernel
def _turn_action(game: Struct, desk: Struct, action: int) -> None:
    if is_cell(action):
        _regular_pick(game, desk, action)
    elif is_ending(action):
        _keep(game, desk, kept_by(action, desk.held))
    elif action == ASK_HELP:
        _ask_help(game, desk)
    elif is_drinking(action):
        _drink(game, desk, action - DRINK)
    elif is_placing(action):
        _place(game, desk, action)
    else:
        raise ValueError("unknown action in a turn")


@kernel
def settle(game: Struct) -> None:
    """Do all that happens by itself, up to the next decision."""
    desk = game.desks[game.seat]
    if game.phase == DRAWING and not (has_empty_burner(desk) and stacks_with_tiles(game)):
        _pass_turn(game, desk)
        desk = game.desks[game.seat]
    if game.phase == TURN or game.phase == PLACING_FREELY:
        if game.auto_place:
            place_forced(desk)
        complete_full_tiles(game, desk)
    update_legal(game)


@routine
def play(game: Struct, action: int) -> None:
    """Play an action, which must be legal."""
    desk, phase = game.desks[game.seat], game.phase
    game.haul, game.chain, game.landed[BELL], game.landed[OTHER] = 0, 0, 0, 0
    if phase == TURN:
        _turn_action(game, desk, action)
    elif phase == MARKING:
        _mark(game, desk, action)
    elif phase == DRAWING:
        _draw(game, desk, action - DRAW)
    elif phase == PLACING_FREELY:
        _place_freely(game, desk, action)
    elif phase == REPEATING:
        _drink(game, desk, action - DRINK)
    elif phase == STEALING:
        _steal(game, desk, opponent_of(action))
    elif phase == DRAFT:
        _draft(game, desk, starter_of(action))
    elif phase == TIEBREAK:
        tiebreak_pick(game, desk, action)
    elif phase == EXPLOSIWA or phase == THRIFTYMIND:
        _exchange(game, desk, action)
    else:
        raise ValueError("no action can be played in this phase")
    settle(game)
