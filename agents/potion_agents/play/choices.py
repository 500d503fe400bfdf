"""The legal moves as things to click. They have the names of the shapes in `render/board.py`."""

from collections.abc import Sequence
from typing import Any

from potion_env import COLOURS, Action, Game
from potion_env.explosions import blasts
from potion_env.render import pieces
from potion_env.render.words import POTIONS, little_help
from potion_env.spaces.actions import TRACK_NAMES

from ..analysis.narration import victim_of


def cell_name(track: int, row: int) -> str:
    return f"{TRACK_NAMES[track]}{row + 1}"


def takes(game: Game, action: Action) -> list[list[tuple[int, int]]]:
    """The visible cells that a pick would take, blast by blast; for a mark, just its own."""
    if action.cell is None:
        return []
    track, row = action.cell
    rows = [[row]] if game.effect else blasts(game.visible_tracks[track], row)
    return [[(track, row) for row in blast] for blast in rows]


def _legal(game: Game) -> list[Action]:
    return [game.actions[number] for number in game.legal_actions()]


def _hole(action: Action) -> str:
    return f"burner {(action.index or 0) + 1} {COLOURS[action.colours[1]]}"


def _rivals(game: Game, action: Action) -> list[Action]:
    return [other for other in _legal(game) if other.verb == action.verb and other != action]


def clicks(game: Game, action: Action) -> list[str]:
    """What to click, in any order. Marbles need no choosing where only one choice is open."""
    held = [f"held {COLOURS[colour]}" for colour in action.colours]
    match action.verb:
        case "place":
            contested = _hole(action) in map(_hole, _rivals(game, action))
            return [held[0], _hole(action)] if contested else [_hole(action)]
        case "keep":
            return [*held, "end"] if _rivals(game, action) else ["end"]
        case "exchange":
            return [held[0], f"cauldron {COLOURS[action.colours[1]]}"]
        case _:
            return [action.name]


def _wording(game: Game, action: Action, names: Sequence[str]) -> tuple[list[str | int], str]:
    """The label of its button, if it has one, with numbers for marbles; and what the move does."""
    colours = [COLOURS[colour] for colour in action.colours]
    match action.verb:
        case "cell" if game.effect is None:
            return [], f"{action.name} takes {pieces.in_words(game.preview(action).tolist())}."
        case "help":
            return [f"Little Help ({-game.rules.help_cost or 'free'})"], little_help(game.rules)
        case "drink":
            return [], POTIONS[action.kind or ""]
        case "done":
            return ["No Exchange" if game.phase in ("explosiwa", "thriftymind") else "Done"], ""
        case "place":
            return [], f"Put a {colours[0]} marble in this hole."
        case "end":
            return ["End turn"], ""
        case "keep":
            return ["End turn"], f"Keep {', '.join(colours)}. The others return to the dispenser."
        case "opponent":
            victim = victim_of(game, action)
            pool = pieces.marbles_of(game.desks[victim].held)
            return [names[victim], *pool], f"Take the Pool of {names[victim]}."
        case "exchange":
            return [], f"Give a {colours[0]} marble for a {colours[1]} one."
        case "cell" | "draw" | "draft":
            return [], ""
    raise ValueError(f"unknown action {action.name!r}")


def choices(game: Game, names: Sequence[str]) -> list[dict[str, Any]]:
    found = []
    for action in _legal(game):
        label, explanation = _wording(game, action, names)
        found.append(
            {
                "name": action.name,
                "verb": action.verb,
                "clicks": clicks(game, action),
                "spends": f"held {COLOURS[action.colours[0]]}" if action.verb == "place" else None,
                "label": label,
                "explanation": explanation,
                "takes": [cell_name(*cell) for blast in takes(game, action) for cell in blast],
            }
        )
    return found


def instruction(game: Game) -> str:
    if game.effect or game.phase in ("love", "sands"):
        return POTIONS.get(game.effect or game.phase, little_help(game.rules))
    verbs = {action.verb for action in _legal(game)}
    if game.phase == "prismatic":
        return "Prismatic Joy: choose a held marble and a hole of any colour, up to three times."
    if verbs & {"draft", "draw"}:
        return "Choose one of the outlined tiles."
    if "exchange" in verbs:
        return "To Exchange, choose one of your marbles and one on the Cauldron."
    if game.phase == "tiebreak":
        return "The scores are level. The pick that takes the most marbles wins."
    if "cell" in verbs:
        return "Pick a marble. If two alike then collide, they explode and are yours too."
    if not verbs & {"end", "keep"}:
        return "Marbles that match a hole must be placed: choose one of the outlined holes."
    ending = "End your turn" if "end" in verbs else "Choose three marbles to keep and end your turn"
    return ending + (
        ", or first use something that is outlined." if verbs & {"drink", "place"} else "."
    )
