"""Lines and reviews as text for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import Any

from potion_env import Game
from potion_env.render.text import seat_names

from ..arena.report import with_interval
from ..tables import aligned, plain
from .advice import IF_UNCHANGED, Advice, hope
from .judging import AREAS, THRESHOLDS
from .lines import Line

_WIDTH = 100
_PLURALS = {"inaccuracy": "inaccuracies", "mistake": "mistakes", "blunder": "blunders"}


def _wrapped(label: str, text: str) -> str:
    indents = {"initial_indent": label, "subsequent_indent": " " * len(label)}
    return textwrap.fill(plain(text), _WIDTH, **indents)  # type: ignore[arg-type]


def _moves(moves: Sequence[str], sequel: Sequence[str]) -> str:
    return ", ".join(moves) + (f" (then, {IF_UNCHANGED}: {', '.join(sequel)})" if sequel else "")


def lines_text(game: Game, lines: Sequence[Line]) -> str:
    parts = []
    for rank, line in enumerate(lines, 1):
        figures = f"wins {line.win_chance:.1%} (standard error {line.error:.1%})"
        parts.append(
            f"{rank}. {figures}, margin {line.margin:+z.1f}\n"
            f"{_wrapped('   moves: ', _moves(line.moves, line.sequel))}\n"
            f"{_wrapped('   ', Advice(game, line.moves, line.sequel, seat_names(game)).text())}"
            + f"\n   {hope(line.gamble)}"
            * bool(line.gamble)
        )
    return "\n".join(parts)


def _marked(turn: dict[str, Any]) -> str:
    when = f"Round {turn['round']}" if turn["round"] else "Draft"
    who = f"{turn['name']} (seat {turn['seat']}), move {turn['first_move'] + 1}"
    lost = f"{turn['chance_lost']:.1%} and {turn['points_lost']:.1f} points"
    chance, luck = (turn[key][turn["seat"]] for key in ("chances", "luck"))
    return "\n".join(
        [
            plain(f"{when}, {who}: {turn['grade']}, lost {lost}"),
            f"  chance: {chance:.1%} as it began, and {luck:+z.1%} of luck",
            _wrapped("  played: ", ", ".join(turn["played"])),
            _wrapped("  better: ", _moves(turn["best"], turn["sequel"])),
            *[f"          {hope(turn['gamble'])}"] * bool(turn["gamble"]),
        ]
    )


def _areas(rows: Sequence[dict[str, Any]], key: str, form: str) -> str:
    """Base games have no Exchanges, so an area in which nobody lost is left out."""
    areas = [area for area in AREAS if any(row[key][area] for row in rows)]
    body = [[row["name"], *(f"{row[key][area]:{form}}" for area in areas)] for row in rows]
    return aligned([["", *areas], *body]) if areas else "none"


def _counts(row: dict[str, Any]) -> list[str]:
    return [f"{row['turns']:,}", *(f"{row['grades'][grade]:,}" for grade in THRESHOLDS)]


def one_game(review: dict[str, Any]) -> str:
    seats = review["summary"]
    marked = [_marked(turn) for turn in review["turns"] if turn["grade"] != "good"]
    header = ["", "turns", *_PLURALS.values(), "chance lost", "points lost", "luck"]
    rows = [
        [
            s["name"],
            *_counts(s),
            f"{s['chance_lost']:.0%}",
            f"{s['points_lost']:.1f}",
            f"{s['luck']:+z.0%}",
        ]
        for s in seats
    ]
    return "\n\n".join(
        [
            "\n".join(marked) or "No turn is marked.",
            aligned([header, *rows]),
            f"Points lost:\n{_areas(seats, 'areas', '.1f')}",
        ]
    )


def many_games(review: dict[str, Any], worst: int = 5) -> str:
    players, records = review["players"], review["records"]
    header = ["", "games", "turns", *_PLURALS.values(), "points lost a turn", "luck a game"]
    rows = [
        [
            player["name"],
            f"{player['games']:,}",
            *_counts(player),
            with_interval(player["points_lost_per_turn"], ".1f"),
            with_interval(player["luck_per_game"], "+.0%"),
        ]
        for player in players
    ]
    marked = [turn for turn in review["turns"] if turn["grade"] != "good"]
    marked.sort(key=lambda turn: (-turn["chance_lost"], -turn["points_lost"]))
    costliest = [f"{plain(records[turn['record']])}\n{_marked(turn)}" for turn in marked[:worst]]
    return "\n\n".join(
        [
            f"{len(records):,} games; 95% intervals",
            aligned([header, *rows]),
            f"Points lost a turn:\n{_areas(players, 'areas_per_turn', '.2f')}",
            "\n".join(["The costliest turns:", *costliest]) if marked else "No turn is marked.",
        ]
    )
