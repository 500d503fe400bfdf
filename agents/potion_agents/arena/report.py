"""A match's summary as text."""

import math
from collections.abc import Mapping
from typing import Any

from ..tables import aligned, plain
from ..text.agent import COUNTS
from .statistics import EVEN

_SWEEP = "Some entrants always finished ahead of the rest, so the true gap may be any size."
MOST_STARTS = 20  # that are printed one by one
_MOST_IN_FULL = 5  # entrants, above which the pairs' intervals would make the lines too long


def with_interval(estimate: dict[str, Any], form: str) -> str:
    value, low, high = (estimate[key] for key in ("value", "low", "high"))
    low, high = (end if end is not None and math.isfinite(end) else None for end in (low, high))
    if low is None:
        ends = "unbounded" if high is None else f"at most {high:{form}}"
    else:
        ends = f"at least {low:{form}}" if high is None else f"{low:{form}} to {high:{form}}"
    return f"{value:{form}} ({ends})"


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


def replies(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{counts[name]:,} {name.replace('_', ' ')}" for name in COUNTS)


def _ratings(summary: dict[str, Any]) -> str:
    ratings, pairwise = summary["ratings"], summary["pairwise"]
    names = sorted(ratings, key=lambda name: -ratings[name]["value"])
    in_full = len(names) <= _MOST_IN_FULL

    def ahead(name: str, other: str) -> str:
        if not (rate := pairwise[name].get(other)):
            return ""
        return with_interval(rate, ".0%") if in_full else f"{rate['value']:.0%}"

    places = [f"#{place}" for place in range(1, len(names) + 1)]
    others = [f"ahead of {name}" for name in names] if in_full else ["ahead of #1", *places[1:]]
    rows = [["", "Elo rating", *others]]
    for place, name in zip(places, names, strict=True):
        rating = with_interval(ratings[name], "+.0f")
        rows.append(
            [
                name if in_full else f"{place} {name}",
                "0 (anchor)" if name == summary.get("anchor") else rating,
                *(ahead(name, other) for other in names),
            ]
        )
    swept = any(None in rating.values() for rating in ratings.values())
    return aligned(rows) + f"\n{_SWEEP}" * swept


def _cycles(summary: dict[str, Any]) -> str:
    pairs = math.comb(len(summary["entrants"]), 2)
    settled = f"The games settle {summary['settled_pairs']} of the {pairs} pairs"
    if not summary["cycles"]:
        return f"{settled}, and those form no cycle."
    cycles = (plain(" beats ".join([*cycle, cycle[0]])) for cycle in summary["cycles"])
    return "\n  ".join([f"{settled}, and show cycles that no rating can describe:", *cycles])


def _verdict(sequential: dict[str, Any]) -> str:
    found = "not settled; allow more games"
    if sequential["better"]:
        found = f"{plain(sequential['better'])} is better"
    elif sequential["settled"]:
        found = f"even, to within {100 * EVEN:.0f} points of win rate"
    return f"Sequential test: {found}. All the intervals allow for the early stop."


def _starts(summary: dict[str, Any]) -> str:
    names = [entrant["name"] for entrant in summary["entrants"]]
    if "by_start" not in summary or len(names) > _MOST_IN_FULL:
        return "The results of each start are in --json, or to_dict()."
    rows = [["win rate", *names, "seat 0"]]
    for number, start in enumerate(summary["by_start"]):
        rates = *start["win_rates"].values(), start["seats"][0]
        rows.append([f"start {number}", *(with_interval(rate, ".1%") for rate in rates)])
    return aligned(rows)


def _heading(summary: dict[str, Any]) -> str:
    starts, deals = int(summary.get("starts", 0)), f"{summary['deals']:,} deals"
    if starts:
        deals += f" of {starts:,} starts" if starts > 1 else " of one start"
    return (
        f"{summary['games']:,} games on {deals}, {len(summary['seats'])} players, "
        f"seed {summary['seed']}; 95% intervals" + " over the starts" * (starts > 1)
    )


def report(summary: dict[str, Any]) -> str:
    seats = [[f"seat {n}", with_interval(rate, ".1%")] for n, rate in enumerate(summary["seats"])]
    parts = [_heading(summary), _entrants(summary), aligned([["", "win rate"], *seats])]
    if summary.get("starts", 0) > 1:
        parts.append(_starts(summary))
    if lines := [f"{plain(e['name'])}: {replies(e)}" for e in summary["entrants"] if "calls" in e]:
        parts.append("\n".join(lines))
    if summary["unfinished"]:
        parts.append(f"{summary['unfinished']:,} games reached max_rounds, and nobody won them.")
    if "ratings" in summary:
        parts.append(_ratings(summary))
    if len(summary["entrants"]) > 2:
        parts.append(_cycles(summary))
    if "sequential" in summary:
        parts.append(_verdict(summary["sequential"]))
    return "\n\n".join(parts)
