"""Where chunks are played: in this process, in local workers, or on a Dask cluster."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import shutil
import signal
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any, Generic, TypeVar

import loky
import psutil
from tqdm import tqdm

from potion_env.engine.api import seconds_compiling
from potion_env.utils.checks import whole
from potion_env.utils.memory import processes_that_fit, require_memory

from ..extras import needs_extra
from ..text.threads import result_of
from ..user_code import activity
from ..user_code.names import noting_users_tracebacks
from .calls import Budget

T = TypeVar("T")

_PROCESS = uuid.uuid4()  # process ids repeat between machines
_WORKER_BYTES = 150_000_000
_KILLED_BY_LOKY = 15 if psutil.WINDOWS else -signal.SIGKILL  # as an exit code


@dataclasses.dataclass(frozen=True)
class Timed(Generic[T]):
    result: T
    cpu_seconds: float
    process: uuid.UUID


def _timed(task: Callable[..., T], *args: Any) -> Timed[T]:
    started = time.thread_time() - seconds_compiling()
    with noting_users_tracebacks():
        return Timed(task(*args), time.thread_time() - seconds_compiling() - started, _PROCESS)


@dataclasses.dataclass
class Workers:
    executor: Executor
    window: int  # how many chunks it is given at a time
    cpu_seconds: float = 0.0  # of the collected tasks that ran in other processes
    budget: Budget | None = None  # if text agents play in this process
    named_slow: set[str] = dataclasses.field(default_factory=set)  # agents, so it is said once

    def submit(self, task: Callable[..., T], *args: Any) -> Future[Timed[T]]:
        return self.executor.submit(_timed, task, *args)

    def collect(self, future: Future[Timed[T]]) -> T:
        timed = result_of(future)
        self.cpu_seconds += timed.cpu_seconds * (timed.process != _PROCESS)
        return timed.result


class Inline(Executor):
    """Runs each task when it is submitted."""

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(task(*args, **kwargs))
        return future


def _end_with(parent: int, folder: Path) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _start_worker(parent: int, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops us
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()
    activity.publish_in(folder)
    # Even a hidden bar would make a semaphore, which a killed worker leaks with a warning.
    tqdm.set_lock(threading.RLock())


class LocalWorkers(Executor):
    """Processes that end with this one, and show which agent they are running."""

    def __init__(self, count: int) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="potion-workers-"))
        self._processes: dict[int, Any] = {}  # loky forgets them when one is lost
        # Unlike multiprocessing, loky can send agents that were defined in a notebook.
        self._pool = loky.ProcessPoolExecutor(
            count, initializer=_start_worker, initargs=(os.getpid(), self._folder)
        )

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = self._pool.submit(task, *args, **kwargs)
        self._processes = self._processes | dict(self._pool._processes)
        return future

    def _calls_in(self, processes: list[int]) -> list[activity.Call]:
        return [call for each in processes if (call := activity.published(self._folder, each))]

    def calls(self) -> list[activity.Call]:
        return self._calls_in(list(self._processes))

    def fatal_calls(self) -> list[activity.Call]:
        """Those that were running in a lost worker. loky then kills the others."""
        self._pool.shutdown(kill_workers=True)
        processes = self._processes.items()
        lost = [pid for pid, each in processes if each.exitcode not in (0, _KILLED_BY_LOKY)]
        return self._calls_in(lost) if lost else self.calls()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(kill_workers=True)
        shutil.rmtree(self._folder, ignore_errors=True)


@dataclasses.dataclass
class _Cluster(Executor):
    """Dask's own executor fails, or hangs, if a worker goes while its result is fetched."""

    client: Any

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        remote = self.client.submit(task, *args, pure=False, **kwargs)

        async def outcome() -> Any:
            return await remote

        return asyncio.run_coroutine_threadsafe(outcome(), self.client.loop.asyncio_loop)


@contextlib.contextmanager
def _dask_client(scheduler: str) -> Iterator[Any]:
    with needs_extra("dask"):
        from distributed import Client  # noqa: PLC0415

    def drop(record: logging.LogRecord) -> bool:
        return False  # Dask plays a lost chunk again, and we report a lost cluster in one line

    log = logging.getLogger("distributed.client")
    log.addFilter(drop)
    try:
        with Client(scheduler, timeout="10s", set_as_default=False) as client:  # type: ignore[no-untyped-call]
            yield client
    finally:
        log.removeFilter(drop)


@contextlib.contextmanager
def open_workers(
    executor: Executor | None, workers: int | None, scheduler: str | None, useful: int | None = None
) -> Iterator[Workers]:
    """`useful` is the most local processes that the job has work for."""
    count = loky.cpu_count() if workers is None else whole(workers, "workers", 1, 100_000)
    if executor is not None and scheduler is not None:
        raise ValueError("give an executor or a scheduler, not both")
    if executor is not None:
        yield Workers(executor, 4 * count)
    elif scheduler is not None:
        with _dask_client(scheduler) as client:
            threads = sum(client.nthreads().values())
            yield Workers(_Cluster(client), 4 * max(count, threads))
    else:
        if workers is None:
            count = processes_that_fit(_WORKER_BYTES, count)
        elif count > 1:  # by the number asked for, so that the answer does not depend on the job
            require_memory(_WORKER_BYTES, f"{count:,} workers", "use fewer", processes=count)
        if (count := min(count, useful or count)) == 1:
            yield Workers(Inline(), 1)
        else:
            with LocalWorkers(count) as processes:
                yield Workers(processes, 4 * count)
