"""The board as panels. The page lays them out itself; `picture` does so for everything else."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..desks import Desk
from ..engine.state import COLOURS, REACH, SEEN, STACKS, TRACKS
from ..spaces.actions import TRACK_NAMES
from ..view import GameView
from .pieces import (
    CARD,
    EDGE,
    FAINT,
    GOLD,
    INK,
    KIND_COLOURS,
    PAPER,
    flask,
    heap,
    help_token,
    in_words,
    marble,
    skill_token,
)
from .shapes import Box, Drawing, Group, Shape, Text, circle
from .text import seat_names, status
from .words import POTIONS

WIDTH, GAP, ROW = 360, 10, 40
_TABLE, _WOOD, _GROOVE, _LID = "#2d2438", "#7a5539", "#ecdfc4", "#5d3f29"
_DESK_HEIGHT, _TILE_ROW, _CAULDRON = 196, 116, 36
_SHORT = {"magnetism": "magnet", "prismatic": "prism", "lavamancing": "lava"}


def _panel(height: int, shapes: Sequence[Shape], fill: str = PAPER, lit: bool = False) -> Drawing:
    frame = Box(2, 2, WIDTH - 4, height - 4, 12, fill, GOLD if lit else fill, 4)
    return Drawing(WIDTH, height, [frame, *shapes])


def _tracks(
    tracks: NDArray[np.int8],
    left: float,
    pitch: float,
    row_pitch: float,
    prefix: str,
    marks: Sequence[int] = (),
) -> list[Shape]:
    bottom, radius = 30 + SEEN * ROW, 0.45 * row_pitch
    top = bottom - SEEN * row_pitch
    grooves: list[Shape] = []
    marbles: list[Shape] = []
    for track in range(TRACKS):
        x = left + pitch * (track + 0.5)
        grooves.append(
            Box(x - radius * 1.15, top, 2.3 * radius, SEEN * row_pitch + 1, radius, _GROOVE)
        )
        for row, colour in enumerate(tracks[track].tolist()):
            if colour >= 0:
                y, name = bottom - row_pitch * (row + 0.5), f"{prefix}{TRACK_NAMES[track]}{row + 1}"
                shapes = marble(colour, x, y, radius)
                if row < REACH and REACH * track + row in marks:
                    shapes.append(circle(x, y, radius + 2, None, "#c026d3", 4))
                marbles.append(Group(shapes, name, f"{name}, {COLOURS[colour]}"))
    lid = Box(
        left - 2, top - 2, pitch * TRACKS + 4, row_pitch * 0.45 + 2, 3, _LID
    )  # over half of row 9
    return [*grooves, Group(marbles, f"{prefix}marbles"), lid]


def dispenser_panel(game: GameView) -> Drawing:
    two = game.rules.dispensers == 2
    left, pitch = (26, 44) if two else (35, 58)
    shapes = _tracks(game.visible_tracks, left, pitch, ROW, "", game.marks)
    shapes += [
        Text(left - 10, 30 + (REACH - row + 0.5) * ROW, str(row + 1), 12, _GROOVE)
        for row in range(REACH)
    ]
    shapes += [
        Text(left + pitch * (t + 0.5), 403, TRACK_NAMES[t], 14, _GROOVE) for t in range(TRACKS)
    ]
    shapes.append(
        Text(left + pitch * 2.5, 16, "With the Bell" if two else "Dispenser", 13, _GROOVE)
    )
    if two:
        shapes += _tracks(game.visible_other_tracks, 254, 19, 17, "other ")
        shapes.append(Text(301, 222, "Returns go here", 12, _GROOVE))
    return _panel(420, shapes, _WOOD)


def _supply_height(game: GameView, tiles: int) -> int:
    return 46 + _TILE_ROW * math.ceil(tiles / STACKS) + _CAULDRON * game.rules.ectoplasm


def supply_panel(game: GameView) -> Drawing:
    tiles = game.offer or game.stack_tops
    ending = game.is_last_round
    shapes: list[Shape] = [
        Text(14, 20, "Starters" if game.offer else "Stacks", 14, INK, "start"),
        Text(
            150,
            20,
            f"Round {game.round}" + ": the last" * ending,
            12,
            "#b8431c" if ending else FAINT,
        ),
        Text(304, 20, "Countdown", 12, FAINT, "end"),
        Group(
            skill_token(319, 20, 9), label="The last round begins when these Skill tokens are gone"
        ),
        Text(333, 20, str(game.countdown), 14, INK, "start"),
    ]
    for slot, tile in enumerate(tiles):
        x, y = 11 + 68.5 * (slot % STACKS), 38 + _TILE_ROW * (slot // STACKS)
        shapes.append(flask(tile, x, y, 64, 98, f"{'draft' if game.offer else 'draw'} {slot + 1}"))
        if tile and not game.offer:
            shapes.append(Text(x + 32, y + 108, f"{game.stack_heights[slot]} left", 11, FAINT))
    height = _supply_height(game, len(tiles))
    if game.rules.ectoplasm:
        shapes.append(Text(14, height - 23, "Cauldron", 12, FAINT, "start"))
        shapes.append(
            Group(
                heap(game.cauldron, 72, height - 35, 278, 24, "cauldron"),
                label=in_words(game.cauldron),
            )
        )
    return _panel(height, shapes)


def _potions(desk: Desk, kinds: Sequence[str]) -> list[Shape]:
    """A label for each kind, lit while one is ready, with a full dot for each ready potion."""
    shapes: list[Shape] = []
    width = (WIDTH - 20) / max(1, len(kinds))
    for slot, kind in enumerate(kinds):
        ready, drunk, colour = desk.ready.count(kind), desk.drunk.count(kind), KIND_COLOURS[kind]
        x, ink = 10 + width * (slot + 0.5), CARD if ready else colour if drunk else FAINT
        parts: list[Shape] = [
            Box(
                x - width / 2 + 1.5,
                157,
                width - 3,
                30,
                6,
                colour if ready else PAPER,
                colour if drunk else EDGE,
            ),
            Text(x, 166, _SHORT.get(kind, kind), min(11, width / 4.3), ink),
        ]
        pitch = min(9, (width - 8) / max(1, ready + drunk))
        for i in range(ready + drunk):
            parts.append(
                circle(
                    x + pitch * (i + 0.5 - (ready + drunk) / 2),
                    179,
                    pitch / 3,
                    ink if i < ready else None,
                    ink,
                )
            )
        shapes.append(
            Group(parts, f"drink {kind}", f"{POTIONS[kind]} ({ready} ready, {drunk} drunk)")
        )
    return shapes


def _clipped(text: str, length: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= length else f"{text[: length - 3]}..."


def desk_panel(game: GameView, seat: int, desk: Desk, name: str) -> Drawing:
    moving = seat == game.current_player and not game.is_over
    note = "to move" if moving else "winner" if seat in game.winners else ""
    shapes: list[Shape] = [
        Text(14, 20, _clipped(name, 20), 15, INK, "start"),
        Text(262, 20, note, 12, "#91661a", "end"),
        Text(346, 20, f"{desk.score} pts", 18, INK, "end"),
        *(
            flask(burner, 12 + 116 * n, 36, 108, 114, f"burner {n + 1}")
            for n, burner in enumerate(desk.brewing)
        ),
        Text(246, 45, "Hand and Pool" if moving else "Pool", 11, FAINT, "start"),
        Box(244, 54, 104, 66, 10, "#e9dfc9"),
        Group(heap(desk.held, 248, 57, 98, 60, "held"), label=f"holds {in_words(desk.held)}"),
        Group(
            [*skill_token(256, 138, 10), Text(270, 138, f"x{desk.skills}", 13, INK, "start")],
            label="Skill tokens",
        ),
        Group(
            [*help_token(308, 138, 10), Text(322, 138, f"x{desk.helps}", 13, INK, "start")],
            label="Little Help tokens",
        ),
        *_potions(desk, game.kinds),
    ]
    return _panel(_DESK_HEIGHT, shapes, lit=bool(note))


def desk_panels(game: GameView, names: Sequence[str]) -> list[Drawing]:
    return [desk_panel(game, seat, desk, names[seat]) for seat, desk in enumerate(game.desks)]


def picture(
    game: GameView, names: Sequence[str] | None = None, caption: str | None = None
) -> Drawing:
    """The whole board. Its size depends only on the rules, as video frames must."""
    names, players = names or seat_names(game), game.rules.players
    dispenser, desks = dispenser_panel(game), desk_panels(game, names)
    tallest_supply = _supply_height(game, max(STACKS, 2 * players))
    if players == 2:
        columns, height = (
            [[dispenser], [supply_panel(game), *desks]],
            tallest_supply + 2 * _DESK_HEIGHT + 4 * GAP,
        )
    else:
        split = players if players == 3 else math.ceil(players / 2)
        columns = [[dispenser, supply_panel(game)], desks[:split], desks[split:]][
            : 2 + (players > 3)
        ]
        height = dispenser.height + tallest_supply + 3 * GAP
    width = GAP + len(columns) * (WIDTH + GAP)

    shapes: list[Shape] = [Box(0, 0, width, height, 0, _TABLE)]
    for number, column in enumerate(columns):
        y = GAP
        for panel in column:
            shapes.append(Group(panel.shapes, x=GAP + number * (WIDTH + GAP), y=y))
            y += panel.height + GAP
    x = GAP + WIDTH / 2 + (players > 2) * (WIDTH + GAP)
    for line, text in enumerate(
        (caption or "", status(game, [_clipped(name, 14) for name in names]))
    ):
        shapes.append(
            Text(x, height - 70 + 28 * line, _clipped(text, 52), 14, GOLD if line else PAPER)
        )
    return Drawing(width, height, shapes)
