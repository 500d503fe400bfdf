"""What a match showed."""

import copy
import functools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from potion_env import KINDS, Record, __version__
from potion_env.engine.api import margin

from ..extras import needs_extra
from . import plots, statistics
from .chunk import Columns, joined, reply_counts
from .match import Match
from .report import report
from .statistics import Estimate, written

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT = 1


class Results:
    """What `compare` returns. Print it, or read it with these methods.

    An `entrant` is given by its name, or by its place in the list.

    Attributes:
        names: of the entrants.
        games: how many were played in all.
        reused: how many of those were read from `out`, and not played by this call.
    """

    def __init__(
        self,
        match: Match,
        chunks: list[Columns],
        sequential: bool = False,
        reused: int = 0,
        anchor: int | None = None,
    ) -> None:
        self._match, self._sequential, self._anchor = match, sequential, anchor
        self._alpha = statistics.alpha_at_look(len(chunks)) if sequential else statistics.ALPHA
        self.reused = reused  # games that were read from `out`, and not played by this call
        self._columns = joined(chunks)
        self.names = [entrant.name for entrant in match.entrants]
        self.games = len(self._columns["deal"])
        self._deals = self.games // match.games_per_deal

    def _index(self, entrant: str | int) -> int:
        if entrant not in self.names and entrant not in range(len(self.names)):
            raise ValueError(f"no entrant {entrant!r} (valid: {', '.join(self.names)})")
        return self.names.index(entrant) if isinstance(entrant, str) else entrant

    def _by_deal(self, values: NDArray[Any], entrant: str | int) -> NDArray[Any]:
        """The mean over an entrant's seats, for each deal."""
        own = values[self._columns["entrant"] == self._index(entrant)]
        return own.reshape(self._deals, -1).mean(axis=1)  # type: ignore[no-any-return]

    @property
    def _margins(self) -> NDArray[Any]:
        scores = self._columns["score"]
        return margin(scores, scores.sum(axis=1, keepdims=True), scores.shape[1])  # type: ignore[no-any-return]

    def win_rate(self, entrant: str | int = 0) -> Estimate:
        """An entrant's share of wins in the seats that it held. Shared wins are split."""
        interval = statistics.anytime_interval if self._sequential else statistics.rate_interval
        return interval(self._by_deal(self._columns["win"], entrant))

    def margin(self, entrant: str | int = 0) -> Estimate:
        """Its score less the mean of the others in its game."""
        return statistics.mean_interval(self._by_deal(self._margins, entrant), self._alpha)

    def seat_win_rate(self, seat: int) -> Estimate:
        """A seat's share of wins, whoever held it."""
        wins = self._columns["win"][:, seat].reshape(self._deals, -1)
        return statistics.rate_interval(wins.mean(axis=1), self._alpha)

    def _advantages(self) -> NDArray[Any]:
        """By deal, the first entrant against the second: a half is level."""
        first, second = (self._by_deal(self._columns["win"], index) for index in (0, 1))
        return (1 + first - second) / 2  # type: ignore[no-any-return]

    @functools.cached_property
    def _wins(self) -> NDArray[Any]:
        """(deal, A, B): how often A finished ahead of B in one game, ties counting half.

        In a game that nobody won, all tie.
        """
        entrants, count = self._columns["entrant"], len(self.names)
        won = self._columns["win"] > 0
        standing = (self._columns["score"] + won / 2) * won.any(axis=1, keepdims=True)
        ahead = (1 + np.sign(standing[:, :, None] - standing[:, None, :])) / 2
        deals = np.arange(self.games)[:, None, None] // self._match.games_per_deal
        wins = np.zeros((self._deals, count, count))
        np.add.at(wins, (deals, entrants[:, :, None], entrants[:, None, :]), ahead)
        return wins * (1 - np.eye(count))

    def _entrant(self, index: int) -> dict[str, Any]:
        columns = self._columns
        seats = columns["entrant"] == index
        turns = int((seats.sum(axis=1) * columns["turns"]).sum())
        milliseconds = 1000 * float(columns["seconds"][:, index].sum())
        entrant = self._match.entrants[index]
        return {
            "name": entrant.name,
            "identity": entrant.identity,
            **dict(zip(("run", "step"), entrant.snapshot or (), strict=False)),
            "games": int(seats.any(axis=1).sum()),
            "win_rate": written(self.win_rate(index)),
            "margin": written(self.margin(index)),
            **{key: float(columns[key][seats].mean()) for key in ("score", "helps", "skills")},
            "potions": float(columns["completed"][seats].sum(axis=1).mean()),
            "ms_per_move": milliseconds / int(columns["moves"][:, index].sum()),
            "ms_per_turn": milliseconds / turns,
            **reply_counts(columns, index),
        }

    @functools.cached_property
    def _field(self) -> dict[str, Any]:
        """How the entrants stand to one another."""
        wins, names = self._wins, self.names
        ratings = statistics.ratings(wins, self._anchor, self._alpha)
        settled = statistics.settled_pairs(wins, self._alpha)
        return {
            **({} if self._anchor is None else {"anchor": names[self._anchor]}),
            "ratings": dict(zip(names, map(written, ratings), strict=True)),
            "pairwise": {
                name: {
                    other: written(statistics.ahead(wins, a, b, self._alpha))
                    for b, other in enumerate(names)
                    if b != a
                }
                for a, name in enumerate(names)
            },
            "settled_pairs": int(settled.sum()),
            "cycles": [[names[each] for each in cycle] for cycle in statistics.cycles(settled)],
        }

    def to_dict(self) -> dict[str, Any]:
        """Everything that printing shows, as JSON values."""
        match, names = self._match, self.names
        summary = {
            "format": FORMAT,
            "version": __version__,
            "rules": match.rules.to_dict(),
            "seed": int(match.seed),
            "games": self.games,
            "deals": len(np.unique(self._columns["deal"])),
            "unfinished": int((self._columns["win"].sum(axis=1) == 0).sum()),
            "entrants": [self._entrant(index) for index in range(len(names))],
            "seats": [written(self.seat_win_rate(seat)) for seat in range(match.rules.players)],
        }
        if len(names) > 2 or self._anchor is not None:
            summary |= copy.deepcopy(self._field)
        if self._sequential:
            verdict = statistics.verdict(self._advantages())
            better = {"first": names[0], "second": names[1]}.get(verdict or "")
            summary["sequential"] = {"settled": verdict is not None, "better": better}
        return summary

    def __repr__(self) -> str:
        return report(self.to_dict())

    def plot_ratings(self) -> "Figure":
        """The ratings with their intervals; those of a run's snapshots against their steps."""
        return plots.ratings_figure(self.to_dict() | self._field)

    def plot_cross_play(self) -> "Figure":
        """A heat map of how often each entrant finished ahead of each other one."""
        return plots.cross_play_figure(self.to_dict() | self._field)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each seat of each game."""
        with needs_extra("data"):
            import pandas as pd  # noqa: PLC0415
        columns, players = self._columns, self._match.rules.players
        data = {
            "game": np.repeat(np.arange(self.games), players),
            "deal": np.repeat(columns["deal"], players),
            "seat": np.tile(np.arange(players), self.games),
            "entrant": np.array(self.names)[columns["entrant"].ravel()],
            "margin": self._margins.ravel(),
            "turns": np.repeat(columns["turns"], players),
            **{key: columns[key].ravel() for key in ("win", "score", "helps", "skills")},
        }
        for length in range(columns["chains"].shape[-1]):
            data[f"chain_{length}"] = columns["chains"][..., length].ravel()
        for key in ("completed", "drunk"):
            for index, kind in enumerate(KINDS):
                data[f"{key}_{kind}"] = columns[key][..., index].ravel().astype(np.int32)
        return pd.DataFrame(data)

    @property
    def records(self) -> list[Record]:
        """The games of the first deals, as many deals as `records` asked for."""
        return [Record.from_dict(saved) for saved in self._saved_records()]

    def _saved_records(self) -> Iterator[dict[str, Any]]:
        """As JSON values, under today's names: a match may be resumed under others."""
        for text, seating in zip(self._columns["records"], self._columns["entrant"], strict=False):
            yield json.loads(text) | {"names": self._match.record_names(seating)}
