"""The champion's learned value, in NumPy. `torch_networks.py` has it in torch."""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch, Rules
from potion_env.batch import structs_of
from potion_env.engine.api import BASE_PLAYERS, OVER, Array, entry, seat_after, share_of_win

from ..evaluator import Evaluation, ValueFunction
from .value_features import COMBOS, VERSION, feature_count, value_features
from .weights import Weights, relu

POINTS = 20  # the network gives margins in units of this


class _Scratch(threading.local):
    """The feature kernel's cache of tracks. It runs without the GIL, so each thread has one."""

    def __init__(self) -> None:
        self.cache = np.zeros(1021, COMBOS)


_scratch = _Scratch()


def features_of(games: GameBatch) -> NDArray[np.float32]:
    features = np.zeros((len(games), feature_count(games.rules.players)), np.float32)
    value_features(structs_of(games), _scratch.cache, np.zeros(3, np.int64), features)
    return features


def layer_shapes(outputs: Callable[[str], int]) -> dict[str, tuple[int, ...]]:
    """The outputs are a logit of winning for each place, then the points that each will gain."""
    return {
        "hidden1": (outputs("hidden1"), feature_count(BASE_PLAYERS)),
        "hidden2": (outputs("hidden2"), outputs("hidden1")),
        "output": (2 * BASE_PLAYERS, outputs("hidden2")),
    }


def centred(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return values - values.mean(axis=1, keepdims=True)  # type: ignore[no-any-return]


@entry
def _by_seat(games: Array, logits: Array, gains: Array, chances: Array, margins: Array) -> None:
    """A network's outputs, which count places from the player to move, as `estimate` gives them."""
    for i in range(len(games)):
        game, highest, odds, points = games[i], -np.inf, 0.0, 0.0
        for place in range(game.players):
            highest = max(highest, np.float64(logits[i, place]))
        for place in range(game.players):
            seat = seat_after(game, game.seat, place)
            chances[i, seat], margins[i, seat] = 1e-9, game.desks[seat].score
            if game.phase == OVER:
                chances[i, seat] += share_of_win(game, seat) > 0
            else:
                chances[i, seat] = np.exp(logits[i, place] - highest)
                margins[i, seat] += np.float32(POINTS) * gains[i, place]
        for seat in range(game.players):
            odds, points = odds + chances[i, seat], points + margins[i, seat]
        for seat in range(game.players):
            chances[i, seat] /= odds
            margins[i, seat] -= points / game.players


class LearnedValue(ValueFunction):
    """What `load("champion").value` is: an `Evaluator` for starts of turns and finished games."""

    _accepted: Rules | None = None
    # Beside the chance of winning, points count, so that play stays sound in decided games.
    _PER_POINT = 0.004

    def __init__(self, weights: Weights) -> None:
        weights.require(VERSION, layer_shapes)
        self._weights = weights

    def accept(self, rules: Rules) -> None:
        """Refuse rules with other expansions than it was trained for, and warn of other changes."""
        if rules is not self._accepted:
            self._weights.check_rules(rules)
            self._accepted = rules

    def estimate(self, games: GameBatch) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Two (games, players) arrays: chances of winning, and final scores less their mean."""
        self.accept(games.rules)
        if not (games.is_turn_start | games.is_over).all():
            raise ValueError(
                "this value holds only at the start of a turn, or when the game is over, and not "
                "in the draft, in a tie-break or in mid-turn: pass batch.take(batch.is_turn_start"
                ' | batch.is_over), or use load("ppo").evaluate, which holds at every decision'
            )
        chances, margins = np.empty((2, len(games), games.rules.players))
        _by_seat(structs_of(games), *self._outputs(games), chances, margins)
        return chances, margins

    def _outputs(self, games: GameBatch) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """(games, players) logits of winning and points to gain, from the player to move on."""
        players, layer = games.rules.players, self._weights.layer
        hidden = relu(layer("hidden2", relu(layer("hidden1", features_of(games)))))
        outputs = layer("output", hidden)
        return outputs[:, :players], outputs[:, BASE_PLAYERS : BASE_PLAYERS + players]

    def evaluate(self, batch: GameBatch) -> Evaluation:
        """(games, players) values: the chance of winning, plus some for the margin."""
        chances, margins = self.estimate(batch)
        return Evaluation(chances + self._PER_POINT * margins)
