"""A match's summary as text."""

import math
from typing import Any

from .statistics import EVEN

_SWEEP = "Some entrants won every game against the rest, so the ratings' true gap may be any size."


def with_interval(estimate: dict[str, Any], form: str) -> str:
    value, low, high = (estimate[key] for key in ("value", "low", "high"))
    low, high = (end if end is not None and math.isfinite(end) else None for end in (low, high))
    if low is None:
        ends = "unbounded" if high is None else f"at most {high:{form}}"
    else:
        ends = f"at least {low:{form}}" if high is None else f"{low:{form}} to {high:{form}}"
    return f"{value:{form}} ({ends})"


def _plain(name: str) -> str:
    """A user's name, with nothing that a terminal would act on."""
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def aligned(rows: list[list[str]]) -> str:
    """Rows of text in columns: the first flush left, the others flush right."""
    from tabulate import tabulate  # noqa: PLC0415 (slow to import, and workers never need it)

    cells = [[_plain(cell) for cell in row] for row in rows]
    sides = ["left"] + ["right"] * (len(rows[0]) - 1)
    return str(tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True))


def _entrants(summary: dict[str, Any]) -> str:
    rows = [["entrant", "games", "win rate", "margin", "score", "helps", "ms/move", "ms/turn"]]
    rows += [
        [
            entrant["name"],
            f"{entrant['games']:,}",
            with_interval(entrant["win_rate"], ".1%"),
            with_interval(entrant["margin"], "+.1f"),
            *(f"{entrant[key]:.1f}" for key in ("score", "helps")),
            *(f"{entrant[key]:.3f}" for key in ("ms_per_move", "ms_per_turn")),
        ]
        for entrant in summary["entrants"]
    ]
    return aligned(rows)


def _ratings(summary: dict[str, Any]) -> str:
    ratings, pairwise = summary["ratings"], summary["pairwise"]
    names = sorted(ratings, key=lambda name: -ratings[name]["value"])
    rows = [["", "Elo rating", *(f"ahead of {name}" for name in names)]]
    for name in names:
        ahead = (with_interval(pairwise[name][b], ".0%") if b != name else "" for b in names)
        rows.append([name, with_interval(ratings[name], "+.0f"), *ahead])
    swept = any(None in rating.values() for rating in ratings.values())
    return aligned(rows) + f"\n{_SWEEP}" * swept


def _verdict(sequential: dict[str, Any]) -> str:
    found = "not settled; allow more games"
    if sequential["better"]:
        found = f"{_plain(sequential['better'])} is better"
    elif sequential["settled"]:
        found = f"even, to within {100 * EVEN:.0f} points of win rate"
    return f"Sequential test: {found}. Only the entrants' win rates allow for the early stop."


def report(summary: dict[str, Any]) -> str:
    seats = [[f"seat {n}", with_interval(rate, ".1%")] for n, rate in enumerate(summary["seats"])]
    parts = [
        f"{summary['games']:,} games on {summary['deals']:,} deals, {len(seats)} players, "
        f"seed {summary['seed']}; 95% intervals",
        _entrants(summary),
        aligned([["", "win rate"], *seats]),
    ]
    if summary["unfinished"]:
        parts.append(f"{summary['unfinished']:,} games reached max_rounds, and nobody won them.")
    if "ratings" in summary:
        parts.append(_ratings(summary))
    if "sequential" in summary:
        parts.append(_verdict(summary["sequential"]))
    return "\n\n".join(parts)
