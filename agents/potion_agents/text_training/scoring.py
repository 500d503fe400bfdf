"""`score_turn`. Published scores rest on all that is here: a change needs a new judge's name."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from potion_env import Game, GameBatch, IllegalAction
from potion_env.batch import batch_of, structs_of
from potion_env.engine.api import CELLS, DONE, GAME, margin, take
from potion_env.spaces.actions import NAMES
from potion_env.utils.checks import brief
from potion_env.utils.files import parse_json

from ..arena.chunk import single_threaded
from ..loading import load_built_in
from ..models.value_network import LearnedValue
from ..search import plans
from ..search.champion import Champion
from ..search.worlds import Worlds, actions_of
from ..text.replies import read_moves

JUDGE = "champion-v3"
_DEALS = 32  # of what is hidden
_FEW_DEALS, _RIVALS = 8, 4  # after so many, so many of the judge's own turns are left
_HALVING = 6.0  # points lost, which halve the score
_LEAST = 0.0001  # for any legal move
_SINGLE_CHOICES = "draft", "tiebreak"  # phases in which one move is the whole turn


@functools.cache
def _champion() -> Champion:
    return cast(Champion, load_built_in(JUDGE))


def _owes_pick(games: GameBatch) -> NDArray[np.bool_]:
    has_marbles = (games.visible_tracks >= 0).any(axis=(1, 2))
    return has_marbles & ~structs_of(games)["picked"] & (games.phase != "draw")  # type: ignore[no-any-return]


def _idle_move(game: Game) -> int:
    """One that leads on to the pick, and takes as little as it can."""
    legal = game.legal_actions()
    if DONE in legal:
        return DONE
    cells = [action for action in legal if action < CELLS]
    return min(cells, key=lambda cell: game.preview(cell).sum(), default=legal[0])


class _Position:
    """One decision, in several deals of what its player cannot see."""

    def __init__(self, game: Game) -> None:
        self.game, self._value = game, cast(LearnedValue, _champion().value)
        self._value.accept(game.rules)
        self._is_turn = game.phase not in _SINGLE_CHOICES
        structs = structs_of(GameBatch.from_games([game]))
        self._worlds = Worlds.deal(game.rules, structs, self._value, 0, _DEALS)

    @functools.cached_property
    def best(self) -> float:
        if not self._is_turn:
            return max(self.margin_after([action]) for action in self.game.legal_actions())
        found = _champion()._best_plans(self._worlds).plans
        turns = [actions_of(plan) for plan in found]
        turns.sort(key=lambda turn: -self.margin_after(turn, _FEW_DEALS))
        return max(self.margin_after(turn) for turn in turns[:_RIVALS])

    def _in_turn(self, games: GameBatch) -> NDArray[np.bool_]:
        game = self.game
        same = (games.current_player == game.current_player) & (games.round == game.round)
        return same & ~games.is_over & (games.phase != "tiebreak") & self._is_turn  # type: ignore[no-any-return]

    def _follow(self, games: GameBatch, actions: Sequence[int]) -> None:
        """Up to the first action that none of the deals allows. The first one must be legal."""
        games.play(np.full(len(games), actions[0]))
        for action in actions[1:]:
            if action >= games.rules.num_actions:
                return
            while True:
                masks, waiting = games.action_mask(), self._in_turn(games)
                forced = waiting & ~masks[:, action] & (masks.sum(axis=1) == 1)
                if not forced.any():
                    break
                games.play(masks.argmax(axis=1), forced)
            if not (allowed := waiting & masks[:, action]).any():
                return
            games.play(np.full(len(games), action), allowed)

    def _finished(self, games: GameBatch) -> GameBatch:
        """The rest of the turn. With a good pick here, any reply would score without reading."""
        structs = structs_of(games)
        while (idle := self._in_turn(games) & _owes_pick(games)).any():
            actions = [_idle_move(games[row]) if idle[row] else 0 for row in range(len(games))]
            games.play(actions, idle)
        rows = (self._in_turn(games) | np.isin(games.phase, _SINGLE_CHOICES)).nonzero()[0]
        nothing, leaves = np.zeros(len(rows), plans.PLAN), np.empty((len(rows), 1), GAME)
        nothing["root"] = np.arange(len(rows))
        plans.play_plans(take(structs, rows)[:, None], nothing, 0, False, leaves)
        games.put(rows, batch_of(games.rules, leaves.ravel()))
        return games

    def margin_after(self, actions: Sequence[int], deals: int = _DEALS) -> float:
        """The player's expected final margin."""
        games = batch_of(self.game.rules, take(self._worlds.structs[0], range(deals)))
        self._follow(games, actions)
        centred = self._value.estimate(self._finished(games))[1][:, self.game.current_player]
        return float(margin(centred.mean(), 0, games.rules.players))


@functools.lru_cache(maxsize=1024)
def _position(text: str) -> _Position:
    game = Game.from_dict(parse_json(text, "the position"))
    if game.is_over:
        raise ValueError("the game is over: there is no turn to score")
    return _Position(game)


def score_turn(position: str | Mapping[str, Any] | Game, reply: str | None) -> float:
    """From 0, for a reply that does not start with a legal move, to 1 for the best turn.

    The score halves for every 6 points of expected margin that the turn loses against the best one
    of `champion-v3`. It depends only on the reply and on what the player can see.

    The reply is played in 32 deals of what is hidden, and a move that only some of them rule out is
    passed over in those. Forced moves need not be named. A legal reply gets at least 0.0001. The
    rule of thumb is about as good as `planner`, so the score says little about the end of a turn.

    Args:
        position: the "position" of one of `turn_tasks`; or any position, or a `Game`.
        reply: it counts up to its first move that cannot be played. If that leaves the pick undone,
            the one that takes least is made. Marbles are then placed and kept, and tiles drawn, by
            a rule of thumb.
    """
    if isinstance(position, Game):
        position = position.to_dict()
    if not isinstance(position, str | Mapping):
        raise TypeError(f"position must be JSON text, a dict or a Game, not {brief(position)}")
    judged = _position(position if isinstance(position, str) else json.dumps(dict(position)))
    try:
        actions = [NAMES.index(move) for move in read_moves(reply, judged.game)]
    except IllegalAction:
        return 0.0
    if actions[0] not in judged.game.legal_actions():
        return 0.0
    with single_threaded():
        lost = max(0.0, judged.best - judged.margin_after(actions))
    return max(_LEAST, round(math.pow(0.5, lost / _HALVING), 4))
