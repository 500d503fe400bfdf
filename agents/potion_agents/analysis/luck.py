"""Luck: how the marbles and tiles that came into view compare with those that might have."""

import numpy as np

from potion_env import Game, GameBatch, Rules
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import OVER, TIEBREAK, Array, take

from ..heuristics.value import HandMadeValue
from ..search.beam_kernels import FREE
from ..search.plans import PLAN
from ..search.worlds import Floats, Scored, Worlds
from .decision import advisers_value
from .story import action_named

_OUTCOMES = 16  # that the real one is compared with
_WIDTH, _PLANS, _ENDGAME = 48, 12, 4  # of the small search that values each
_TILE_SAMPLES = 25  # with few, the tiles that its draws uncover would pass for luck


def _at_the_end(rules: Rules, games: Array, seed: int) -> Floats:
    """(games, players) chances, with any tie-break played out."""
    worlds, empty = Worlds.deal(rules, games, advisers_value(), seed, 1), np.zeros(len(games), PLAN)
    empty["root"] = np.arange(len(games))
    return batch_of(rules, worlds.leaves(empty, range(1)).ravel()).win_shares


def _after_a_turn(rules: Rules, games: Array, seed: int) -> Floats:
    """(games, players) chances, after the turn that a small search would play."""
    worlds = Worlds.deal(rules, games, advisers_value(), seed, _TILE_SAMPLES)
    found = worlds.list_plans(_WIDTH, _PLANS, FREE, HandMadeValue(), _ENDGAME)
    found = worlds.screen(found).best(2).plans
    leaves = worlds.leaves(found, range(1, _TILE_SAMPLES), blind=True)
    chances = advisers_value()._blind_side().estimate(batch_of(rules, leaves.ravel()))[0]
    means = chances.reshape(*leaves.shape, -1).mean(axis=1)
    own = means[np.arange(len(found)), worlds.movers(found)]
    return means[Scored(found, own).best_rows(1)]  # type: ignore[no-any-return]


def _chances(rules: Rules, games: Array, seed: int) -> Floats:
    ending = np.isin(games["phase"], (TIEBREAK, OVER))
    chances = np.empty((len(games), rules.players))
    for rows, estimate in ((ending, _at_the_end), (~ending, _after_a_turn)):
        if rows.any():
            chances[rows] = estimate(rules, take(games, rows.nonzero()[0]), seed)
    return chances


def luck(before: Game, move: str, after: Game, seed: int) -> Floats:
    """(players,) what chance added to each seat's chance of winning, in one action.

    The real outcome and the sampled ones are valued in the same way, so its mean is zero.
    """
    rules = before.rules
    worlds = Worlds.deal(
        rules, structs_of(GameBatch.from_games([before])), advisers_value(), seed, _OUTCOMES
    )
    sampled = batch_of(rules, worlds.structs[0])
    sampled.play(np.full(_OUTCOMES, action_named(move).number))
    outcomes = GameBatch.from_games([after, *sampled])
    _, rows, which = np.unique(outcomes.keys(), return_index=True, return_inverse=True)
    if len(rows) == 1:
        return np.zeros(rules.players)
    chances = _chances(rules, take(structs_of(outcomes), rows), seed)[which]
    return chances[0] - chances[1:].mean(axis=0)  # type: ignore[no-any-return]
