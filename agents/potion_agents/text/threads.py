"""Threads for calls. Python waits at exit for a `ThreadPoolExecutor`'s, even if a call hangs."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


class CallThreads(Executor):
    """However its `with` ends, no more tasks start. Those that run are waited for, since their
    calls are paid for already; but not after Ctrl-C."""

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

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        with self._changing:
            self._closed = True
        for _thread in self._threads:
            self._tasks.put(None)
        for thread in self._threads if kind is not KeyboardInterrupt else ():
            thread.join()
