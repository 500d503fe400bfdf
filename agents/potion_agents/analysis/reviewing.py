"""Reviewing one record or many."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from potion_env import Game, Record, __version__
from potion_env.utils.checks import flag, seed_bits

from ..arena.chunk import single_threaded
from ..arena.workers import Inline, open_workers
from ..extras import needs_extra
from . import layout, summary
from .files import Source, labelled_records
from .judging import AREAS, Turn, judge
from .lines import analyse

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


class Review:
    """What `review` returns. Print it, or read these.

    Among the keys of `summary` are the totals `chance_lost`, `points_lost`, `areas` and `luck`.
    Those of `players` end in `_per_turn`, but for `luck_per_game`.

    Attributes:
        turns: every `Turn`, record by record.
        summary: a dict for each seat of each record: its grades, its losses in all, and its luck.
        players: a dict for each name: the same per turn, over all its games, with 95% intervals.
    """

    def __init__(self, records: Sequence[tuple[str, Record]], turns: Sequence[list[Turn]]) -> None:
        self._labels = [label for label, _ in records]
        self.turns = [turn for own in turns for turn in own]
        self.summary = [
            seat
            for number, (_, record) in enumerate(records)
            for seat in summary.by_seat(number, record.names, turns[number])
        ]
        deals = [next(record.replay()).state().tobytes() for _, record in records]
        self.players = summary.by_name(self.summary, deals)

    def to_dict(self) -> dict[str, Any]:
        """All of it as JSON values. `records` has each one's path, or its number if it has none."""
        return {
            "format": FORMAT,
            "version": __version__,
            "records": self._labels.copy(),
            "turns": [dataclasses.asdict(turn) for turn in self.turns],
            "summary": copy.deepcopy(self.summary),
            "players": copy.deepcopy(self.players),
        }

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each turn, with the mover's `win_chance` and `luck`, and each of the areas."""
        with needs_extra("data"):
            import pandas as pd  # noqa: PLC0415
        fields = [field.name for field in dataclasses.fields(Turn)]
        own = [name for name in fields if name not in ("areas", "chances", "luck")]
        rows = [
            {name: getattr(turn, name) for name in own}
            | {name: ", ".join(getattr(turn, name)) for name in ("played", "best", "sequel")}
            | {"win_chance": turn.chances[turn.seat], "luck": turn.luck[turn.seat]}
            | turn.areas
            for turn in self.turns
        ]
        return pd.DataFrame(rows, columns=[*own, "win_chance", "luck", *AREAS])

    def __repr__(self) -> str:
        return (layout.one_game if len(self._labels) == 1 else layout.many_games)(self.to_dict())


def _judged(record: Record, seed: int, number: int) -> list[Turn]:
    with single_threaded():
        return list(judge(record, seed, number))


def _counted(turns: Iterator[Turn], bar: Any) -> Iterator[Turn]:
    for turn in turns:
        bar.update(len(turn.played))
        yield turn


def review(
    records: Source | Iterable[Source],
    *,
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool = False,
) -> Review:
    """Judge every turn by what its player could know, and sum up the errors and the luck.

    A turn's `best` follows what was played up to the first loss that is at least half of its
    largest, and is the best line from there. To end a turn too soon counts under the area that was
    left undone. A record that is given twice counts once, and games on one deal are one unit of the
    intervals.

    Args:
        records: a `Record`, its file, a folder of them or an arena's folder; or a list of those.
        seed: of the samples of what is hidden.
        workers: processes that share the records; by default one for each core.
        progress: whether to show a progress bar.
    """
    bits, quiet = seed_bits(seed), not flag(progress, "progress")
    labelled = labelled_records(records)
    games = [record for _, record in labelled]
    moves = sum(len(record.moves) for record in games)
    with (
        open_workers(None, workers, None, len(games)) as pool,
        tqdm(total=moves, unit=" moves", disable=quiet, leave=False) as bar,
        single_threaded(),
    ):
        if isinstance(pool.executor, Inline):  # here, the bar can follow each turn
            turns = [list(_counted(judge(game, bits, n), bar)) for n, game in enumerate(games)]
        else:
            analyse(Game(seed=0))  # or else each worker would compile its kernels
            jobs = [pool.submit(_judged, game, bits, n) for n, game in enumerate(games)]
            turns = [list(_counted(iter(pool.collect(job)), bar)) for job in jobs]
    return Review(labelled, [last_first[::-1] for last_first in turns])
