"""The learned value of `champion-v3`: a weighted mean of version 2's network and a `hybrid`.

The hybrid costs far more. It has also learned games whose tracks stop where the seen
marbles do, so a search asks it only once for a plan, however many determinizations it plays.
"""

import copy
from typing import Any, Self

import numpy as np

from potion_env import GameBatch

from ..evaluator import Evaluation
from .numpy_hybrid import NumpyHybrid
from .numpy_tokens import Floats
from .value_network_v2 import LearnedValueV2
from .weights import Weights

HYBRID_SHARE = 0.4


def as_gains(margins: Any) -> Any:
    """A policy's margins are over the other seats, in tens of points. A value's are in twenties,
    over the mean of all the seats."""
    players = margins.shape[1]
    return (margins - margins.mean(1)[:, None]) * (players - 1) / players / 2


class LearnedValueV3(LearnedValueV2):
    # The margins are learned with less noise than the chances, and also tell who is likely to win.
    _BY_MARGINS, _POINTS_OF_A_LOGIT = 0.5, 6
    _PER_POINT = 1e-4  # so little that no margin is worth more than a sure win

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._hybrid = NumpyHybrid(weights.part("hybrid"))
        self._fixed: Floats | None = None

    def _corrections(self, games: GameBatch) -> Floats:
        return self._towards_hybrid(games, LearnedValueV2._outputs(self._blind_side(), games))

    def _towards_hybrid(self, games: GameBatch, outputs: tuple[Floats, Floats]) -> Floats:
        """(games, 2, players) what to add to those outputs of version 2's network."""
        players, rows = games.rules.players, (~games.is_over).nonzero()[0]
        found = np.zeros((len(games), 2, players), np.float32)
        if len(rows):
            seen = games.observe()[rows], games.action_mask()[rows]
            logits, margins = (x[:, :players] for x in self._hybrid.estimates(*seen, players))
            found[rows] = np.stack([logits, as_gains(margins)], 1) - np.stack(outputs, 1)[rows]
        return HYBRID_SHARE * found

    def _given(self, corrections: Floats) -> Self:
        twin = copy.copy(self)
        twin._fixed = corrections
        return twin

    def _blind_side(self) -> Self:
        """It screens thousands of plans, so it does without the hybrid."""
        return super()._blind_side()._given(np.zeros((1, 2, 1), np.float32))

    def _outputs(self, games: GameBatch) -> tuple[Floats, Floats]:
        logits, gains = super()._outputs(games)
        added = self._towards_hybrid(games, (logits, gains)) if self._fixed is None else self._fixed
        return logits + added[:, 0], gains + added[:, 1]

    def evaluate(self, batch: GameBatch) -> Evaluation:
        """(games, players) values: the chance of winning, judged in part by the margins."""
        chances, margins = self.estimate(batch)
        odds = np.exp((margins / self._POINTS_OF_A_LOGIT).clip(-50, 50))
        doubt = self._BY_MARGINS * ~batch.is_over[:, None]
        chances += doubt * (odds / odds.sum(axis=1, keepdims=True) - chances)
        return Evaluation(chances + self._PER_POINT * margins)
