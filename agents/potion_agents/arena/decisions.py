"""The rows of a data set: one for each decision in a chunk of a match."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch

from .chunk import Chunk, Columns
from .match import Match


def _transitions(
    rows: NDArray[Any], seats: NDArray[Any], scores: NDArray[Any], ended: GameBatch
) -> Columns:
    """What follows each decision for its own seat. `scores` are that seat's when it decides."""
    player = rows * ended.rules.players + seats
    order = np.argsort(player, kind="stable")
    following = np.full(len(rows), -1)
    following[order[:-1]] = np.where(np.diff(player[order]) == 0, order[1:], -1)
    is_last, somebody_won = following < 0, ended.winners[rows].any(axis=1)
    return {
        "points": np.where(is_last, ended.scores[rows, seats], scores[following]) - scores,
        "terminated": is_last & somebody_won,
        "truncated": is_last & ~somebody_won,
    }


def play_decisions(match: Match, deals: range) -> Columns:
    """As it is stored: "deal" has a number for each game, and the rest for each decision."""
    steps: list[tuple[NDArray[Any], ...]] = []

    def watch(batch: GameBatch, actions: NDArray[np.int64], moving: NDArray[np.bool_]) -> None:
        games = batch.take(moving)
        seats = games.current_player
        seen = games.scores[np.arange(len(games)), seats], games.observe(), games.action_mask()
        steps.append((moving.nonzero()[0], actions[moving], seats, *seen))

    chunk = Chunk(match, deals)
    chunk.play(watch)
    columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    rows, action, seat, score, observation, mask = (column[order] for column in columns)
    return {
        "game": chunk.number[rows],
        "step": (np.arange(len(rows)) - np.searchsorted(rows, rows)).astype(np.int32),
        "seat": seat.astype(np.int8),
        "entrant": chunk.seating[rows, seat].astype(np.int16),
        "observation": observation,
        "mask": mask,
        "action": action.astype(np.int16),
        "outcome": chunk.returns[rows, seat],
        "score": chunk.batch.scores[rows, seat],
        "deal": chunk.deal,
        "win_shares": chunk.batch.win_shares[rows].astype(np.float32),
        **_transitions(rows, seat, score, chunk.batch),
    }


def _first_of_each_game(columns: Columns) -> NDArray[np.intp]:
    """Two entrants that play alike make the same game of a deal, whichever has which seat."""
    numbers = columns["game"]
    games: dict[tuple[int, bytes], NDArray[np.intp]] = {}
    for rows in np.split(np.arange(len(numbers)), np.diff(numbers).nonzero()[0] + 1):
        games.setdefault((columns["deal"][rows[0]], columns["action"][rows].tobytes()), rows)
    return np.concatenate(list(games.values()))


def rows_of(match: Match, played: Columns) -> Columns:
    """What is written, from what `play_decisions` gave."""
    columns = played | {"deal": played["deal"][played["game"] - played["game"][0]]}
    if len(kept := _first_of_each_game(columns)) < len(columns["game"]):
        columns = {name: values[kept] for name, values in columns.items()}
    if match.unit_is_start:  # all the games of one start must fall on the same side of a split
        columns["deal"] = match.start_numbers(columns["deal"])
    return columns
