"""The learned value of `champion-v2`, in NumPy. `torch_networks.py` has it in torch.

Each desk is read alone, and then beside the mean of the others, so one network suits any number
of players. Desks have their own first layers by *role*: to move, next, or later.
"""

import copy
import threading
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch
from potion_env.batch import structs_of

from .hauls import CACHED_TRACKS, OFFER
from .value_features_v2 import NOTES, SIZE, VERSION, value_features_v2
from .value_network import LearnedValue
from .weights import Weights, relu

Floats = NDArray[np.float32]
ROLES = 3


class _Scratch(threading.local):
    """The feature kernel runs without the GIL, so each thread has its own."""

    def __init__(self) -> None:
        self.cache, self.notes = np.zeros(CACHED_TRACKS, OFFER), np.zeros(1, NOTES)


_scratch = _Scratch()


def features_of(games: GameBatch, blind: bool) -> Floats:
    """(games, players, SIZE)"""
    rows = np.empty((len(games), games.rules.players, SIZE), np.float32)
    value_features_v2(structs_of(games), blind, _scratch.cache, _scratch.notes, rows)
    return rows


def role_of(place: int) -> int:
    return min(place, ROLES - 1)


def layer_shapes(outputs: Callable[[str], int]) -> dict[str, tuple[int, ...]]:
    """A `summary` is half for the desk itself and half for the others.

    The outputs are a desk's logit of winning, and the points that it will gain.
    """
    shapes: dict[str, tuple[int, ...]] = {}
    for role in range(ROLES):
        shapes[f"desk{role}"] = outputs("desk0"), SIZE
        shapes[f"summary{role}"] = 2 * (outputs("summary0") // 2), outputs("desk0")
    hidden = outputs("hidden")
    return shapes | {"hidden": (hidden, outputs("summary0") // 2), "output": (2, hidden)}


class LearnedValueV2(LearnedValue):
    _PER_POINT = 0.06  # the margin is learned with less noise than the chance is

    def __init__(self, weights: Weights) -> None:
        weights.require(VERSION, layer_shapes)
        self._weights, self._is_blind = weights, False

    def _blind_side(self) -> Self:
        twin = copy.copy(self)
        twin._is_blind = True
        return twin

    def _outputs(self, games: GameBatch) -> tuple[Floats, Floats]:
        players, layer = games.rules.players, self._weights.layer
        rows = features_of(games, self._is_blind)
        summaries = [
            layer(f"summary{role_of(place)}", relu(layer(f"desk{role_of(place)}", rows[:, place])))
            for place in range(players)
        ]
        own, shown = np.split(np.stack(summaries), 2, axis=2)
        mixed = relu(own + (shown.sum(axis=0) - shown) / (players - 1))
        outputs = layer("output", relu(layer("hidden", mixed.reshape(-1, mixed.shape[2]))))
        logits, gains = outputs.reshape(players, len(games), 2).T
        return logits, gains
