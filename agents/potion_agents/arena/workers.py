"""Running a match's chunks on an executor, and keeping finished ones on disk."""

import collections
import contextlib
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from pathlib import Path
from typing import Any

import loky
import numpy as np
from tqdm import tqdm

from potion_env._checks import readable_format, whole
from potion_env._files import FilePath, read_json, replacing, write_json

from ..extras import needs_extra
from .match import Match
from .table import Columns, EntrantError

FORMAT = 1
_MATCH, _FAILURE = "match.json", "failure.json"


class Store:
    """A folder of finished chunks. Each is written whole, so a run can stop at any moment."""

    def __init__(self, folder: FilePath, match: Match) -> None:
        self.folder = Path(folder).expanduser()
        path, settings = self.folder / _MATCH, {"format": FORMAT} | match.to_dict()
        if not path.exists():
            if self.folder.is_file() or any(f.name != _FAILURE for f in self.folder.glob("[!.]*")):
                raise FileExistsError(f"{folder} holds other files: choose a new or empty folder")
            write_json(path, settings)
        saved = read_json(path)
        readable_format(saved.get("format") if isinstance(saved, dict) else None, str(path), FORMAT)
        if changed := [key for key in settings if settings[key] != saved.get(key)]:
            raise FileExistsError(
                f"{folder} holds a run with other {' and '.join(changed)}: "
                "repeat its command to resume it, or remove it, or choose another --out"
            )

    def release_if_empty(self) -> None:
        """A match that stops before any chunk is done leaves the folder free for another."""
        if not (self.folder / "chunks").exists():
            (self.folder / _MATCH).unlink(missing_ok=True)

    def _path(self, deals: range) -> Path:
        return self.folder / "chunks" / f"{deals.start:09}-{deals.stop:09}.npz"

    def read(self, deals: range) -> Columns | None:
        """None if the chunk is missing or damaged: playing it again gives the same games."""
        try:
            with self._path(deals).open("rb") as file:
                return dict(np.load(file, allow_pickle=False))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            return None

    def write(self, deals: range, columns: Columns) -> None:
        with replacing(self._path(deals)) as partial, partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **columns)


class _Inline(Executor):
    """Runs each task when it is submitted."""

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(task(*args, **kwargs))
        return future


@contextlib.contextmanager
def open_executor(
    executor: Executor | None, workers: int | None, scheduler: str | None
) -> Iterator[tuple[Executor, int]]:
    """The executor to use, and how many chunks to keep in its hands."""
    count = loky.cpu_count() if workers is None else whole(workers, "workers", 1, 100_000)
    if executor is not None and scheduler is not None:
        raise ValueError("give an executor or a scheduler, not both")
    if executor is not None:
        yield executor, 4 * count
    elif scheduler is not None:
        with needs_extra("dask"):
            from distributed import Client  # noqa: PLC0415
        with Client(scheduler, timeout="10s", set_as_default=False) as client:  # type: ignore[no-untyped-call]
            yield client.get_executor(pure=False), 4 * max(count, sum(client.nthreads().values()))
    elif count == 1:
        yield _Inline(), 1
    else:
        # Unlike multiprocessing, loky can send agents that were defined in a notebook.
        pool = loky.ProcessPoolExecutor(count)
        try:
            yield pool, 4 * count
        finally:
            pool.shutdown(kill_workers=True)


def _save_failure(error: EntrantError, store: Store | None) -> None:
    folder = store.folder if store else Path(tempfile.mkdtemp(prefix="potion-arena-"))
    error.path = folder / _FAILURE
    error.record.save(error.path)


def run_chunks(
    task: Callable[[Match, range], Columns],
    match: Match,
    pool: tuple[Executor, int],
    store: Store | None = None,
    progress: bool = False,
) -> Generator[Columns, None, None]:
    """Each chunk's result, in order, whichever worker finishes first."""
    executor, window = pool
    waiting, games = collections.deque(match.chunks), len(match.seatings)
    running: collections.deque[tuple[range, Columns | Future[Columns]]] = collections.deque()
    try:
        with tqdm(
            total=match.deals * games, unit=" games", disable=not progress, leave=False
        ) as bar:
            while waiting or running:
                while waiting and len(running) < window:
                    deals = waiting.popleft()
                    saved = store.read(deals) if store else None
                    running.append((deals, saved or executor.submit(task, match, deals)))
                deals, result = running.popleft()
                if isinstance(result, Future):
                    result = result.result()
                    if store:
                        store.write(deals, result)
                bar.update(len(deals) * games)
                yield result
    except EntrantError as error:
        _save_failure(error, store)
        raise error from None
    except BrokenExecutor as error:
        advice = "repeat the command to resume" if store else "with --out, a run can resume"
        raise RuntimeError(f"a worker was lost; {advice}") from error
    finally:
        for deals, result in running:
            if isinstance(result, Future) and store and result.done() and not result.exception():
                store.write(deals, result.result())
            elif isinstance(result, Future) and not isinstance(executor, loky.ProcessPoolExecutor):
                result.cancel()  # our own pool is killed instead
        if store:
            store.release_if_empty()
