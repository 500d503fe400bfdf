"""A batch of games seen from one seat each, with the other seats played by agents."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import choice, seed_bits, whole
from ..actions import IllegalAction
from ..batch import GameBatch
from ..engine import calls, state
from ..engine.numbering import END
from ..engine.state import Array
from ..rules import Rules, blank_records, resolve
from .agent import Agent, Player, RandomAgent, require_agent
from .common import ILLEGAL_MODES, starting_position


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The learner's step and the replies to it, before any restart."""

    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class SeatedGames:
    """The core of the three single-agent views. Between calls, the learner is to move."""

    def __init__(
        self,
        size: int,
        rules: Rules | None = None,
        *,
        opponents: Agent | Sequence[Agent] | None = None,
        seat: int | None = None,
        reward: str = "win",
        illegal: str = "forfeit",
        **options: Any,
    ) -> None:
        self.rules = resolve(rules, options, SeatedGames)
        players = self.rules.players
        self.batch = GameBatch(size, self.rules, reward=reward, autoreset=False)
        self._fixed_seat = None if seat is None else whole(seat, "seat", 0, players - 1)
        self._forfeits = choice(illegal, "illegal", ILLEGAL_MODES) == "forfeit"
        self._warned = False

        listed = isinstance(opponents, list | tuple)
        agents: Any = opponents if listed else [RandomAgent() if opponents is None else opponents]
        if len(agents) not in (1, players - 1):
            raise ValueError(f"opponents must be one agent or {players - 1}, not {len(agents)}")
        self.players = [Player(require_agent(agent, "an opponent"), self.batch) for agent in agents]

        self.seats = np.zeros(size, np.int64)  # the learner's
        self.playing = np.zeros((size, players), np.int64)  # who of `players` has each other seat
        self._owed = np.zeros(size, np.float32)  # rewards from before the learner's first move
        self._rng = np.random.default_rng()
        self._started = False

    def _next_seed(self) -> int:
        return int(self._rng.integers(2**63))

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        rng = self._rng if seed is None else np.random.default_rng(seed_bits(seed) % 2**64)
        next_seed = int(rng.integers(2**63))
        game = starting_position(options, self.rules, seed, next_seed)
        self._rng, self._started = rng, False
        rows = np.arange(len(self.batch))
        self.batch._rules = self.rules if game is None else game.rules
        if game is None:
            self.batch._records = blank_records(self.rules, len(rows))
            self.batch.reset(next_seed if seed is None else seed)
        else:
            self.batch._records = state.take(game._records, rows * 0)
            calls.branch_games(self.batch._records, rows[1:])
            self.batch._first_seed = None
        for player in self.players:
            if player.batched:
                player.sit(0, 0, self._next_seed())
        self._take_seats(rows, None if game is None else game.current_player)
        if self.batch.is_over.any():
            raise ValueError("the position ends before the learner's seat has a move")
        self._started = True

    def _require_started(self, doing: str) -> None:
        if not self._started:
            raise RuntimeError(f"call reset() before {doing}")

    def restart(self, rows: Array) -> None:
        self._require_started("restarting some of the games")
        calls.deal_games(self.batch._records, rows)
        self._take_seats(rows, None)

    def choose_opponents(self, rows: Array) -> Array:
        """For each new game, who of `players` sits in the seats after the learner's."""
        return np.arange(self.rules.players - 1) % len(self.players)

    def _take_seats(self, rows: Array, to_move: int | None) -> None:
        players = self.rules.players
        seat = to_move if self._fixed_seat is None else self._fixed_seat
        self.seats[rows] = self._rng.integers(players, size=len(rows)) if seat is None else seat
        others = (self.seats[rows, None] + np.arange(1, players)) % players
        self.playing[rows[:, None], others] = self.choose_opponents(rows)
        for row, seats in zip(rows.tolist(), others.tolist(), strict=True):
            for player in self.players:
                player.leave(row)
            for other in seats:
                player = self.players[self.playing[row, other]]
                if not player.batched or len(self.batch) == 1:
                    player.sit(row, other, self._next_seed())
        among = np.zeros(len(self.batch), np.bool_)
        among[rows] = True
        self._owed[rows] = self._reply(among)[rows]

    def _reply(self, among: Array) -> Array:
        """Let the opponents move until the learner is due; return the learner's rewards."""
        rows, rewards = np.arange(len(self.batch)), np.zeros(len(self.batch), np.float32)
        to_move, over = self.batch.current_player, self.batch.is_over
        while (waiting := among & (to_move != self.seats) & ~over).any():
            actions, due = np.zeros(len(rows), np.int64), self.playing[rows, to_move]
            for index in np.unique(due[waiting]) if len(self.players) > 1 else [0]:
                active = waiting & (due == index)
                chosen = self.players[index].choose(self.batch, active, self._next_seed())
                np.copyto(actions, chosen, where=active)
            try:
                out = self.batch._step_unobserved(actions, waiting)
            except IllegalAction as error:
                raise IllegalAction(f"an opponent chose an illegal move: {error}") from None
            rewards += out.rewards[rows, self.seats]
            to_move, over = out.seats, out.statuses != calls.PLAYING
        return rewards

    def step(self, actions: ArrayLike, active: Array = None) -> Outcome:
        self._require_started("step()")
        batch, rows = self.batch, np.arange(len(self.batch))
        column, active = batch._action_column(actions), batch._active_column(active)
        if (batch.is_over & active).any():
            raise RuntimeError("the game is over: call reset() before step()")
        offending = self._offenders(column, active)
        rewards = batch._step_unobserved(column, active & ~offending).rewards[rows, self.seats]
        if offending.any():
            rewards += self._forfeit(offending.nonzero()[0])
        self._started = False  # should an opponent fail, only a reset can go on from here
        rewards += self._reply(active) + self._owed * active
        self._started = True
        self._owed[active] = 0
        over, won = batch.is_over & active, batch.winners.any(axis=1)
        return Outcome(rewards, over & won, over & ~won)

    def _offenders(self, actions: Array, active: Array) -> Array:
        """The games that are forfeited. Numbers out of range are errors in either mode."""
        offending = np.zeros(len(actions), np.bool_)
        if self._forfeits and calls.first_illegal(self.batch._records, actions, active, False) >= 0:
            rows = (active & (actions >= 0) & (actions < self.rules.num_actions)).nonzero()[0]
            offending[rows] = ~self.batch.action_mask()[rows, actions[rows]]
        return offending

    def _forfeit(self, rows: Array) -> Array:
        if not self._warned:
            self._warned = True
            warnings.warn(
                "an illegal action forfeits the game: choose from action_masks(), "
                'or pass illegal="raise" to get an error',
                stacklevel=4,
            )
        before, after = np.zeros((2, len(self.batch), self.rules.players))
        calls.standings(self.batch._records, self.batch._reward, before)
        calls.forfeit_games(self.batch._records, rows)
        calls.standings(self.batch._records, self.batch._reward, after)
        return (after - before)[np.arange(len(self.batch)), self.seats]

    def observe(self) -> NDArray[np.int8]:
        return self.batch.observe(self.seats)

    def masks(self) -> NDArray[np.bool_]:
        """A finished game allows `end`, because samplers fail on an empty mask."""
        self._require_started("action_masks()")
        masks = self.batch.action_mask()
        masks[self.batch.is_over, END] = True
        return masks

    def results(self, rows: Array) -> dict[str, Array]:
        """For finished games: the learner's share of the win, score, and lead over the others."""
        games, seats, order = self.batch.take(rows), self.seats[rows], np.arange(len(rows))
        scores, winners = games.scores, games.winners
        own = scores[order, seats]
        share = winners[order, seats] / np.maximum(1, winners.sum(axis=1))
        return {
            "win": share,
            "score": own,
            "margin": own - (scores.sum(axis=1) - own) / (self.rules.players - 1),
        }
