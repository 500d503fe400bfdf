"""Running the seeds of an experiment at the same time, here or on a Dask cluster.

Each run gets a new process, since torch's generator and the CPU clock belong to a whole process.
"""

import concurrent.futures
import contextlib
import dataclasses
import itertools
import multiprocessing
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cloudpickle
from tqdm import tqdm

from potion_env.utils.files import PARTIAL

from ..arena.scheduling import WorkersLost, is_loss
from ..arena.workers import LocalWorkers, open_workers
from ..experiments.logs import RunLog
from ..user_code.names import look_in, noting_users_tracebacks

BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
_BEAT = 0.5  # seconds
_MISSED_BEATS = 240  # a network file system may show a change a minute late


@dataclasses.dataclass(frozen=True)
class _Caller:
    """The process that waits for the runs. Dask cannot stop a task, so they watch its pulse."""

    pulse: Path  # a file that it keeps touching
    folder: str  # its current one
    path: list[str]  # its `sys.path`

    def last_beat(self) -> int | None:
        with contextlib.suppress(FileNotFoundError):
            return self.pulse.stat().st_mtime_ns
        return None


def _as_in_caller(job: bytes, caller: _Caller) -> Any:
    os.chdir(caller.folder)
    sys.path += [entry for entry in caller.path if entry not in sys.path]
    look_in(caller.folder)
    with noting_users_tracebacks():
        return cloudpickle.loads(job)()


def _in_new_process(job: bytes, caller: _Caller) -> Any:
    if caller.last_beat() is None or not Path(caller.folder).is_dir():
        raise FileNotFoundError(
            f"a worker cannot see {caller.pulse.parent} or {caller.folder}: "
            "with --seeds, the cluster must share those folders, at the same paths"
        )
    # A daemon, such as a Dask worker, may have no children. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    with LocalWorkers(1) as process:
        future, beat, missed = process.submit(_as_in_caller, job, caller), None, 0
        while concurrent.futures.wait([future], _BEAT).not_done:
            before, beat = beat, caller.last_beat()
            missed = missed + 1 if beat == before else 0
            if beat is None or missed > _MISSED_BEATS:
                raise WorkersLost("the command that started this run has stopped")
        return future.result()


@contextlib.contextmanager
def _executor(at_once: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        with ThreadPoolExecutor(at_once) as threads:
            yield threads
    else:
        with open_workers(None, None, scheduler) as cluster:
            yield cluster.executor


def _progress(runs: list[Path]) -> float:
    """A log that is being replaced, or that Excel has open, must not stop the runs."""
    total = 0.0
    for run in runs:
        with contextlib.suppress(OSError, ValueError):
            total += RunLog.read(run).progress
    return total / len(runs)


def _results(futures: dict[Path, Future[Any]]) -> list[Any]:
    """One run's failure is raised only now, so that it has cost the others nothing."""
    errors = {run: error for run, future in futures.items() if (error := future.exception())}
    if not errors:
        return [future.result() for future in futures.values()]
    (run, error), *others = errors.items()
    if is_loss(error):
        error = WorkersLost(f"the worker that trained {run} was lost.")
    else:
        error.add_note(f"(That stopped {run}.)")
    for other, cause in others:
        error.add_note(f"{other} stopped too: {cause!r}")
    raise error


def run_side_by_side(
    jobs: Mapping[Path, Callable[[], Any]], at_once: int, scheduler: str | None, show: bool
) -> list[Any]:
    """The result of each run's job. The runs are in one folder, which the caller has claimed."""
    runs, waiting = list(jobs), ((run, cloudpickle.dumps(job)) for run, job in jobs.items())
    # By this name, the next claim removes the file if this process is killed.
    pulse = runs[0].parent.absolute() / f".pulse.{secrets.token_hex(4)}{PARTIAL}"
    caller = _Caller(pulse, str(Path.cwd()), sys.path)
    futures: dict[Path, Future[Any]] = {}
    with contextlib.ExitStack() as stack:
        executor = stack.enter_context(_executor(at_once, scheduler))
        stack.callback(pulse.unlink, missing_ok=True)
        bar = stack.enter_context(tqdm(total=1.0, bar_format=BAR, disable=not show, mininterval=2))
        for beat in itertools.count():
            pulse.touch()
            done = sum(future.done() for future in futures.values())
            for run, job in itertools.islice(waiting, at_once - (len(futures) - done)):
                futures[run] = executor.submit(_in_new_process, job, caller)
            if show and (beat % 10 == 0 or done == len(runs)):
                bar.set_postfix_str(f"{done} of {len(runs)} runs", refresh=False)
                bar.update(_progress(runs) - bar.n)
            if done == len(runs):
                break
            time.sleep(_BEAT)
    return _results(futures)
