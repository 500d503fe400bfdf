"""`Table`: agents in the seats of a batch. Envs, matches, leagues and training all play by it."""

import numpy as np

from ..batch import GameBatch
from ..engine.state import Array
from .player import Player, ShownGames, draw_seed


class Table:
    def __init__(self, batch: GameBatch, rng: np.random.Generator) -> None:
        self.rng, self.shown_games = rng, ShownGames(batch)  # the generator is of the agents' seeds
        self.players: list[Player] = []
        self.playing = np.zeros((len(batch), batch.rules.players), np.int64)  # who has each seat
        self._rows = np.arange(len(batch))

    def keep_only(self, indices: Array) -> None:
        """Drop the other players. The indices are in order, and have all who are in a seat."""
        self.players = [self.players[index] for index in indices]
        self.playing = np.searchsorted(indices, self.playing)

    def choose(self, batch: GameBatch, waiting: Array) -> Array:
        """(games,) actions, which are not yet known to be legal; -1 where no move is waited for."""
        actions, alone = np.full(len(waiting), -1), len(self.players) == 1
        due = 0 if alone else self.playing[self._rows, batch.current_player]
        for index in range(len(self.players)):
            if np.count_nonzero(active := waiting if alone else waiting & (due == index)):
                np.copyto(actions, self.ask(index, batch, active), where=active)
        return actions

    def ask(self, index: int, batch: GameBatch, active: Array) -> Array:
        return self.players[index].choose(batch, active, draw_seed(self.rng))

    def tell_ends(self, batch: GameBatch, seats: Array) -> None:
        """`seats` is (games, players): those of its players in the games that have just ended."""
        for index, player in enumerate(self.players):
            if player.listens:
                self.tell(index, batch, seats & (self.playing == index))

    def tell(self, index: int, batch: GameBatch, seats: Array) -> None:
        self.players[index].tell_ends(batch, seats)
