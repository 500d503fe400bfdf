"""`TextEnv`: one seat of one game, as a conversation."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import Game, GameBatch, IllegalAction, Record, Rules
from potion_env.envs.opposition import Opponents
from potion_env.envs.seated import SeatedGames
from potion_env.render.prompt import HOW_TO_REPLY, changes, legal_moves, prompt
from potion_env.render.text import legal_names
from potion_env.rules import resolve
from potion_env.spaces.actions import NAMES
from potion_env.tasks import GivenStarts
from potion_env.utils.checks import choice, real, whole
from potion_env.view import ONLY

from ..analysis.judging import judge
from ..analysis.story import TurnId
from ..arena.chunk import single_threaded
from ..text.answers import without_echo
from ..text.intentions import Intention, keys_without_tracks, with_forced_move
from ..text.replies import as_reply, moves_in

_WORST_TURN = 100.0  # points; a turn is never charged more
# By reward, about what a lost game costs.
_PENALTIES = {"win": 1.0, "margin": 100.0, "turn": _WORST_TURN}
_EXTRA_TURNS = 3  # beside one in each round: two in the draft, and the tie-break

_GOALS = {
    "win": "Your reward is 1 for a win, and less than 0 for a loss.",
    "margin": "Your reward is your score, less the mean of the others' scores.",
    "turn": "Your reward is minus the points that each turn loses against the best one.",
}
_TERMS = """\
Say done only if more could be chosen. {goal} A reply with no move, or with one that is not legal, \
takes {penalty:g} from it, and you are asked again. After {tries} in a row with no legal move, you \
lose the game. Later messages leave out those lines about the dispenser, the stacks and the \
players that have not changed."""


class TextEnv:
    """A game for a language model to learn from: prompts out, replies in.

    The first prompt has the rules, and later ones only what has changed, so keep them in one
    conversation. A step plays a reply as far as `TextAgent` would, and any opponents' turns.

    A forfeit is paid the worst that playing on could bring, so over an episode a bad reply never
    pays better than a legal one. "turn" costs at most 100 for a turn. It searches at every
    decision, so it is slow, and it follows `review` from release to release.

    Args:
        rules: the options; by default the base game for two.
        opponents: an agent or its name, or a list in turn order.
        reward: "win" or "margin", as in the other envs; or "turn", for minus the points that
            `review` says each turn lost.
        penalty: the cost of a bad reply. By default 1 under "win", and otherwise 100.
        retries: how often a reply with no legal move is answered, before one forfeits the game.
        seat: the model's; by default a random one in each game, or the one to move in a start.
        starts: as for `PotionEnv`.
        options: any option of `Rules`.
    """

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        opponents: Opponents = "planner",
        reward: str = "win",
        penalty: float | None = None,
        retries: int = 2,
        seat: int | None = None,
        starts: GivenStarts | None = None,
        **options: Any,
    ) -> None:
        self.rules = resolve(rules, options, TextEnv)
        self._reward = choice(reward, "reward", _PENALTIES)
        given = _PENALTIES[self._reward] if penalty is None else penalty
        self._penalty = real(given, "penalty", 1e-6, 1e6)
        self._retries = whole(retries, "retries", 0, 100)
        self._games = SeatedGames(
            1,
            self.rules,
            opponents=opponents,
            seat=seat,
            reward="win" if self._reward == "turn" else self._reward,
            starts=starts,
            illegal="forfeit",
        )
        self._games.warns_of_forfeits, self._games.watch = False, self._note_move
        self._playing = False

    @property
    def game(self) -> Game:
        """A copy of the game, hidden parts included: for the trainer, and never for the model."""
        return self._games.game(0)

    @property
    def seat(self) -> int:
        """The model's seat in this game."""
        return int(self._games.seats[0])

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start a game, from `options["position"]` if given. Returns a prompt and an info."""
        self._playing = False
        self._moves: list[tuple[int, str]] = []  # by whom and which, since the last prompt
        self._games.reset(seed, options)
        self._shown, self._turn, self._misses = self.game, Record(self.game), 0
        terms = _TERMS.format(
            goal=_GOALS[self._reward], penalty=self._penalty, tries=1 + self._retries
        )
        self._prompt = prompt(self._shown, True, how=f"{HOW_TO_REPLY} {terms}")
        self._playing = True
        return self._prompt, self._info("")

    def step(self, reply: str | None) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Returns the next prompt, the reward, terminated, truncated and an info.

        The info has `seat`, `legal_moves`, and `bad_reply`, which is the reason or empty. A game's
        last one also has `win`, `score`, `margin` and `forfeit`.
        """
        text = as_reply(reply)
        if not self._playing:
            raise RuntimeError("call reset() before step(), and again after a game or a failure")
        self._playing, self._moves, self._earned = False, [], 0.0
        fault = self._follow(text)
        self._misses = 0 if self._moves else self._misses + 1
        if self._misses > self._retries:
            self._forfeit()
        game = self.game
        self._prompt, self._shown, self._playing = self._news(game, fault), game, not game.is_over
        reward = self._earned - self._penalty * bool(fault)
        truncated = game.is_over and not game.winners
        return self._prompt, reward, bool(game.winners), truncated, self._info(fault)

    def close(self) -> None:
        """Let other envs use the opponents."""
        self._games.opposition.release()

    def _note_move(self, actions: NDArray[np.int64], active: NDArray[np.bool_]) -> None:
        if active[0]:
            self._moves.append((int(self._games.batch.current_player[0]), NAMES[actions[0]]))

    def _follow(self, reply: str) -> str:
        """Play a reply until there is something new to decide. Returns its fault, if it has one."""
        try:
            moves = moves_in(without_echo(reply, self._prompt))
        except IllegalAction as error:
            return str(error)
        game = self.game
        intention = Intention.of(game, moves)
        while moves := with_forced_move(moves, game):
            move, *moves = moves
            if move not in legal_names(game):
                return f"{move!r} is not legal now"
            intention.moves = moves
            expected = intention.advance(move) if moves else None
            game = self._play(move)
            [key] = keys_without_tracks(GameBatch.from_games([game]))
            if key != expected or intention.is_outdated(game):
                moves = []
        return ""

    def _play(self, move: str) -> Game:
        paid = self._games.step([NAMES.index(move)]).rewards[0]
        if self._reward != "turn":
            self._earned += float(paid)
            return self.game
        turn = TurnId.of(self._turn.game)
        self._turn.play(move)
        if TurnId.of(self._turn.game) != turn:
            with single_threaded():
                lost = sum(each.points_lost for each in judge(self._turn, 0))
            self._earned -= min(lost, _WORST_TURN)
            self._turn = Record(self.game)
        return self.game

    def _forfeit(self) -> None:
        """At the most that playing on could cost."""
        game = self.game
        paid = self._games.step([game.action_mask().argmin()]).rewards[0]
        turns = game.rules.max_rounds + 1 - game.round + _EXTRA_TURNS
        self._earned += -_WORST_TURN * turns if self._reward == "turn" else float(paid)

    def _news(self, game: Game, fault: str) -> str:
        lines = []
        for seat, moves in itertools.groupby(self._moves, lambda move: move[0]):
            who = "You" if seat == self.seat else f"player_{seat}"
            lines.append(f"{who} played: {', '.join(name for _, name in moves)}.")
        if fault:
            lines.append(f"Your reply costs {self._penalty:g}: {fault}.")
        return "\n".join([*lines, changes(self._shown, game), "## Legal moves", legal_moves(game)])

    def _info(self, fault: str) -> dict[str, Any]:
        game = self.game
        info = {"seat": self.seat, "legal_moves": legal_names(game), "bad_reply": fault}
        if game.is_over:
            results = self._games.results(ONLY)
            info |= {name: results[name].item() for name in ("win", "score", "margin", "forfeit")}
        return info
