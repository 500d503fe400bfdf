"""`benchmark`: the suite's tasks as matches of the arena."""

import contextlib
import re
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from potion_env import Rules
from potion_env.utils.checks import flag
from potion_env.utils.files import FilePath, read_stored, write_json

from ..arena.chunk import Columns, EntrantError, joined, play_chunk, reply_counts
from ..arena.entrant import Entrant, enter, enter_one
from ..arena.match import Match
from ..arena.results import Results
from ..arena.scheduling import run_chunks
from ..arena.statistics import Estimate, rate_interval
from ..arena.store import Store, may_reuse_unverified
from ..arena.workers import Workers, open_workers
from ..models.weights import WrongVariant
from ..outputs import claim_folder, require_empty
from . import suite
from .puzzles import PuzzleMatch, given_away
from .scores import FORMAT, Scores

_AGENT = "the agent"  # its name in the matches, which no opponent has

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


def _matches(agent: Entrant, quick: bool) -> list[tuple[str, str, Match, Judge]]:
    """The part, the name, the match and how to score it, for each task."""
    found: list[tuple[str, str, Match, Judge]] = []
    chunk = suite.QUICK_CHUNK_GAMES if quick else suite.CHUNK_GAMES
    for seed, task in enumerate(suite.TASKS, suite.SEED):
        pair = enter({_AGENT: agent, task.opponent: Entrant.built_in(task.opponent)})
        games = task.games // suite.QUICK if quick else task.games
        match = Match(pair, task.rules(), games, seed, chunk)
        found.append((task.part, task.name, match, _judge_games))
    count, seed = suite.QUICK_PUZZLES if quick else suite.PUZZLES, suite.SEED + len(found)
    puzzles = PuzzleMatch(enter({_AGENT: agent}), Rules(), count, seed, chunk)
    return [*found, ("puzzles", "last turns", puzzles, _judge_puzzles)]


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
    out: FilePath | None = None,
    reuse_unverified: bool = False,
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
        out: a folder for the results, from which the same call resumes.
        reuse_unverified, workers, executor, scheduler, allow_pickle, allow_import, progress: as
            for `compare`.
    """
    trusting = may_reuse_unverified(reuse_unverified, out)
    quick, entrant = flag(quick, "quick"), enter_one(agent, allow_pickle, allow_import)
    folder, tasks = None if out is None else Path(out).expanduser(), []
    matches = _matches(entrant, quick)
    stores: dict[str, Store] = {}
    with contextlib.ExitStack() as stack:
        opened = stack.enter_context(open_workers(executor, workers, scheduler))
        if folder:
            about = {"format": FORMAT, "suite": suite.VERSION, "quick": quick}
            _require_own(folder, about)
            for _, name, match, _ in matches:
                stores[name] = Store(folder / "tasks" / re.sub(r"\W+", "-", name), match, trusting)
                stores[name].read_settings()  # to refuse another agent before it saves any task
            stack.enter_context(claim_folder(folder))
            write_json(folder / "benchmark.json", about)
        bar = stack.enter_context(tqdm(matches, unit=" tasks", disable=not progress, leave=False))
        for part, name, match, judge in bar:
            task = {"name": name, "part": part, "games": match.deals * match.games_per_deal}
            tasks.append(task | _attempt(match, judge, opened, stores.get(name)))
        scores = Scores(entrant, quick, tasks)
        if folder:
            write_json(folder / "results.json", scores.to_dict())
    return scores
