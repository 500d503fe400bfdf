"""An agent made from any function from text to text."""

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, Game, GameBatch, IllegalAction
from potion_env.envs.player import NoMove
from potion_env.render.prompt import prompt
from potion_env.render.text import legal_names
from potion_env.spaces.actions import NAMES
from potion_env.utils.checks import brief, choice, flag, real, whole

from .answers import without_echo
from .caller import Caller, Complete, Meter
from .intentions import Intention, keys_without_tracks, with_forced_move
from .replies import moves_in
from .threads import CallThreads

COUNTS = "calls", "bad_replies", "random_moves"

_QUOTED = 300  # letters, from the end of a bad reply

Route: TypeAlias = Callable[[Caller, int, str], str]  # gets the reply to a row's prompt


def directly(caller: Caller, row: int, prompt: str) -> str:
    return caller(prompt, Meter())


@dataclasses.dataclass
class Question:
    """One game's decision. It may be settled in a thread of its own, so it counts for itself."""

    row: int
    game: Game
    key: int  # without the tracks
    moves: list[str]  # that are named, and not yet played
    intention: Intention | None = None  # if they were named at an earlier decision
    seed: int = 0  # of a random move
    counts: Counter[str] = dataclasses.field(default_factory=Counter)

    @property
    def legal(self) -> list[str]:
        return legal_names(self.game)

    def is_answered(self) -> bool:
        return bool(self.moves) and self.moves[0] in self.legal


class TextAgent(BatchedAgent):
    """Plays by sending `game.prompt()` to a function, such as a call of a language model.

    A reply ends with "Move:" and one move or a whole turn. Forced moves cost no call, and the rest
    of a turn is asked for again when a new tile comes into view, or new marbles that the player
    took or can still take.

    If a later move of a reply is illegal, the earlier ones stand, and it counts as a bad reply.
    A task of the benchmark that is lost to bad replies stays lost when you resume.

    A plain function is called from `concurrency` threads, or with 1 from your own. An async one
    runs in an event loop of ours, so do not make its client in a loop of your own. No timeout is
    set.

    A match with a text agent is played in one process. With more workers, as always in `dataset`,
    each has its own `concurrency` and its own copy of a local model; `max_calls` is then refused,
    and only whole chunks are saved. With `until_significant`, or against another kind of agent of
    your own, one chunk is played at a time. To a resumed match, an object is known by its settings
    and by the attributes of its function or client, other than whole numbers and lists.

    Args:
        complete: a function, plain or async, from a prompt to a reply; None counts as a bad one.
            Copies of the agent share it.
        on_illegal: once the retries are spent, "raise" an `IllegalAction` or play a "random" move.
        retries: how often a bad reply is answered with the reason, for one decision.
        concurrency: how many calls are in flight at once, of this agent and all its copies.
        attempts: how often a call that raises is made, before its exception is passed on.
        wait: the seconds before the second attempt. They double with each one, up to a minute.
        rules: whether prompts explain the rules.
        seed: of the random moves.

    Attributes:
        counts: "calls" that were answered, "bad_replies" and "random_moves", since it was made.
    """

    def __init__(
        self,
        complete: Complete,
        on_illegal: str = "raise",
        *,
        retries: int = 2,
        concurrency: int = 8,
        attempts: int = 7,
        wait: float = 0.5,
        rules: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        if not callable(complete):
            raise TypeError(f"complete must be a function from text to text, not {brief(complete)}")
        self._caller = Caller(
            complete,
            whole(concurrency, "concurrency", 1, 1024),
            whole(attempts, "attempts", 1, 100),
            real(wait, "wait", 0, 60),
        )
        self._route: Route = directly
        self._on_illegal = choice(on_illegal, "on_illegal", ("raise", "random"))
        self._retries = whole(retries, "retries", 0, 100)
        self._rules = flag(rules, "rules")
        self.counts = dict.fromkeys(COUNTS, 0)

    def reset(self, seat: int, seed: int | None) -> None:
        """Forget any unfinished turn, and seed the random moves."""
        super().reset(seat, seed)
        self._intentions: dict[tuple[int, int], Intention] = {}  # by row, and the key that is due

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
        questions = self._questions(batch, active)
        for question in questions:
            question.seed = self.next_seed()
            self._intentions.pop((question.row, question.key), None)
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

    def _rows_to_ask(self, batch: GameBatch, active: Any) -> list[int]:
        """Those for which `act_batch` would make a call."""
        return [each.row for each in self._questions(batch, active) if not each.is_answered()]

    def _questions(self, batch: GameBatch, active: Any) -> list[Question]:
        rows = self.to_play(batch, active).nonzero()[0].tolist()
        keys = keys_without_tracks(batch).tolist()
        return [self._question(row, batch[row], keys[row]) for row in rows]

    def _question(self, row: int, game: Game, key: int) -> Question:
        question, intention = Question(row, game, key, []), self._intentions.get((row, key))
        if intention and not intention.is_outdated(game):
            question.moves, question.intention = intention.moves, intention
        question.moves = with_forced_move(question.moves, game)
        return question

    def _ask_all(self, questions: list[Question]) -> None:
        if len(questions) < 2 or self._caller.concurrency == 1:
            for question in questions:
                self._ask(question)
            return
        with CallThreads(self._caller.concurrency) as threads:
            list(threads.results(self._ask, questions))

    def _ask(self, question: Question) -> None:
        try:
            self._insist(question)
        except (Exception, SystemExit) as error:
            vars(error)["failed_row"] = question.row  # or the arena would find it by more calls
            raise

    def _insist(self, question: Question) -> None:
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

    def _call(self, question: Question, reason: str, last_reply: str) -> tuple[str, str]:
        """The prompt, and the reply to it."""
        quoted = f"It ended {last_reply[-_QUOTED:]!r}\n" * bool(last_reply)
        feedback = f"{quoted}It could not be played: {reason}. Try again." * bool(reason)
        asked = prompt(question.game, self._rules, feedback)
        reply = self._reply_to(question, asked)
        question.counts["calls"] += 1
        return asked, reply

    def _reply_to(self, question: Question, asked: str) -> str:
        return self._route(self._caller, question.row, asked)

    def _settings(self) -> tuple[str, Complete]:
        """Those that can change its games."""
        return f"{self._on_illegal} {self._retries} {self._rules}", self._caller.complete
