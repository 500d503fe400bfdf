"""Playing a snapshot's rating games without holding up its training."""

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import loky

from ..arena.workers import Inline, LocalWorkers, Workers

T = TypeVar("T")

_WORKER_START_SECONDS = 3.0


class Background:
    """Runs games on the run's workers. If it has none, it starts one as soon as that pays.

    Given no stack to keep such a worker on, it plays them in this process.
    """

    def __init__(self, workers: Workers, stack: contextlib.ExitStack | None) -> None:
        self._workers, self._stack, self._stalled = workers, stack, 0.0
        self._thread = ThreadPoolExecutor(1)  # it only waits for the workers
        if stack:
            stack.callback(self._thread.shutdown, wait=False)

    def submit(self, play: Callable[[Workers], T]) -> Future[T]:
        if not isinstance(self._workers.executor, Inline):
            return self._thread.submit(play, self._workers)
        if self._stack and self._stalled > _WORKER_START_SECONDS and loky.cpu_count() > 1:
            self._workers = Workers(self._stack.enter_context(LocalWorkers(1)), 4)
            return self.submit(play)
        started = time.monotonic()
        played = self._workers.executor.submit(play, self._workers)
        self._stalled += time.monotonic() - started
        return played
