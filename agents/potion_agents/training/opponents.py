"""`--opponent`: one fixed agent, the learner itself, or a league with snapshots of it."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..arena.entrant import Entrant, enter_one
from ..loading import also_valid, versioned
from ..models.policy import Policy
from ..models.weights import Tensors, Weights
from ..specs import split_settings
from .league import League, Standing, hardest

_SCRIPTED = ("greedy", "random")
_SNAPSHOTS = 12
_LINEUP = 2  # members in use at one time; each further one costs a forward pass in every step


class Opponents:
    def __init__(self, opponent: str, allow_pickle: bool, allow_import: bool) -> None:
        self._grows = opponent == "league"
        # The share of games in which the learner has all the seats.
        self.self_play = {"self": 1.0, "league": 1 / (1 + _LINEUP)}.get(opponent, 0.0)
        self.league = League(draw=self._from_lineup)
        # Loaded once, so that the learner is also rated against the agents that it trains with.
        self.entrants: dict[str, Entrant] = {}
        for name in _SCRIPTED if self._grows else [] if self.self_play else [opponent]:
            with also_valid("self", "league"):
                self.entrants[name] = (
                    Entrant.built_in(name)  # `train` has made sure that it means no folder
                    if versioned(split_settings(name)[0])
                    else enter_one(name, allow_pickle, allow_import)
                )
            self.league.add(self.entrants[name].fresh_agent(), name)
        self._snapshots: dict[str, Weights] = {}
        self.lineup: list[str] = []

    def _from_lineup(self, results: Mapping[str, Standing]) -> dict[str, float]:
        return {name: self.lineup.count(name) for name in self.lineup}

    def draw_lineup(self, rng: np.random.Generator) -> None:
        if weights := hardest(self.league.results()):
            chances = np.array(list(weights.values())) / sum(weights.values())
            self.lineup = [list(weights)[i] for i in rng.choice(len(weights), _LINEUP, p=chances)]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Goes around the league's moves, so that a user's agent that hangs is named."""
        with contextlib.ExitStack() as stack:
            for entrant in self.entrants.values():  # at most one is the user's
                stack.enter_context(entrant.running())
            yield

    def add_snapshot(self, name: str, weights: Weights) -> None:
        """In a full league it replaces the snapshot that is beaten most."""
        if not self._grows:
            return
        if len(self._snapshots) == _SNAPSHOTS:
            results = self.league.results()
            weakest = max(self._snapshots, key=lambda each: results[each].recent)
            self.league.remove(weakest)
            del self._snapshots[weakest]
            self.lineup = [name if each == weakest else each for each in self.lineup]
        self._snapshots[name] = weights
        self.league.add(Policy(weights, temperature=0.5), name)

    def save(self) -> tuple[Tensors, list[dict[str, Any]]]:
        results = {"self": Standing()} if self.self_play else {}
        results |= self.league.results()
        tensors = {
            f"league.{list(results).index(member)}.{name}": tensor
            for member, weights in self._snapshots.items()
            for name, tensor in weights.tensors.items()
        }
        return tensors, [{"name": name, "beaten": each.recent} for name, each in results.items()]

    def restore(self, tensors: Tensors, members: list[dict[str, Any]], learner: Weights) -> None:
        for index, member in enumerate(members):
            name = member["name"]
            if name != "self" and name not in self.entrants:
                frozen = {key: tensors[f"league.{index}.{key}"] for key in learner.tensors}
                self.add_snapshot(name, dataclasses.replace(learner, tensors=frozen))
            if standing := self.league.results().get(name):
                standing.recent = member["beaten"]
