"""A line as a person follows it: step by step, in words and on boards."""

from collections.abc import Sequence

from potion_env import Game

from .decision import Decision
from .narration import Words
from .story import Story

IF_UNCHANGED = "if no hidden marble joins in"


def hope(gamble: float) -> str:
    """What to say of a line with this `gamble`."""
    return f"A gamble: it hopes for hidden marbles, which join in {gamble:.0%} of the time."


class Advice:
    """The moves of a line and its sequel, with the boards at the start and after each of them."""

    def __init__(
        self, game: Game, moves: Sequence[str], sequel: Sequence[str], names: Sequence[str]
    ) -> None:
        self.moves, self._certain = [*moves, *sequel], len(moves)
        self.boards = Decision(game, 0).boards(self.moves)
        _, self.steps = Story.of(self.boards, self.moves, names).turns[0]

    def words(self) -> list[list[Words]]:
        """For each step. The first one that depends on hidden marbles says so."""
        words = [step.words(past=False) for step in self.steps]
        for step, own in zip(self.steps, words, strict=True):
            if step.moves.start >= self._certain:
                own.insert(0, Words(f"{IF_UNCHANGED}, "))
                break
        return words

    def text(self) -> str:
        return "; ".join("".join(word.text for word in step) for step in self.words())
