"""`hybrid` with NumPy alone, for the agents that play without torch. It follows `hybrid.py`."""

from typing import Any

from numpy.typing import NDArray

from potion_env import Rules

from .numpy_tokens import Floats, NumpyTokens
from .scorer import NumpyScorer, features_v2
from .token_features import most_players
from .token_wiring import CELLS
from .weights import Weights, relu


class NumpyHybrid:
    def __init__(self, weights: Weights) -> None:
        scorer = weights.part("scorer")
        self._scorer, self._layer = NumpyScorer(scorer), scorer.layer
        self._tokens = NumpyTokens(weights.part("tokens"))

    def outputs(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules, values: bool
    ) -> tuple[Floats, Floats | None]:
        logits, wins = self._scorer.outputs(observations, masks, rules, values)
        if not len(masks):
            return logits, wins
        learned = self._tokens.outputs(observations, most_players(observations), masks.shape[1])
        return (logits + learned[0]) / 2, None if wins is None else (wins + learned[1]) / 2

    def estimates(
        self, observations: NDArray[Any], masks: NDArray[Any], players: int
    ) -> tuple[Floats, Floats]:
        """(N, places) logits of winning, and the margins to come."""
        layer, summaries = self._layer, features_v2(observations, masks).summaries
        hidden = relu(layer("value2", relu(layer("value1", summaries))))
        _, wins, margins = self._tokens.outputs(observations, players, CELLS)
        return (layer("chances", hidden) + wins) / 2, (layer("critic", hidden) + margins) / 2
