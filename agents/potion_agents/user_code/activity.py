"""Which user's agent is running just now, so that one that hangs or crashes can be named."""

import contextlib
import mmap
import os
import struct
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Call(NamedTuple):
    name: str
    started: float


_CALL = struct.Struct("d400s")
_calls: dict[int, Call] = {}  # by thread
_published: mmap.mmap | None = None


def publish_in(folder: Path) -> None:
    """In a worker: keep its call in a file too, which the parent can read even after a crash."""
    global _published
    with (folder / str(os.getpid())).open("w+b") as file:
        file.truncate(_CALL.size)
        _published = mmap.mmap(file.fileno(), _CALL.size)


def published(folder: Path, process: int) -> Call | None:
    with contextlib.suppress(OSError, struct.error):  # the worker is still starting
        started, name = _CALL.unpack((folder / str(process)).read_bytes())
        return Call(name.rstrip(b"\0").decode(errors="replace"), started) if started else None
    return None


def _publish(call: Call) -> None:
    if _published is not None:
        _CALL.pack_into(_published, 0, call.started, call.name.encode(errors="replace"))


def in_this_process() -> list[Call]:
    return list(_calls.values())


def describe(calls: Iterable[Call]) -> list[str]:
    """A sentence for each agent, about its longest call."""
    earliest = dict(sorted(calls, key=lambda call: -call.started))
    return [
        f"The agent {name!r} has been busy with one call for {time.time() - started:.1f} s."
        for name, started in earliest.items()
    ]


@contextlib.contextmanager
def running(name: str) -> Iterator[None]:
    """Around a call into an agent."""
    call = _calls[threading.get_ident()] = Call(name, time.time())
    _publish(call)
    try:
        yield
    except KeyboardInterrupt as stop:
        stop.add_note(*describe([call]))
        raise
    finally:
        _calls.pop(threading.get_ident(), None)
        _publish(Call("", 0))
