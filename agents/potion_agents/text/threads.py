"""Waiting for other threads, so that Ctrl-C still works."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from typing import Any, TypeVar

T = TypeVar("T")


def result_of(future: Future[T]) -> T:
    """A Ctrl-C may not wake the main thread from an endless wait, so that one waits in steps."""
    while threading.current_thread() is threading.main_thread() and not future.done():
        wait([future], timeout=0.2)
    return future.result()


class CallThreads(Executor):
    """Python waits at exit for a `ThreadPoolExecutor`, even if a call hangs, but not for these.

    However the `with` ends, no more tasks start. Those that run are waited for, since their calls
    are paid for already; but not after Ctrl-C.
    """

    def __init__(self, count: int) -> None:
        self._count, self._threads, self._closed = count, list[threading.Thread](), False
        self._tasks: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
        self._tasks, self._changing = queue.SimpleQueue(), threading.Lock()

    def _work(self) -> None:
        for future, task in iter(self._tasks.get, None):
            if self._closed:
                future.cancel()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except BaseException as error:
                    future.set_exception(error)

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with self._changing:
            if self._closed:
                raise RuntimeError("the threads have been closed")
            self._tasks.put((future := Future[Any](), lambda: task(*args, **kwargs)))
            if len(self._threads) < self._count:
                self._threads.append(threading.Thread(target=self._work, daemon=True))
                self._threads[-1].start()
        return future

    def results(self, task: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """As `map` gives them."""
        return map(result_of, [self.submit(task, item) for item in items])

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        with self._changing:
            self._closed = True
        for _thread in self._threads:
            self._tasks.put(None)
        for thread in self._threads if kind is not KeyboardInterrupt else ():
            thread.join()
