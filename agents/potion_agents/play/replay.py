"""A record on the page, with its review."""

import bisect
from typing import Any

from potion_env import GameBatch, Record
from potion_env.utils.checks import whole

from ..analysis.decision import Spelled
from ..analysis.judging import Turn, judge
from ..analysis.story import Story
from ..analysis.summary import by_seat
from . import coaching, views


def _departure(turn: Turn) -> int:
    """The place in the record of the first move that the better turn does not have."""
    pairs = enumerate(zip(turn.played, turn.best, strict=False))
    return turn.first_move + next((step for step, (own, best) in pairs if own != best), 0)


class Replay:
    def __init__(self, record: Record) -> None:
        self._record, self._games = record, list(record.replay())
        self._moves = [move.name for move in record.moves]
        self._story = Story.of(self._games, self._moves, record.names)
        self._turns: list[Turn] = []  # the last ones, until all are judged
        self._judging = judge(record, seed=0)

    def judge_next(self) -> dict[str, int]:
        """One turn at a time, so that the page can show how many moves are done."""
        if turn := next(self._judging, None):
            self._turns.insert(0, turn)
        return {"done": self._judged, "total": len(self._moves)}

    @property
    def _judged(self) -> int:
        return sum(len(turn.played) for turn in self._turns)

    def _chances(self) -> list[dict[str, Any]]:
        chances = [{"at": turn.first_move, "seats": turn.chances} for turn in self._turns]
        if self._games[-1].winners:
            shares = GameBatch.from_games(self._games[-1:]).win_shares[0]
            chances.append({"at": len(self._moves), "seats": shares.round(3).tolist()})
        return chances

    def _better(self, at: int) -> dict[str, Any] | None:
        """If the move at this place is in a marked turn."""
        if at == len(self._moves):
            return None
        turn = self._turns[bisect.bisect(self._turns, at, key=lambda t: t.first_move) - 1]
        if turn.grade == "good":
            return None
        start = _departure(turn)
        moves = turn.best[start - turn.first_move :]
        line = Spelled(moves, turn.sequel, turn.gamble)
        return coaching.line_view(self._games[start], line, self._record.names)

    def _review(self, at: int) -> dict[str, Any]:
        turns = [
            {key: getattr(turn, key) for key in ("seat", "grade", "chance_lost", "points_lost")}
            | {"at": turn.first_move, "departure": _departure(turn)}
            | {"chance": turn.chances[turn.seat], "luck": turn.luck[turn.seat]}
            for turn in self._turns
        ]
        summary = by_seat(0, self._record.names, self._turns)
        better = self._better(at)
        return {"turns": turns, "chances": self._chances(), "better": better, "summary": summary}

    def state(self, at: int) -> dict[str, Any]:
        """The page after so many moves. It has no `turns` until all are judged."""
        game, names = self._games[whole(at, "at", 0, len(self._moves))], self._record.names
        return {
            **views.board_state(game, names, False),
            **views.story_state(game, self._story),
            **(views.motion(self._games[at - 1], self._moves[at - 1]) if at else {}),
            **(self._review(at) if self._judged == len(self._moves) else {"turns": []}),
            "at": at,
            "names": names,
            "log": views.log(self._record),
        }
