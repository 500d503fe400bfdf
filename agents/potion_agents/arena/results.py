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
from potion_env.utils.checks import brief

from ..extras import needs_extra
from . import plots, statistics
from .chunk import Columns, joined, reply_counts
from .match import Match
from .means import Difference, Means
from .report import MOST_STARTS, report
from .statistics import Estimate, written

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT = 1


class Results(Means):
    """What `compare` returns. Print it, or read it with these methods.

    An `entrant` is given by its name, or by its place in the list; a `start` by its place.

    Attributes:
        names: of the entrants.
        games: how many were played in all.
        unfinished: how many of those reached `max_rounds`.
        reused: how many were read from `out`, and not played by this call.
    """

    def __init__(
        self,
        match: Match,
        chunks: list[Columns],
        sequential: bool = False,
        reused: int = 0,
        anchor: int | None = None,
    ) -> None:
        super().__init__(match)
        self._sequential, self._anchor = sequential, anchor
        self._alpha = statistics.alpha_at_look(len(chunks)) if sequential else statistics.ALPHA
        self.reused = reused  # games that were read from `out`, and not played by this call
        self._columns = joined(chunks)
        self.games = len(self._columns["deal"])
        self.unfinished = int((self._columns["win"].sum(axis=1) == 0).sum())
        self._deals = self.games // match.games_per_deal

    def _by_seat(self, figure: str) -> NDArray[Any]:
        """(games, players) one of `FIGURES`."""
        match figure:
            case "margin":
                scores = self._columns["score"]
                return margin(scores, scores.sum(axis=1, keepdims=True), scores.shape[1])  # type: ignore[no-any-return]
            case "potions":
                return self._columns["completed"].sum(axis=2)  # type: ignore[no-any-return]
            case "turns":
                return np.repeat(self._columns["turns"][:, None], self._match.rules.players, 1)
        return self._columns[figure]

    def _by_deal(self, figure: str, entrant: str | int | None, seat: int | None) -> NDArray[Any]:
        values, entrants = self._by_seat(figure), self._columns["entrant"]
        if seat is not None:
            values, entrants = values[:, seat], entrants[:, seat]
        if entrant is not None:
            values = values[entrants == self._index(entrant)]
        return values.reshape(self._deals, -1).mean(axis=1)  # type: ignore[no-any-return]

    def _interval(self, figure: str, values: NDArray[Any], of_entrant: bool) -> Estimate:
        if figure != "win":
            return statistics.mean_interval(values, self._alpha)
        if self._sequential and of_entrant:
            return statistics.anytime_interval(values)
        return statistics.rate_interval(values, self._alpha)

    def minus(self, baseline: "Results") -> Difference:
        """How these differ from another match's, deal by deal, or start by start.

        Luck that a pair has in common cancels out, so give both matches the same seed.

        They need as many players, entrants, starts and deals.
        """
        if not isinstance(baseline, Results):
            raise TypeError(f"minus takes the results of a match, not {brief(baseline)}")
        if self._sequential or baseline._sequential:
            raise ValueError("a match with until_significant cannot be paired: give it `games`")
        for what, count in self._shape().items():
            if count != (other := baseline._shape()[what]):
                raise ValueError(f"the matches cannot be paired: {count:,} and {other:,} {what}")
        return Difference(self, baseline, (self.unfinished, baseline.unfinished))

    def _shape(self) -> dict[str, int]:
        return {
            "players": self._match.rules.players,
            "entrants": len(self.names),
            "starts": self._match.start_count,
            "deals": self._deals,
        }

    def _advantages(self) -> NDArray[Any]:
        """By deal, the first entrant against the second: a half is level."""
        first, second = (self._by_deal("win", index, None) for index in (0, 1))
        return (1 + first - second) / 2  # type: ignore[no-any-return]

    @functools.cached_property
    def _wins(self) -> NDArray[Any]:
        """(unit, A, B): how often A finished ahead of B in one game, ties counting half.

        In a game that nobody won, all tie.
        """
        entrants, count = self._columns["entrant"], len(self.names)
        won = self._columns["win"] > 0
        standing = (self._columns["score"] + won / 2) * won.any(axis=1, keepdims=True)
        ahead = (1 + np.sign(standing[:, :, None] - standing[:, None, :])) / 2
        deals = np.arange(self.games)[:, None, None] // self._match.games_per_deal
        wins = np.zeros((self._deals, count, count))
        np.add.at(wins, (deals, entrants[:, :, None], entrants[:, None, :]), ahead)
        return self._by_unit(wins).sum(axis=0) * (1 - np.eye(count))  # type: ignore[no-any-return]

    @functools.cached_property
    def _turns_played(self) -> NDArray[Any]:
        """(games,) without those that came before a start."""
        turns, match = self._columns["turns"], self._match
        if match.starts:
            earlier = np.array([game.round - 1 for game in match.starts.games.values()])
            turns = turns - earlier[match.start_numbers(self._columns["deal"])]
        return turns

    def _entrant(self, index: int) -> dict[str, Any]:
        columns = self._columns
        seats = columns["entrant"] == index
        turns = int((seats.sum(axis=1) * self._turns_played).sum())
        milliseconds = 1000 * float(columns["seconds"][:, index].sum())
        entrant = self._match.entrants[index]
        return {
            "name": entrant.name,
            "identity": entrant.identity,
            **dict(zip(("run", "step"), entrant.snapshot or (), strict=False)),
            "games": int(seats.any(axis=1).sum()),
            "win_rate": written(self.win_rate(index)),
            "margin": written(self.margin(index)),
            **{
                figure: float(self._by_seat(figure)[seats].mean())
                for figure in ("score", "helps", "skills", "potions")
            },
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

    def _each_start(self) -> list[dict[str, Any]]:
        count, seats = self._match.start_count, range(self._match.rules.players)

        def each(figure: str, entrant: str | None = None, seat: int | None = None) -> list[Any]:
            by_start = self._by_deal(figure, entrant, seat).reshape(-1, count).T
            return [written(self._interval(figure, x, entrant is not None)) for x in by_start]

        rates = {name: each("win", name) for name in self.names}
        margins = {name: each("margin", name) for name in self.names}
        seat_rates = [each("win", seat=seat) for seat in seats]
        return [
            {
                "games": self.games // count,
                "win_rates": {name: rates[name][start] for name in self.names},
                "margins": {name: margins[name][start] for name in self.names},
                "seats": [seat_rates[seat][start] for seat in seats],
            }
            for start in range(count)
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything that printing shows, and the results of every start, as JSON values."""
        return self._summary() | ({"by_start": self._each_start()} if self._match.starts else {})

    def _summary(self) -> dict[str, Any]:
        match, names = self._match, self.names
        summary = {
            "format": FORMAT,
            "version": __version__,
            "rules": match.rules.to_dict(),
            "seed": int(match.seed),
            "games": self.games,
            "deals": len(np.unique(self._columns["deal"])),
            **({"starts": match.start_count} if match.starts else {}),
            "unfinished": self.unfinished,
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
        return report(self.to_dict() if self._match.start_count <= MOST_STARTS else self._summary())

    def plot_ratings(self) -> "Figure":
        """The ratings with their intervals; those of a run's snapshots against their steps."""
        return plots.ratings_figure(self._summary() | self._field)

    def plot_cross_play(self) -> "Figure":
        """A heat map of how often each entrant finished ahead of each other one."""
        return plots.cross_play_figure(self._summary() | self._field)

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
            **{
                figure: self._by_seat(figure).ravel()
                for figure in ("margin", "turns", "win", "score", "helps", "skills")
            },
        }
        if self._match.starts:
            data["start"] = self._match.start_numbers(data["deal"])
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
