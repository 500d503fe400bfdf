"""A batch of games seen from one seat each, with the other seats played by agents."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..batch import GameBatch
from ..engine import state
from ..engine.cpu import calls, stepping
from ..engine.cpu import seats as seated
from ..engine.cpu.calls import new_dice
from ..engine.state import Array
from ..game import Game
from ..rules import Rules, blank_structs, resolve
from ..tasks import GivenStarts, RewardFunction
from ..utils.checks import seed_bits, whole
from .common import starting_position
from .forfeits import allows_forfeits, forfeit, usual_illegal
from .opposition import Opponents, Opposition
from .spaces import observation_dtype

Options: TypeAlias = Mapping[str, Any] | None

_ANY_SEAT = -1
_START_TRIES = 100  # starts that may end before the learner moves, one after another


class Outcome(NamedTuple):
    """The learner's step and the replies to it, before any restart."""

    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    ends: int  # how many games have ended


class SeatedGames:
    """The core of the three single-agent views. Between calls, the learner is to move."""

    def __init__(
        self,
        size: int,
        rules: Rules | None = None,
        *,
        opponents: Opponents = None,
        seat: int | None = None,
        reward: str | RewardFunction = "win",
        starts: GivenStarts | None = None,
        illegal: str | None = None,
        dtype: DTypeLike = "float32",  # wrappers that scale observations keep the space's type
        **options: Any,
    ) -> None:
        self.rules = resolve(rules, options, SeatedGames)
        players = self.rules.players
        self.batch = GameBatch(size, self.rules, reward=reward, starts=starts, autoreset=False)
        self._fixed_seat = None if seat is None else whole(seat, "seat", 0, players - 1)
        self._forfeits = allows_forfeits(
            usual_illegal(reward) if illegal is None else illegal, reward
        )
        self.warns_of_forfeits = True
        self.watch: Callable[[Array, Array], None] | None = None  # `(actions, active)`, before each
        self.dtype = observation_dtype(dtype)
        observation_size, self.num_actions = self.batch._widths

        self.seats = np.zeros(size, np.int64)  # the learner's
        self._rows, self._all = np.arange(size), np.ones(size, np.bool_)
        self._by_seat = np.zeros(players, np.float32)  # scratch for the kernels
        self._fields = np.zeros(observation_size, np.int8)  # likewise
        self._forfeited = np.zeros(size, np.bool_)
        self._owed = np.zeros(size, np.float32)  # rewards from before the learner's first move
        self._started = False
        self.opposition = Opposition(self.batch, opponents)

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these in each game from its next start."""
        new = self.opposition.replace(opponents)
        if self._started:
            self.opposition.seat_batched(new)

    def reset(self, seed: int | None = None, options: Options | list[Options] = None) -> None:
        """`options` are for all games, or in a list for each."""
        opposition = self.opposition
        rng = opposition.rng if seed is None else np.random.default_rng(seed_bits(seed) % 2**64)
        next_seed = int(rng.integers(2**63))
        games = self._starting_positions(options, seed, next_seed)
        opposition.rng, self._started = rng, False
        self._dice = new_dice(len(self.batch), next_seed)  # of compiled opponents

        size, rows = len(self.batch), np.array(list(games), np.int64)
        self.batch._structs, self.batch._first_seed = blank_structs(self.rules, size), None
        if len(games) < size:
            self.batch.reset(next_seed if seed is None else seed)
        to_move = self.batch.current_player if self.batch._starts else np.full(size, _ANY_SEAT)
        if games:
            state.put(self.batch._structs, rows, state.join([g._structs for g in games.values()]))
            calls.branch_games(self.batch._structs, rows[rows > 0])
            to_move[rows] = self.batch.current_player[rows]
        opposition.other_rules = {row: g.rules for row, g in games.items() if g.rules != self.rules}

        opposition.start_afresh()
        if (free := to_move == _ANY_SEAT).any():
            to_move[free] = self._any_seats(int(free.sum()))
        self._take_seats(np.arange(size), to_move)
        if self.batch.is_over[rows].any():
            raise ValueError("the position ends before the learner's seat has a move")
        self._deal(self.batch.is_over.nonzero()[0])
        self._started = True

    def _starting_positions(
        self, options: Options | list[Options], seed: int | None, next_seed: int
    ) -> dict[int, Game]:
        """By row, for the games that are given one."""
        size = len(self.batch)
        each = options if isinstance(options, list | tuple) else [options] * size
        if len(each) != size:
            raise ValueError(f"got options for {len(each)} games, but there are {size}")
        distinct = {id(own): own for own in each}  # often one dict for thousands of games
        read = {
            key: starting_position(own, self.rules, seed, next_seed)
            for key, own in distinct.items()
        }
        return {row: game for row, own in enumerate(each) if (game := read[id(own)])}

    def _require_started(self, doing: str) -> None:
        if not self._started:
            raise RuntimeError(f"call reset() before {doing}, and again after a failure or Ctrl-C")

    def restart(self, rows: Array) -> None:
        self._require_started("restarting some of the games")
        structs, self._started = self.batch._structs, False  # in case a start or an opponent fails
        if self.opposition.listens:
            self.opposition.games_ended(rows[~self.batch.is_over[rows]], self.seats)
        for row in self.opposition.other_rules.keys() & rows.tolist():
            del self.opposition.other_rules[row]
            blank = blank_structs(self.rules, 1)
            blank["rng"] = structs["rng"][row]
            state.put(structs, [row], blank)
        self._deal(rows)
        self._started = True

    def _any_seats(self, count: int) -> Array:
        if self._fixed_seat is not None:
            return np.full(count, self._fixed_seat)
        return self.opposition.rng.integers(self.rules.players, size=count)

    def _deal(self, rows: Array) -> None:
        """From a start, the learner makes the first move, unless it has a fixed seat.

        A start that ends before that seat has a move is dealt again.
        """
        for _ in range(_START_TRIES):
            if len(rows) == 0:
                return
            self.batch._deal_rows(rows)
            if not self.batch._starts:
                self._take_seats(rows, self._any_seats(len(rows)))
                return
            self._take_seats(rows, self.batch.current_player[rows])
            rows = rows[self.batch.is_over[rows]]
        raise ValueError("the starts end before the learner's seat has a move")

    def _take_seats(self, rows: Array, seats: Array) -> None:
        """Start the games. `seats` are for the learner, unless it has a fixed one."""
        if self._fixed_seat is not None:
            seats[:] = self._fixed_seat
        self.seats[rows], self._forfeited[rows] = seats, False
        self.opposition.take_seats(rows, seats)
        among = np.zeros(len(self.seats), np.bool_)
        among[rows] = True
        self._owed[rows] = self._reply(among)[rows]

    def game(self, row: int) -> Game:
        """A copy of one game."""
        return Game._of(self._rules_of(row), self.batch[row]._structs)

    def _rules_of(self, row: int) -> Rules:
        return self.opposition.other_rules.get(row, self.rules)

    def _learner(self) -> seated.Learner:
        """What the kernels need to know of the learner. It ends with zeros for its rewards."""
        return self.seats, self.batch._reward, self._by_seat, np.zeros(len(self.seats), np.float32)

    def _play(self, actions: Array, active: Array, learner: seated.Learner) -> None:
        """Play legal actions, and add to the learner's rewards."""
        if self.watch:
            self.watch(actions, active)
        if self.batch._reward_function:
            rewards = learner[-1]
            rewards += self.batch.play(actions, active)[self._rows, self.seats]
        else:
            seated.play_seated(self.batch._structs, actions, active, learner)

    def _reply(self, among: Array) -> Array:
        """Let the opponents move until the learner is due; return the learner's rewards."""
        games, learner, opposition = self.batch._structs, self._learner(), self.opposition
        if not (self.batch._reward_function or self.watch) and (kernels := opposition.kernels()):
            kernels.replies(games, among, learner, self._dice)
        else:
            waiting = among.copy()
            while seated.keep_waiting(games, waiting, learner):
                self._play(opposition.replies(waiting), waiting, learner)
        if opposition.listens:
            opposition.games_ended((among & self.batch.is_over).nonzero()[0], self.seats)
        return learner[-1]

    def step(self, actions: ArrayLike, active: Array = None) -> Outcome:
        """Play in the `active` games, which are all by default."""
        self._require_started("step()")
        games, size = self.batch._structs, len(self.seats)
        column, active = self.batch._action_column(actions), self._all if active is None else active
        *_, rewards = learner = self._learner()
        all_legal = stepping.first_illegal(games, (column, active, False)) < 0
        offending = None if all_legal else self._offenders(column, active)
        self._started = False  # if this step is cut short, an opponent may be the one to move
        self._play(column, active if offending is None else active & ~offending, learner)
        if offending is not None:
            self._forfeit(offending.nonzero()[0], rewards)
        earned = rewards, self._reply(active), self._owed
        terminated, truncated = np.empty(size, np.bool_), np.empty(size, np.bool_)
        ends = seated.close_step(games, active, earned, terminated, truncated)
        self._started = True
        if size == 1 and ends:  # a lone game may wait a long time for its reset
            self.opposition.release()
        return Outcome(rewards, terminated, truncated, ends)

    def _offenders(self, actions: Array, active: Array) -> Array:
        """The games that are forfeited. Numbers out of range are errors in either mode."""
        if (self.batch.is_over & active).any():
            raise RuntimeError(
                "the game is over, or Ctrl-C came before its restart: call reset() before step()"
            )
        offending = np.zeros(len(actions), np.bool_)
        if self._forfeits:
            rows = (active & (actions >= 0) & (actions < self.num_actions)).nonzero()[0]
            offending[rows] = ~self.batch.action_mask()[rows, actions[rows]]
        self.batch._require_legal((actions, active & ~offending, False))
        return offending

    def _forfeit(self, rows: Array, rewards: Array) -> None:
        if self.warns_of_forfeits:
            self.warns_of_forfeits = False
            warnings.warn(
                "an illegal action forfeits the game: choose from action_masks(), "
                'or pass illegal="raise" to get an error',
                stacklevel=4,
            )
        self._forfeited[rows] = True
        for row in rows.tolist():
            paid = forfeit(self.batch._structs, row, self._rules_of(row), self.batch._reward)
            rewards[row] += paid[self.seats[row]]

    def observe(self, rows: Array = None) -> NDArray[Any]:
        """What the learner sees, in all games or in some."""
        rows = self._rows if rows is None else rows
        observations = np.empty((len(rows), len(self._fields)), self.dtype)
        seated.observe_seated(self.batch._structs, rows, self.seats, self._fields, observations)
        return observations

    def masks(self) -> NDArray[np.bool_]:
        self._require_started("action_masks()")
        masks = np.empty((len(self.seats), self.num_actions), np.bool_)
        seated.mask_seated(self.batch._structs, masks)
        return masks

    def results(self, rows: Array) -> dict[str, Array]:
        """For finished games: the learner's share of the win, score, and lead over the others."""
        count = len(rows)
        shares, scores, margins = np.empty(count), np.empty(count, np.int32), np.empty(count)
        seated.write_results(self.batch._structs, rows, self.seats, (shares, scores, margins))
        return {
            "win": shares,
            "is_success": shares > 0,  # Stable-Baselines3 logs its mean as `success_rate`
            "score": scores,
            "margin": margins,
            "forfeit": self._forfeited[rows],
        }
