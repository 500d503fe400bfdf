"""The champion's training games. Workers import this, so it does without torch."""

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch

from ..arena.chunk import Chunk, Columns
from ..arena.match import Match
from ..evaluator import Value
from ..models.value_network import features_of
from ..search.beam import Planner


class SelfPlayPlanner(Planner):
    """A small search that keeps to its plan, since many quick games train the value well."""

    def __init__(self, value: Value | None = None) -> None:
        super().__init__(samples=1, width=4, plans=12, value=value)

    def reset(self, seat: int, seed: int | None) -> None:
        super().reset(seat, seed)
        self._to_do: dict[int, list[int]] = {}

    def _recall(self, row: int, key: int) -> int:
        return self._to_do[row].pop() if self._to_do.get(row) else -1

    def _remember(self, row: int, keys: list[int], actions: list[int]) -> None:
        self._to_do[row] = actions[::-1]


def play_turns(match: Match, deals: range) -> Columns:
    """A row for the start of every turn, game by game, with how that game ended."""
    chunk, turns = Chunk(match, deals), []
    previous = np.full(len(chunk.batch), -1)

    def watch(batch: GameBatch, actions: NDArray[np.int64], moving: NDArray[np.bool_]) -> None:
        seats = batch.current_player
        rows = (batch.is_turn_start & (seats != previous)).nonzero()[0]
        previous[rows] = seats[rows]
        games = batch.take(rows)
        turns.append((rows, seats[rows], games.scores, features_of(games).astype(np.float16)))

    chunk.play(watch)
    columns = [np.concatenate(column) for column in zip(*turns, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    rows, seat, score, features = (column[order] for column in columns)
    shares = chunk.batch.win_shares
    shares[shares.sum(axis=1) == 0] = 1 / match.rules.players  # out of rounds
    return {
        "features": features,
        "seat": seat,
        "score": score,
        "to_go": np.searchsorted(rows, rows, side="right") - 1 - np.arange(len(rows)),
        "win": shares[rows],
        "final": chunk.batch.scores[rows],
    }
