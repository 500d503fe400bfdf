"""Reading a tile table from a CSV file, however a spreadsheet saved it.

Commas, semicolons and tabs all work, as do a title above the header, blank rows, extra or reordered
columns, any letter case, an empty cell for 0, and yes, TRUE, x or 1 for a starter.
"""

import csv
import functools
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..tiles import COLUMNS, Tile, make_table
from ..utils.checks import tidy
from ..utils.files import FilePath, read_text

_YES = ("yes", "y", "true", "t", "x", "1", "✓", "✔", "wahr", "vrai", "ja", "oui")
_NO = ("no", "n", "false", "f", "", "0", "-", "falsch", "faux", "nein", "non")
# At most two decimals: "1.000" might be a thousand.
_NUMBER = re.compile(r"'?([+-]?[0-9]{1,12}(?:[.,][0-9]{0,2})?(?:e[+-]?[0-9]{1,2})?)")

Rows = list[tuple[int, list[str]]]  # line number and cells


def _rows(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [tidy(cell.replace("\u200b", "")) for cell in row]) for row in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _from_header(text: str, path: FilePath) -> Rows:
    """The rows from the header on, split at the delimiter that finds most of our columns.

    `csv.Sniffer` does not know the columns, and fails on a sheet with blank rows.
    """
    best: Rows = []
    most = 0
    for delimiter in ",;\t|":
        try:
            rows = _rows(text, delimiter)
        except csv.Error as error:
            raise ValueError(f"{path} is not a CSV table: {error}") from None
        for start, (_, cells) in enumerate(rows):
            found = len(set(cells).intersection(COLUMNS))
            if found > most:
                best, most = rows[start:], found
    if not best:
        raise ValueError(f"{path}: no header row with the columns {', '.join(COLUMNS)}")
    line, header = best[0]
    for column in COLUMNS:
        if header.count(column) != 1:
            fault = "appears twice" if column in header else "is missing"
            raise ValueError(f"{path}, row {line}: the column {column!r} {fault}")
    return best


def _value(column: str, cell: str) -> Any:
    """What a cell stands for. A cell that makes no sense stays text, to be refused by name."""
    if column in ("name", "kind"):
        return cell
    if column == "starter":
        return cell in _YES if cell in _YES + _NO else cell
    written = _NUMBER.fullmatch("0" if cell in ("", "-") else cell)
    number = float(written[1].replace(",", ".")) if written else None
    return int(number) if number is not None and number.is_integer() else cell


def _tile_rows(text: str, path: FilePath) -> Iterator[tuple[str, dict[str, Any]]]:
    (_, header), *rows = _from_header(text, path)
    for line, cells in rows:
        where = f"{path}, row {line}"
        if cells == header or (cells[0].startswith("#") and not any(cells[2:])):
            continue
        if any(cells[len(header) :]) or len(cells) <= max(map(header.index, COLUMNS)):
            raise ValueError(f"{where}: {len(cells)} cells, but the header has {len(header)}")
        yield where, {column: _value(column, cells[header.index(column)]) for column in COLUMNS}


def read_tiles(path: FilePath) -> tuple[Tile, ...]:
    return make_table(_tile_rows(read_text(path), path))


@functools.cache
def built_in_tiles() -> tuple[Tile, ...]:
    path = Path(__file__).parents[1] / "tiles.csv"
    return make_table(_tile_rows(path.read_text("utf-8"), path))
