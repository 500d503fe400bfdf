"""Potion tiles, and the rules that a table of them must meet."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .engine.state import (
    BASE_COLOURS,
    COLOURS,
    KINDS,
    MAX_COPIES,
    MAX_DESIGNS,
    MAX_HOLES,
    MAX_POINTS,
    MAX_TILES,
)
from .utils.checks import brief, choice, flag, keyed, tidy, whole

RECIPE_COLUMNS = COLOURS[:BASE_COLOURS]
COLUMNS = ("name", "kind", "points", *RECIPE_COLUMNS, "starter", "copies")
MAX_NAME = 40

# The potions' names as the game prints them, with or without their first words.
_PRINTED_NAMES = {
    "wisdom": "potion of wisdom",
    "magnetism": "(potion of )?magnetic(al)? attraction",
    "abyssal": "abyssal dra(f|ugh)t",
    "love": "(elixir of )?blind love",
    "prismatic": "(potion of )?prismatic joy",
    "sands": "sands of time",
    "balm": "(balm of )?uttermost stickiness",
    "lavamancing": "(filter|philt(er|re)) of lavamancing",
}


def short_kinds(written: object) -> object:
    """Text with each printed name of a potion, such as "Sands of Time", turned into its kind."""
    if not isinstance(written, str) or written in KINDS:
        return written
    text = tidied = tidy(written)
    for kind, printed in _PRINTED_NAMES.items():
        text = re.sub(printed.replace(" ", "[ _-]"), kind, text)
    return written if text == tidied else text


@dataclasses.dataclass(frozen=True)
class Tile:
    """One row of a tile table.

    Attributes:
        name: unique in its table.
        kind: one of `KINDS`.
        points: scored when it is completed.
        recipe: its red, blue, black and yellow holes.
        starter: whether it may be revealed for the draft.
        copies: how many the box has.
    """

    name: str
    kind: str
    points: int
    recipe: tuple[int, ...]
    starter: bool
    copies: int

    def to_dict(self) -> dict[str, Any]:
        """The row by column name."""
        values = (self.name, self.kind, self.points, *self.recipe, self.starter, self.copies)
        return dict(zip(COLUMNS, values, strict=False))


def _tile(row: Mapping[str, Any] | Tile, where: str) -> Tile:
    row = keyed(row.to_dict() if isinstance(row, Tile) else row, where, COLUMNS, COLUMNS)
    name = tidy(row["name"]) if isinstance(row["name"], str) else ""
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise ValueError(
            f"{where}: name must be 1 to {MAX_NAME} printable characters, not {brief(row['name'])}"
        )
    where = f"{where} ({name})"
    recipe = tuple(whole(row[c], f"{where}: {c}", 0, MAX_HOLES) for c in RECIPE_COLUMNS)
    if not any(recipe):
        raise ValueError(f"{where}: the recipe needs at least 1 hole")
    return Tile(
        name,
        choice(short_kinds(row["kind"]), f"{where}: kind", KINDS),
        whole(row["points"], f"{where}: points", 0, MAX_POINTS),
        recipe,
        flag(row["starter"], f"{where}: starter"),
        whole(row["copies"], f"{where}: copies", 0, MAX_COPIES),
    )


def make_table(rows: Iterable[tuple[str, Mapping[str, Any] | Tile]]) -> tuple[Tile, ...]:
    """Check rows, each given with the words that locate it for the user."""
    table: dict[str, Tile] = {}
    for where, row in rows:
        tile = _tile(row, where)
        if tile.name in table:
            raise ValueError(f"{where}: the name {tile.name!r} is used twice")
        table[tile.name] = tile
        if len(table) > MAX_DESIGNS:
            raise ValueError(f"{where}: too many rows; the limit is {MAX_DESIGNS}")
        if sum(tile.copies for tile in table.values()) > MAX_TILES:
            raise ValueError(f"{where}: too many copies; the limit is {MAX_TILES} tiles in all")
    return tuple(table.values())
