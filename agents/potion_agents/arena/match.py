"""Who plays whom on which deals, cut into chunks that can be played anywhere."""

import contextlib
import copy
import dataclasses
import itertools
import math
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

from potion_env import Agent, Rules
from potion_env._checks import brief, whole

from ..loading import as_agent, load, spec_of, split_settings, versioned, weights_path
from .identity import of_file, of_object

Entrants: TypeAlias = Sequence[Any] | Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Entrant:
    name: str
    source: str | Agent  # text is loaded again by each worker
    identity: str  # tells a resumed run whether this is still the same agent
    folder: str
    allow_pickle: bool

    @classmethod
    def of(cls, name: str, given: Any, allow_pickle: bool) -> Self:
        if not isinstance(given, str | os.PathLike):
            agent = as_agent(given, name)
            return cls(name, agent, of_object(agent), "", False)
        spec = spec_of(given)
        load(spec, allow_pickle=allow_pickle)  # so that a bad name fails before any game
        base = split_settings(spec)[0]
        if built_in := versioned(base):
            spec = built_in + spec.removeprefix(base)
            return cls(name, spec, spec, "", False)
        if weights_path(base).is_file():
            spec = f"{weights_path(base).resolve()}{spec.removeprefix(base)}"
        return cls(name, spec, of_file(spec), str(Path.cwd()), allow_pickle)

    def fresh_agent(self) -> Agent:
        """An agent with no memory of other chunks, so that their order cannot matter."""
        agent = self.source
        if isinstance(agent, str):
            if self.folder and self.folder not in sys.path:
                sys.path.insert(0, self.folder)
            agent = load(agent, allow_pickle=self.allow_pickle)
        with contextlib.suppress(TypeError):  # it holds a lock or an open file: share it
            return copy.deepcopy(agent)
        return agent


def _name_of(given: Any) -> str:
    if isinstance(given, str | os.PathLike):
        return str(os.fspath(given))
    return str(getattr(given, "__name__", type(given).__name__))


def enter(entrants: Entrants, allow_pickle: bool) -> tuple[Entrant, ...]:
    if isinstance(entrants, str) or not isinstance(entrants, Sequence | Mapping):
        raise TypeError(f"entrants must be a list, or a dict by name, not {brief(entrants)}")
    if not isinstance(entrants, Mapping):
        names = [_name_of(given) for given in entrants]
        entrants = {
            name if names.index(name) == i else f"{name} #{names[: i + 1].count(name)}": given
            for i, (name, given) in enumerate(zip(names, entrants, strict=True))
        }
    return tuple(Entrant.of(str(name), given, allow_pickle) for name, given in entrants.items())


def _lineups(entrants: int, players: int) -> list[tuple[int, ...]]:
    if entrants >= players:
        return list(itertools.combinations(range(entrants), players))
    if entrants <= 2:  # the first plays alone against copies of the second
        return [(0,) + (entrants - 1,) * (players - 1)]
    return [tuple((first + i) % entrants for i in range(players)) for first in range(entrants)]


@dataclasses.dataclass(frozen=True)
class Match:
    """Every deal is played by every line-up in every seat rotation."""

    entrants: tuple[Entrant, ...]
    rules: Rules
    games: int  # for each line-up; rounded up to whole deals
    seed: int
    chunk_games: int = 256  # at most; part of the match, since agents are seeded by chunk
    recorded_deals: int = 0

    def __post_init__(self) -> None:
        whole(self.games, "games", 1, 10**9)
        whole(self.seed, "seed", 0)
        whole(self.recorded_deals, "records", 0)

    @property
    def seatings(self) -> list[tuple[int, ...]]:
        """The entrant in each seat, for each game of one deal."""
        players = self.rules.players
        if len(self.entrants) == 1:  # rotating changes nothing
            return [(0,) * players]
        return [
            lineup[-turn:] + lineup[:-turn]
            for lineup in _lineups(len(self.entrants), players)
            for turn in range(players)
        ]

    @property
    def deals(self) -> int:
        return math.ceil(self.games / (self.rules.players if len(self.entrants) > 1 else 1))

    @property
    def chunks(self) -> list[range]:
        """Ranges of deals: enough to share out and show progress, yet large enough to batch."""
        size = max(1, min(self.chunk_games // len(self.seatings), max(16, self.deals // 8)))
        return [range(start, min(start + size, self.deals)) for start in range(0, self.deals, size)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "entrants": [{"name": e.name, "identity": e.identity} for e in self.entrants],
            "rules": self.rules.to_dict(),
            "games": int(self.games),
            "seed": int(self.seed),
            "records": int(self.recorded_deals),
        }
