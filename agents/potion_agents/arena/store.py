"""A folder of finished chunks, from which a match resumes. Each chunk is written whole."""

import contextlib
import itertools
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from potion_env import __version__
from potion_env.rules import PRINTED_POINTS
from potion_env.utils.checks import flag, keyed
from potion_env.utils.files import FilePath, read_stored, replacing, write_json

from ..outputs import claim_folder, require_empty
from .chunk import Columns, Task
from .match import Match
from .workers import Workers

FORMAT = 2
FAILURE = "failure.json"
RESUME = "Repeat the command to resume."
_MATCH, _REPLIES = "match.json", "replies.jsonl"
_MAX_MEGABYTES = 16


def _same_games(one: Columns, other: Columns) -> bool:
    keys = (one.keys() & other.keys()) - {"seconds", "records"}
    return all(np.array_equal(one[key], other[key]) for key in keys)


def may_reuse_unverified(given: bool, out: FilePath | None) -> bool:
    if flag(given, "reuse_unverified") and out is None:
        raise ValueError("--reuse-unverified is for the games saved in --out, and there is none")
    return given


class Store:
    def __init__(self, folder: FilePath, match: Match, reuse_unverified: bool = False) -> None:
        self.folder, self._match = Path(folder).expanduser(), match
        self.trusting = reuse_unverified
        self.replies = self.folder / _REPLIES  # of text agents
        self._path = self.folder / _MATCH
        self._settings = match.to_dict()
        self._dependencies = [entrant.dependencies() for entrant in match.entrants]
        self._saved: dict[str, Any] = {}
        self.reused = 0  # games
        self._replayed = False  # whether it took all the saved games to verify them

    @property
    def has_games(self) -> bool:
        """Finished or not."""
        return any(self._saved_deals()) or self.replies.exists()

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        self.read_settings()  # first, so that nothing is touched in a folder of something else
        with claim_folder(self.folder, "chunks", "records"):
            self.read_settings()
            if not self._path.exists():  # they came after a Ctrl-C, and may be another agent's
                self.replies.unlink(missing_ok=True)
            if not self.has_games:
                self._write_settings(self._dependencies)
            try:
                yield
                (self.folder / FAILURE).unlink(missing_ok=True)  # of an earlier try
            except KeyboardInterrupt as stop:
                stop.add_note(RESUME)
                raise
            finally:
                if not self.has_games:  # leave it free for another match
                    self._path.unlink(missing_ok=True)
                if self.reused:
                    print(f"Reused {self.reused:,} games saved in {self.folder}", file=sys.stderr)

    def _write_settings(self, dependencies: list[str | None] | None) -> None:
        """`dependencies` are those of the agents that played all the saved games, if known."""
        about = {"version": __version__, "dependencies": dependencies}
        self._saved = {"format": FORMAT} | self._settings | about
        write_json(self._path, self._saved)

    def read_settings(self) -> None:
        """Refuse a folder that holds anything but this match."""
        if not self._path.exists():
            require_empty(self.folder, FAILURE, _REPLIES)
            return
        saved = self._saved = read_stored(self._path, FORMAT, _MAX_MEGABYTES)
        if isinstance(saved.get("rules"), dict):
            saved["rules"] = PRINTED_POINTS | saved["rules"]
        changed = [key for key, x in self._settings.items() if x != saved.get(key)]
        if "entrants" in changed:
            changed.remove("entrants")
            if (theirs := self._entrants_in(saved)) != self._entrants_in(self._settings):
                changed.insert(0, f"entrants ({', '.join(theirs)})")
        if changed:
            raise FileExistsError(
                f"{self.folder} holds a run with other {' and '.join(changed)}: "
                "repeat its command to resume it, or remove it, or choose another --out"
            )

    def _entrants_in(self, settings: dict[str, Any]) -> list[str]:
        """Their identities. Two agents of a user's may share one, so their names count too."""
        found, written = [], settings.get("entrants")
        own = (entrant.runs_users_code for entrant in self._match.entrants)
        for each in written if isinstance(written, list) else []:
            entrant = keyed(each, f"{self._path}: entrants", ("name", "identity"))
            name, identity = entrant.get("name"), str(entrant.get("identity"))
            if self._saved.get("version") != __version__:  # digests of objects differ by release
                identity = re.sub(r" \w{16}$", "", identity)
            found.append(f"{name} as {identity}" if next(own, False) else identity)
        return found

    def verify(self, task: Task, workers: Workers) -> None:
        """Play saved games again, since a user's agent may depend on anything.

        One chunk will do if its code and variables are as they were. If not, it takes all.
        """
        unchanged = self._saved.get("dependencies") == self._dependencies
        runs_users_code = any(entrant.runs_users_code for entrant in self._match.entrants)
        if runs_users_code and not self.trusting:
            chunks = self._saved_chunks()
            self._replay(list(itertools.islice(chunks, 1)), task, workers)
            while not unchanged and (more := list(itertools.islice(chunks, workers.window))):
                self._replay(more, task, workers)
                self._replayed = True
        known = unchanged or not (runs_users_code and self.trusting)
        self._write_settings(self._dependencies if known else None)

    def _replay(self, chunks: list[tuple[range, Columns]], task: Task, workers: Workers) -> None:
        match = self._match
        futures = [workers.submit(task, match.for_chunk(deals), deals) for deals, _ in chunks]
        for future, (_, saved) in zip(futures, chunks, strict=True):
            if not _same_games(saved, workers.collect(future)):
                suspects = " or ".join(repr(e.name) for e in match.entrants if e.runs_users_code)
                raise FileExistsError(
                    f"{self.folder} may hold a run with other entrants: {suspects} did not play "
                    "the saved games as before. If it has changed, choose another --out. If it "
                    "only plays at random without a seed, pass --reuse-unverified "
                    "(in Python, reuse_unverified=True)"
                )

    def count_reused(self, deals: range) -> None:
        self.reused += 0 if self._replayed else len(deals) * self._match.games_per_deal

    def _saved_chunks(self) -> Iterator[tuple[range, Columns]]:
        for deals in self._saved_deals():
            if self._match.has_chunk(deals) and (columns := self.read(deals)):
                yield deals, columns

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
        # Up to 0.2.0, a game could be in it twice, and a data set's parts had fewer columns.
        dealt = self._match.deal_numbers(deals)
        return columns if np.array_equal(columns.get("deal", ()), dealt) else None

    def write(self, deals: range, columns: dict[str, Any]) -> None:
        with replacing(self._chunk_path(deals)) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **columns)
