"""A game as text."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..desks import Burner, Desk
from ..engine.state import LETTERS, REACH, SEEN, TRACKS
from ..spaces.actions import NAMES, TRACK_NAMES
from ..tiles import Tile
from ..view import GameView

_TASKS = {
    "draft": "draft a starter",
    "turn": "move",
    "prismatic": "place marbles in any holes",
    "sands": "choose a potion to repeat",
    "love": "choose a Pool to take",
    "explosiwa": "Exchange a picked marble, or decline",
    "thriftymind": "Exchange a kept marble, or decline",
    "draw": "draw a tile",
    "tiebreak": "make a tie-break pick",
}


def seat_names(game: GameView) -> list[str]:
    return [f"player_{seat}" for seat in range(game.rules.players)]


def legal_names(game: GameView) -> list[str]:
    return [NAMES[action] for action in game.legal_actions()]


def status(game: GameView, names: Sequence[str] | None = None) -> str:
    """Whose move it is and what is asked of them, or the result."""
    names = names or seat_names(game)
    if not game.is_over:
        effect = "Little Help" if game.effect == "help" else game.effect
        task = f"mark marbles for {effect}" if effect else _TASKS[game.phase]
        return f"{names[game.current_player]} to {task}"
    winners = [names[seat] for seat in game.winners]
    if not winners:
        return "Out of rounds: no winner"
    return f"{winners[0]} wins" if len(winners) == 1 else f"{' and '.join(winners)} share the win"


def letters(counts: Sequence[int]) -> str:
    return "".join(letter * count for letter, count in zip(LETTERS, counts, strict=False)) or "-"


def _dispenser(tracks: NDArray[np.int8], marks: Sequence[int]) -> list[str]:
    lines = []
    for row in reversed(range(SEEN)):
        line = f"{row + 1} "
        for track in range(TRACKS):
            marble = (LETTERS + ".")[tracks[track, row]]
            if row == REACH:
                line += f"({marble})"
            else:
                line += f"[{marble}]" if REACH * track + row in marks else f" {marble} "
        lines.append(line)
    return [*lines, "   " + "  ".join(TRACK_NAMES) + " "]


def _tile(tile: Tile) -> str:
    kind = "" if tile.name.startswith(tile.kind) else f" ({tile.kind})"  # a user's own name
    return f"{tile.name}{kind} {letters(tile.recipe)}, {tile.points} points"


def _burner(burner: Burner | None) -> str:
    if burner is None:
        return "empty"
    green = "".join(LETTERS[colour] for colour in burner.green_layers)
    text = f"{_tile(burner.tile)}: needs {letters(burner.needs)}, holds {letters(burner.holds)}"
    return text + (f", green layers {green}" if green else "")


def _desk(desk: Desk, seat: int) -> list[str]:
    return [
        f"player_{seat}: score {desk.score}, skills {desk.skills}, helps {desk.helps}, "
        f"held {letters(desk.held)}",
        *(f"  burner {n}: {_burner(burner)}" for n, burner in enumerate(desk.brewing, 1)),
        f"  ready: {', '.join(desk.ready) or '-'}; drunk: {', '.join(desk.drunk) or '-'}",
    ]


def describe(game: GameView) -> str:
    board = _dispenser(game.visible_tracks, game.marks)
    if game.rules.dispensers == 2:
        other = _dispenser(game.visible_other_tracks, ())
        board = [f"{'   Bell':22}other", *(f"{a}  {b}" for a, b in zip(board, other, strict=True))]
    lines = [f"Round {game.round}, countdown {game.countdown}. {status(game)}.", *board]
    return "\n".join(line.rstrip() for line in [*lines, *table_lines(game)])


def table_lines(game: GameView) -> list[str]:
    """All but the dispensers: the Cauldron, the tiles on offer and the desks."""
    lines = []
    if game.rules.ectoplasm:
        lines.append(f"Cauldron: {letters(game.cauldron)}")
    if game.offer:
        lines += [f"draft {n}: {_tile(tile)}" for n, tile in enumerate(game.offer, 1) if tile]
    else:
        for n, (tile, height) in enumerate(
            zip(game.stack_tops, game.stack_heights, strict=True), 1
        ):
            lines.append(f"stack {n}: " + (f"{_tile(tile)} ({height} high)" if tile else "empty"))
    for seat, desk in enumerate(game.desks):
        lines += _desk(desk, seat)
    return lines
