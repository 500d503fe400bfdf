"""`compare`: a whole match, from entrants to results."""

import contextlib
from concurrent.futures import Executor
from typing import Any

import numpy as np

from potion_env import Rules
from potion_env._files import FilePath, write_json
from potion_env.rules import resolve

from . import statistics
from .match import Entrants, Match, enter
from .results import Results
from .table import play_chunk
from .workers import Store, open_executor, run_chunks


def compare(
    entrants: Entrants,
    games: int | None = None,
    *,
    rules: Rules | None = None,
    seed: int = 0,
    until_significant: bool = False,
    out: FilePath | None = None,
    records: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    allow_pickle: bool = False,
    progress: bool = False,
    **options: Any,
) -> Results:
    """Play agents against each other, on every deal in every seat rotation.

    Args:
        entrants: what `load` takes, agents, or functions of the game; as a list or a dict by name.
        games: for each line-up, 1,000 by default. With `until_significant`, the most to play.
        until_significant: stop once it is settled which of two entrants is better.
        out: a folder for the results, from which the same call resumes.
        records: keep the records of this many deals.
        workers: local processes, by default one per core; or else give an `executor`, or the
            address of a Dask `scheduler`. None of the three changes the results.
    """
    games = (20_000 if until_significant else 1000) if games is None else games
    chunk_games = 32 if until_significant else Match.chunk_games
    field = enter(entrants, allow_pickle)
    match = Match(field, resolve(rules, options, compare), games, seed, chunk_games, records)
    if len(field) < 2 or (until_significant and len(field) > 2):
        wanted = "exactly" if until_significant else "at least"
        raise ValueError(f"this match needs {wanted} two entrants, not {len(field)}")

    chunks, advantages = [], np.empty(0)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(open_executor(executor, workers, scheduler))
        store = None if out is None else Store(out, match)
        played = run_chunks(play_chunk, match, pool, store, progress)
        for chunk in stack.enter_context(contextlib.closing(played)):
            chunks.append(chunk)
            if until_significant:
                advantages = np.append(advantages, Results(match, [chunk])._advantages())
                if statistics.verdict(advantages):
                    break

    results = Results(match, chunks, until_significant)
    if store:
        write_json(store.folder / "results.json", results.to_dict())
        for number, record in enumerate(results.records):
            record.save(store.folder / "records" / f"game-{number}.json")
    return results
