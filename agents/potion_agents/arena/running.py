"""`compare`: a whole match, from entrants to results."""

import contextlib
from concurrent.futures import Executor
from typing import Any

import numpy as np

from potion_env import Rules
from potion_env.tasks import GivenStarts
from potion_env.utils.checks import brief, suggest
from potion_env.utils.files import FilePath, write_json
from potion_env.utils.memory import require_memory

from . import statistics
from .chunk import play_chunk
from .entrant import Entrants, enter, same_agents
from .hosting import workers_for
from .match import Match
from .results import Results
from .scheduling import run_chunks
from .starts import rules_and_starts
from .store import Store, may_reuse_unverified

_SEAT_BYTES = 200  # of results, for one seat of one game, with the copies that are made of them
_RECORD_BYTES = 40_000


def require_room(rules: Rules, games: int, recorded: int = 0) -> None:
    size = games * rules.players * _SEAT_BYTES + recorded * _RECORD_BYTES
    require_memory(size, f"the results of {games:,} games", "play or record fewer")


def compare(
    entrants: Entrants,
    games: int | None = None,
    *,
    rules: Rules | None = None,
    starts: GivenStarts | None = None,
    seed: int = 0,
    until_significant: bool = False,
    anchor: str | None = None,
    out: FilePath | None = None,
    reuse_unverified: bool = False,
    max_calls: int | None = None,
    records: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = False,
    **options: Any,
) -> Results:
    """Play agents against each other, on every deal in every seat rotation.

    All starts are held in memory, at up to 10 kB each, and `until_significant` takes at most one.
    `max_calls` counts failed calls too.

    Args:
        entrants: what `load` takes, agents, or functions of the game; as a list or a dict by name.
            `run@all` stands for every snapshot of a run.
        games: for each line-up, 1,000 by default. With `until_significant`, the most to play.
        rules: the options; by default the base game for two, or those of the starts.
        starts: positions to play from, as for `GameBatch`. `games` is rounded up so that each gets
            as many, and the start is the unit of the intervals. A function makes one for each deal.
        seed: of the deals, and of the agents.
        until_significant: whether to stop once it is settled which of two entrants is better.
        anchor: the name of the entrant that is rated 0. By default the ratings have mean 0.
        out: a folder for the results, from which the same call resumes.
        reuse_unverified: whether to take the saved games of your own agents on trust. Otherwise
            some are played again, and must come out the same.
        max_calls: raise `OutOfCalls` once text agents have made so many calls. It needs `out`.
        records: keep the records of this many deals.
        workers, executor, scheduler: where to play: on so many local processes (by default one for
            each core, or with a `TextAgent` only this one), on an `Executor`, or on the Dask
            cluster at an address. The results are the same on all.
        allow_pickle: whether an entrant may be a Stable-Baselines3 zip, which can run code.
        allow_import: whether a weights file may have the module of its own network imported.
        progress: whether to show a progress bar.
        options: any option of `Rules`.
    """
    games = (20_000 if until_significant else 1000) if games is None else games
    chunk_games = 32 if until_significant else Match.chunk_games
    trusting = may_reuse_unverified(reuse_unverified, out)
    entered = enter(entrants, allow_pickle, allow_import)
    rules, reader = rules_and_starts(rules, starts, seed, options, compare)
    if until_significant and reader and reader.count != 1:
        raise ValueError("until_significant takes at most one start: it would leave some unplayed")
    match = Match(entered, rules, games, seed, chunk_games, records, same_agents(entered))
    match = match.starting_from(reader)
    if len(entered) < 2 or (until_significant and len(entered) > 2):
        wanted = "exactly" if until_significant else "at least"
        raise ValueError(f"this match needs {wanted} two entrants, not {len(entered)}")
    names = [entrant.name for entrant in entered]
    if anchor is not None and anchor not in names:
        raise ValueError(f"the anchor {brief(anchor)} is no entrant {suggest(anchor, names)}")
    per_deal = match.games_per_deal
    deals = 1 if until_significant else match.deals  # the test settles within about 20,000 games
    require_room(match.rules, deals * per_deal, min(deals, match.recorded_deals) * per_deal)

    chunks, advantages = [], np.empty(0)
    with contextlib.ExitStack() as stack:
        opened = stack.enter_context(
            workers_for(
                match, executor, workers, scheduler,
                useful=match.useful_workers, max_calls=max_calls, out=out, progress=progress,
                sequential=until_significant,
            )
        )  # fmt: skip
        store = None if out is None else Store(out, match, trusting)
        if store:
            stack.enter_context(store.claimed())
        with contextlib.closing(run_chunks(play_chunk, match, opened, store, progress)) as played:
            for chunk in played:
                chunks.append(chunk)
                if until_significant:
                    advantages = np.append(advantages, Results(match, [chunk])._advantages())
                    if statistics.verdict(advantages):
                        break

        reused, zero = store.reused if store else 0, None if anchor is None else names.index(anchor)
        results = Results(match, chunks, until_significant, reused, zero)
        if store:
            write_json(store.folder / "results.json", results.to_dict())
            for number, saved in enumerate(results._saved_records()):
                path = store.folder / "records" / f"game-{number}.json"
                write_json(path, saved, indent=None)
    return results
