"""An agent made from any function from text to text."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, Game, GameBatch, IllegalAction
from potion_env.envs.player import NoMove
from potion_env.render.prompt import prompt
from potion_env.spaces.actions import NAMES
from potion_env.utils.checks import brief, choice, flag, whole

from .answers import without_echo
from .intentions import Intention, keys_without_tracks
from .replies import moves_in

COUNTS = "calls", "bad_replies", "random_moves"

_QUOTED = 300  # letters, from the end of a bad reply


@dataclasses.dataclass
class _Question:
    """One game's decision. It may be settled in a thread of its own, so it counts for itself."""

    row: int
    game: Game
    seed: int
    moves: list[str]  # that are named, and not yet played
    intention: Intention | None = None  # if they were named at an earlier decision
    counts: Counter[str] = dataclasses.field(default_factory=Counter)

    @property
    def legal(self) -> list[str]:
        return [NAMES[action] for action in self.game.legal_actions()]

    def is_answered(self) -> bool:
        return bool(self.moves) and self.moves[0] in self.legal


class TextAgent(BatchedAgent):
    """Plays by sending `game.prompt()` to a function, such as a call of a language model.

    A reply ends with "Move:" and one move or a whole turn. Forced moves cost no call, and the rest
    of a turn is asked for again when a new tile comes into view, or new marbles that the player
    took or can still take.

    Args:
        complete: a function from a prompt to a reply; None counts as a bad one. Copies of the
            agent share it.
        on_illegal: once the retries are spent, "raise" an `IllegalAction` or play a "random" move.
        retries: how often a bad reply is answered with the reason, for one decision.
        concurrency: how many games' calls may be in flight at once, each in a thread.
        rules: whether prompts explain the rules.
        seed: of the random moves.

    Attributes:
        counts: "calls", "bad_replies" and "random_moves", since the agent was made.
    """

    def __init__(
        self,
        complete: Callable[[str], str | None],
        on_illegal: str = "raise",
        *,
        retries: int = 2,
        concurrency: int = 8,
        rules: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        if not callable(complete):
            raise TypeError(f"complete must be a function from text to text, not {brief(complete)}")
        self._complete = complete
        self._on_illegal = choice(on_illegal, "on_illegal", ("raise", "random"))
        self._retries = whole(retries, "retries", 0, 100)
        self._concurrency = whole(concurrency, "concurrency", 1, 1024)
        self._rules = flag(rules, "rules")
        self.counts = dict.fromkeys(COUNTS, 0)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A model or a client is large, or cannot be copied at all."""
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self) | {"_complete": None}, memo))
        twin._complete = self._complete
        return twin

    def reset(self, seat: int, seed: int | None) -> None:
        """Forget any unfinished turn, and seed the random moves."""
        super().reset(seat, seed)
        self._intentions: dict[tuple[int, int], Intention] = {}  # by row, and the key that is due

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
        rows = self.to_play(batch, active).nonzero()[0].tolist()
        keys = keys_without_tracks(batch).tolist()
        questions = [self._question(row, batch[row], keys[row]) for row in rows]
        try:
            self._ask_all([question for question in questions if not question.is_answered()])
        finally:
            for name in COUNTS:
                self.counts[name] += sum(question.counts[name] for question in questions)
        actions = np.full(len(batch), -1)
        for question in questions:
            move, *rest = question.moves
            actions[question.row] = NAMES.index(move)
            if rest:
                intention = question.intention or Intention.of(question.game, rest)
                intention.moves = rest
                if (key := intention.advance(move)) is not None:
                    self._intentions[question.row, key] = intention
        return actions

    def _question(self, row: int, game: Game, key: int) -> _Question:
        question = _Question(row, game, self.next_seed(), [])
        intention = self._intentions.pop((row, key), None)
        if intention and not intention.is_outdated(game):
            question.moves, question.intention = intention.moves, intention
        if len(question.legal) == 1 and not question.is_answered():
            question.moves.insert(0, question.legal[0])
        return question

    def _ask_all(self, questions: list[_Question]) -> None:
        if len(questions) < 2 or self._concurrency == 1:
            for question in questions:
                self._ask(question)
            return
        threads = ThreadPoolExecutor(self._concurrency)
        try:
            list(threads.map(self._ask, questions))
        finally:  # after a failure or Ctrl-C, make no more calls
            threads.shutdown(wait=False, cancel_futures=True)

    def _ask(self, question: _Question) -> None:
        try:
            self._insist(question)
        except Exception as error:
            vars(error)["failed_row"] = question.row  # or the arena would find it by more calls
            raise

    def _insist(self, question: _Question) -> None:
        """Call until a reply starts with a legal move, or the retries are spent."""
        reason, reply, question.intention = "", "", None
        if question.moves:
            question.counts["bad_replies"] += 1
            reason = f"it went on with {question.moves[0]!r}, which is not legal now"
        for _ in range(1 + self._retries):
            asked, reply = self._call(question, reason, reply)
            try:
                question.moves = moves_in(reply := without_echo(reply, asked))
            except IllegalAction as error:
                reason = str(error)
            else:
                if question.is_answered():
                    return
                reason = f"{question.moves[0]!r} is not legal now"
            question.counts["bad_replies"] += 1
        if self._on_illegal == "raise":
            raise NoMove(
                f"no legal move in {1 + self._retries} replies; the last ended {reply[-60:]!r}, "
                f'and {reason}. With on_illegal="random", a random move is played instead'
            )
        question.counts["random_moves"] += 1
        question.moves = [str(np.random.default_rng(question.seed).choice(question.legal))]

    def _call(self, question: _Question, reason: str, last_reply: str) -> tuple[str, str]:
        """The prompt, and the reply to it."""
        quoted = f"It ended {last_reply[-_QUOTED:]!r}\n" * bool(last_reply)
        feedback = f"{quoted}It could not be played: {reason}. Try again." * bool(reason)
        question.counts["calls"] += 1
        reply = self._complete(asked := prompt(question.game, self._rules, feedback))
        if not isinstance(reply, str | None):  # APIs give None for a refusal, or only thoughts
            raise TypeError(f"complete must return text, not {brief(reply)}")
        return asked, reply or ""
