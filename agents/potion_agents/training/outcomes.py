"""Who won each game of a data set of format 1, whose rows have only their own seat's outcome."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pieces: TypeAlias = Iterable[Sequence[NDArray[Any]]]  # of the columns game, seat and outcome


@dataclasses.dataclass(frozen=True)
class Outcomes:
    games: NDArray[Any]  # in order: their numbers, or else the rows at which they start
    table: NDArray[np.float64]  # (games, most players), NaN for a seat that has no row
    by_row: bool = False

    def shares(
        self, piece: Mapping[str, NDArray[Any]], players: NDArray[Any], first: int
    ) -> NDArray[np.float32]:
        """(rows, most players) shares of the win, from each row's seat on; -1 for no seat.

        `first` is the piece's first row in its file. Seats that have no row share what is left.
        """
        keys = first + np.arange(len(players)) if self.by_row else piece["game"]
        games = (np.searchsorted(self.games, keys, side="right") - 1).clip(0)
        places, players = np.arange(self.table.shape[1]), players[:, None].astype(np.int64)
        seats = (piece["seat"].astype(np.int64)[:, None] + places) % players
        outcomes = self.table[games[:, None], seats]
        outcomes[:, 0] = piece["outcome"]
        seated = places < players
        shares = np.where(seated, (outcomes * (players - 1) + 1) / players, 0)  # from "win" rewards
        unknown = np.isnan(shares)
        left = (1 - np.nansum(shares, axis=1)) / unknown.sum(axis=1).clip(1)
        shares = np.where(unknown, left[:, None], shares).clip(0)
        return np.where(seated, shares, -1).astype(np.float32)


def _tabulated(pieces: Pieces, players: int) -> Outcomes | None:
    """None if the rows with one number cannot all be of one game."""
    found: set[tuple[float, ...]] = set()
    for piece in pieces:
        found.update(zip(*(column.tolist() for column in piece), strict=True))
    numbers, seats, outcomes = np.array(list(found), np.float64).reshape(-1, 3).T
    if not ((seats >= 0) & (seats < players) & (abs(outcomes) <= 1)).all():
        raise ValueError(f"a seat or an outcome is out of range for {players} players")
    games, rows = np.unique(numbers, return_inverse=True)
    table = np.full((len(games), players), np.nan)
    table[rows, seats.astype(np.int64)] = outcomes
    one_win_each = (np.nansum(table.clip(0), axis=1) < 1.001).all()
    agree = np.isfinite(table).sum() == len(found)
    return Outcomes(games, table) if agree and one_win_each else None


def _by_first_row(pieces: Pieces) -> Iterator[Sequence[NDArray[Any]]]:
    """The same pieces, with each stretch of one number numbered by the row at which it starts."""
    first, last_number, last_start = 0, None, 0
    for numbers, seats, outcomes in pieces:
        is_start = np.append(numbers[0] != last_number, numbers[1:] != numbers[:-1])
        rows = first + np.arange(len(numbers))
        starts = np.maximum.accumulate(np.where(is_start, rows, last_start))
        first, last_number, last_start = first + len(numbers), numbers[-1], starts[-1]
        yield starts, seats, outcomes


def _of_joined_sets(path: Path, pieces: Pieces, players: int) -> Outcomes:
    """The numbers repeat, so each stretch of rows with one number must be a whole game."""
    if found := _tabulated(_by_first_row(pieces), players):
        seats, totals = np.isfinite(found.table).sum(axis=1), np.nansum(found.table, axis=1)
        if ((seats > 1) & (abs(totals) < 0.001)).all():
            return dataclasses.replace(found, by_row=True)
    raise ValueError(
        f"in {path.name}, several games have one number, as when data sets are joined, and their "
        "rows are no longer whole and in order: number the games anew, or keep the sets as files"
    )


def outcomes_by_file(
    files: Sequence[Path], read: Callable[[Path], Pieces], players: int
) -> dict[Path, Outcomes]:
    """The files may be parts of one data set, or each a data set. `players` is the most."""
    if players == 2:  # one seat's outcome tells the other's
        return dict.fromkeys(files, Outcomes(np.zeros(1), np.full((1, 2), np.nan)))
    if together := _tabulated(itertools.chain.from_iterable(map(read, files)), players):
        return dict.fromkeys(files, together)
    return {
        path: _tabulated(read(path), players) or _of_joined_sets(path, read(path), players)
        for path in files
    }
