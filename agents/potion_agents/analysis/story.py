"""Actions gathered into steps, such as a potion with all its marks, and steps into turns."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

from potion_env import ACTIONS, Action, Game, Record
from potion_env.spaces.actions import action_number

from .narration import Event, Words, events, gains

WITHIN_A_STEP = "marks", "prismatic", "sands", "love"  # phases


def action_named(name: str) -> Action:
    return ACTIONS[action_number(name, len(ACTIONS))]


class TurnId(NamedTuple):
    """A choice in the draft and a tie-break pick count as turns too."""

    seat: int
    round: int  # 0 for the draft
    phase: str  # "draft", "turn", "tiebreak" or "over"

    @classmethod
    def of(cls, game: Game) -> Self:
        phase = game.phase if game.phase in ("draft", "tiebreak", "over") else "turn"
        return cls(game.current_player, 0 if phase == "draft" else game.round, phase)


@dataclasses.dataclass
class Step:
    moves: range  # the places of its actions in the story
    events: list[Event]

    def extend(self, more: list[Event]) -> None:
        self.moves = range(self.moves.start, self.moves.stop + 1)
        for event in more:
            last = self.events[-1] if self.events else None
            if last and last.verb == event.verb == "put" and last.rest == event.rest:
                self.events[-1] = dataclasses.replace(last, marbles=last.marbles + event.marbles)
            else:
                self.events.append(event)

    def words(self, past: bool) -> list[Words]:
        parts = [word for event in self.events for word in (Words(", "), *event.words(past))]
        return parts[1:] or [Words("chose marbles" if past else "choose marbles")]

    def text(self, past: bool) -> str:
        return "".join(word.text for word in self.words(past))


class Story:
    """A game in words, which grows action by action."""

    def __init__(self, start: Game, names: Sequence[str]) -> None:
        self.turns: list[tuple[TurnId, list[Step]]] = []
        self._game, self._names, self._length = start, names, 0

    @classmethod
    def of(cls, games: Sequence[Game], moves: Sequence[str], names: Sequence[str]) -> Self:
        """`games` are those at the start and after each move."""
        story = cls(games[0], names)
        for move, after in zip(moves, games[1:], strict=True):
            story.add(move, after)
        return story

    @classmethod
    def of_record(cls, record: Record) -> Self:
        return cls.of(list(record.replay()), [move.name for move in record.moves], record.names)

    @property
    def steps(self) -> list[Step]:
        return list(itertools.chain.from_iterable(steps for _, steps in self.turns))

    def _steps_in(self, game: Game) -> list[Step]:
        if not self.turns or self.turns[-1][0] != TurnId.of(game):
            self.turns.append((TurnId.of(game), []))
        return self.turns[-1][1]

    def add(self, move: str, after: Game) -> None:
        before, action, at = self._game, action_named(move), self._length
        steps = self._steps_in(before)
        was_placing = bool(steps) and [event.verb for event in steps[-1].events[-1:]] == ["put"]
        goes_on = before.phase in WITHIN_A_STEP or (was_placing and action.verb == "place")
        if not (steps and goes_on):
            steps.append(Step(range(at, at), []))
        steps[-1].extend(events(before, action, after, self._names))
        self._game, self._length = after, at + 1

        # The marbles that a player kept may finish a tile as their next turn begins.
        seat = after.current_player
        if seat != before.current_player and (
            finished := list(gains(before.desks[seat], after.desks[seat]))
        ):
            self._steps_in(after).append(Step(range(at + 1, at + 1), finished))
