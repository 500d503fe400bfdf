"""The champion's opinion of a recorded game."""

from typing import Any, cast

from potion_env import Game, GameBatch, Record

from ..loading import load
from ..models.value_network import LearnedValue
from ..search.beam import Planner
from .session import ADVISER, advice


def _can_be_estimated(game: Game) -> bool:
    return game.is_over or bool(GameBatch.from_games([game]).is_turn_start[0])


class Review:
    def __init__(self, record: Record) -> None:
        self.record, self.games = record, list(record.replay())
        self.adviser, self._agent = ADVISER, cast(Planner, load(ADVISER, seed=0))
        self.chances, self.differences = self._chances(), self._differences()

    def _turn_starts(self) -> list[int]:
        games = self.games
        turns = [(game.round, game.current_player, game.phase == "draft") for game in games]
        return [
            i
            for i, game in enumerate(games)
            if game.phase == "turn" and (i == 0 or turns[i] != turns[i - 1])
        ]

    def _chances(self) -> list[dict[str, Any]]:
        """Each seat's chance of winning at the start of each turn."""
        value = cast(LearnedValue, self._agent.value)
        moments = self._turn_starts() + [len(self.games) - 1] * self.games[-1].is_over
        if moments and not _can_be_estimated(self.games[moments[0]]):
            del moments[0]  # the record starts in mid-turn
        if not moments:
            return []
        chances, _ = value.estimate(GameBatch.from_games(self.games[at] for at in moments))
        return [
            {"at": at, "seats": seats}
            for at, seats in zip(moments, chances.round(3).tolist(), strict=True)
        ]

    def _differences(self) -> dict[int, str]:
        """In each turn, the first move that the adviser would have played otherwise.

        Later ones would mostly repeat it, as the adviser tries to get back to its own plan.
        """
        found, starts, looking = {}, set(self._turn_starts()), True
        for at, (game, move) in enumerate(zip(self.games, self.record.moves, strict=False)):
            looking = looking or at in starts or game.phase == "draft"
            if looking and (better := advice(self._agent, game)) != move.name:
                found[at], looking = better, False
        return found
