"""The means of a match with their intervals, and the differences between two matches."""

import abc
from typing import Any

from numpy.typing import NDArray

from potion_env.utils.checks import choice, whole

from ..tables import aligned
from . import statistics
from .match import Match
from .report import with_interval
from .statistics import Estimate, written

COUNTS = "score", "turns", "helps", "skills", "potions"
FIGURES = "win", "margin", *COUNTS


class Means(abc.ABC):
    def __init__(self, match: Match) -> None:
        self._match = match
        self.names = [entrant.name for entrant in match.entrants]

    @abc.abstractmethod
    def _by_deal(self, figure: str, entrant: str | int | None, seat: int | None) -> NDArray[Any]:
        """(deals,) the mean over the seats that are meant."""

    @abc.abstractmethod
    def _interval(self, figure: str, values: NDArray[Any], of_entrant: bool) -> Estimate: ...

    def _index(self, entrant: str | int) -> int:
        if entrant not in self.names and entrant not in range(len(self.names)):
            raise ValueError(f"no entrant {entrant!r} (valid: {', '.join(self.names)})")
        return self.names.index(entrant) if isinstance(entrant, str) else entrant

    def _by_unit(self, by_deal: NDArray[Any]) -> NDArray[Any]:
        """(deals of a unit, units, ...)"""
        units = self._match.start_count if self._match.unit_is_start else len(by_deal)
        return by_deal.reshape(-1, units, *by_deal.shape[1:])

    def mean(
        self,
        figure: str,
        *,
        entrant: str | int | None = None,
        seat: int | None = None,
        start: int | None = None,
    ) -> Estimate:
        """The mean for one player at the end of a game.

        Args:
            figure: "win", "margin", "score", "turns", "helps", "skills" or "potions".
            entrant, seat, start: which to count; by default all.
        """
        figure, starts = choice(figure, "figure", FIGURES), self._match.start_count
        if seat is not None:
            seat = whole(seat, "seat", -self._match.rules.players, self._match.rules.players - 1)
        values = self._by_deal(figure, entrant, seat)
        if start is None:
            values = self._by_unit(values).mean(axis=0)
        elif starts:
            values = values[whole(start, "start", 0, starts - 1) :: starts]
        else:
            raise ValueError("start: this match was not played from starts")
        return self._interval(figure, values, entrant is not None)

    def win_rate(self, entrant: str | int = 0, *, start: int | None = None) -> Estimate:
        """An entrant's share of wins in the seats that it held. Shared wins are split."""
        return self.mean("win", entrant=entrant, start=start)

    def margin(self, entrant: str | int = 0, *, start: int | None = None) -> Estimate:
        """Its score less the mean of the others in its game."""
        return self.mean("margin", entrant=entrant, start=start)

    def seat_win_rate(self, seat: int, *, start: int | None = None) -> Estimate:
        """A seat's share of wins, whoever held it."""
        return self.mean("win", seat=seat, start=start)


class Difference(Means):
    """What `Results.minus` returns. Print it, or read it with these methods.

    Each gives one match's figure less the baseline's. Entrants are paired by name if both matches
    have the same names, and otherwise by their place in the list.
    """

    def __init__(self, results: Means, baseline: Means, unfinished: tuple[int, int]) -> None:
        super().__init__(results._match)
        self._results, self._baseline, self._unfinished = results, baseline, unfinished
        self._paired = self.names if set(self.names) == set(baseline.names) else baseline.names

    def _by_deal(self, figure: str, entrant: str | int | None, seat: int | None) -> NDArray[Any]:
        place = None if entrant is None else self._index(entrant)
        paired = None if place is None else self._paired[place]
        own = self._results._by_deal(figure, place, seat)
        return own - self._baseline._by_deal(figure, paired, seat)  # type: ignore[no-any-return]

    def _interval(self, figure: str, values: NDArray[Any], of_entrant: bool) -> Estimate:
        if figure == "win":
            return statistics.rate_difference_interval(values)
        return statistics.mean_interval(values)

    def to_dict(self) -> dict[str, Any]:
        """Everything that printing shows, as JSON values."""

        def standing(**whose: Any) -> dict[str, Any]:
            rate, margin = (written(self.mean(figure, **whose)) for figure in ("win", "margin"))
            return {"win_rate": rate, "margin": margin}

        return {
            "entrants": [
                {"name": name, "baseline": paired} | standing(entrant=name)
                for name, paired in zip(self.names, self._paired, strict=True)
            ],
            "seats": [standing(seat=seat) for seat in range(self._match.rules.players)],
            "means": {figure: written(self.mean(figure)) for figure in COUNTS},
            "unfinished": dict(zip(("match", "baseline"), self._unfinished, strict=True)),
        }

    def __repr__(self) -> str:
        summary, match = self.to_dict(), self._match
        pairs = f"{match.start_count:,} starts" if match.unit_is_start else f"{match.deals:,} deals"
        labels = [
            name if name == paired else f"{name} less {paired}"
            for name, paired in zip(self.names, self._paired, strict=True)
        ] + [f"seat {seat}" for seat in range(len(summary["seats"]))]
        standings = [
            [label, with_interval(x["win_rate"], "+.1%"), with_interval(x["margin"], "+.1f")]
            for label, x in zip(labels, summary["entrants"] + summary["seats"], strict=True)
        ]
        means = [[name, with_interval(x, "+.2f")] for name, x in summary["means"].items()]
        parts = [
            f"Differences from the baseline, in pairs of {pairs}; 95% intervals",
            aligned([["", "win rate", "margin"], *standings]),
            aligned([["", "for each player"], *means]),
        ]
        if any(self._unfinished):
            parts.append(
                "Games that reached max_rounds: {:,}, and {:,} in the baseline. Nobody won them, "
                "and all their turns count.".format(*self._unfinished)
            )
        return "\n\n".join(parts)
