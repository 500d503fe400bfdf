"""Running a match's chunks on an executor, and saying why it stopped if it does."""

import collections
import contextlib
import functools
import itertools
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from potion_env.envs.player import ShownGames

from ..loading import warm_up
from ..user_code import activity
from .chunk import Columns, EntrantError, Task, single_threaded
from .entrant import Entrant
from .match import Match
from .store import FAILURE, RESUME, Store
from .workers import Inline, LocalWorkers, Timed, Workers

T = TypeVar("T")

_SLOW_CALL = 60.0  # seconds in one call, after which an agent is named


class WorkersLost(RuntimeError):
    """A worker died, or the cluster went away."""


def _calls(executor: Executor) -> list[activity.Call]:
    return executor.calls() if isinstance(executor, LocalWorkers) else activity.in_this_process()


@contextlib.contextmanager
def _naming_slow_agents(executor: Executor, named: set[str]) -> Iterator[None]:
    """A hang looks like a slow search, so the agent is named once and the match goes on."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_SLOW_CALL / 10):
            for call in _calls(executor):
                if time.time() - call.started > _SLOW_CALL and call.name not in named:
                    named.add(call.name)
                    tqdm.write(*activity.describe([call]), file=sys.stderr)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def is_loss(error: BaseException) -> bool:
    """Whether it comes from the executor. Dask's errors have no base class in common."""
    from_dask = type(error).__module__.startswith("distributed.")
    return from_dask or isinstance(error, BrokenExecutor | CancelledError)


def _names(names: list[str]) -> str:
    return " or ".join(repr(name) for name in dict.fromkeys(names))


def _loss(error: Exception, executor: Executor, suspects: list[str]) -> str:
    if isinstance(executor, LocalWorkers):
        culprits = _names([call.name for call in executor.fatal_calls()])
        return "a worker was lost" + f" while it ran entrant {culprits}" * bool(culprits)
    if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
        return "a worker was lost" + f", perhaps to entrant {_names(suspects)}" * bool(suspects)
    return "the workers were lost: the cluster has shut down, or cannot be reached"


@contextlib.contextmanager
def explaining_stops(
    entrants: Sequence[Entrant], executor: Executor, store: Store | None
) -> Iterator[None]:
    suspects = [entrant.name for entrant in entrants if entrant.runs_users_code]
    try:
        yield
    except EntrantError as error:
        folder = store.folder if store else Path(tempfile.mkdtemp(prefix="potion-arena-"))
        error.path = folder / FAILURE
        error.record.save(error.path)
        if store and not error.illegal:
            error.add_note(RESUME)
        raise error from None
    except KeyboardInterrupt as stop:
        for note in activity.describe(_calls(executor)):
            stop.add_note(note)
        if suspects and not isinstance(executor, Inline | LocalWorkers | ThreadPoolExecutor):
            stop.add_note(f"If it hung, look at entrant {_names(suspects)}.")
        raise
    except Exception as error:
        if not is_loss(error):
            raise
        advice = f" {RESUME}" if store else ""
        raise WorkersLost(f"{_loss(error, executor, suspects)}.{advice}") from error


def _abandon(
    deals: range, future: Future[Timed[Columns]], executor: Executor, store: Store | None
) -> None:
    """Keep a chunk that is finished, and stop one that is not."""
    if not future.done():
        if not isinstance(executor, LocalWorkers):  # those are killed instead
            future.cancel()
    elif store and not future.cancelled() and future.exception() is None:
        with contextlib.suppress(OSError):  # which would hide why the match stopped
            store.write(deals, future.result().result)


def _run_single_threaded(task: Callable[[], T]) -> T:
    with single_threaded():
        return task()


def run_tasks(
    tasks: Sequence[Callable[[], T]], entrants: Sequence[Entrant], workers: Workers
) -> list[T]:
    """The results of tasks that are no match, though they use these entrants."""
    with explaining_stops(entrants, workers.executor, None), single_threaded():
        futures = [workers.submit(_run_single_threaded, task) for task in tasks]
        return [workers.collect(future) for future in futures]


def _compile_here(match: Match, progress: bool) -> None:
    """Cache the match's kernels before the workers start, or each would compile them."""
    ours = [entrant for entrant in match.entrants if not entrant.runs_users_code]
    bar = tqdm(ours, "compiling", unit=" agents", disable=not progress, leave=False, delay=2)
    with single_threaded(), warnings.catch_warnings(action="ignore"):  # the workers will warn
        batch = match.start(np.zeros(1, np.int64))
        ShownGames(batch).show(batch, batch.is_over, 0)
        batch.play(batch.random_actions())
        _ = batch.win_shares
        for entrant in bar:
            with contextlib.suppress(Exception):  # a worker will meet it too, and say whose it is
                warm_up(entrant.fresh_agent(), match.rules)


def run_chunks(
    task: Task,
    match: Match,
    workers: Workers,
    store: Store | None = None,
    progress: bool = False,
) -> Generator[Columns, None, None]:
    """Each chunk's result, in order, whichever worker finishes first."""
    executor, window, ledger = workers.executor, workers.window, None
    if workers.budget:
        saved_in = (store.replies, store.trusting) if store else (None, False)
        ledger = workers.budget.open_ledger(*saved_in)
        task = functools.partial(task, ledger=ledger)  # type: ignore[call-arg]
    waiting, games = match.chunks(), match.games_per_deal
    running: collections.deque[tuple[range, Columns | Future[Timed[Columns]]]]
    running = collections.deque()
    if isinstance(executor, LocalWorkers):
        _compile_here(match, progress)
    bar = tqdm(total=match.deals * games, unit=" games", disable=not progress, leave=False)
    try:
        with (
            explaining_stops(match.entrants, executor, store),
            _naming_slow_agents(executor, workers.named_slow),
            single_threaded(),  # here too, or chunks on threads would restore each other's limits
            bar,
        ):
            if store:
                store.verify(task, workers)
            while True:
                for deals in itertools.islice(waiting, window - len(running)):
                    saved = store.read(deals) if store else None
                    result = saved or workers.submit(task, match.for_chunk(deals), deals)
                    running.append((deals, result))
                if not running:
                    return
                deals, result = running[0]
                if isinstance(result, Future):
                    result = workers.collect(result)
                    if store:
                        store.write(deals, result)
                elif store:
                    store.count_reused(deals)
                running.popleft()
                bar.update(len(deals) * games)
                yield result
    finally:
        if ledger:
            ledger.close()
            if not isinstance(sys.exception(), KeyboardInterrupt):  # a call may hang
                wait(
                    [each for _, each in running if isinstance(each, Future) and not each.cancel()]
                )
        for deals, result in running:
            if isinstance(result, Future):
                _abandon(deals, result, executor, store)
