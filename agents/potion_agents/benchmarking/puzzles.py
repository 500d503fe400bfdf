"""Last turns of a game, which the best turn wins narrowly. `benchmarks/puzzles.py` made them."""

import dataclasses
import functools
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import Game, GameBatch

from ..arena.chunk import Columns
from ..arena.match import Match
from .suite import FILES


@functools.cache
def puzzles() -> list[dict[str, Any]]:
    """Each has a `position`, a `solution`, and the final scores of `best` play and of `greedy`."""
    return [json.loads(line) for line in (FILES / "puzzles.jsonl").read_bytes().splitlines()]


@dataclasses.dataclass(frozen=True)
class PuzzleMatch(Match):
    """A lone entrant, and a puzzle for each deal."""

    def start(self, deals: NDArray[Any]) -> GameBatch:
        games = [
            Game.from_dict(puzzles()[deal]["position"], self.seed + deal, rules=self.rules)
            for deal in deals.tolist()
        ]
        return GameBatch.from_games(games, autoreset=False)


def given_away(played: Columns) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each puzzle, the points short of the best; and those as a share of what greedy gives."""
    best, greedy = (
        np.array([puzzles()[n][key] for n in played["deal"]]) for key in ("best", "greedy")
    )
    points = (best - played["score"][:, -1]).clip(0)  # a gamble on hidden marbles may do better
    return points, np.minimum(1, points / (best - greedy))
