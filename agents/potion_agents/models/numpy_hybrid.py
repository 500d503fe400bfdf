"""`hybrid` with NumPy alone, for the agents that play without torch. It follows `hybrid.py`."""

from typing import Any

from numpy.typing import NDArray

from potion_env import Rules

from .numpy_tokens import Floats, NumpyTokens
from .scorer import NumpyScorer, features_v2
from .token_features import most_players
from .token_wiring import CELLS
from .weights import Weights


class NumpyHybrid:
    def __init__(self, weights: Weights) -> None:
        self._scorer = NumpyScorer(weights.part("scorer"))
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
        summaries = features_v2(observations, masks).summaries
        chances, critic = self._scorer.estimates(summaries, "chances", "critic")
        _, wins, margins = self._tokens.outputs(observations, players, CELLS)
        return (chances + wins) / 2, (critic + margins) / 2
