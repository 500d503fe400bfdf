"""The calls of text agents in this process: they share a budget, and no reply is paid for twice."""

import collections
import contextlib
import json
import math
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from potion_env.utils.checks import readable_format

from ..text.agent import Route
from ..text.caller import Caller, Meter, OutOfCalls
from ..user_code.identity import digest

FORMAT = 1  # of a line of saved replies
_LINE_START = '{"format":'
REUSE = (
    "To go on without paying again for any reply, repeat the command with --reuse-unverified "
    "(in Python, reuse_unverified=True)."
)


class OtherReplies(FileExistsError):
    """A model did not reply as the one whose replies are saved."""


class _Stopped(OutOfCalls):
    """Because of a failure in another thread."""


class _Switch:
    """Stops the threads that share it at the first failure, which each of them then raises."""

    def __init__(self) -> None:
        self._off, self._cause = threading.Event(), list[Exception]()

    def close(self) -> None:
        self._off.set()

    @contextlib.contextmanager
    def failing_together(self) -> Iterator[None]:
        try:
            yield
        except _Stopped as stop:
            raise [*self._cause, stop][0] from None
        except Exception as error:
            self._cause.append(error)
            self.close()
            raise


class Budget(_Switch):
    """For a match, or for all those of a benchmark."""

    def __init__(self, max_calls: int | None, bar: tqdm) -> None:
        super().__init__()
        self._limit, self._spent, self._bar = max_calls or math.inf, 0, bar
        self._counting, self._ledgers = threading.Lock(), list["Ledger"]()
        # Chunks are on threads only so that they can wait side by side. They play one at a time,
        # since their agents' time is measured.
        self.playing = threading.Lock()

    def open_ledger(self, file: Path | None, trusting: bool) -> "Ledger":
        self._ledgers.append(ledger := Ledger(self, file, trusting))
        if self._off.is_set():
            ledger.close()
        return ledger

    def close(self) -> None:
        super().close()
        for ledger in self._ledgers:
            ledger.close()

    def discard_new_replies(self) -> None:
        for ledger in self._ledgers:
            ledger.discard_new_replies()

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


def _saved_replies(data: bytes, file: Path | None) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        try:
            saved = json.loads(line)
            version, key, reply = saved["format"], saved["key"], saved["reply"]
        except (ValueError, KeyError, TypeError):
            if _LINE_START.startswith(line.strip()[: len(_LINE_START)]):
                continue  # it is empty, or a kill cut it short: then that call is made again
            raise ValueError(
                f"line {number} of {file} is no saved reply: undo any edit, or remove that line"
            ) from None
        readable_format(version, str(file), FORMAT)
        yield str(key), str(reply)


class Ledger(_Switch, Meter):
    """The calls of one match. With the same replies its games repeat, so they can be caught up."""

    def __init__(self, budget: Budget, file: Path | None, trusting: bool) -> None:
        super().__init__()
        self.budget, self._file, self._trusting = budget, file, trusting
        data = file.read_bytes() if file and file.exists() else b""
        self._saved, self._old_size = dict(_saved_replies(data, file)), len(data)
        self._writing = threading.Lock()

    def spend(self) -> None:
        if self._off.is_set():
            raise _Stopped("the match has stopped")
        self.budget.spend()

    def sleep(self, seconds: float) -> None:
        self._off.wait(seconds)

    def _save(self, key: str, reply: str) -> None:
        if self._file:
            line = json.dumps({"format": FORMAT, "key": key, "reply": reply})
            with self._writing, self._file.open("a", encoding="ascii") as file:
                file.write(f"\n{line}")  # on a line of its own, even after a broken one

    def discard_new_replies(self) -> None:
        if self._file and self._old_size:
            os.truncate(self._file, self._old_size)
        elif self._file:
            self._file.unlink(missing_ok=True)

    def _reply(self, caller: Caller, key: str, prompt: str) -> str:
        if key not in self._saved:
            self._save(key, reply := caller(prompt, self))
            return reply
        if not self._trusting and caller(prompt, self) != self._saved[key]:
            raise OtherReplies(
                f"the model did not reply as in {self._file}. If it is another one, choose "
                f"another --out. If it only samples its replies, that is no fault. {REUSE}"
            )
        return self._saved[key]

    def route(self, entrant: int, games: Sequence[int]) -> Route:
        """For one entrant of a chunk, whose rows have the games of these numbers."""
        calls: collections.Counter[int] = collections.Counter()

        def reply_to(caller: Caller, row: int, prompt: str) -> str:
            calls[row] += 1
            key = f"{entrant} {games[row]} {calls[row]} {digest(prompt.encode())}"
            return self._reply(caller, key, prompt)

        return reply_to
