"""Playing games for PPO, and working out its advantages.

All games move in every step, whoever is to play, so that the learner and each opponent always get
a large batch. A decision is linked to the next one of the same seat, and is paid all that the seat
earns in between. Each seat's latest decision is still open when a rollout ends, and joins the next.
"""

import dataclasses
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from potion_env import IllegalAction, Rules, Step
from potion_env.envs.player import Player, ShownGames

from ..evaluator import results_of
from .model import Inputs, Model, joined
from .opponents import Opponents
from .sb3_policy import sample
from .task import Task

_POINTS_PER_WIN = 10
_NONE, _END = -1, -2  # in place of the number of a decision


@dataclasses.dataclass(frozen=True)
class Rollout:
    inputs: Inputs
    chosen: NDArray[np.intp]  # the rows of `inputs` that the other fields describe
    actions: NDArray[np.int64]
    log_probs: NDArray[np.float32]
    values: NDArray[np.float32]
    advantages: NDArray[np.float32]
    chances: NDArray[np.float32]  # (N, players) of winning, from the observer on
    self_play: NDArray[np.bool_]  # whether the learner had all the seats


def lambda_returns(
    rewards: NDArray[Any],
    estimates: NDArray[Any],
    following: NDArray[np.int64],
    spans: list[slice],
    gamma: float,
    trace: float,
) -> NDArray[Any]:
    """TD(lambda) targets. Each decision's follower is in a later span, or is `_END` or `_NONE`."""
    targets = estimates.copy()
    for span in reversed(spans):
        rows = span.start + (following[span] != _NONE).nonzero()[0]
        going, after = rows[following[rows] >= 0], following[rows][following[rows] >= 0]
        targets[rows] = rewards[rows]
        targets[going] += gamma * ((1 - trace) * estimates[after] + trace * targets[after])
    return targets


class _Decisions:
    """The learner's decisions so far in a rollout."""

    def __init__(self, steps: int, games: int, players: int) -> None:
        # Some decisions stay open, and the last step finishes more than are needed.
        room = steps + 2 * games * (players + 1)
        self.inputs: list[Inputs] = []
        self.spans: list[slice] = []
        self.actions = np.zeros(room, np.int64)
        self.log_probs, self.values, self.rewards = np.zeros((3, room), np.float32)
        self.chances, self.shares = np.zeros((2, room, players), np.float32)
        self.self_play = np.zeros(room, np.bool_)
        self.following = np.full(room, _NONE)
        self.latest = np.full((games, players), _NONE)  # by game and seat
        self.finished = 0

    def add(
        self, model: Model, step: Step, rows: NDArray[np.intp], self_play: Any
    ) -> NDArray[np.int64]:
        """Choose actions in these games. `self_play` has a bool for each game of the step."""
        self.inputs.append(model.inputs(step.observation[rows], step.action_mask[rows]))
        with torch.no_grad():
            logits, values, critic = model(self.inputs[-1])
            log_probs = logits.log_softmax(1)
            actions = sample(log_probs)
        first = self.spans[-1].stop if self.spans else 0
        self.spans.append(new := slice(first, first + len(rows)))
        self.actions[new], self.values[new] = actions[:, 0].cpu(), critic.cpu()
        self.log_probs[new] = log_probs.gather(1, actions)[:, 0].cpu()
        self.chances[new] = values[:, : self.latest.shape[1]].softmax(1).cpu()
        self.self_play[new] = self_play[rows]

        seats, numbers = step.current_player[rows], np.arange(new.start, new.stop)
        earlier = self.latest[rows, seats]
        self.following[earlier[earlier >= 0]] = numbers[earlier >= 0]
        self.finished += int(np.count_nonzero(earlier >= 0))
        self.latest[rows, seats] = numbers
        return self.actions[new]

    def take_over(self, earlier: "_Decisions", inputs: Inputs) -> None:
        """Begin with the open decisions of the rollout before, which had these inputs.

        Most of them end a turn. Were they dropped, no value would pass back to the turn before.
        """
        is_open = earlier.latest >= 0
        rows = earlier.latest[is_open]
        self.inputs, self.spans = [inputs.take(rows)], [slice(0, len(rows))]
        self.latest[is_open] = np.arange(len(rows))
        for name in ("actions", "log_probs", "values", "rewards", "chances", "self_play"):
            getattr(self, name)[: len(rows)] = getattr(earlier, name)[rows]

    def pay(self, rewards: NDArray[np.float32]) -> None:
        self.rewards[self.latest[self.latest >= 0]] += rewards[self.latest >= 0]

    def end(self, rows: NDArray[np.int64], shares: NDArray[np.float64]) -> None:
        games, seats = (self.latest[rows] >= 0).nonzero()
        last, players = self.latest[rows[games], seats], shares.shape[1]
        self.shares[last] = shares[games[:, None], (seats[:, None] + np.arange(players)) % players]
        self.following[last], self.latest[rows] = _END, _NONE
        self.finished += len(last)

    def rollout(self, steps: int, gamma: float, trace: float) -> Rollout:
        links = self.following, self.spans
        returns = lambda_returns(self.rewards, self.values, *links, gamma, trace)
        chances = lambda_returns(self.shares, self.chances, *links, 1.0, trace)
        chosen = (self.following != _NONE).nonzero()[0][:steps]
        columns = (
            self.actions,
            self.log_probs,
            self.values,
            returns - self.values,
            chances,
            self.self_play,
        )
        return Rollout(joined(self.inputs), chosen, *(column[chosen] for column in columns))


class TrainingGames:
    """The games of one set of rules. They wait where they are while other rules have their turn."""

    def __init__(
        self, size: int, rules: Rules, task: Task, opponents: Opponents, seed: int
    ) -> None:
        self._task, self._opponents, self._rng = task, opponents, np.random.default_rng(seed)
        self._batch = task.batch(size, rules, self._seed())
        self._step = self._batch.reset()
        self._league = Player(opponents.league, ShownGames(self._batch))
        self._league.sit_at_batch(0, self._seed())
        self._learning = np.zeros((size, rules.players), np.bool_)  # the learner's seats
        self._earned = np.zeros((size, rules.players))
        self.returns: list[float] = []  # the learner's, in the games that ended in the last rollout
        self._gain = self._rounds = 0.0  # in margin, and in how many rounds; older ones count less
        self._open = _Decisions(0, size, rules.players)  # kept from one rollout to the next
        self._take_seats(np.arange(size))

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def _take_seats(self, rows: NDArray[np.int64]) -> None:
        """From a start, the learner makes the first move."""
        seats = self._rng.integers(self._batch.rules.players, size=len(rows))
        self._learning[rows] = self._rng.random((len(rows), 1)) < self._opponents.self_play
        self._learning[rows, self._step.current_player[rows] if self._task.starts else seats] = True
        self._earned[rows] = 0

    def _play(self, actions: NDArray[np.int64], decisions: _Decisions) -> None:
        rounds = self._batch.round
        try:
            step = self._step = self._batch.step(actions)
        except IllegalAction as error:
            raise IllegalAction(f"an opponent chose an illegal move: {error}") from None
        ended, rewards, shares = step.final_indices, step.rewards, results_of(step.final)
        if self._task.reward is None:  # the margin comes early, and the win is what matters
            rewards -= self._handicaps(step, rounds)
            rewards /= _POINTS_PER_WIN
            rewards[ended] += 2 * (shares - 1 / shares.shape[1])
        self._earned += rewards
        decisions.pay(rewards)
        if len(ended):
            decisions.end(ended, shares)
            self.returns += self._earned[ended][self._learning[ended]].tolist()
            self._tell_league(step)
            self._take_seats(ended)

    def _handicaps(self, step: Step, rounds: NDArray[np.int32]) -> Any:
        """(games, 1) the learner's usual gain in a round, where one has ended against an opponent.

        Without it, a learner that outscores a weak opponent would be paid to drag the game out.
        """
        alone = np.asarray(~self._learning.all(axis=1))
        ended = alone & ((self._batch.round != rounds) | step.terminated | step.truncated)
        self._gain += step.rewards[alone[:, None] & self._learning].sum()
        self._rounds += np.count_nonzero(ended)
        return ended[:, None] * self._gain / max(self._rounds, len(ended))

    def _tell_league(self, step: Step) -> None:
        seats = (step.terminated | step.truncated)[:, None] & ~self._learning
        if seats.any():
            before_restart = self._batch.copy()
            before_restart.put(step.final_indices, step.final)
            with self._opponents.running():
                self._league.tell_ends(before_restart, seats)

    def rollout(self, model: Model, steps: int, gamma: float, trace: float) -> Rollout:
        """Play until so many of the learner's decisions have been followed by another or an end."""
        size, self.returns = len(self._batch), []
        decisions = _Decisions(steps, size, players := self._batch.rules.players)
        if self._open.inputs:
            decisions.take_over(self._open, self._open.inputs[0])
        self._gain, self._rounds = 0.9 * self._gain, 0.9 * self._rounds
        model.module.eval()
        while decisions.finished < steps:
            own = self._learning[np.arange(size), self._step.current_player]
            actions = np.zeros(size, np.int64)
            if not own.all():
                with self._opponents.running():
                    actions = self._league.choose(self._batch, ~own, self._seed())
            if own.any():
                self_play = self._learning.all(axis=1)
                actions[own] = decisions.add(model, self._step, own.nonzero()[0], self_play)
            self._play(actions, decisions)
        rollout, self._open = decisions.rollout(steps, gamma, trace), _Decisions(0, size, players)
        self._open.take_over(decisions, rollout.inputs)
        return rollout
