"""The learner's opponents: one fixed agent, its latest self, or a league."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from potion_env import Agent, Rules
from potion_env.engine.api import Array
from potion_env.envs.player import Player, ShownGames
from potion_env.envs.seated import SeatedGames

from ..arena.entrant import Entrant, enter
from ..loading import also_valid
from ..models.scorer import Policy
from ..models.weights import Tensors, Weights

_SCRIPTED = ("greedy", "random")
_SNAPSHOTS = 12
_LINEUP = 3  # opponents in use at one time; each further one costs a forward pass in every step
_AVERAGED_GAMES = 500  # games over which a win rate is averaged


@dataclasses.dataclass
class Member:
    name: str
    agent: Agent
    weights: Weights | None = None
    beaten: float = 0.5  # the learner's recent results against it; a half is level


class League:
    def __init__(self, opponent: str, learner: Weights, allow_pickle: bool) -> None:
        self.grows = opponent == "league"
        self.follows = opponent in ("self", "league")
        self.members = [self._frozen("self", learner)] if self.follows else []
        # Loaded once, so that the learner is also rated against the agents that it trains with.
        self.entrants: dict[str, Entrant] = {}
        for name in _SCRIPTED if self.grows else [] if self.follows else [opponent]:
            with also_valid("self", "league"):
                (self.entrants[name],) = enter([name], allow_pickle)
            self.members.append(Member(name, self.entrants[name].fresh_agent()))
        self._fixed = len(self.members)
        self.lineup = [0]

    @staticmethod
    def _frozen(name: str, weights: Weights, seed: int = 0, beaten: float = 0.5) -> Member:
        return Member(name, Policy(weights, seed, temperature=0.5), weights, beaten)

    def follow(self, learner: Weights, seed: int) -> None:
        if self.follows:
            self.members[0] = self._frozen("self", learner, seed)

    def add(self, name: str, learner: Weights, seed: int) -> None:
        """Freeze a snapshot. In a full league it replaces the one that is beaten most."""
        if not self.grows:
            return
        snapshots = range(self._fixed, len(self.members))
        if len(snapshots) < _SNAPSHOTS:
            self.members.append(self._frozen(name, learner, seed))
        else:
            weakest = max(snapshots, key=lambda index: self.members[index].beaten)
            self.members[weakest] = self._frozen(name, learner, seed)

    def draw_lineup(self, rng: np.random.Generator) -> None:
        """The latest self, and others in proportion to the square of how often they win."""
        if self.grows:
            priority = np.array(
                [(1 - min(1, member.beaten)) ** 2 + 0.002 for member in self.members[1:]]
            )
            drawn = rng.choice(len(priority), _LINEUP - 1, p=priority / priority.sum())
            self.lineup = [0, *(drawn + 1).tolist()]

    def note(self, index: int, result: float) -> None:
        self.members[index].beaten += (result - self.members[index].beaten) / _AVERAGED_GAMES

    def save(self) -> tuple[Tensors, list[dict[str, Any]]]:
        tensors = {
            f"league.{index}.{name}": tensor
            for index, member in enumerate(self.members)
            if member.weights
            for name, tensor in member.weights.tensors.items()
        }
        return tensors, [{"name": member.name, "beaten": member.beaten} for member in self.members]

    def restore(self, tensors: Tensors, members: list[dict[str, Any]], learner: Weights) -> None:
        for index, member in enumerate(members):
            if index >= self._fixed:
                frozen = {name: tensors[f"league.{index}.{name}"] for name in learner.tensors}
                weights = dataclasses.replace(learner, tensors=frozen)
                self.members.append(self._frozen(member["name"], weights, index))
            self.members[index].beaten = member["beaten"]


class LeagueGames(SeatedGames):
    """Each new game is against one member of the league's line-up, in all the other seats."""

    def __init__(
        self, size: int, rules: Rules, league: League, shown_games: ShownGames | None
    ) -> None:
        """Pass another batch's `shown_games` to play its opponents, and not copies of them."""
        super().__init__(
            size, rules, opponents=league.members[0].agent, reward="margin", illegal="raise"
        )
        self.league, self.shown_games, self.players = league, shown_games or self.shown_games, []
        self.update_players()

    def update_players(self) -> None:
        for index, member in enumerate(self.league.members):
            if index == len(self.players):
                self.players.append(Player(member.agent, self.shown_games))
            self.players[index].agent = member.agent

    def choose_opponents(self, rows: Array) -> Array:
        return self.rng.choice(self.league.lineup, (len(rows), 1))

    def reply(self, among: Array) -> Array:
        with contextlib.ExitStack() as stack:
            for entrant in self.league.entrants.values():  # at most one is the user's
                stack.enter_context(entrant.running())
            return super().reply(among)

    def results(self, rows: Array) -> dict[str, Array]:
        results, players = super().results(rows), self.rules.players
        opponents = self.playing[rows, (self.seats[rows] + 1) % players]
        for index, share in zip(opponents.tolist(), results["win"].tolist(), strict=True):
            self.league.note(index, share * players / 2)
        return results
