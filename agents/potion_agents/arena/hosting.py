"""Choosing a match's workers. Text agents play in this process, where their calls are counted."""

import contextlib
import math
from collections.abc import Iterator
from concurrent.futures import Executor

from tqdm import tqdm

from potion_env.utils.checks import whole
from potion_env.utils.files import FilePath

from ..text.threads import CallThreads
from .calls import REUSE, Budget
from .chunk import EntrantError
from .entrant import Entrant
from .match import Match
from .store import RESUME
from .workers import Inline, Workers, open_workers

# A chunk's games all wait for the slowest of their calls, and some games end early.
_GAMES_FOR_A_CALL = 4


def _require_countable(max_calls: int, has_text: bool, is_here: bool, out: object) -> None:
    whole(max_calls, "max_calls", 1)
    if not has_text:
        raise ValueError("--max-calls limits the calls of a TextAgent, and no entrant is one")
    if not is_here:
        raise ValueError(
            "--max-calls counts the calls of one process: leave out --workers, --scheduler or the "
            "executor, and raise the agent's concurrency instead"
        )
    if out is None:
        raise ValueError("--max-calls needs --out, or all that was paid for is lost when it stops")


def _plays_side_by_side(entrant: Entrant) -> bool:
    """In several chunks, on threads. Other agents of a user's may be tied to one thread, or keep
    something in a global."""
    return (entrant.concurrency > 1 and not entrant.is_shared) or not entrant.runs_users_code


@contextlib.contextmanager
def workers_for(
    match: Match,
    executor: Executor | None,
    workers: int | None,
    scheduler: str | None,
    *,
    useful: int | None,
    max_calls: int | None,
    out: FilePath | None,
    progress: bool,
    sequential: bool = False,
) -> Iterator[Workers]:
    """For this match, and for any others like it. A `sequential` one may end after any chunk."""
    concurrency = sum(entrant.concurrency for entrant in match.entrants)
    alone = workers is None or whole(workers, "workers", 1) == 1
    is_here = alone and executor is None and scheduler is None
    if max_calls is not None:
        _require_countable(max_calls, concurrency > 0, is_here, out)
    with contextlib.ExitStack() as stack:
        if not (concurrency and is_here):
            yield stack.enter_context(open_workers(executor, workers, scheduler, useful))
            return
        bar = tqdm(total=max_calls, unit=" calls", disable=not progress, leave=False)
        budget = Budget(max_calls, stack.enter_context(bar))
        opened = Workers(Inline(), 1, budget=budget)
        if not sequential and all(map(_plays_side_by_side, match.entrants)):
            games = match.chunk_deals * match.games_per_deal
            chunks = 1 + math.ceil(_GAMES_FOR_A_CALL * concurrency / games)
            opened.executor, opened.window = stack.enter_context(CallThreads(chunks)), 2 * chunks
        stack.callback(budget.close)
        try:
            yield opened
        except FileExistsError:  # the folder may be another model's
            budget.discard_new_replies()
            raise
        except (KeyboardInterrupt, EntrantError) as stop:
            if out is not None and not getattr(stop, "illegal", False):
                notes = getattr(stop, "__notes__", ())
                stop.__notes__ = [*(note for note in notes if note != RESUME), REUSE]
            raise
