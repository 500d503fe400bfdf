"""Finding the positions and records that a user names."""

import itertools
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from potion_env import Game, Record
from potion_env.formats.record import MAX_MEGABYTES
from potion_env.utils.checks import brief, whole
from potion_env.utils.files import FilePath, read_json

Source: TypeAlias = Record | FilePath


def position_or_record(path: Path) -> Game | Record:
    saved = read_json(path, MAX_MEGABYTES)
    try:
        is_position = isinstance(saved, dict) and not saved.keys() & {"start", "moves"}
        return Game.from_dict(saved, seed=0) if is_position else Record.from_dict(saved)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def position_in(path: Path, move: int | None) -> Game:
    """A position; or a record's game before a move, counted from 1, or else at its end."""
    saved = position_or_record(path)
    if isinstance(saved, Game):
        if move is not None:
            raise ValueError(f"--move is for a record, and {path} is a position")
        return saved
    if move is not None:
        before = whole(move, "--move", 1, len(saved.moves) + 1) - 1
        return next(itertools.islice(saved.replay(), before, None))
    if saved.game.is_over:
        raise ValueError(f"{path} is the record of a finished game: choose a moment with --move N")
    return saved.game


def _record_in(path: Path) -> Record:
    saved = position_or_record(path)
    if isinstance(saved, Game):
        raise ValueError(f"{path} is a position, which has no moves to review: try potion analyse")
    return saved


def _files_in(folder: Path) -> list[Path]:
    """Those of an arena's folder, or of any other; game-2 comes before game-10."""
    if (folder / "match.json").exists():
        if not (folder / "records").exists():
            raise ValueError(f"the match in {folder} kept no records: play it with --records N")
        folder /= "records"
    files = [path for path in folder.glob("[!.]*") if path.suffix.lower() == ".json"]
    if not files:
        raise ValueError(f"{folder} has no records: they are files that end in .json")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def labelled_records(sources: Source | Iterable[Source]) -> list[tuple[str, Record]]:
    """Each record with its path, or its number if it has none. A game given again is left out."""
    if isinstance(sources, str | dict) or not isinstance(sources, Iterable):
        sources = [sources]  # type: ignore[list-item]
    found: list[tuple[str, Record]] = []
    for source in sources:
        if isinstance(source, Record):
            found.append((f"record {len(found)}", source))
        elif isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            files = _files_in(path) if path.is_dir() else [path]
            found += [(str(file), _record_in(file)) for file in files]
        else:
            raise TypeError(f"review needs records or their paths, not {brief(source)}")
    if not found:
        raise ValueError("there is no record to review")
    games: dict[str, tuple[str, Record]] = {}
    for label, record in found:
        games.setdefault(json.dumps(record.to_dict() | {"notes": None}), (label, record))
    return list(games.values())
