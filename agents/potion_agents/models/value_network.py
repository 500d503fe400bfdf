"""The champion's learned value, in NumPy. `torch_networks.py` has it in torch."""

import threading
import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch, Rules
from potion_env.batch import structs_of
from potion_env.engine.api import BASE_PLAYERS

from ..evaluator import Evaluation, ValueFunction
from .value_features import COMBOS, VERSION, feature_count, value_features
from .weights import Weights, relu

POINTS = 20  # the network gives margins in units of this
# Beside the chance of winning, points count a little, so that play stays sound in decided games.
_PER_POINT = 0.004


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


class LearnedValue(ValueFunction):
    """What `load("champion").value` is: an `Evaluator` for starts of turns and finished games."""

    def __init__(self, weights: Weights) -> None:
        weights.require(VERSION, layer_shapes)
        self._weights = weights
        self._accepted: Rules | None = None

    def accept(self, rules: Rules) -> None:
        """Refuse rules with other expansions than it was trained for, and warn of other changes."""
        if rules is not self._accepted:
            self._weights.check_rules(rules)
            self._accepted = rules

    def estimate(self, games: GameBatch) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Two (games, players) arrays: chances of winning, and final scores less their mean."""
        self.accept(games.rules)
        if not (games.is_turn_start | games.is_over).all():
            warnings.warn(
                "this value holds only at the start of a turn, or when the game is over: "
                "its estimates for games in the draft, in a tie-break or in mid-turn are wrong",
                stacklevel=2,
            )
        players, layer = games.rules.players, self._weights.layer
        outputs = layer(
            "output", relu(layer("hidden2", relu(layer("hidden1", features_of(games)))))
        )
        # The network counts places from the player to move.
        rows = np.arange(len(games))[:, None]
        places = (np.arange(players) - games.current_player[:, None]) % players
        logits = outputs[rows, places].astype(np.float64)
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        gains = POINTS * outputs[rows, BASE_PLAYERS + places]
        over = games.is_over
        if over.any():
            chances[over], gains[over] = games.winners[over] + 1e-9, 0
        return chances / chances.sum(axis=1, keepdims=True), centred(games.scores + gains)  # type: ignore[return-value]

    def evaluate(self, batch: GameBatch) -> Evaluation:
        """(games, players) values: the chance of winning, plus a little for the margin."""
        chances, margins = self.estimate(batch)
        return Evaluation(chances + _PER_POINT * margins)
