"""Who plays whom on which deals, cut into chunks that can be played anywhere."""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from potion_env import GameBatch, Rules
from potion_env.formats.record import MAX_NAME
from potion_env.utils.checks import whole

from .entrant import Entrant
from .starts import MatchStarts, StartReader

MAX_GAMES = 10**9


def _lineups(entrants: int, players: int) -> Iterable[tuple[int, ...]]:
    if entrants >= players:
        return itertools.combinations(range(entrants), players)
    if entrants <= 2:  # the first plays alone against copies of the second
        return [(0,) + (entrants - 1,) * (players - 1)]
    return [tuple((first + i) % entrants for i in range(players)) for first in range(entrants)]


@dataclasses.dataclass(frozen=True)
class Match:
    """Every deal is played by every line-up in every seat rotation.

    Two seatings may put the same agents in the same seats. On one deal they would play the same
    game twice, so the later one is dealt a spare deal in its place.

    With starts, the deals go through them in turn, and each gets as many.
    """

    entrants: tuple[Entrant, ...]
    rules: Rules
    games: int  # for each line-up; rounded up to whole deals
    seed: int
    chunk_games: int = 256  # at most; part of the match, since agents are seeded by chunk
    recorded_deals: int = 0
    same_as: tuple[int, ...] = ()  # for each entrant, the first that is the same agent
    starts: MatchStarts | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "games", whole(self.games, "games", 1, MAX_GAMES))
        object.__setattr__(self, "seed", whole(self.seed, "seed", 0))
        object.__setattr__(self, "recorded_deals", whole(self.recorded_deals, "records", 0))

    def starting_from(self, starts: StartReader | None) -> Self:
        read = starts.read(self.rules, self.deals) if starts else None
        return dataclasses.replace(self, starts=read)

    def start(self, deals: NDArray[Any]) -> GameBatch:
        """A new game for each of these deals."""
        dealt = GameBatch.from_deals(deals, seed=self.seed, rules=self.rules, autoreset=False)
        return self.starts.in_place_of(dealt, self.start_numbers(deals)) if self.starts else dealt

    @property
    def start_count(self) -> int:
        return self.starts.count if self.starts else 0

    @property
    def unit_is_start(self) -> bool:
        """Whether the start, and not the deal, is what its independent games differ in."""
        return self.start_count > 1

    def start_numbers(self, deals: ArrayLike) -> NDArray[np.int64]:
        """The start of each deal. A spare deal has that of the deal that it stands in for."""
        return np.asarray(deals, np.int64) % MAX_GAMES % self.start_count

    def for_chunk(self, deals: range) -> Self:
        """What a worker is sent: of a long list of starts, only those that it plays."""
        if not self.starts:
            return self
        return dataclasses.replace(self, starts=self.starts.only(self.start_numbers(deals)))

    def seatings(self) -> Iterator[tuple[int, ...]]:
        """The entrant in each seat, for each game of one deal."""
        for lineup in _lineups(len(self.entrants), self.rules.players):
            for turn in range(self._rotations):
                yield lineup[-turn:] + lineup[:-turn]

    @functools.cached_property
    def _spare_offsets(self) -> NDArray[np.int64]:
        """(games of a deal,) what each seating adds to the number of the deal. Mostly 0."""
        earlier: collections.Counter[tuple[int, ...]] = collections.Counter()
        agents, offsets = self.same_as or range(len(self.entrants)), []
        for seating in self.seatings():
            table = tuple(agents[entrant] for entrant in seating)
            offsets.append(earlier[table] * MAX_GAMES)
            earlier[table] += 1
        return np.array(offsets)

    def deal_numbers(self, deals: range, seatings: slice = slice(None)) -> NDArray[np.int64]:
        """What each game of these deals is dealt, for all the seatings or for some."""
        return np.add.outer(deals, self._spare_offsets[seatings]).ravel()

    def record_names(self, seating: Iterable[int]) -> list[str]:
        """Who sits in each seat, cut to the length that a record takes."""
        return [self.entrants[index].name[:MAX_NAME] for index in seating]

    @property
    def _rotations(self) -> int:
        return self.rules.players if len(self.entrants) > 1 else 1

    @property
    def games_per_deal(self) -> int:
        entrants, players = len(self.entrants), self.rules.players
        lineups = math.comb(entrants, players) or len(list(_lineups(entrants, players)))
        return lineups * self._rotations

    @property
    def deals(self) -> int:
        starts = self.start_count or 1
        return starts * math.ceil(self.games / (self._rotations * starts))

    @property
    def chunk_deals(self) -> int:
        """Deals in a chunk: few, to share out the work, but enough to make a good batch."""
        return max(1, min(self.chunk_games // self.games_per_deal, max(16, self.deals // 8)))

    @property
    def useful_workers(self) -> int:
        """One for each chunk. Users' code always gets workers, so that a crash is reported."""
        fewest = 2 if any(entrant.runs_users_code for entrant in self.entrants) else 1
        return max(fewest, math.ceil(self.deals / self.chunk_deals))

    def _chunk_at(self, start: int) -> range:
        return range(start, min(start + self.chunk_deals, self.deals))

    def chunks(self) -> Iterator[range]:
        """Ranges of deals."""
        return map(self._chunk_at, range(0, self.deals, self.chunk_deals))

    def has_chunk(self, deals: range) -> bool:
        return deals.start % self.chunk_deals == 0 and deals == self._chunk_at(deals.start)

    def to_dict(self) -> dict[str, Any]:
        return {
            "entrants": [{"name": e.name, "identity": e.identity} for e in self.entrants],
            "rules": self.rules.to_dict(),
            "games": self.games,
            "seed": self.seed,
            "records": self.recorded_deals,
            "starts": self.starts and self.starts.to_dict(),
        }
