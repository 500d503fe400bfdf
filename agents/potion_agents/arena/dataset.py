"""`dataset`: every decision of a match, as Parquet."""

import json
import shutil
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch, Rules
from potion_env._files import FilePath, replacing
from potion_env.rules import resolve

from ..extras import needs_extra
from .match import Entrants, Match, enter
from .table import Columns, Table
from .workers import Store, open_executor, run_chunks

FORMAT = 1
_CHUNK_GAMES = 32  # with the executor's window, this bounds the memory in use


def _decisions(match: Match, deals: range) -> Columns:
    steps: list[tuple[NDArray[Any], ...]] = []

    def watch(batch: GameBatch, actions: NDArray[np.int64], moving: NDArray[np.bool_]) -> None:
        games = batch.take(moving)
        seen = games.current_player, games.observe(), games.action_mask()
        steps.append((moving.nonzero()[0], np.full(len(games), len(steps)), actions[moving], *seen))

    table = Table(match, deals)
    table.play(watch)
    columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    rows, step, action, seat, observation, mask = (column[order] for column in columns)
    shares, players = table.shares, match.rules.players
    outcomes = (shares * players - shares.sum(axis=1, keepdims=True)) / (players - 1)
    return {
        "game": table.number[rows],
        "step": step.astype(np.int32),
        "seat": seat.astype(np.int8),
        "entrant": table.seating[rows, seat].astype(np.int16),
        "observation": observation,
        "mask": mask,
        "action": action.astype(np.int16),
        "outcome": outcomes[rows, seat].astype(np.float32),
        "score": table.batch.scores[rows, seat],
    }


def dataset(
    entrants: Entrants,
    out: FilePath,
    games: int = 1000,
    *,
    rules: Rules | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    allow_pickle: bool = False,
    progress: bool = False,
    **options: Any,
) -> int:
    """Write a row for each decision to a new Parquet file; return the number of rows.

    One entrant plays itself. The arguments are those of `compare`, and an interrupted call resumes.
    """
    with needs_extra("data"):
        import pyarrow as pa  # noqa: PLC0415
        import pyarrow.parquet as pq  # noqa: PLC0415
    path = Path(out).expanduser()
    if path.exists():
        raise FileExistsError(f"{out} already exists: choose a new name, or remove it")
    rules = resolve(rules, options, dataset)
    match = Match(enter(entrants, allow_pickle), rules, games, seed, _CHUNK_GAMES)
    if not match.entrants:
        raise ValueError("a dataset needs at least one entrant")
    names = pa.array([entrant.name for entrant in match.entrants])
    metadata = {"potion-env": json.dumps({"format": FORMAT} | match.to_dict())}

    def column(key: str, values: NDArray[Any]) -> Any:
        if values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        return names.take(values) if key == "entrant" else values

    rows = 0
    with replacing(path) as partial, ExitStack() as stack:
        pool, writer = stack.enter_context(open_executor(executor, workers, scheduler)), None
        store = Store(path.with_name(f"{path.name}.parts"), match)
        for chunk in run_chunks(_decisions, match, pool, store, progress):
            table = pa.table({key: column(key, chunk[key]) for key in chunk}, metadata=metadata)
            writer = writer or stack.enter_context(
                pq.ParquetWriter(partial, table.schema, compression="zstd")
            )
            writer.write_table(table)
            rows += len(table)
    shutil.rmtree(store.folder)
    return rows
