"""What the page is sent. Everything here is built from what the players can see."""

from collections.abc import Sequence
from typing import Any

from potion_env import COLOURS, Action, Game, Record
from potion_env.engine.api import SEEN
from potion_env.explosions import blasts
from potion_env.render import board, pieces, text
from potion_env.render.shapes import Drawing, to_svg
from potion_env.render.words import LITTLE_HELP, POTIONS
from potion_env.spaces.actions import TRACK_NAMES

MARBLES = [
    to_svg(Drawing(22, 22, pieces.marble(colour, 11, 11, 10))) for colour in range(len(COLOURS))
]


def _cell(track: int, row: int) -> str:
    return f"{TRACK_NAMES[track]}{row + 1}"


def _takes(game: Game, action: Action) -> list[list[tuple[int, int]]]:
    """The visible cells that a pick would take, blast by blast; for a mark, just its own."""
    if action.cell is None:
        return []
    track, row = action.cell
    rows = [[row]] if game.effect else blasts(game.visible_tracks[track], row)
    return [[(track, row) for row in blast] for blast in rows]


def _wording(game: Game, action: Action, names: Sequence[str]) -> tuple[list[str | int], str]:
    """A button's label, with numbers standing for marbles, and what the move does."""
    colours, side = action.colours, "right" if action.index else "left"
    match action.verb:
        case "cell" if game.effect is None:
            return [], f"{action.name} takes {pieces.in_words(game.preview(action).tolist())}"
        case "help":
            return ["Little Help (-2)"], LITTLE_HELP
        case "drink":
            verb = "Repeat" if game.phase == "sands" else "Drink"
            return [f"{verb} {action.kind}"], POTIONS[action.kind or ""]
        case "done":
            return ["No Exchange" if game.phase in ("explosiwa", "thriftymind") else "Done"], ""
        case "place":
            hole = "" if colours[0] == colours[1] else f", {COLOURS[colours[1]]} hole"
            return [colours[0], f"on the {side} tile{hole}"], ""
        case "end":
            return ["End turn"], ""
        case "keep":
            return ["End turn, keep", *colours], "The other marbles return to the dispenser."
        case "opponent":
            victim = names[(game.current_player + (action.index or 0) + 1) % len(names)]
            return [f"Take the Pool of {victim}"], ""
        case "exchange":
            return ["Give", colours[0], "for", colours[1]], ""
        case "cell" | "draw" | "draft":  # these are clicked on the board
            return [], ""
    raise ValueError(f"unknown action {action.name!r}")


def _choice(game: Game, action: Action, names: Sequence[str]) -> dict[str, Any]:
    label, explanation = _wording(game, action, names)
    takes = [_cell(*cell) for blast in _takes(game, action) for cell in blast]
    return {
        "name": action.name,
        "verb": action.verb,
        "label": label,
        "explanation": explanation,
        "takes": takes,
    }


def _instruction(game: Game, actions: Sequence[Action]) -> str:
    if game.effect or game.phase in ("prismatic", "love", "sands"):
        return POTIONS.get(game.effect or game.phase, LITTLE_HELP)
    verbs = {action.verb for action in actions}
    if verbs & {"draft", "draw"}:
        return "Choose one of the outlined tiles."
    if "cell" in verbs:
        return "Pick a marble. If two alike then collide, they explode and are yours too."
    if "place" in verbs and not verbs & {"end", "keep"}:
        return "Marbles that match a hole must be placed: choose the tile."
    return ""


def motion(before: Game, move: str) -> dict[str, Any]:
    """The marbles that a move takes, blast by blast, and how far the others then roll."""
    action, after = before.actions[before.action_names.index(move)], before.copy()
    after.play(move)
    taken = _takes(before, action)
    if before.effect:
        marked = [divmod(cell, 8) for cell in before.marks]
        taken = [] if after.effect else [marked + (taken[0] if taken else [])]
    gone = {cell for blast in taken for cell in blast}
    rolls: dict[str, float] = {}
    for track in {track for track, _ in gone}:
        staying = [row for row in range(2 * SEEN) if (track, row) not in gone][:SEEN]
        rolls |= {
            _cell(track, row): (old - row) * board.ROW
            for row, old in enumerate(staying)
            if old > row
        }
    return {"blasts": [[_cell(*cell) for cell in blast] for blast in taken], "rolls": rolls}


def board_state(game: Game, names: Sequence[str], offer_moves: bool) -> dict[str, Any]:
    actions = [game.actions[number] for number in game.legal_actions()] if offer_moves else []
    return {
        "dispenser": to_svg(board.dispenser_panel(game)),
        "supply": to_svg(board.supply_panel(game)),
        "desks": [to_svg(desk) for desk in board.desk_panels(game, names)],
        "seat": game.current_player,
        "status": text.status(game, names),
        "instruction": _instruction(game, actions) if actions else "",
        "choices": [_choice(game, action, names) for action in actions],
        "potions": [POTIONS[kind] for kind in game.kinds],
        "over": game.is_over,
    }


def log(record: Record) -> list[dict[str, Any]]:
    """Without where returned marbles landed, which is often hidden."""
    return [{"seat": move.seat, "move": move.name} for move in record.moves]
