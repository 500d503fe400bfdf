"""Ending a game at an illegal move, so that quitting never pays better than playing on."""

import numpy as np
from numpy.typing import NDArray

from ..engine import state
from ..engine.cpu import calls
from ..engine.ending import MARGIN, WIN
from ..engine.state import Array
from ..rules import Rules
from ..tasks import RewardFunction, read_reward
from ..utils.checks import choice

ILLEGAL_MODES = ("raise", "forfeit")


def allows_forfeits(illegal: str, reward: str | RewardFunction) -> bool:
    """From an env's two settings."""
    forfeits = choice(illegal, "illegal", ILLEGAL_MODES) == "forfeit"
    if forfeits and callable(reward):
        raise ValueError(
            'illegal="forfeit" needs a built-in reward: under a function of yours, quitting '
            'might pay better than playing on. Use illegal="raise"'
        )
    return forfeits


def usual_illegal(reward: str | RewardFunction) -> str:
    """For a single-seat env. The libraries' checkers ignore masks, and use the default reward."""
    return "forfeit" if read_reward(reward) == (WIN, None) else "raise"


def _most_points(rules: Rules) -> int:
    """All that a game could give: every tile, each with a Skill token."""
    return sum((tile.points + rules.skill_points) * tile.copies for tile in rules.table)


def forfeit(structs: Array, row: int, rules: Rules, reward_mode: int) -> NDArray[np.float64]:
    """The player to move loses this game. Returns (players,) rewards.

    Where points count, that player is paid the worst that playing on could bring: Little Help in
    every turn that is left and, for the margin, all the points to the others.
    """
    seat, rounds = int(structs["seat"][row]), rules.max_rounds + 1 - int(structs["round"][row])
    calls.forfeit_games(structs, np.array([row]))
    rewards = np.zeros((1, rules.players))
    if reward_mode == WIN:
        calls.standings(state.take(structs, [row]), WIN, rewards)
        return rewards.ravel()
    loss, others = float(rules.help_cost * rounds), rules.players - 1
    if reward_mode == MARGIN:
        loss += _most_points(rules) / others
        rewards += loss / others  # margins add up to zero
    rewards[0, seat] = -loss
    return rewards.ravel()
