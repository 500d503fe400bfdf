"""The agents that a learner plays against in a batch: who sits where, and asking them to move."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..agent import Agent, Kernels, RandomAgent, load_agent, require_agent
from ..batch import GameBatch, batch_of
from ..engine.state import Array
from ..rules import Rules
from ..spaces.actions import IllegalAction
from ..utils.files import FilePath
from .player import Player, draw_seed
from .table import Table

Opponents: TypeAlias = Agent | FilePath | Sequence[Agent | FilePath] | None


def _as_opponent(given: Any) -> Agent:
    if isinstance(given, str | os.PathLike):
        return load_agent(given)
    return RandomAgent() if given is None else require_agent(given, "an opponent")


class Opposition(Table):
    """The players of all seats but the learner's."""

    def __init__(self, batch: GameBatch, opponents: Opponents) -> None:
        super().__init__(batch, np.random.default_rng())  # it also draws the learner's seats
        self._batch = batch
        # A game that starts from a position keeps the position's rules until it ends.
        self.other_rules: dict[int, Rules] = {}  # by row
        self.replace(opponents)

    def replace(self, opponents: Opponents) -> list[Player]:
        """Have these sit in each game from its next start. Returns the new players."""
        others = self._batch.rules.players - 1
        given = opponents if isinstance(opponents, list | tuple) else [opponents]
        if len(given) not in (1, others):
            raise ValueError(f"opponents must be one agent or {others}, not {len(given)}")
        new = [Player(_as_opponent(each), self.shown_games) for each in given]

        if self.players:  # some stay to finish their games
            self.keep_only(np.unique(self.playing))
        self.given, self._retiring = opponents, len(self.players)
        self.players += new
        self.listens = any(player.listens for player in self.players)
        return new

    # Starting and ending games

    def start_afresh(self) -> None:
        """Before all the games start anew."""
        del self.players[: self._retiring]
        self.playing[:] = self._retiring = 0
        self.seat_batched(self.players)

    def seat_batched(self, players: list[Player]) -> None:
        for player in players:
            if player.batched:
                player.sit_at_batch(0, draw_seed(self.rng), one_game=len(self._batch) == 1)

    def take_seats(self, rows: Array, learner: Array) -> None:
        """In some new games, fill the seats that the learner has left."""
        one_by_one = len(self._batch) == 1 or not all(player.batched for player in self.players)
        if len(self.players) == 1 and not one_by_one:
            return  # it has every seat already
        steps = np.arange(self._batch.rules.players - 1)
        others = (learner[:, None] + 1 + steps) % self._batch.rules.players
        in_order = self._retiring + steps % (len(self.players) - self._retiring)
        self.playing[rows[:, None], others] = in_order
        self.playing[rows, learner] = in_order[0]  # so that no entry is stale
        if one_by_one:
            for row, seats in zip(rows.tolist(), others.tolist(), strict=True):
                self._seat_game(row, seats)

    def _seat_game(self, row: int, seats: list[int]) -> None:
        for player in self.players:
            player.leave(row)
        for seat in seats:
            player = self.players[self.playing[row, seat]]
            if not player.batched:
                player.sit(row, seat, draw_seed(self.rng))
            elif len(self._batch) == 1:
                player.sit_at_batch(seat, draw_seed(self.rng), one_game=True)

    def games_ended(self, rows: Array, learner: Array, ended: GameBatch | None = None) -> None:
        """`learner` has its seat in every game. `ended` holds them, if they have restarted."""
        if len(rows):
            seats = np.zeros(self.playing.shape, np.bool_)
            seats[rows] = True
            seats[rows, learner[rows]] = False
            for batch, own in self._by_rules(seats.any(axis=1)):
                self.tell_ends(ended or batch, seats & own[:, None])

    def release(self) -> None:
        for player in self.players:
            player.release()

    # Moving

    def _by_rules(self, active: Array) -> Iterator[tuple[GameBatch, Array]]:
        """The active games in groups, each with a batch that states that group's rules."""
        if not self.other_rules:
            yield self._batch, active
            return
        groups: dict[Rules, list[int]] = {}
        for row in active.nonzero()[0].tolist():
            groups.setdefault(self.other_rules.get(row, self._batch.rules), []).append(row)
        for rules, rows in groups.items():
            yield batch_of(rules, self._batch._structs), np.isin(np.arange(len(active)), rows)

    def replies(self, waiting: Array) -> Array:
        """(games,) actions, which are legal in the waiting games."""
        actions, *more = (self.choose(*group) for group in self._by_rules(waiting))
        for each in more:
            actions = np.where(each == -1, actions, each)
        try:
            self._batch._require_legal((actions, waiting, False))
        except IllegalAction as error:
            raise IllegalAction(f"an opponent chose an illegal move: {error}") from None
        return actions

    def kernels(self) -> Kernels | None:
        """Those that can play all the opponents' moves, if there are any. See `visible_only`."""
        found = {player.kernels() for player in self.players}
        return found.pop() if len(found) == 1 and not self.other_rules else None
