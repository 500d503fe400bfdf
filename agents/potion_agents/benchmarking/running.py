"""`benchmark`: the suite's tasks as matches of the arena."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from potion_env import Rules
from potion_env.utils.checks import choice, flag, listed, tidy
from potion_env.utils.files import FilePath, read_stored, write_json

from ..arena.chunk import Columns, EntrantError, joined, play_chunk, reply_counts, single_threaded
from ..arena.entrant import Entrant, enter, enter_one
from ..arena.hosting import workers_for
from ..arena.match import Match
from ..arena.results import Results
from ..arena.scheduling import run_chunks
from ..arena.statistics import Estimate, rate_interval
from ..arena.store import Store, may_reuse_unverified
from ..arena.workers import Inline, Workers
from ..models.weights import WrongVariant
from ..outputs import claim_folder, require_empty
from ..text.threads import CallThreads
from . import suite
from .puzzles import PuzzleMatch, given_away
from .scores import FORMAT, Scores

_AGENT = "the agent"  # its name in the matches, which no opponent has
_UNLIMITED = (
    "This plays {:,} games, and a game can take dozens of calls. "
    "--dry-run estimates them, and --max-calls sets a limit."
)

Judge = Callable[[Match, list[Columns]], dict[str, Any]]


def _in_percent(rate: Estimate) -> dict[str, float]:
    return {key: 100 * float(value) for key, value in rate._asdict().items()}


def _judge_games(match: Match, chunks: list[Columns]) -> dict[str, Any]:
    summary = Results(match, chunks).to_dict()["entrants"][0]
    score = _in_percent(Estimate(**summary["win_rate"]))
    return {"score": score, "margin": summary["margin"], "ms_per_turn": summary["ms_per_turn"]}


def _judge_puzzles(match: Match, chunks: list[Columns]) -> dict[str, Any]:
    points, shares = given_away(joined(chunks))
    return {
        "score": _in_percent(rate_interval(1 - shares)),
        "solved": int((points == 0).sum()),
        "points_given_away": float(points.mean()),
    }


class Entry(NamedTuple):
    """A task of the suite, for one agent."""

    part: str
    name: str
    match: Match
    judge: Judge

    @property
    def key(self) -> str:
        """Its name for a folder, or for a command line."""
        return _key_of(self.name)

    @property
    def games(self) -> int:
        return self.match.deals * self.match.games_per_deal


def _key_of(name: str) -> str:
    return re.sub(r"\W+", "-", tidy(name))


def matches_of(agent: Entrant, quick: bool) -> list[Entry]:
    found, chunk = [], suite.QUICK_CHUNK_GAMES if quick else suite.CHUNK_GAMES
    for seed, task in enumerate(suite.TASKS, suite.SEED):
        pair = enter({_AGENT: agent, task.opponent: Entrant.built_in(task.opponent)})
        games = task.games // suite.QUICK if quick else task.games
        match = Match(pair, task.rules(), games, seed, chunk)
        found.append(Entry(task.part, task.name, match, _judge_games))
    count, seed = suite.QUICK_PUZZLES if quick else suite.PUZZLES, suite.SEED + len(found)
    puzzles = PuzzleMatch(enter({_AGENT: agent}), Rules(), count, seed, chunk)
    return [*found, Entry("puzzles", "last turns", puzzles, _judge_puzzles)]


def chosen(entries: list[Entry], tasks: str | Sequence[str] | None) -> list[Entry]:
    """Those that are named, or whose part is."""
    if tasks is None:
        return entries
    valid = [*suite.WEIGHTS, *(entry.key for entry in entries)]
    names = [tasks] if isinstance(tasks, str) else listed(tasks, "tasks", 1000, 1)
    keys = {choice(_key_of(str(name)), "tasks", valid) for name in names}
    return [entry for entry in entries if keys & {entry.part, entry.key}]


def _attempt(match: Match, judge: Judge, workers: Workers, store: Store | None) -> dict[str, Any]:
    try:
        with store.claimed() if store else contextlib.nullcontext():
            chunks = list(run_chunks(play_chunk, match, workers, store))
            return judge(match, chunks) | reply_counts(joined(chunks), 0)
    except WrongVariant as error:
        cause = str(error)
    except EntrantError as error:
        if error.entrant != _AGENT or not error.illegal:  # an outage, say, is no result
            raise
        cause = f"{error.cause.splitlines()[-1]} (see {error.path})"
    return {"score": _in_percent(Estimate(0, 0, 0)), "refused": cause}


@contextlib.contextmanager
def _results(
    entries: list[Entry], workers: Workers, stores: dict[str, Store]
) -> Iterator[Iterator[dict[str, Any]]]:
    """Each task's, in order."""

    def result(entry: Entry) -> dict[str, Any]:
        task = {"name": entry.name, "part": entry.part, "games": entry.games}
        return task | _attempt(entry.match, entry.judge, workers, stores.get(entry.key))

    if not (budget := workers.budget) or isinstance(workers.executor, Inline):
        yield map(result, entries)
        return
    # One task has too few games to keep many calls in flight.
    with (
        single_threaded(),
        CallThreads(len(entries)) as threads,
        contextlib.closing(budget),
    ):
        yield threads.results(budget.failing_together()(result), entries)


def _require_own(folder: Path, wanted: dict[str, Any]) -> None:
    """A folder is for one suite. Each task's store checks that it is also for one agent."""
    file = folder / "benchmark.json"
    if not file.exists():
        require_empty(folder)
    elif (saved := read_stored(file, FORMAT)) != wanted:
        held = f"suite {saved.get('suite')}" + ", quick" * bool(saved.get("quick"))
        raise FileExistsError(f"{folder} holds a run of {held}: choose another --out")


def benchmark(
    agent: Any,
    *,
    quick: bool = False,
    tasks: str | Sequence[str] | None = None,
    out: FilePath | None = None,
    reuse_unverified: bool = False,
    max_calls: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = False,
) -> Scores:
    """Score an agent from 0 to 100 on a frozen suite of games and puzzles.

    A task scores 0 if the agent plays illegally or raises `WrongVariant`. Any other exception
    stops the benchmark, with an `EntrantError`.

    Args:
        agent: any entrant of `compare`.
        quick: whether to play only a tenth of the games and a third of the puzzles.
        tasks: names of tasks or of parts, to play only those, for a partial score.
        out: a folder for the results, from which the same call resumes.
        reuse_unverified, max_calls, workers, executor, scheduler: as for `compare`.
        allow_pickle, allow_import, progress: likewise.
    """
    trusting = may_reuse_unverified(reuse_unverified, out)
    quick, entrant = flag(quick, "quick"), enter_one(agent, allow_pickle, allow_import)
    folder, every = None if out is None else Path(out).expanduser(), matches_of(entrant, quick)
    entries, stores = chosen(every, tasks), dict[str, Store]()
    with contextlib.ExitStack() as stack:
        opened = stack.enter_context(
            workers_for(
                entries[0].match, executor, workers, scheduler,
                useful=None, max_calls=max_calls, out=out, progress=progress,
            )
        )  # fmt: skip
        if folder:
            about = {"format": FORMAT, "suite": suite.VERSION, "quick": quick}
            _require_own(folder, about)
            for entry in every:
                stores[entry.key] = Store(folder / "tasks" / entry.key, entry.match, trusting)
                stores[entry.key].read_settings()  # to refuse another agent before it saves a task
            stack.enter_context(claim_folder(folder))
            write_json(folder / "benchmark.json", about)
        if progress and entrant.concurrency and max_calls is None:
            tqdm.write(_UNLIMITED.format(sum(entry.games for entry in entries)), sys.stderr)
        played = stack.enter_context(_results(entries, opened, stores))
        with tqdm(
            played, total=len(entries), unit=" tasks", disable=not progress, leave=False
        ) as bar:
            scores = Scores(entrant, quick, list(bar), [entry.part for entry in every])
        if folder:
            name = "partial-results.json" if scores.is_partial else "results.json"
            write_json(folder / name, scores.to_dict())
    return scores
