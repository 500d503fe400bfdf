"""A folder of finished chunks, from which a match resumes. Each chunk is written whole."""

import contextlib
import dataclasses
import re
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from potion_env import __version__
from potion_env.utils.files import FilePath, read_stored, replacing, write_json

from ..outputs import claim_folder, require_empty
from .chunk import Columns, EntrantError, Task
from .match import Match

FORMAT = 1
FAILURE = "failure.json"
RESUME = "Repeat the command to resume."
_MATCH = "match.json"
_MAX_MEGABYTES = 16


def _same_games(one: Columns, other: Columns) -> bool:
    keys = (one.keys() & other.keys()) - {"seconds", "records"}
    return all(np.array_equal(one[key], other[key]) for key in keys)


def _repeats_itself(task: Task, match: Match, deals: range) -> bool:
    """Whether the entrants play a chunk twice alike. Their memory is kept, generators and all."""
    match = dataclasses.replace(match, entrants=tuple(e.with_memory() for e in match.entrants))
    return _same_games(task(match, deals), task(match, deals))


class Store:
    def __init__(self, folder: FilePath, match: Match) -> None:
        self.folder, self._match = Path(folder).expanduser(), match
        self._path = self.folder / _MATCH
        self._settings = {"format": FORMAT} | match.to_dict()
        self._dependencies = [entrant.dependencies() for entrant in match.entrants]
        self._saved: dict[str, Any] = {}
        self.reused = 0  # games

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        self.read_settings()  # first, so that nothing is touched in a folder of something else
        with claim_folder(self.folder, "chunks", "records"):
            self.read_settings()
            if not any(self._saved_deals()):
                self._saved = {"version": __version__, "dependencies": self._dependencies}
                write_json(self._path, self._settings | self._saved)
            try:
                yield
            except KeyboardInterrupt as stop:
                stop.add_note(RESUME)
                raise
            finally:
                if not (self.folder / "chunks").exists():  # leave it free for another match
                    self._path.unlink(missing_ok=True)
                if self.reused:
                    print(f"Reused {self.reused:,} games saved in {self.folder}", file=sys.stderr)

    def _refusal(self, reason: str) -> FileExistsError:
        return FileExistsError(
            f"{self.folder} holds a run with other {reason}: "
            "repeat its command to resume it, or remove it, or choose another --out"
        )

    def read_settings(self) -> None:
        """Refuse a folder that holds anything but this match."""
        if not self._path.exists():
            require_empty(self.folder, FAILURE)
            return
        saved = self._saved = read_stored(self._path, FORMAT, _MAX_MEGABYTES)
        changed = [key for key, value in self._settings.items() if value != saved.get(key)]
        if "entrants" in changed and self._only_digests_differ(saved):
            changed.remove("entrants")
        if changed:
            raise self._refusal(" and ".join(changed))

    def _only_digests_differ(self, saved: dict[str, Any]) -> bool:
        """Digests of objects differ between releases, so there `verify` compares their play."""
        entrants, written = self._match.entrants, saved.get("entrants")
        if saved.get("version") == __version__ or not isinstance(written, list):
            return False
        digest = re.compile(r" \w{16}$")
        return len(written) == len(entrants) and all(
            isinstance(old, dict)
            and old.get("name") == entrant.name
            and digest.sub("", str(old.get("identity"))) == digest.sub("", entrant.identity)
            for old, entrant in zip(written, entrants, strict=True)
        )

    def verify(self, task: Task, executor: Executor) -> None:
        """Play a saved chunk again, since a user's agent may depend on anything."""
        match = self._match
        suspects = ", ".join(repr(each.name) for each in match.entrants if each.runs_users_code)
        if not suspects or (sample := self._first_saved_chunk()) is None:
            return
        deals, saved = sample
        try:
            if _same_games(saved, executor.submit(task, match, deals).result()):
                return
        except EntrantError as error:
            failure = f"{error.entrant!r} now fails in them: {error.cause.splitlines()[-1]}"
            raise self._refusal(f"entrants, who played the saved games ({failure})") from error
        comparable = self._saved.get("version") == __version__
        changed = comparable and self._saved.get("dependencies") != self._dependencies
        if executor.submit(_repeats_itself, task, match, deals).result():
            raise self._refusal(f"entrants ({suspects} did not play the saved games as before)")
        if changed:
            raise FileExistsError(
                f"{self.folder} may hold a run with other entrants: {suspects} does not repeat its "
                "play, and its code or variables have changed. Seed it in reset(seat, seed) so "
                "that its games can be checked, and choose another --out"
            )
        warnings.warn(
            f"the games in {self.folder} are reused unchecked, since {suspects} does not repeat "
            "its play: seed it in reset(seat, seed), and remove the folder if it has changed",
            stacklevel=4,
        )

    def _first_saved_chunk(self) -> tuple[range, Columns] | None:
        for deals in self._saved_deals():
            if self._match.has_chunk(deals) and (columns := self.read(deals)):
                return deals, columns
        return None

    def _saved_deals(self) -> Iterator[range]:
        for path in sorted((self.folder / "chunks").glob("*.npz")):
            if bounds := re.fullmatch(r"(\d+)-(\d+)", path.stem):
                yield range(*map(int, bounds.groups()))

    def _chunk_path(self, deals: range) -> Path:
        return self.folder / "chunks" / f"{deals.start:09}-{deals.stop:09}.npz"

    def read(self, deals: range) -> Columns | None:
        """None if the chunk is missing or damaged: playing it again gives the same games."""
        try:
            with self._chunk_path(deals).open("rb") as file:
                columns = dict(np.load(file, allow_pickle=False))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            return None
        columns.pop("allow_pickle", None)  # a stray array from release 0.1.0 on NumPy 2.0 and 2.1
        return columns

    def write(self, deals: range, columns: dict[str, Any]) -> None:
        with replacing(self._chunk_path(deals)) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **columns)
