"""Lines for the page: numbered on the board where they start, and with a board for each step."""

from collections.abc import Sequence
from typing import Any

from potion_env import Game, Record
from potion_env.engine.api import REACH, SEEN, TRACKS
from potion_env.render import board
from potion_env.render.shapes import to_svg

from ..analysis.advice import Advice, hope
from ..analysis.decision import Spelled
from ..analysis.lines import Line, analyse
from ..analysis.story import action_named
from .choices import cell_name, clicks, takes
from .views import sentence

_HINTS = 3


def _panels(game: Game, dispenser: Game, seat: int, names: Sequence[str]) -> dict[str, str]:
    """Not the stacks, whose next tiles are buried."""
    return {
        "dispenser": to_svg(board.dispenser_panel(dispenser)),
        "desk": to_svg(board.desk_panel(game, seat, game.desks[seat], names[seat])),
    }


def line_view(game: Game, line: Line | Spelled, names: Sequence[str]) -> dict[str, Any]:
    advice, seat = Advice(game, line.moves, line.sequel, names), game.current_player
    first_rows = [list(range(SEEN)) for _ in range(TRACKS)]  # where each marble lay at the start
    steps = []
    for step, words in zip(advice.steps, advice.words(), strict=True):
        start, clicked, numbered = advice.boards[step.moves.start], [], []
        taken = {divmod(mark, REACH) for mark in start.marks}
        for at in step.moves:
            before, action = advice.boards[at], action_named(advice.moves[at])
            clicked += clicks(before, action)
            taken |= {cell for blast in takes(before, action) for cell in blast}
            if action.cell:
                track, row = action.cell
                numbered.append(cell_name(track, first_rows[track][row]))
            elif action.verb in ("help", "drink", "draw", "draft"):
                numbered.append(action.name)
        for track, row in sorted(taken, reverse=True):
            del first_rows[track][row]
        steps.append(
            _panels(start, start, seat, names)
            | {"words": sentence(words), "clicks": clicked, "numbered": numbered}
            | {"takes": [cell_name(*cell) for cell in sorted(taken)]}
        )
    # Keeping and drawing take no marble, and where the Bell goes after them is not yet known.
    *_, before, end = advice.boards
    took = action_named(advice.moves[-1]).verb == "cell"
    return {
        "first": clicks(game, action_named(line.moves[0])),
        "gamble": hope(line.gamble) if line.gamble else "",
        "steps": steps,
        "end": _panels(end, end if took else before, seat, names),
    }


def hint(record: Record) -> list[dict[str, Any]]:
    return [
        line_view(record.game, line, record.names)
        | {"moves": line.moves, "win_chance": line.win_chance, "margin": line.margin}
        for line in analyse(record.game, _HINTS)
    ]
