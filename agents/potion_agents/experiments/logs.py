"""Reading what a run has logged: its `settings.json` and its `progress.csv`."""

import csv
import dataclasses
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env.rules import PRINTED_POINTS
from potion_env.utils.checks import brief, keyed, listed, tidy
from potion_env.utils.files import read_stored, read_text

FORMAT = 3  # of a run folder
# How the names of the rating columns begin. They end with the anchor's.
WIN_RATE, MARGIN, GAMES = "win rate against ", "margin against ", "games against "
LOW, HIGH = "low ", "high "  # before a column's name, for the ends of its interval

_MEGABYTES = 32  # each set of rules may bring a tile table

Columns = dict[str, NDArray[np.float64]]


# What formats 1 and 2 meant where they stated nothing, and the stated settings that had no effect.
_UP_TO_FORMAT_2: dict[str, tuple[dict[str, Any], str]] = {
    "ppo": (
        {"trace": 0.9, "snapshot_steps": 500_000, "optimizer": "adam", "weight_decay": 0.0,
         "value_weight": 0.5, "clip": 0.2, "schedule": "linear"},
        "games simulations replay",
    ),
    "alphazero": ({"trace": 0.9, "snapshot_steps": 250_000}, "opponent entropy gamma games"),
    "imitate": (
        {"snapshot_steps": 1_000_000},
        "opponent epochs envs rollout entropy gamma trace games simulations replay",
    ),
    "value": (
        {"trace": 0.7, "snapshot_steps": 200_000},
        "opponent envs rollout entropy gamma simulations replay",
    ),
}  # fmt: skip


def read_saved_settings(path: Path) -> dict[str, Any]:
    """With what older formats left unsaid filled in."""
    saved = read_stored(path, FORMAT, _MEGABYTES)
    settings, inputs = saved.get("settings"), saved.setdefault("inputs", {})
    if not (isinstance(settings, dict) and isinstance(inputs, dict)):
        raise ValueError(f"{path} has no settings, or its inputs are damaged")
    if saved["format"] < 3:
        meant, unused = _UP_TO_FORMAT_2.get(algo := str(settings.get("algo")), ({}, ""))
        settings |= {name: value for name, value in meant.items() if settings.get(name) is None}
        settings |= dict.fromkeys(unused.split())
        if saved.get("network") is None:  # the only one that there was
            saved["network"] = "value-mlp" if algo == "value" else "scorer-v1"
        opponent = str(settings.get("opponent"))
        if saved["format"] == 1 and settings.get("opponent"):
            settings["opponent"] = _as_in_format_1(opponent)
        elif bare := re.fullmatch(r"(?i)(ppo|champion)(:.*)?", opponent):
            inputs["the opponent"] = f"{bare[1].lower()}-v2{bare[2] or ''}"
    return saved


def _as_in_format_1(name: str) -> str:
    """Version 1 of each agent was the only one, and so the meaning of a bare name."""
    return re.sub(r"(?i)(^|against )(ppo|champion)(?=:|$)", r"\1\2-v1", name)


def _number(cell: str, where: str) -> float:
    try:
        return float(cell) if cell.strip() else math.nan
    except ValueError:
        raise ValueError(f"{where}: {brief(cell)} is not a number") from None


def _tidied(name: str) -> str:
    return tidy(name.replace('"', " "))


def is_runs_own(name: str) -> bool:
    """Whether every run has such a column. An algorithm or a reader may add others."""
    rating = name.removeprefix(LOW).removeprefix(HIGH).startswith((WIN_RATE, MARGIN, GAMES))
    return rating or name in ("steps", "seconds", "cpu_seconds")


def _as_logged(name: str, opponent: str) -> str:
    """A spreadsheet's user may have changed its case. Only an opponent's name has capitals."""
    if not is_runs_own(lower := _tidied(name)):
        return name
    start, against, anchor = lower.partition("against ")
    return start + against + (opponent if anchor == _tidied(opponent) else anchor)


def _header(lines: list[str], path: Path) -> tuple[int, str]:
    """The first line with a cell "steps", and its delimiter."""
    for index, line in enumerate(lines):
        for delimiter in ",;\t":
            if delimiter in line and "steps" in map(_tidied, line.split(delimiter)):
                return index, delimiter
    raise ValueError(f"{path} has no header row with the column steps")


def _read_cells(path: Path) -> dict[int, dict[str, str]]:
    """By row and column. A spreadsheet may have saved them with semicolons and decimal commas."""
    lines, rows = read_text(path, _MEGABYTES).splitlines(), {}
    skipped, delimiter = _header(lines, path)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
    try:
        names = [name.strip() for name in next(reader)]
        for cells in reader:
            row = skipped + reader.line_num
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) < len(names) - names.count("") or any(cells[len(names) :]):
                raise ValueError(
                    f"{path}, row {row}: it has {len(cells)} cells for {len(names)} columns"
                )
            if delimiter != ",":
                cells = [cell.replace(",", ".") for cell in cells]
            rows[row] = {name: cell for name, cell in zip(names, cells, strict=False) if name}
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV table: {error}") from None
    return rows


def _read_progress(path: Path, opponent: str) -> Columns:
    rows, columns = _read_cells(path), {"steps": np.empty(0)}
    for written in dict.fromkeys(name for cells in rows.values() for name in cells):
        name = _as_logged(written, opponent)
        cells = ((f"{path}, row {row}, {name}", own.get(written, "")) for row, own in rows.items())
        try:
            columns[name] = np.array([_number(cell, where) for where, cell in cells])
        except ValueError:
            if is_runs_own(name):  # any other is a column of remarks
                raise
    if not all(steps.is_integer() for steps in columns["steps"]):
        raise ValueError(f"{path}: each row needs its steps, as a whole number")
    order = np.argsort(columns["steps"], kind="stable")
    return {name: values[order] for name, values in columns.items()}


@dataclasses.dataclass(frozen=True)
class RunLog:
    path: Path
    settings: dict[str, Any]  # with the network in full, and the digest of the user's code
    rules: list[Any]
    columns: Columns  # NaN where a snapshot has no such figure

    @classmethod
    def read(cls, path: Path) -> "RunLog":
        file, progress = path / "settings.json", path / "progress.csv"
        saved = read_saved_settings(file)
        settings = saved["settings"] | {
            key: saved[key] for key in ("network", "code") if key in saved
        }
        for name in ("steps", "minutes"):
            if not isinstance(settings.get(name), int | float | None):
                raise ValueError(f"{file}: {name} must be a number, not {brief(settings[name])}")
        rules = listed(saved.get("rules"), f"{file}: rules", 10_000, 1)
        rules = [PRINTED_POINTS | keyed(each, f"{file}: rules", each) for each in rules]
        opponent = str(settings.get("opponent"))
        columns = _read_progress(progress, opponent) if progress.exists() else {}
        if saved["format"] == 1:
            columns = {_as_in_format_1(name): values for name, values in columns.items()}
        return cls(path, settings, rules, columns)

    def up_to(self, progress: float) -> "RunLog":
        """As it was at the snapshot nearest to this share of its budget."""
        if progress >= self.progress:
            return self
        amount, unit = self.budget
        used = self.columns["steps"] if unit == "steps" else self.columns["seconds"] / 60
        rows = int(np.nanargmin(abs(used / amount - progress))) + 1
        return dataclasses.replace(self, columns={k: x[:rows] for k, x in self.columns.items()})

    def column(self, name: str) -> NDArray[np.float64]:
        """Empty if it has none. One that is not a rating is found in any letter case."""
        alike = (x for key, x in self.columns.items() if key.lower() == name.lower())
        return self.columns.get(
            name, np.empty(0) if is_runs_own(name) else next(alike, np.empty(0))
        )

    def last(self, column: str) -> float:
        """At its last snapshot; NaN if there is none."""
        values = self.column(column)
        return float(values[-1]) if len(values) else math.nan

    @property
    def budget(self) -> tuple[float, str]:
        """How long it is to train, and in what unit."""
        steps, minutes = self.settings.get("steps"), self.settings.get("minutes")
        return (steps, "steps") if steps else (minutes or 5, "minutes")

    @property
    def progress(self) -> float:
        """The share of its budget that is logged, from 0 to 1."""
        amount, unit = self.budget
        used = self.last("steps") if unit == "steps" else self.last("seconds") / 60
        return 0.0 if math.isnan(used) else min(1.0, used / amount)
