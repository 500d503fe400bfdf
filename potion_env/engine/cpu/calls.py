"""Kernels that Python calls. Each works on an array of games; a `Game` is an array of one.

Those that step a batch are in `stepping.py` and `seats.py`.
"""

import numpy as np

from ..bits import overwrite
from ..cascade import cascade
from ..chance import DICE, stream
from ..deal import deal
from ..desk import has_match, shelve
from ..dispenser import SEEN_ROWS, colour_in, row_of, track_of
from ..ending import MARGIN, add_standing, forfeit, is_last_round, share_of_win, to_margins
from ..hidden import determinize, determinizing_rng, visible_key
from ..jit import entry
from ..legal import is_legal, update_legal, write_mask
from ..observation import observe, write_secrets
from ..skills import form_sets
from ..starts import take_start
from ..state import BELL, OVER, Array
from ..turn import drafter, play, settle

TO_MOVE = -1  # as a seat to observe from
ILLEGAL, FINISHED = -1, -2  # in place of the next seat


@entry
def seed_games(games: Array, seed: int, streams: Array) -> None:
    for i in range(len(games)):
        games[i].rng = stream(seed, streams[i])


@entry
def _seed_dice(dice: Array, seed: int) -> None:
    for i in range(len(dice)):
        dice[i].rng = stream(~seed, i)  # not the sequences of games with the same seed


def new_dice(count: int, seed: int) -> Array:
    dice = np.empty(count, DICE)
    _seed_dice(dice, seed)
    return dice


@entry
def branch_games(games: Array, indices: Array) -> None:
    """Give each row its own random sequence, even if it holds a copy of another row's game."""
    for i in indices:
        games[i].rng = stream(games[i].rng, i)


@entry
def deal_games(games: Array, indices: Array) -> None:
    for i in indices:
        deal(games[i])


@entry
def start_games(games: Array, indices: Array, starts: Array) -> None:
    for i in indices:
        take_start(games[i], starts)


@entry
def play_one(games: Array, action: int) -> int:
    """Play if the action is legal. Returns the seat to move, ILLEGAL or FINISHED."""
    game = games[0]
    if not is_legal(game, action):
        return ILLEGAL
    play(game, action)
    return FINISHED if game.phase == OVER else game.seat


@entry
def observe_one(games: Array, seat: int, observation: Array, mask: Array) -> None:
    """Write a seat's observation and, if it is to move, its mask."""
    observe(games[0], seat, observation)
    if seat == games[0].seat:
        write_mask(games[0], mask)


@entry
def observe_games(games: Array, indices: Array, seats: Array, observations: Array) -> None:
    for i in indices:
        observe(games[i], games[i].seat if seats[i] == TO_MOVE else seats[i], observations[i])


@entry
def mask_games(games: Array, indices: Array, masks: Array) -> None:
    for i in indices:
        write_mask(games[i], masks[i])


@entry
def reveal_games(games: Array, secrets: Array) -> None:
    for i in range(len(games)):
        write_secrets(games[i], secrets[i])


@entry
def forfeit_games(games: Array, indices: Array) -> None:
    for i in indices:
        forfeit(games[i])


@entry
def standings(games: Array, reward_mode: int, totals: Array) -> None:
    """Each seat's reward summed over the game so far, into zeros."""
    for i in range(len(games)):
        add_standing(games[i], reward_mode, 1, totals[i])
        if reward_mode == MARGIN:
            to_margins(totals[i])


@entry
def share_wins(games: Array, shares: Array) -> None:
    for i in range(len(games)):
        for seat in range(games[i].players):
            shares[i, seat] = share_of_win(games[i], seat)


@entry
def determinize_games(games: Array, seed: int) -> None:
    for i in range(len(games)):
        determinize(games[i], determinizing_rng(seed, i))


@entry
def show_games(games: Array, active: Array, seed: int, shown: Array) -> None:
    """Copy the active games to `shown`, determinized: all that an agent may be handed."""
    for i in range(len(games)):
        if active[i]:
            overwrite(shown[i], games[i])
            determinize(shown[i], stream(seed, i))


@entry
def key_games(games: Array, keys: Array) -> None:
    for i in range(len(games)):
        keys[i] = visible_key(games[i])


@entry
def preview_one(games: Array, cell: int) -> int:
    """Not from the struct's cache, which it would write to while other threads may be reading."""
    game = games[0]
    if colour_in(game, cell) < 0:
        return 0
    return cascade(game.tracks[BELL, track_of(cell)] & SEEN_ROWS, row_of(cell), game.ectoplasm)[1]


@entry
def is_last_round_one(games: Array) -> bool:
    return is_last_round(games[0])


@entry
def has_match_one(games: Array) -> bool:
    return has_match(games[0].desks[games[0].seat])


@entry
def shelve_one(games: Array, seat: int, tile: int) -> None:
    shelve(games[0], seat, tile)


@entry
def form_sets_one(games: Array, seat: int) -> int:
    return form_sets(games[0], games[0].desks[seat])


@entry
def drafter_one(games: Array) -> int:
    return drafter(games[0])


@entry
def resume_one(games: Array, start_turn: bool) -> None:
    """Make a struct that was written from Python ready to play."""
    if start_turn:
        settle(games[0])
    else:
        update_legal(games[0])
