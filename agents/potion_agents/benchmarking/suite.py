"""Version 1 of the suite. Nothing here or in `v1/` may change: a new suite gets a new version."""

import dataclasses
from pathlib import Path
from types import MappingProxyType
from typing import Any

from potion_env import KINDS, Rules

VERSION = 1
FILES = Path(__file__).with_name("v1")
WEIGHTS = MappingProxyType({"play": 0.5, "generalisation": 0.25, "puzzles": 0.25})
QUICK = 10  # the quick suite plays the first tenth of each task's games
PUZZLES, QUICK_PUZZLES = 300, 100
# Few, so that many workers can share a task. Agents are seeded by chunk, so these fix the scores.
CHUNK_GAMES, QUICK_CHUNK_GAMES = 32, 12
SEED = 14_000_000  # of the first task; each further one has the next

TRAINING_KINDS = tuple(kind for kind in KINDS if kind != "balm")
_WITH_BALM = ("balm", "wisdom", "magnetism", "abyssal", "sands", "prismatic")
_OTHERS_WITH_BALM = ("balm", "lavamancing", "love", "wisdom", "sands", "magnetism")


@dataclasses.dataclass(frozen=True)
class Task:
    """The agent alone against copies of an opponent, with the seats rotated."""

    part: str
    name: str
    opponent: str
    games: int
    options: dict[str, Any]

    def rules(self) -> Rules:
        return Rules(**self.options)


def _play(name: str, opponent: str, games: int, **options: Any) -> Task:
    return Task("play", f"{name}, against {opponent}", opponent, games, options)


def _generalise(name: str, **options: Any) -> Task:
    return Task("generalisation", name, "planner-v1", 400, options)


TASKS = (
    _play("2 players", "greedy-v1", 400),
    _play("2 players", "planner-v1", 400),
    _play("2 players", "ppo-v2", 400),
    _play("2 players", "champion-v1", 240),
    _play("2 players", "champion-v2", 240),
    _play("3 players", "champion-v2", 120, players=3),
    _play("4 players", "ppo-v2", 400, players=4, skills="achievements"),
    _play("6 players", "planner-v1", 120, players=6),
    _play("both expansions", "planner-v1", 200, ectoplasm=True, mandragora=True),
    _play("both expansions", "champion-v2", 120, ectoplasm=True, mandragora=True),
    _generalise("the training split", kinds=TRAINING_KINDS),
    _generalise("a held-out kind", kinds=_WITH_BALM),
    _generalise("held-out tiles", kinds=TRAINING_KINDS, tiles=FILES / "tiles-a.csv"),
    _generalise("both held out", kinds=_OTHERS_WITH_BALM, tiles=FILES / "tiles-b.csv"),
)
