"""The end of the game: the trigger, the tie-break, and the rewards."""

from typing import Any

from . import bag
from .bits import all_below, count_bits, has, lowest
from .desk import stacks_with_tiles
from .dispenser import pick, reachable
from .jit import kernel, routine
from .state import DRAFT, OVER, TIEBREAK, Array, Struct

REWARDS = ("win", "score", "margin")
WIN, SCORE, MARGIN = range(3)


@kernel
def end_is_triggered(game: Struct) -> bool:
    return game.countdown == 0 or stacks_with_tiles(game) == 0


@kernel
def is_last_round(game: Struct) -> bool:
    """As the players see it: during the draft they do not know the stacks."""
    return game.phase != DRAFT and end_is_triggered(game)


@kernel
def is_terminated(game: Struct) -> bool:
    """Whether it has ended by the rules."""
    return game.phase == OVER and game.contenders != 0


@kernel
def is_truncated(game: Struct) -> bool:
    """Whether it has reached `max_rounds`."""
    return game.phase == OVER and game.contenders == 0


@routine
def _narrow_contenders(game: Struct) -> None:
    """Keep those with the best score and haul. If several remain, and marbles too, they pick."""
    best, leaders = -(1 << 60), 0
    for seat in range(game.players):
        desk = game.desks[seat]
        standing = 256 * desk.score + desk.tiebreak_haul
        desk.tiebreak_haul = 0
        if has(game.contenders, seat) and standing >= best:
            leaders = 1 << seat if standing > best else leaders | (1 << seat)
            best = standing
    game.contenders, game.phase = leaders, OVER
    if count_bits(leaders) > 1 and reachable(game):
        game.phase, game.seat = TIEBREAK, lowest(leaders)


@kernel
def end_game(game: Struct) -> None:
    game.contenders = all_below(game.players)
    _narrow_contenders(game)


@kernel
def tiebreak_pick(game: Struct, desk: Struct, cell: int) -> None:
    haul = pick(game, cell)
    desk.held += haul
    desk.tiebreak_haul = bag.size(haul)
    waiting = game.contenders >> (game.seat + 1)
    if waiting and reachable(game):
        game.seat += 1 + lowest(waiting)
    else:
        _narrow_contenders(game)


@kernel
def forfeit(game: Struct) -> None:
    """The player to move loses at once, and the others share the win."""
    game.contenders = all_below(game.players) ^ (1 << game.seat)
    game.phase, game.marks, game.effect, game.placed = OVER, 0, 0, 0
    game.legal[:] = 0


@kernel
def share_of_win(game: Struct, seat: int) -> float:
    """0 for everyone until the end, and after a game that ran out of rounds."""
    won = game.phase == OVER and has(game.contenders, seat)
    return 1 / count_bits(game.contenders) if won else 0.0


@kernel
def margin(score: Any, total: Any, players: int) -> Any:
    """A score less the mean of the others', given the total of all. It works on arrays too."""
    return score - (total - score) / (players - 1)


@kernel
def add_standing(game: Struct, mode: int, sign: int, rewards: Array) -> None:
    """Add or subtract each seat's total so far. A step's reward is the change in it."""
    players = game.players
    if mode == WIN:
        if game.phase == OVER and game.contenders:
            for seat in range(players):
                rewards[seat] += sign * (share_of_win(game, seat) * players - 1) / (players - 1)
        return
    for seat in range(players):
        rewards[seat] += sign * game.desks[seat].score


@kernel
def to_margins(rewards: Array) -> None:
    """Turn changes in points into changes in margin."""
    total = 0.0
    for reward in rewards:
        total += reward
    for seat in range(len(rewards)):
        rewards[seat] = margin(rewards[seat], total, len(rewards))
