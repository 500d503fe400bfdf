"""Many games, stepped together."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .batch_view import BatchView
from .engine import state
from .engine.cpu import calls, stepping
from .engine.cpu.calls import new_dice
from .engine.cpu.threads import team_of
from .engine.ending import WIN
from .engine.state import Array
from .game import Game
from .rules import Rules, blank_structs, difference, resolve
from .spaces.actions import IllegalAction
from .spaces.layout import observation_size
from .tasks import GivenStarts, RewardFunction, Starts, call_reward, read_reward
from .utils.checks import active_column, brief, column, flag, is_whole, seed_bits, whole
from .utils.memory import require_memory


@dataclasses.dataclass(slots=True)
class Step:
    """A batch after `reset` or `step`.

    Attributes:
        observation: (games, size) int8, of the player to move.
        action_mask: (games, actions) bool.
        current_player: (games,) the seat to move.
        rewards: (games, players) float32, paid for this step.
        terminated: (games,) whether the game ended by the rules.
        truncated: (games,) whether it reached `max_rounds`.
        final: a batch of the games that ended in this step, as they were before any restart.
        final_indices: their rows in the batch.
    """

    observation: NDArray[np.int8]
    action_mask: NDArray[np.bool_]
    current_player: NDArray[np.int64]
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    final: "GameBatch"
    final_indices: NDArray[np.int64]


class Playout(NamedTuple):
    """The ends of games that were played at random.

    Attributes:
        scores: (games, players) final scores.
        winners: (games, players) bool.
        steps: (games,) how many actions were played.
    """

    scores: NDArray[np.int32]
    winners: NDArray[np.bool_]
    steps: NDArray[np.int64]


class GameBatch(BatchView):
    """Many games under one set of rules. Game `i` depends only on the seed, `i` and its actions.

    A start may have any kinds that these rules could deal, and takes their `max_rounds` if it has
    the default. If a reward function raises, that action is taken back. After Ctrl-C in `step` the
    batch goes on, but that step may have been played: ask for the masks again.

    Args:
        size: how many games.
        rules: their options; by default the base game for two.
        seed: of the deals and of `random_actions`; by default a fresh one.
        threads: how many share a step or a playout. The results do not depend on it.
        reward: "win", "score" or "margin"; or a function `(before, after)` of two batches that
            gives (games, players) rewards. It is given the games that move, determinized.
        starts: a list of positions or games, or a function from a NumPy generator to a game.
            Every game begins from one, with the hidden part dealt afresh.
        autoreset: whether `step` restarts finished games. If not, it ignores their actions.
        reuse_buffers: whether each step overwrites the large arrays of the step before.
        options: any option of `Rules`.
    """

    _reward_function: RewardFunction | None = None
    _starts: Starts | None = None

    def __init__(
        self,
        size: int,
        rules: Rules | None = None,
        *,
        seed: int | None = None,
        threads: int = 1,
        reward: str | RewardFunction = "win",
        starts: GivenStarts | None = None,
        autoreset: bool = True,
        reuse_buffers: bool = False,
        **options: Any,
    ) -> None:
        self._rules = resolve(rules, options, GameBatch)
        self._threads = whole(threads, "threads", 1, 256)
        self._reward, self._reward_function = read_reward(reward)
        self._starts = None if starts is None else Starts(starts, self._rules)
        self._autoreset = flag(autoreset, "autoreset")
        self._reuse_buffers = flag(reuse_buffers, "reuse_buffers")
        self._buffers: tuple[Array, Array] | None = None
        size = whole(size, "size", 1)
        each = state.GAME.itemsize + observation_size(self._rules) + self._rules.num_actions
        require_memory(size * each, f"a batch of {brief(size)} games", "use a smaller batch")
        self._structs = blank_structs(self._rules, size)
        self._first_seed: int | None = seed_bits(seed)  # None once the batch has been reset
        self._deal(self._first_seed)

    @classmethod
    def from_games(cls, games: Iterable[Game], **settings: Any) -> Self:
        """A batch of copies of games, ready to step. `settings` are the constructor's."""
        games = list(games)
        if not games or not all(isinstance(game, Game) for game in games):
            raise ValueError(f"from_games needs one or more Game objects, not {brief(games)}")
        settings.setdefault("rules", games[0].rules)
        batch = cls(len(games), **settings)
        for game in games:
            batch._require_same_rules(game.rules)
        batch._structs, batch._first_seed = state.join([game._structs for game in games]), None
        return batch

    @classmethod
    def from_deals(cls, deals: ArrayLike, *, seed: int, **settings: Any) -> Self:
        """A batch of chosen new games, ready to step.

        Args:
            deals: (games,) numbers of 0 or more. Deal `n` is the first game in row `n` of a batch
                with this seed, and the arena's deal `n`. A number may be given several times.
            seed: of the deals.
            settings: the constructor's.
        """
        size = whole(np.size(deals), "the number of deals", 1)
        batch = cls(size, seed=whole(seed, "seed", 0), **settings)
        numbers = column(deals, "deals", len(batch), np.int64)
        whole(int(numbers.min()), "a deal", 0)
        calls.seed_games(batch._structs, seed_bits(seed), numbers)
        batch._deal_rows(np.arange(len(batch)))
        batch._first_seed = None
        return batch

    def _holding(self, structs: Array, dice: Array) -> Self:
        batch = object.__new__(type(self))
        vars(batch).update(
            vars(self), _structs=structs, _dice=dice, _buffers=None, _first_seed=None
        )
        return batch

    def _require_same_rules(self, rules: Rules) -> None:
        if rules != self._rules:
            raise ValueError(
                f"a batch has one set of rules, but got {difference(self._rules, rules)}"
            )

    def _deal(self, seed: int | None) -> None:
        if seed is not None:
            calls.seed_games(self._structs, seed, np.arange(len(self)))
            self._dice = new_dice(len(self), seed)
        else:
            calls.branch_games(self._structs, np.arange(len(self)))
        self._deal_rows(np.arange(len(self)))

    def _deal_rows(self, rows: Array) -> None:
        calls.deal_games(self._structs, rows)
        if self._starts:
            self._starts.replace(self._structs, rows)

    # Playing

    def reset(self, seed: int | None = None) -> Step:
        """Start new games. Without a seed, the games' generators carry on."""
        self._deal(self._first_seed if seed is None else seed_bits(seed))
        self._first_seed = None
        return self.step(np.zeros(len(self), np.int64), np.zeros(len(self), np.bool_))

    def step(self, actions: ArrayLike, active: ArrayLike | None = None) -> Step:
        """Play an action in each game. If one is illegal, no game moves.

        Args:
            actions: (games,) action numbers.
            active: (games,) bool, the games to move; by default all.
        """
        size, (fields, moves) = len(self._structs), self._widths
        observations, masks = self._buffers or (
            np.empty((size, fields), np.int8),
            np.empty((size, moves), np.bool_),
        )
        if self._reuse_buffers:
            self._buffers = observations, masks
        seats = np.empty(size, np.int64)
        terminated, truncated = np.empty(size, np.bool_), np.empty(size, np.bool_)
        views = observations, masks, seats, terminated, truncated
        try:
            rewards, ended = self._advance(actions, active, views)
            rows = ended.nonzero()[0]
            final = self._holding(state.take(self._structs, rows), self._dice.take(rows))
            if self._autoreset and len(rows):
                self._restart(rows, views)
        except KeyboardInterrupt:  # it comes as a kernel returns: leave a batch that can go on
            if self._autoreset:
                self._restart(self.is_over.nonzero()[0], views)
            raise
        return Step(observations, masks, seats, rewards, terminated, truncated, final, rows)

    @functools.cached_property
    def _widths(self) -> tuple[int, int]:
        """Those of an observation and of a mask."""
        return observation_size(self._rules), self._rules.num_actions

    def _restart(self, rows: Array, views: stepping.Views) -> None:
        if not self._starts:
            stepping.restart_games(team_of(self._threads), self._structs, rows, views)
            return
        ended = state.take(self._structs, rows)
        try:
            stepping.restart_games(team_of(self._threads), self._structs, rows, views)
            self._starts.replace(self._structs, rows)
        except BaseException:  # or these games would go on as plain deals
            state.put(self._structs, rows, ended)
            raise
        games, (observations, masks, seats, _, _) = self.take(rows), views
        observations[rows], masks[rows] = games.observe(), games.action_mask()
        seats[rows] = games.current_player

    @functools.cached_property
    def _dice(self) -> Array:
        """Those of a batch that was given none. They differ from one position to the next."""
        seeds = self.keys() ^ self._structs["rng"]
        return new_dice(len(self), int(seeds.sum()))

    def play(self, actions: ArrayLike, active: ArrayLike | None = None) -> NDArray[np.float32]:
        """Like `step`, but for searches: it writes no observations or masks, and restarts nothing.

        Args:
            actions: (games,) action numbers. Those for finished games are ignored.
            active: (games,) bool, the games to move; by default all.

        Returns:
            (games, players) rewards.
        """
        return self._advance(actions, active)[0]  # type: ignore[no-any-return]

    def _advance(
        self, actions: ArrayLike, active: ArrayLike | None, views: stepping.Views = None
    ) -> tuple[Array, Array]:
        """Play, and fill in any views. Returns the rewards, and whether each game ends."""
        if self._first_seed is not None:
            raise RuntimeError("call reset() before step()")
        games, size = self._structs, len(self._structs)
        actions, active = self._action_column(actions), active_column(active, size)
        if self._reward_function:
            moving = (active & ~self.is_over).nonzero()[0]
            before = state.take(games, moving)
        rewards, ended = np.zeros((size, self._rules.players), np.float32), np.empty(size, np.bool_)
        moves = actions, active, views is None or not self._autoreset
        work = team_of(self._threads), games, moves, (self._reward, rewards, ended)
        if not (stepping.step_games(*work, views) if views else stepping.play_games(*work)):
            self._require_legal(moves)
        if self._reward_function and len(moving):
            rewards[moving] = self._own_rewards(self._reward_function, moving, before)
        return rewards, ended

    def _own_rewards(self, function: RewardFunction, rows: Array, before: Array) -> Array:
        """What a user's function pays for the change in some games. If it fails, they go back."""
        # Were it given the games themselves, a reward could tell the learner what is hidden.
        states = before, state.take(self._structs, rows)
        try:
            return call_reward(function, *(batch_of(self._rules, s).determinize(0) for s in states))
        except BaseException:
            state.put(self._structs, rows, before)
            raise

    def _action_column(self, actions: ArrayLike) -> Array:
        return column(actions, "actions", len(self), np.int64, IllegalAction)

    def _require_legal(self, moves: stepping.Moves) -> None:
        if (row := stepping.first_illegal(self._structs, moves)) >= 0:
            actions = moves[0]
            refusal = self[row]._refusal_of(int(actions[row]))
            raise IllegalAction(f"no game has moved: in game {row}, {refusal}")

    def random_actions(self) -> NDArray[np.int64]:
        """(games,) a uniformly random legal action for each game; -1 for a finished one."""
        actions = np.empty(len(self), np.int64)
        stepping.random_actions(team_of(self._threads), self._structs, self._dice, actions)
        return actions

    def playout(self) -> Playout:
        """Play every game to its end at random, in place. None is restarted."""
        steps = np.empty(len(self), np.int64)
        stepping.play_out(team_of(self._threads), self._structs, self._dice, steps)
        return Playout(self.scores, self.winners, steps)

    # Copying games in and out

    def __getitem__(self, index: int) -> Game:
        """A copy of one game."""
        if not is_whole(index):
            raise TypeError(f"a batch is indexed by an integer, not {brief(index)}; see take()")
        return Game._of(self._rules, state.take(self._structs, self._indices([index])))

    def __iter__(self) -> Iterator[Game]:
        return (self[index] for index in range(len(self)))

    def _indices(self, indices: ArrayLike) -> Array:
        rows = np.asarray(indices)
        if rows.dtype == np.bool_:
            return column(rows, "a mask of games", len(self), np.bool_).nonzero()[0]
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise ValueError(f"indices must be a list of integers, not {brief(indices)}")
        outside = rows[(rows >= len(self)) | (rows < -len(self))]
        if len(outside):
            raise IndexError(f"game {outside[0]} is out of range for a batch of {len(self)}")
        return rows.astype(np.int64)

    def take(self, indices: ArrayLike) -> Self:
        """A new batch of copies, which keep their hidden parts and their random generators.

        So copies of one game stay alike while they are given the same actions. Only
        `random_actions` and `playout` choose differently in each.

        Args:
            indices: row numbers, which may repeat, or a (games,) bool mask.
        """
        rows = self._indices(indices)
        seed = int(np.bitwise_xor.reduce(self._dice["rng"][np.unique(rows)]))
        return self._holding(state.take(self._structs, rows), new_dice(len(rows), seed))

    def put(self, indices: ArrayLike, other: "GameBatch") -> None:
        """Overwrite the games at `indices` with copies of those in `other`, in order."""
        rows = self._indices(indices)
        if not isinstance(other, GameBatch):
            raise TypeError(f"put needs a GameBatch, not {brief(other)}; see from_games()")
        self._require_same_rules(other.rules)
        if len(rows) != len(other):
            raise ValueError(f"got {len(rows)} indices for {len(other)} games")
        state.put(self._structs, rows, state.clone(other._structs))

    def copy(self) -> Self:
        """An independent batch with the same future."""
        batch = self._holding(state.clone(self._structs), self._dice.copy())
        batch._first_seed = self._first_seed
        return batch

    __copy__ = copy

    def determinize(self, seed: int | None = None) -> Self:
        """A copy with all that is hidden dealt afresh, differently in each game."""
        bits = seed_bits(seed)
        batch = self._holding(state.clone(self._structs), new_dice(len(self), bits))
        calls.determinize_games(batch._structs, bits)
        return batch

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_structs": self._structs.tobytes(), "_buffers": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _structs=state.from_bytes(saved["_structs"]))


# The way between a batch and compiled code. See `engine/api.py`.


def structs_of(batch: GameBatch) -> Array:
    """The batch's own structs, not a copy."""
    return batch._structs


def batch_of(rules: Rules, structs: Array) -> GameBatch:
    """A batch that holds these very structs, and restarts none."""
    batch = object.__new__(GameBatch)
    batch._rules, batch._structs = rules, structs
    batch._threads, batch._reward, batch._autoreset = 1, WIN, False
    batch._reuse_buffers, batch._buffers, batch._first_seed = False, None, None
    return batch
