"""The calls of text agents in this process: they share a budget, and no reply is paid for twice."""

import collections
import contextlib
import json
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from potion_env.utils.checks import readable_format

from ..text.agent import Route
from ..text.caller import Caller, Meter, OutOfCalls
from ..user_code.identity import digest

FORMAT = 1  # of a line of saved replies
REUSE = (
    "To go on without paying again for any reply, repeat the command with --reuse-unverified "
    "(in Python, reuse_unverified=True)."
)


class Budget:
    """For a match, or for all those of a benchmark."""

    def __init__(self, max_calls: int | None, bar: tqdm) -> None:
        self._limit, self._spent, self._bar = max_calls or math.inf, 0, bar
        self._counting = threading.Lock()
        self._ledgers: list[Ledger] = []
        self._closed = self._warned = False
        # Chunks are on threads only so that they can wait side by side. They play one at a time,
        # since an opponent need not be safe for threads, and its time is measured.
        self.playing = threading.Lock()

    def warn_of_replays(self) -> None:
        with self._counting:
            if not self._warned:
                tqdm.write(f"Saved games are played again, with new calls. {REUSE}", sys.stderr)
            self._warned = True

    def open_ledger(self, file: Path | None = None, reuse: bool = False) -> "Ledger":
        self._ledgers.append(ledger := Ledger(self, file, reuse))
        if self._closed:
            ledger.close()
        return ledger

    def close(self) -> None:
        self._closed = True
        for ledger in self._ledgers:
            ledger.close()

    def spend(self) -> None:
        with self._counting:
            if self._spent == self._limit:
                raise OutOfCalls(f"stopped at --max-calls, after {self._spent:,} calls. {REUSE}")
            self._spent += 1
            self._bar.update()

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Lets other chunks play."""
        self.playing.release()
        try:
            yield
        finally:
            self.playing.acquire()


def _saved_replies(file: Path) -> Iterator[tuple[str, str]]:
    for line in file.read_bytes().splitlines():
        try:
            saved = json.loads(line)
            version, key, reply = saved["format"], saved["key"], saved["reply"]
        except (ValueError, KeyError, TypeError):  # a kill cut it short: that call is made again
            continue
        readable_format(version, str(file), FORMAT)
        yield str(key), str(reply)


class Ledger(Meter):
    """The calls of one match. With the same replies its games repeat, so they can be caught up."""

    def __init__(self, budget: Budget, file: Path | None, reuse: bool) -> None:
        self.budget, self._file = budget, file
        self._saved = dict(_saved_replies(file)) if reuse and file and file.exists() else {}
        self._closed, self._writing = threading.Event(), threading.Lock()

    def close(self) -> None:
        """Chunks that are still being played end at their next call."""
        self._closed.set()

    def spend(self) -> None:
        if self._closed.is_set():
            raise OutOfCalls("the match has stopped")
        self.budget.spend()

    def sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    def _save(self, key: str, reply: str) -> None:
        if self._file:
            line = json.dumps({"format": FORMAT, "key": key, "reply": reply})
            with self._writing, self._file.open("a", encoding="ascii") as file:
                file.write(f"\n{line}")  # on a line of its own, even after a broken one

    def route(self, entrant: int, games: Sequence[int]) -> Route:
        """For one entrant of a chunk, whose rows have the games of these numbers."""
        calls: collections.Counter[int] = collections.Counter()

        def reply_to(caller: Caller, row: int, prompt: str) -> str:
            calls[row] += 1
            key = f"{entrant} {games[row]} {calls[row]} {digest(prompt.encode())}"
            if (reply := self._saved.get(key)) is None:
                self._save(key, reply := caller(prompt, self))
            return reply

        return reply_to
