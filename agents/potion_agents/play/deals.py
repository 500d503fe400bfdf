"""The start of each game on the page, kept on disk so that any tab can save what it shows.

A tab knows its moves, but must not know the deal, and the server may since have been restarted.
"""

import contextlib
import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from potion_env import Game, Record
from potion_env.utils.files import read_json, write_json

_KEPT_DAYS = 30


def _folder() -> Path:
    return platformdirs.user_state_path("potion-env", appauthor=False) / "deals"


def keep(record: Record) -> str:
    """Returns the game's id."""
    game = secrets.token_hex(8)
    with contextlib.suppress(OSError):  # one can still play, and save the current game
        for path in _folder().glob("*.json"):
            if time.time() - path.stat().st_mtime > _KEPT_DAYS * 24 * 3600:
                path.unlink()
        start = next(record.replay()).to_dict()
        write_json(_folder() / f"{game}.json", {"names": record.names, "start": start})
    return game


def replayed(game: str, moves: Sequence[str]) -> Record:
    path = _folder() / f"{game}.json"
    if not re.fullmatch("[0-9a-f]{16}", game) or not path.exists():
        raise ValueError("Not saved: the server has another game now, and no longer knows this one")
    kept = read_json(path)
    record = Record(Game.from_dict(kept["start"]), kept["names"])
    for move in moves:
        record.play(move)
    return record
