"""Every game is kept on disk after each move, as a record whose notes hold what else it needs."""

import contextlib
import dataclasses
import itertools
import re
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

from potion_env.formats.record import MAX_MEGABYTES
from potion_env.utils.checks import brief, readable_format
from potion_env.utils.files import read_json

from .seating import HUMAN

FORMAT = 1
UNREADABLE = OSError, ValueError, LookupError, TypeError  # what a missing or damaged file raises
_LISTED = 20


def folder() -> Path:
    return platformdirs.user_state_path("potion-env", appauthor=False) / "games"


def new_id() -> str:
    return secrets.token_hex(8)


def path_of(game: str) -> Path:
    if not re.fullmatch("[0-9a-f]{16}", game):
        raise ValueError(f"there is no game {brief(game)}")
    return folder() / f"{game}.json"


def read(game: str) -> dict[str, Any]:
    saved: dict[str, Any] = read_json(path := path_of(game), MAX_MEGABYTES)
    readable_format(saved["notes"]["kept"]["format"], str(path), FORMAT)
    return saved


@dataclasses.dataclass(frozen=True)
class Entry:
    game: str
    title: str
    can_go_on: bool  # it is unfinished, and a person plays in it


def _entries() -> Iterator[Entry]:
    files = [(path.stat().st_mtime, path.stem) for path in folder().glob("*.json")]
    for changed, game in sorted(files, reverse=True):
        with contextlib.suppress(*UNREADABLE):
            saved = read(game)
            notes, over = saved["notes"]["kept"], saved["result"] is not None
            if notes["played"]:
                stage = "finished" if over else f"move {len(saved['moves']) + 1}"
                when = time.strftime("%d %b %H:%M", time.localtime(changed))
                title = f"{', '.join(saved['names'])}: {stage}, {when}"
                yield Entry(game, title, not over and HUMAN in notes["seats"])


def latest(but: str) -> list[Entry]:
    """The last few other games that were played in, the newest first."""
    return list(itertools.islice((each for each in _entries() if each.game != but), _LISTED))
