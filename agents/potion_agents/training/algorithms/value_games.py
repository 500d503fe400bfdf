"""The champion's training games. Workers import this, so it does without torch."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch
from potion_env.batch import structs_of
from potion_env.engine.api import BELL, SEEN, TRACKS, Array

from ...arena.chunk import Chunk, Columns, joined
from ...arena.match import Match
from ...evaluator import Value, results_of
from ...models import value_network, value_network_v2
from ...models.scorer import features_v2
from ...search.beam import Planner
from ...search.champion import Champion
from ...search.worlds import Worlds

Describe = Callable[[GameBatch, np.random.Generator], Columns]  # a network's inputs, by name


class SelfPlayMatch(Match):
    """Its chunks are large, since a cheap search spends much of its time in Python."""

    @property
    def chunk_deals(self) -> int:
        return min(self.chunk_games, max(super().chunk_deals, min(self.deals // 2, 128)))


class _KeepsToItsPlan(Planner):
    """It does not plan again for new marbles, since many quick games train the value well."""

    def reset(self, seat: int, seed: int | None) -> None:
        super().reset(seat, seed)
        self._to_do: dict[int, list[int]] = {}

    def _recall(self, row: int, key: int) -> int:
        return self._to_do[row].pop() if self._to_do.get(row) else -1

    def _remember(self, row: int, keys: list[int], actions: list[int]) -> None:
        self._to_do[row] = actions[::-1]


class SelfPlayPlanner(_KeepsToItsPlan):
    def __init__(self, value: Value | None = None) -> None:
        super().__init__(samples=1, width=4, plans=12, value=value)


class SelfPlayChampion(_KeepsToItsPlan, Champion):
    """It trusts the blind values, and chooses an ending only when it comes to it."""

    def __init__(self, value: Value | None = None) -> None:
        super().__init__(samples=1, width=16, plans=12, replies=0, value=value)

    def _choose(self, worlds: Worlds) -> Array:
        chosen = self._screened(worlds).best(1).plans
        if (ending := chosen["length"] == 0).any():
            chosen[ending] = worlds.with_endings(chosen[ending]).best(1).plans
        return chosen


def describe(games: GameBatch, rng: np.random.Generator) -> Columns:
    return {"features": value_network.features_of(games)}


def _cut_short(games: GameBatch, rng: np.random.Generator) -> GameBatch:
    """Blind games, whose tracks are cut short at random.

    That does not depend on the marbles cut off, so a blind game's value is the mean over them.
    """
    blind, shape = games.copy(), (len(games), TRACKS)
    cut = rng.random(shape) < rng.uniform(0.1, 0.9, (len(games), 1))
    kept = np.where(cut, SEEN - np.minimum(rng.geometric(0.3, shape), SEEN), SEEN)
    structs_of(blind)["tracks"][:, BELL] &= (1 << 4 * kept) - 1  # four bits a marble
    return blind


def describe_v2(games: GameBatch, rng: np.random.Generator, hybrid: bool = False) -> Columns:
    """Each game as it is, and blind. With `hybrid`, also that network's inputs."""
    columns: Columns = {}
    for prefix, each in {"": games, "blind_": _cut_short(games, rng)}.items():
        columns[f"{prefix}features"] = value_network_v2.features_of(each, blind=bool(prefix))
        if hybrid:
            columns[f"{prefix}observation"] = observation = each.observe()
            columns[f"{prefix}summary"] = features_v2(observation, each.action_mask()).summaries
    return columns


describe_v3 = functools.partial(describe_v2, hybrid=True)


def _compact(column: NDArray[Any]) -> NDArray[Any]:
    return column.astype(np.float16) if column.dtype == np.float32 else column


def play_turns(inputs_of: Describe, match: Match, deals: range) -> Columns:
    """A row for the start of every turn, game by game, with how that game ended."""
    chunk, rng = Chunk(match, deals), np.random.default_rng([match.seed, deals.start, 1])
    previous = np.full(len(chunk.batch), -1)
    parts: list[Columns] = []

    def watch(batch: GameBatch, actions: NDArray[np.int64], moving: NDArray[np.bool_]) -> None:
        seats = batch.current_player
        rows = (batch.is_turn_start & (seats != previous)).nonzero()[0]
        previous[rows] = seats[rows]
        games = batch.take(rows)
        inputs = {name: _compact(x) for name, x in inputs_of(games, rng).items()}
        parts.append({"row": rows, "seat": seats[rows], "score": games.scores} | inputs)

    chunk.play(watch)
    turns = joined(parts)
    order = np.argsort(turns["row"], kind="stable")
    turns = {name: column[order] for name, column in turns.items()}
    rows, shares = turns.pop("row"), results_of(chunk.batch)
    return turns | {
        "to_go": np.searchsorted(rows, rows, side="right") - 1 - np.arange(len(rows)),
        "win": shares[rows],
        "final": chunk.batch.scores[rows],
    }
