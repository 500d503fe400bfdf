"""What a user sees of compiling: a notice, progress in a terminal, and a Ctrl-C that works."""

import contextlib
import functools
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from tqdm import tqdm

# numba compiles on one thread at a time.
_bars: list[Any] = []
_compiled = 0  # kernels, in this process
_cpu_seconds = 0.0  # that they took
_held: list[Callable[[], object]] = []  # the handlers of signals that have come


@functools.cache
def _announce() -> None:
    notice = "potion-env: compiling kernels; later runs load them from a cache."
    tqdm.write(notice, file=sys.stderr, nolock=True)  # above any progress bar


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    """Around the compilation of an entry. Workers are quiet."""
    global _cpu_seconds
    before, started = _cpu_seconds, time.thread_time()
    with contextlib.ExitStack() as stack:
        if sys.stderr and multiprocessing.parent_process() is None:
            _announce()
            if sys.stderr.isatty():
                line = "compiling {desc} (kernels so far: {n})"
                bar = tqdm(desc=name, initial=_compiled, bar_format=line, leave=False)
                _bars.append(stack.enter_context(bar))
                stack.callback(_bars.pop)
        yield
    _cpu_seconds = before + time.thread_time() - started  # an inner entry is not counted twice


def seconds_compiling() -> float:
    """CPU time in this process so far, to be left out of any measure of a job's cost."""
    return _cpu_seconds


def _handle_held_signals() -> None:
    while _held and threading.current_thread() is threading.main_thread():
        _held.pop()()


@contextlib.contextmanager
def holding_signals() -> Iterator[None]:
    """Handle Ctrl-C and the like only between kernels. Inside LLVM it is lost, or it crashes."""

    def hold(handler: Callable[..., object], *details: Any) -> None:
        _held.append(functools.partial(handler, *details))

    with contextlib.ExitStack() as stack:
        stack.callback(_handle_held_signals)
        may_handle = threading.current_thread() is threading.main_thread()
        for number in (signal.SIGINT, signal.SIGTERM) if may_handle else ():
            if callable(handler := signal.getsignal(number)):
                signal.signal(number, functools.partial(hold, handler))
                stack.callback(signal.signal, number, handler)
        yield


def finish_kernel() -> None:
    global _compiled
    _compiled += 1
    if _bars:
        _bars[-1].update()
    _handle_held_signals()
