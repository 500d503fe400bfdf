"""Stepping a batch. Entries share out routines, which work on the rows from `first` to `last`."""

from typing import Any, TypeAlias

from ..bits import prefetch
from ..ending import is_terminated, is_truncated
from ..jit import entry, kernel, routine
from ..legal import is_legal, random_action, write_mask
from ..observation import observe
from ..state import DESK, GAME, OVER, Array
from ..steps import deal_again, play_for_rewards
from ..turn import play
from .threads import share

# Tuples, whose arrays have a row for each game.
Moves: TypeAlias = Any  # actions, which games are active, and whether to skip finished ones
Results: TypeAlias = Any  # the reward mode, zeros for the rewards, and whether each game ends
Views: TypeAlias = Any  # observations, masks, seats to move, terminated and truncated

_BLOCK = 128  # games that are played, and then described while they are in a near cache

_DESKS, _PILE, _DESIGNS = (GAME.fields[name][1] for name in ("desks", "pile", "designs"))  # type: ignore[index]
_GAME_BYTES, _DESK_BYTES = GAME.itemsize, DESK.itemsize


@kernel
def fetch_ahead(games: Array, i: int) -> None:
    """Start loading what a later row will read. The processor cannot guess such a pattern."""
    game = games[min(i + 4, len(games) - 1)]
    for offset in range(0, _DESKS + 2 * _DESK_BYTES, 64):
        prefetch(game, offset)
    for offset in (_PILE, _DESIGNS, _DESIGNS + 64):
        prefetch(game, offset)


@kernel
def _is_refused(games: Array, moves: Moves, i: int) -> bool:
    game, (actions, active, skip_finished) = games[i], moves
    return active[i] and not (is_legal(game, actions[i]) or (skip_finished and game.phase == OVER))


@entry
def first_illegal(games: Array, moves: Moves) -> int:
    """The first game whose move is refused, or -1."""
    for i in range(len(games)):
        if _is_refused(games, moves, i):
            return i
    return -1


@routine
def _count_illegal(first: int, last: int, games: Array, moves: Moves) -> int:
    count = 0
    for i in range(first, last):
        count += _is_refused(games, moves, i)
    return count


@routine
def _play(first: int, last: int, games: Array, moves: Moves, results: Results) -> int:
    (actions, active, _), (reward_mode, rewards, ended) = moves, results
    for i in range(first, last):
        fetch_ahead(games, i)
        ended[i] = False
        if active[i] and games[i].phase != OVER:
            play_for_rewards(games[i], actions[i], reward_mode, rewards[i])
            ended[i] = games[i].phase == OVER
    return 0


@entry
def play_games(team: Array, games: Array, moves: Moves, results: Results) -> bool:
    """Returns whether all the moves are legal. If not, none is played."""
    if share(team, len(games), _count_illegal, (games, moves)):
        return False
    share(team, len(games), _play, (games, moves, results))
    return True


@kernel
def _describe(games: Array, views: Views, i: int) -> None:
    game, (observations, masks, seats, _, _) = games[i], views
    seats[i] = game.seat
    observe(game, game.seat, observations[i])
    write_mask(game, masks[i])


@routine
def _step(first: int, last: int, games: Array, moves: Moves, results: Results, views: Views) -> int:
    _, _, _, terminated, truncated = views
    for start in range(first, last, _BLOCK):
        stop = min(last, start + _BLOCK)
        _play(start, stop, games, moves, results)
        for i in range(start, stop):
            _describe(games, views, i)
            terminated[i], truncated[i] = is_terminated(games[i]), is_truncated(games[i])
    return 0


@entry
def step_games(team: Array, games: Array, moves: Moves, results: Results, views: Views) -> bool:
    """Like `play_games`, and it describes each game afterwards."""
    if share(team, len(games), _count_illegal, (games, moves)):
        return False
    share(team, len(games), _step, (games, moves, results, views))
    return True


@routine
def _restart(first: int, last: int, games: Array, rows: Array, views: Views) -> int:
    for i in rows:
        if first <= i < last:
            deal_again(games[i], i)
            _describe(games, views, i)
    return 0


@entry
def restart_games(team: Array, games: Array, rows: Array, views: Views) -> None:
    share(team, len(games), _restart, (games, rows, views))


@routine
def _choose(first: int, last: int, games: Array, dice: Array, actions: Array) -> int:
    for i in range(first, last):
        actions[i] = -1 if games[i].phase == OVER else random_action(games[i], dice[i])
    return 0


@entry
def random_actions(team: Array, games: Array, dice: Array, actions: Array) -> None:
    share(team, len(games), _choose, (games, dice, actions))


@routine
def _play_out(first: int, last: int, games: Array, dice: Array, steps: Array) -> int:
    for i in range(first, last):
        game, played = games[i], 0
        for offset in range(0, _GAME_BYTES, 64):
            prefetch(games[min(i + 1, last - 1)], offset)
        while game.phase != OVER:
            play(game, random_action(game, dice[i]))
            played += 1
        steps[i] = played
    return 0


@entry
def play_out(team: Array, games: Array, dice: Array, steps: Array) -> None:
    share(team, len(games), _play_out, (games, dice, steps))
