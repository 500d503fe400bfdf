"""`--opponent league`: `greedy`, `random`, and snapshots of the learner."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from ..loading import load_built_in
from ..models.policy import Policy
from ..models.weights import Weights
from .league import League, Standing, hardest

_SNAPSHOTS = 12
_LINEUP = 2  # members in use at one time; each further one costs a forward pass in every step
_LINEUP_GAMES = 1000  # that end between changes of line-up
SELF_PLAY = 1 / (1 + _LINEUP)  # the share of games in which the learner has all the seats


class Pool:
    def __init__(self, learner: Callable[[], Weights], rng: np.random.Generator) -> None:
        self._learner, self._rng = learner, rng
        self.league = League({x: load_built_in(x) for x in ("greedy", "random")}, draw=self._draw)
        self._snapshots: dict[str, Weights] = {}
        self._lineup: list[str] = []
        self._drawn_at = 0

    def _draw(self, results: Mapping[str, Standing]) -> dict[str, float]:
        games = sum(each.games for each in results.values())
        if not self._lineup or games >= self._drawn_at + _LINEUP_GAMES:
            chances = np.array(list(hardest(results).values()))
            drawn = self._rng.choice(len(results), _LINEUP, p=chances / chances.sum())
            self._lineup, self._drawn_at = [list(results)[index] for index in drawn], games
        return {name: self._lineup.count(name) for name in self._lineup}

    def add(self, name: str, weights: Weights) -> None:
        """In a full league it replaces the snapshot that is beaten most."""
        if len(self._snapshots) == _SNAPSHOTS:
            results = self.league.results()
            weakest = max(self._snapshots, key=lambda each: results[each].recent)
            self.league.remove(weakest)
            del self._snapshots[weakest]
            self._lineup = []
        self._snapshots[name] = weights
        self.league.add(Policy(weights, temperature=0.5), name)

    def state_dict(self) -> dict[str, Any]:
        return {
            "beaten": {name: each.recent for name, each in self.league.results().items()},
            "snapshots": {
                name: {key: torch.tensor(array) for key, array in weights.tensors.items()}
                for name, weights in self._snapshots.items()
            },
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, tensors in state["snapshots"].items():
            arrays = {key: tensor.cpu().numpy() for key, tensor in tensors.items()}
            self.add(name, dataclasses.replace(self._learner(), tensors=arrays))
        for name, standing in self.league.results().items():
            standing.recent = state["beaten"][name]
