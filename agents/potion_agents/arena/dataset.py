"""`dataset`: every decision of a match, as Parquet."""

import json
import shutil
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from potion_env import Rules
from potion_env.tasks import GivenStarts
from potion_env.utils.files import FilePath, replacing
from potion_env.utils.memory import require_memory

from ..extras import needs_extra
from ..outputs import claim_file
from .chunk import Columns
from .decisions import play_decisions, rows_of
from .entrant import Entrants, enter, same_agents
from .match import Match
from .scheduling import run_chunks
from .starts import rules_and_starts
from .store import Store, may_reuse_unverified
from .workers import open_workers

FORMAT = 2
METADATA_KEY = "potion-env"
_CHUNK_GAMES = 32  # with the executor's window, this bounds the memory in use
_SEAT_BYTES = 600_000  # of decisions, for one seat of one game, with the copies that are made


def _require_new(path: Path) -> None:
    if path.exists():
        raise FileExistsError(f"{path} already exists: choose a new name, or remove it")


def dataset(
    entrants: Entrants,
    out: FilePath,
    games: int = 1000,
    *,
    rules: Rules | None = None,
    starts: GivenStarts | None = None,
    seed: int = 0,
    reuse_unverified: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = False,
    **options: Any,
) -> int:
    """Write a row for each decision of a match to Parquet, and return the number of rows.

    It writes a chunk at a time, so memory stays bounded, and keeps finished ones in `out.parts`
    until the end. If two entrants play a deal alike, that game is written once.

    Args:
        entrants: as for `compare`. A lone entrant plays itself.
        out: a new file. An interrupted call resumes.
        games, rules, starts, seed, reuse_unverified, options: as for `compare`.
        workers, executor, scheduler, allow_pickle, allow_import, progress: likewise.
    """
    with needs_extra("data"):
        import pyarrow as pa  # noqa: PLC0415
        import pyarrow.parquet as pq  # noqa: PLC0415
    path = Path(out).expanduser()
    _require_new(path)
    rules, reader = rules_and_starts(rules, starts, seed, options, dataset)
    trusting = may_reuse_unverified(reuse_unverified, out)
    entered = enter(entrants, allow_pickle, allow_import)
    match = Match(entered, rules, games, seed, _CHUNK_GAMES, same_as=same_agents(entered))
    match = match.starting_from(reader)
    if not match.entrants:
        raise ValueError("a dataset needs at least one entrant")
    size = match.games_per_deal * rules.players * _SEAT_BYTES
    require_memory(size, f"one deal's {match.games_per_deal:,} games", "use fewer entrants")
    names = pa.array([entrant.name for entrant in match.entrants])
    metadata = {METADATA_KEY: json.dumps({"format": FORMAT} | match.to_dict())}

    def column(key: str, values: NDArray[Any]) -> Any:
        if values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        return names.take(values) if key == "entrant" else values

    def write(chunks: Iterator[Columns], file: BinaryIO) -> int:
        rows, writer = 0, None
        with ExitStack() as stack:
            for chunk in (rows_of(match, played) for played in chunks):
                table = pa.table({key: column(key, chunk[key]) for key in chunk}, metadata=metadata)
                writer = writer or stack.enter_context(
                    pq.ParquetWriter(file, table.schema, compression="zstd")
                )
                writer.write_table(table)
                rows += len(table)
        return rows

    store = Store(path.with_name(f"{path.name}.parts"), match, trusting)
    with open_workers(executor, workers, scheduler) as opened, claim_file(path):
        _require_new(path)  # again: another run may have finished it since
        with (
            store.claimed(),
            closing(run_chunks(play_decisions, match, opened, store, progress)) as chunks,
            replacing(path) as partial,
            partial.open("wb") as file,  # pyarrow would take some paths for URIs
        ):
            rows = write(chunks, file)
        shutil.rmtree(store.folder)
    return rows
