"""What the page is sent. Everything here is built from what the players can see."""

from collections.abc import Sequence
from typing import Any

from potion_env import COLOURS, Game, Record
from potion_env.engine.api import REACH, SEEN
from potion_env.render import board, pieces, text
from potion_env.render.shapes import Drawing, to_svg
from potion_env.render.words import POTIONS, points

from ..analysis.narration import Words
from ..analysis.story import Story, action_named
from .choices import cell_name, choices, instruction, takes

MARBLES = [
    to_svg(Drawing(22, 22, pieces.marble(colour, 11, 11, 10))) for colour in range(len(COLOURS))
]


def motion(before: Game, move: str) -> dict[str, Any]:
    """The marbles that a move takes, blast by blast, and how far the others then roll."""
    action, after = action_named(move), before.copy()
    after.play(move)
    taken = takes(before, action)
    if before.effect:
        marked = [divmod(cell, REACH) for cell in before.marks]
        taken = [] if after.effect else [marked + (taken[0] if taken else [])]
    gone = {cell for blast in taken for cell in blast}
    rolls: dict[str, float] = {}
    for track in {track for track, _ in gone}:
        staying = [row for row in range(2 * SEEN) if (track, row) not in gone][:SEEN]
        rolls |= {
            cell_name(track, row): (old - row) * board.ROW
            for row, old in enumerate(staying)
            if old > row
        }
    return {"blasts": [[cell_name(*cell) for cell in blast] for blast in taken], "rolls": rolls}


def board_state(game: Game, names: Sequence[str], offer_moves: bool) -> dict[str, Any]:
    offered = offer_moves and not game.is_over
    return {
        "dispenser": to_svg(board.dispenser_panel(game)),
        "supply": to_svg(board.supply_panel(game)),
        "desks": [to_svg(desk) for desk in board.desk_panels(game, names)],
        "seat": game.current_player,
        "status": text.status(game, names),
        "instruction": instruction(game) if offered else "",
        "choices": choices(game, names) if offered else [],
        "potions": [POTIONS[kind] for kind in game.kinds],
        "help_cost": points(game.rules.help_cost),
        "skill_points": points(game.rules.skill_points),
        "marbles": MARBLES,
        "over": game.is_over,
    }


def sentence(words: Sequence[Words]) -> list[dict[str, Any]]:
    """The page puts a marble before a colour's name, and a potion's name in its tile's colour."""
    return [
        {"text": word.text, "marble": word.marble, "tile": pieces.KIND_COLOURS.get(word.kind or "")}
        for word in words
    ]


def _result(game: Game, story: Story) -> list[dict[str, Any]]:
    """For each seat, what its score is made of, and the sizes of its tie-break hauls."""
    hauls: list[list[int]] = [[] for _ in game.desks]
    for turn, steps in story.turns:
        if turn.phase == "tiebreak":
            hauls[turn.seat].append(sum(len(event.marbles) for event in steps[0].events))
    return [
        {
            "potions": sum(tile.points for tile in desk.completed),
            "skills": game.rules.skill_points * desk.skills,
            "helps": -game.rules.help_cost * desk.helps,
            "score": desk.score,
            "hauls": hauls[seat],
            "won": seat in game.winners,
        }
        for seat, desk in enumerate(game.desks)
    ]


def _ending(game: Game) -> str:
    if not game.winners:
        return f"The game stopped at its limit of {game.rules.max_rounds:,} rounds."
    cause = "stacks of tiles were empty" if game.countdown else "countdown of Skill tokens ran out"
    return f"The {cause}, so that round was the last."


def story_state(game: Game, story: Story) -> dict[str, Any]:
    turns = [
        {
            "seat": turn.seat,
            "round": turn.round,
            "phase": turn.phase,
            "steps": [
                {
                    "at": step.moves.start,
                    "end": step.moves.stop,
                    "words": sentence(step.words(True)),
                }
                for step in steps
            ],
        }
        for turn, steps in story.turns
    ]
    end = {"result": _result(game, story), "ending": _ending(game)} if game.is_over else {}
    return {"story": turns, **end}


def log(record: Record) -> list[dict[str, Any]]:
    """Without where returned marbles landed, which is often hidden."""
    return [{"seat": move.seat, "move": move.name} for move in record.moves]
