"""The end of the game: the trigger, the tie-break, and the rewards."""

from . import bag
from .bits import count_bits, lowest
from .desk import stacks_with_tiles
from .dispenser import pick, reachable
from .jit import kernel, routine
from .state import OVER, TIEBREAK, Array, Struct

REWARDS = ("win", "score", "margin")
WIN, SCORE, MARGIN = range(3)


@kernel
def end_is_triggered(game: Struct) -> bool:
    return game.countdown == 0 or stacks_with_tiles(game) == 0


@routine
def _narrow_contenders(game: Struct) -> None:
    """Keep those with the best score and haul. If several remain, and marbles too, they pick."""
    best, leaders = -(1 << 60), 0
    for seat in range(game.players):
        desk = game.desks[seat]
        standing = 256 * desk.score + desk.tiebreak_haul
        desk.tiebreak_haul = 0
        if game.contenders >> seat & 1 and standing >= best:
            leaders = 1 << seat if standing > best else leaders | 1 << seat
            best = standing
    game.contenders, game.phase = leaders, OVER
    if count_bits(leaders) > 1 and reachable(game):
        game.phase, game.seat = TIEBREAK, lowest(leaders)


@kernel
def end_game(game: Struct) -> None:
    game.contenders = (1 << game.players) - 1
    _narrow_contenders(game)


@kernel
def tiebreak_pick(game: Struct, desk: Struct, cell: int) -> None:
    haul = pick(game, cell)
    desk.held += haul
    desk.tiebreak_haul = bag.size(haul)
    waiting = game.contenders >> game.seat + 1
    if waiting and reachable(game):
        game.seat += 1 + lowest(waiting)
    else:
        _narrow_contenders(game)


@kernel
def forfeit(game: Struct) -> None:
    """The player to move loses at once, and the others share the win."""
    game.contenders = (1 << game.players) - 1 ^ 1 << game.seat
    game.phase, game.marks, game.effect, game.placed = OVER, 0, 0, 0
    game.legal[:] = 0


@kernel
def share_of_win(game: Struct, seat: int) -> float:
    """For a finished game; 0 for everyone if it ran out of rounds."""
    return 1 / count_bits(game.contenders) if game.contenders >> seat & 1 else 0.0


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
def subtract_others(rewards: Array) -> None:
    """Turn changes in points into changes in margin."""
    total = 0.0
    for reward in rewards:
        total += reward
    for seat in range(len(rewards)):
        rewards[seat] -= (total - rewards[seat]) / (len(rewards) - 1)
