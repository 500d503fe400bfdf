"""A batch of games seen from one seat each, with the other seats played by agents."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..agent import Agent, RandomAgent, load_agent, require_agent
from ..batch import GameBatch, batch_of
from ..engine import calls, state, stepping
from ..engine import seats as seated
from ..engine.state import Array
from ..game import Game
from ..rules import Rules, blank_structs, resolve
from ..spaces.actions import IllegalAction
from ..spaces.layout import observation_size
from ..tasks import GivenStarts, RewardFunction
from ..utils.checks import choice, seed_bits, whole
from ..utils.files import FilePath
from .common import ILLEGAL_MODES, starting_position
from .player import Player, ShownGames
from .spaces import observation_dtype

Opponents: TypeAlias = Agent | FilePath | Sequence[Agent | FilePath] | None
Options: TypeAlias = Mapping[str, Any] | None

_ANY_SEAT = -1
_START_TRIES = 100  # starts that may end before the learner moves, one after another


class Outcome(NamedTuple):
    """The learner's step and the replies to it, before any restart."""

    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    ends: int  # how many games have ended


def _as_opponent(given: Any) -> Agent:
    if isinstance(given, str | os.PathLike):
        return load_agent(given)
    return RandomAgent() if given is None else require_agent(given, "an opponent")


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
        illegal: str = "forfeit",
        dtype: DTypeLike = "int8",
        **options: Any,
    ) -> None:
        self.rules = resolve(rules, options, SeatedGames)
        players = self.rules.players
        self.batch = GameBatch(size, self.rules, reward=reward, starts=starts, autoreset=False)
        self._fixed_seat = None if seat is None else whole(seat, "seat", 0, players - 1)
        self._forfeits = choice(illegal, "illegal", ILLEGAL_MODES) == "forfeit"
        self._warned = False
        self.dtype = observation_dtype(dtype)
        self._observation_size, self._actions = observation_size(self.rules), self.rules.num_actions

        self.seats = np.zeros(size, np.int64)  # the learner's
        self._all = np.ones(size, np.bool_)
        self._by_seat = np.zeros(players, np.float32)  # scratch for the kernels
        self.playing = np.zeros((size, players), np.int64)  # who of `players` has each seat
        self._owed = np.zeros(size, np.float32)  # rewards from before the learner's first move
        # A game that starts from a position keeps the position's rules until it ends.
        self._other_rules: dict[int, Rules] = {}  # by row
        self.rng = np.random.default_rng()
        self._started = False

        self.shown_games = ShownGames(self.batch)
        self.players: list[Player] = []
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these in each game from its next start."""
        players = self.rules.players
        given = opponents if isinstance(opponents, list | tuple) else [opponents]
        if len(given) not in (1, players - 1):
            raise ValueError(f"opponents must be one agent or {players - 1}, not {len(given)}")
        new = [Player(_as_opponent(each), self.shown_games) for each in given]

        staying: list[Player] = []  # to finish their games
        if self.players:
            indices, playing = np.unique(self.playing, return_inverse=True)
            staying = [self.players[index] for index in indices]
            self.playing = playing.reshape(self.playing.shape)
        self.opponents, self.players, self._retiring = opponents, staying + new, len(staying)
        if self._started:
            self._seat_batched(new)

    def _next_seed(self) -> int:
        return int(self.rng.bit_generator.random_raw()) >> 1  # `integers(2**63)`, but faster

    def reset(self, seed: int | None = None, options: Options | list[Options] = None) -> None:
        """`options` are for all games, or in a list for each."""
        rng = self.rng if seed is None else np.random.default_rng(seed_bits(seed) % 2**64)
        next_seed = int(rng.integers(2**63))
        games = self._starting_positions(options, seed, next_seed)
        self.rng, self._started = rng, False

        size, rows = len(self.batch), np.array(list(games), np.int64)
        self.batch._structs, self.batch._first_seed = blank_structs(self.rules, size), None
        if len(games) < size:
            self.batch.reset(next_seed if seed is None else seed)
        to_move = self._seats_for(np.arange(size))
        if games:
            state.put(self.batch._structs, rows, state.join([g._structs for g in games.values()]))
            calls.branch_games(self.batch._structs, rows[rows > 0])
            to_move[rows] = self.batch.current_player[rows]
        self._other_rules = {row: g.rules for row, g in games.items() if g.rules != self.rules}

        del self.players[: self._retiring]
        self._retiring = 0
        self._seat_batched(self.players)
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
            raise RuntimeError(f"call reset() before {doing}")

    def restart(self, rows: Array) -> None:
        self._require_started("restarting some of the games")
        structs, self._started = self.batch._structs, False  # in case a start or an opponent fails
        self._tell_opponents(rows[~self.batch.is_over[rows]])
        for row in self._other_rules.keys() & rows.tolist():
            del self._other_rules[row]
            blank = blank_structs(self.rules, 1)
            blank["rng"] = structs["rng"][row]
            state.put(structs, [row], blank)
        self._deal(rows)
        self._started = True

    def _seats_for(self, rows: Array) -> Array:
        """From a start, the learner makes the first move."""
        starts = self.batch._starts
        return self.batch.current_player[rows] if starts else np.full(len(rows), _ANY_SEAT)

    def _deal(self, rows: Array) -> None:
        """A game that ends before the learner's fixed seat has a move is dealt again."""
        for _ in range(_START_TRIES):
            if len(rows) == 0:
                return
            self.batch._deal_rows(rows)
            self._take_seats(rows, self._seats_for(rows))
            rows = rows[self.batch.is_over[rows]]
        raise ValueError("the starts end before the learner's seat has a move")

    def _tell_opponents(self, ended: Array) -> None:
        for index, player in enumerate(self.players if len(ended) else ()):
            if player.listens:
                seats = np.zeros(self.playing.shape, np.bool_)
                seats[ended] = self.playing[ended] == index
                seats[ended, self.seats[ended]] = False
                for batch, rows in self._by_rules(seats.any(axis=1)):
                    player.tell_ends(batch, seats & rows[:, None])

    def game(self, row: int) -> Game:
        """A copy of one game."""
        return Game._of(self._other_rules.get(row, self.rules), self.batch[row]._structs)

    def release_opponents(self) -> None:
        for player in self.players:
            player.release()

    def _opponents_in_order(self) -> Array:
        """For a new game, who of `players` sits in the seats after the learner's."""
        current = len(self.players) - self._retiring
        return self._retiring + np.arange(self.rules.players - 1) % current

    def _seat_batched(self, players: list[Player]) -> None:
        for player in players:
            if player.batched:
                player.sit_at_batch(0, self._next_seed(), one_game=len(self.batch) == 1)

    def _take_seats(self, rows: Array, seats: Array) -> None:
        """Start the games. `seats` are for the learner, unless it has a fixed one."""
        players = self.rules.players
        if self._fixed_seat is not None:
            seats[:] = self._fixed_seat
        if (free := seats == _ANY_SEAT).any():
            seats[free] = self.rng.integers(players, size=np.count_nonzero(free))
        self.seats[rows] = seats
        others = (seats[:, None] + np.arange(1, players)) % players
        self.playing[rows[:, None], others] = self._opponents_in_order()
        self.playing[rows, seats] = self.playing[rows, others[:, 0]]  # so that no entry is stale
        if len(self.batch) == 1 or not all(player.batched for player in self.players):
            for row, own in zip(rows.tolist(), others.tolist(), strict=True):
                self._seat_opponents(row, own)
        among = np.zeros(len(self.batch), np.bool_)
        among[rows] = True
        self._owed[rows] = self.reply(among)[rows]

    def _seat_opponents(self, row: int, seats: list[int]) -> None:
        for player in self.players:
            player.leave(row)
        for seat in seats:
            player = self.players[self.playing[row, seat]]
            if not player.batched:
                player.sit(row, seat, self._next_seed())
            elif len(self.batch) == 1:
                player.sit_at_batch(seat, self._next_seed(), one_game=True)

    def _by_rules(self, active: Array) -> Iterator[tuple[GameBatch, Array]]:
        """The active games in groups, each with a batch that states that group's rules."""
        if not self._other_rules:
            yield self.batch, active
            return
        groups: dict[Rules, list[int]] = {}
        for row in active.nonzero()[0].tolist():
            groups.setdefault(self._other_rules.get(row, self.rules), []).append(row)
        for rules, rows in groups.items():
            yield batch_of(rules, self.batch._structs), np.isin(np.arange(len(active)), rows)

    def _learner(self) -> seated.Learner:
        """What the kernels need to know of the learner. It ends with zeros for its rewards."""
        return self.seats, self.batch._reward, self._by_seat, np.zeros(len(self.seats), np.float32)

    def _play(self, actions: Array, active: Array, learner: seated.Learner) -> None:
        """Play legal actions, and add to the learner's rewards."""
        if self.batch._reward_function:
            rewards = learner[-1]
            rewards += self.batch.play(actions, active)[np.arange(len(rewards)), self.seats]
        else:
            seated.play_seated(self.batch._structs, actions, active, learner)

    def _opponents_actions(self, waiting: Array) -> Array:
        actions, turns = np.zeros(len(waiting), np.int64), [(self.players[0], waiting)]
        if len(self.players) > 1:
            due = self.playing[np.arange(len(waiting)), self.batch.current_player]
            turns = [(self.players[i], waiting & (due == i)) for i in np.unique(due[waiting])]
        for player, own in turns:
            for batch, active in self._by_rules(own):
                np.copyto(actions, player.choose(batch, active, self._next_seed()), where=active)
        if (bad := stepping.first_illegal(self.batch._structs, (actions, waiting, False))) >= 0:
            refusal = self.batch._refusal(bad, int(actions[bad]))
            raise IllegalAction(f"an opponent chose an illegal move: {refusal}")
        return actions

    def reply(self, among: Array) -> Array:
        """Let the opponents move until the learner is due; return the learner's rewards."""
        games, learner = self.batch._structs, self._learner()
        plain = len(self.players) == 1 and not (self.batch._reward_function or self._other_rules)
        if plain and (replies := self.players[0].compiled_replies()):
            # The loop below takes a seed in each round. The seats of later games depend on that.
            if rounds := replies(games, among, learner):
                self.rng.bit_generator.random_raw(rounds, output=False)
        else:
            waiting = among.copy()
            while seated.keep_waiting(games, waiting, learner):
                self._play(self._opponents_actions(waiting), waiting, learner)
        if any(player.listens for player in self.players):
            self._tell_opponents((among & self.batch.is_over).nonzero()[0])
        return learner[-1]

    def step(self, actions: ArrayLike, active: Array = None) -> Outcome:
        """Play in the `active` games, which are all by default."""
        self._require_started("step()")
        games, size = self.batch._structs, len(self.seats)
        column, active = self.batch._action_column(actions), self._all if active is None else active
        *_, rewards = learner = self._learner()
        if stepping.first_illegal(games, (column, active, False)) < 0:
            self._play(column, active, learner)
        else:
            offending = self._offenders(column, active)
            self._play(column, active & ~offending, learner)
            rewards[offending] += self._forfeit(offending.nonzero()[0])
        self._started = False  # should an opponent fail, only a reset can go on from here
        rewards += self.reply(active) + self._owed * active
        self._started = True
        self._owed[active] = 0
        terminated, truncated = np.empty(size, np.bool_), np.empty(size, np.bool_)
        ends = seated.mark_ends(games, active, terminated, truncated)
        if size == 1 and ends:  # a lone game may wait a long time for its reset
            self.release_opponents()
        return Outcome(rewards, terminated, truncated, ends)

    def _offenders(self, actions: Array, active: Array) -> Array:
        """The games that are forfeited. Numbers out of range are errors in either mode."""
        if (self.batch.is_over & active).any():
            raise RuntimeError("the game is over: call reset() before step()")
        offending = np.zeros(len(actions), np.bool_)
        if self._forfeits:
            rows = (active & (actions >= 0) & (actions < self._actions)).nonzero()[0]
            offending[rows] = ~self.batch.action_mask()[rows, actions[rows]]
        moves = actions, active & ~offending, False
        if (bad := stepping.first_illegal(self.batch._structs, moves)) >= 0:
            raise self.batch._refusal(bad, int(actions[bad]))
        return offending

    def _forfeit(self, rows: Array) -> Array:
        if not self._warned:
            self._warned = True
            warnings.warn(
                "an illegal action forfeits the game: choose from action_masks(), "
                'or pass illegal="raise" to get an error',
                stacklevel=4,
            )
        return self.batch._forfeit(rows)[np.arange(len(rows)), self.seats[rows]]

    def observe(self, rows: Array = None) -> NDArray[Any]:
        """What the learner sees, in all games or in some."""
        games, seats = self.batch._structs, self.seats
        if rows is not None:
            games, seats = state.take(games, rows), seats[rows]
        observations = np.empty((len(seats), self._observation_size), np.int8)
        seated.observe_seated(games, seats, observations)
        return observations.astype(self.dtype, copy=False)

    def masks(self) -> NDArray[np.bool_]:
        self._require_started("action_masks()")
        masks = np.empty((len(self.seats), self._actions), np.bool_)
        seated.mask_seated(self.batch._structs, masks)
        return masks

    def results(self, rows: Array) -> dict[str, Array]:
        """For finished games: the learner's share of the win, score, and lead over the others."""
        games = batch_of(self.rules, state.take(self.batch._structs, rows))
        seats, order = self.seats[rows], np.arange(len(rows))
        share = games.win_shares[order, seats]
        return {
            "win": share,
            "is_success": share > 0,  # Stable-Baselines3 logs its mean as `success_rate`
            "score": games.scores[order, seats],
            "margin": games.margins[order, seats],
        }
