"""A game as a prompt for a language model."""

import numpy as np
from numpy.typing import NDArray

from ..engine.state import COLOURS, KINDS, LETTERS, REACH
from ..spaces.actions import NAMES, TRACK_NAMES
from ..spaces.layout import observation_layout
from ..view import GameView
from .rulebook import rulebook
from .text import legal_names, letters, status, table_lines

Fields = dict[str, NDArray[np.int8]]  # of an observation

HOW_TO_REPLY = """\
You may reason first. End with one line that starts with "Move:" and then names one of the moves \
that are listed below. You may add the rest of your turn after it, with commas between the moves. \
You will be asked again if a tile or a marble that you could use comes into view on the way."""


def _legend(game: GameView) -> str:
    rules = game.rules
    used = [*[True] * 4, rules.ectoplasm, rules.mandragora]
    colours = [f"{LETTERS[n]} is {COLOURS[n]}" for n in range(len(COLOURS)) if used[n]]
    return (
        f"Colours: {', '.join(colours)}; - is nothing. A tile is shown as its kind and name, its "
        "holes and its points. On a burner, it needs its empty holes and holds its marbles. A "
        "player's held marbles are on no tile, and skills and helps count their tokens."
    )


def _tracks(tracks: NDArray[np.int8]) -> list[str]:
    """Cell by cell: models read a grid's columns badly."""
    lines = []
    for name, track in zip(TRACK_NAMES, tracks.tolist(), strict=True):
        cells = [f"{name}{row}={LETTERS[c]}" for row, c in enumerate(track, 1) if c >= 0]
        cells[REACH:] = [f"({cell})" for cell in cells[REACH:]]
        lines.append(" ".join(cells) or f"track {name} is empty")
    return lines


def _kinds(counts: NDArray[np.int8]) -> str:
    return ", ".join(np.repeat(KINDS, counts).tolist()) or "-"


def _fields(game: GameView) -> Fields:
    return observation_layout(game.rules).split(game.observe(0))


def _towards_tokens(game: GameView, fields: Fields) -> list[str]:
    lines = []
    for seat in range(game.rules.players):
        spare, triples = (_kinds(fields[f"desk{seat}_{name}"]) for name in ("spare", "triples"))
        lines.append(
            f"player_{seat} can count toward a token: {spare}; has the token for three of: "
            f"{triples}; tokens for five kinds: {fields[f'desk{seat}_fives'].item()}"
        )
        if game.phase == "tiebreak" and (haul := fields[f"desk{seat}_tiebreak_haul"].item()):
            lines.append(f"player_{seat} took {haul} in the tie-break.")
    return lines


def _turn_so_far(game: GameView, fields: Fields) -> list[str]:
    lines = []
    if game.phase not in ("draft", "tiebreak", "over"):
        picked, helped = (
            "has" if fields[name].item() else "has not" for name in ("picked", "helped")
        )
        lines.append(f"This turn, the regular pick {picked} been made.")
        lines.append(f"This turn, Little Help {helped} been used.")
    return lines


def _effect_so_far(game: GameView) -> list[str]:
    lines = []
    if game.marks:
        lines.append(f"Cells chosen so far: {', '.join(NAMES[cell] for cell in game.marks)}.")
    if game.phase == "prismatic":
        lines.append(f"Marbles placed so far with prismatic: {_fields(game)['placed'].item()}.")
    return lines


def _explosions(game: GameView) -> list[str]:
    picks = [] if game.effect else [n for n in game.legal_actions() if game.actions[n].cell]
    hauls = {NAMES[pick]: game.preview(pick).tolist() for pick in picks}
    found = [f"{name} takes {letters(haul)}" for name, haul in hauls.items() if sum(haul) > 1]
    return [f"Picks that explode, as far as can be seen: {'; '.join(found)}."] * bool(found)


def _heading(game: GameView) -> str:
    last = " This is the last round." * game.is_last_round
    return f"Round {game.round}, countdown {game.countdown}.{last} {status(game)}."


def position(game: GameView) -> str:
    """All that the players know. Two games with the same text have the same legal moves."""
    lines = [
        _heading(game),
        "The dispenser, bottom first; row 9 is in brackets:",
        *_tracks(game.visible_tracks),
    ]
    if game.rules.dispensers == 2:
        lines += ["The other dispenser, without the Bell:", *_tracks(game.visible_other_tracks)]
    fields = _fields(game)
    lines += [*table_lines(game), *_towards_tokens(game, fields), *_turn_so_far(game, fields)]
    return "\n".join([*lines, *_effect_so_far(game), *_explosions(game)])


def _facts(game: GameView) -> list[str]:
    """The lasting part of the position, in lines that each say what they are about."""
    lines, owner = _tracks(game.visible_tracks), ""
    if game.rules.dispensers == 2:
        lines += [f"other dispenser: {line}" for line in _tracks(game.visible_other_tracks)]
    for line in table_lines(game):
        if line.startswith(" "):  # a part of a desk
            lines.append(f"{owner} {line.lstrip()}")
        else:
            lines.append(line)
            owner = line.partition(":")[0]
    return lines + _towards_tokens(game, _fields(game))


def changes(before: GameView, game: GameView) -> str:
    """The position, for a reader who knows an earlier one: it leaves out what is the same."""
    known = set(_facts(before))
    facts = [line for line in _facts(game) if line not in known]
    return "\n".join([_heading(game), *facts, *_effect_so_far(game), *_explosions(game)])


def legal_moves(game: GameView) -> str:
    return ", ".join(legal_names(game)) or "none"


def prompt(game: GameView, rules: bool, feedback: str = "", how: str = HOW_TO_REPLY) -> str:
    """`feedback` says what was wrong with an earlier reply."""
    opening = f"You are player_{game.current_player} of {game.rules.players} in Potion Explosion."
    sections = {
        "Rules": rulebook(game) if rules else "",
        "Legend": _legend(game),
        "Position": position(game),
        "Your last reply": feedback,
        "How to reply": "" if game.is_over else how,
        "Legal moves": legal_moves(game),
    }
    parts = [f"## {title}\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(
        ["This game of Potion Explosion is over." if game.is_over else opening, *parts]
    )
