"""Stepping a batch in which a learner has one seat in each game."""

from typing import Any, TypeAlias

from ..ending import is_terminated, is_truncated, margin, share_of_win
from ..jit import entry, kernel, routine
from ..legal import random_action, write_mask
from ..numbering import END
from ..observation import observe
from ..state import OVER, Array, Struct
from ..steps import play_for_rewards
from .stepping import fetch_ahead

# The learner's seat in each game, the reward mode, (players,) scratch, and (games,) rewards so far.
Learner: TypeAlias = Any


@kernel
def is_opponents_move(game: Struct, learner: Learner, row: int) -> bool:
    seats = learner[0]
    return game.phase != OVER and game.seat != seats[row]


@routine
def play_and_pay(game: Struct, action: int, learner: Learner, row: int) -> None:
    """Play a legal action of any seat, and add what it brings to the learner's rewards."""
    seats, reward_mode, by_seat, rewards = learner
    for seat in range(len(by_seat)):
        by_seat[seat] = 0
    play_for_rewards(game, action, reward_mode, by_seat)
    rewards[row] += by_seat[seats[row]]


@entry
def play_seated(games: Array, actions: Array, active: Array, learner: Learner) -> None:
    """Play actions that are known to be legal."""
    for i in range(len(games)):
        if active[i]:
            fetch_ahead(games, i)
            play_and_pay(games[i], actions[i], learner, i)


@entry
def random_replies(games: Array, among: Array, learner: Learner, dice: Array) -> None:
    """Play the opponents' moves at random, until the learner is due."""
    for i in range(len(games)):
        while among[i] and is_opponents_move(games[i], learner, i):
            play_and_pay(games[i], random_action(games[i], dice[i]), learner, i)


@entry
def keep_waiting(games: Array, waiting: Array, learner: Learner) -> int:
    """Of the games in `waiting`, keep those in which an opponent is to move, and count them."""
    count = 0
    for i in range(len(games)):
        waiting[i] = waiting[i] and is_opponents_move(games[i], learner, i)
        count += waiting[i]
    return count


@entry
def close_step(
    games: Array, active: Array, earned: Any, terminated: Array, truncated: Array
) -> int:
    """Pay the learner for the replies and what it is owed. Mark and count the games that ended."""
    (rewards, replies, owed), ends = earned, 0
    for i in range(len(games)):
        if active[i]:
            rewards[i] += replies[i] + owed[i]
            owed[i] = 0
        terminated[i] = active[i] and is_terminated(games[i])
        truncated[i] = active[i] and is_truncated(games[i])
        ends += terminated[i] or truncated[i]
    return ends


@entry
def write_results(games: Array, rows: Array, seats: Array, results: Any) -> None:
    shares, scores, margins = results
    for at, i in enumerate(rows):
        game, total = games[i], 0
        for seat in range(game.players):
            total += game.desks[seat].score
        shares[at], scores[at] = share_of_win(game, seats[i]), game.desks[seats[i]].score
        margins[at] = margin(scores[at], total, game.players)


@entry
def observe_seated(games: Array, rows: Array, seats: Array, scratch: Array, out: Array) -> None:
    """`out` may have any type. Each observation is converted while it is in the nearest cache."""
    for at, i in enumerate(rows):
        fetch_ahead(games, i)
        observe(games[i], seats[i], scratch)
        observation = out[at]
        for field in range(len(scratch)):
            observation[field] = scratch[field]


@entry
def mask_seated(games: Array, masks: Array) -> None:
    """A finished game allows `end`, because samplers fail on an empty mask."""
    for i in range(len(games)):
        write_mask(games[i], masks[i])
        masks[i, END] |= games[i].phase == OVER
