"""Rows of text as a table for a terminal, for Markdown or for a spreadsheet.

In each of them, a user's name stays plain text.
"""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any


def plain(text: str) -> str:
    """With nothing that a terminal would act on."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def escaped(text: str) -> str:
    """With nothing that Markdown would act on."""
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", plain(text))


def _table(rows: list[list[str]], **style: str) -> str:
    from tabulate import tabulate  # noqa: PLC0415 (slow to import, and workers never need it)

    sides = ["left"] + ["right"] * (len(rows[0]) - 1)
    return str(tabulate(rows, colalign=sides, disable_numparse=True, **style))


def aligned(rows: list[list[str]]) -> str:
    """In columns: the first flush left, the others flush right."""
    return _table([[plain(cell) for cell in row] for row in rows], tablefmt="plain")


def markdown(rows: list[list[str]]) -> str:
    """The first row is the header."""
    cells = [[escaped(cell) for cell in row] for row in rows]
    return _table(cells, tablefmt="pipe", headers="firstrow")


def _no_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell


def as_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows({key: _no_formula(cell) for key, cell in row.items()} for row in rows)
    return text.getvalue().encode()
