"""What an algorithm learns from: a `Rollout`, a network's `Outputs` on it, and `gae`."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from potion_env.utils.checks import flag, real, whole

from ..models.scorer import FeaturesV2
from ..models.torch_networks import ScorerV2
from .gpu.forward import forward
from .gpu.memory import require_memory_on

Rows: TypeAlias = tuple[Tensor, Tensor]  # steps and games, which index any (T, N, ...) tensor


class Outputs(NamedTuple):
    """What a network says about some decisions. Seats are counted from the mover on.

    Attributes:
        logits: (rows, actions), very low where an action is illegal.
        values: (rows, players) its estimate of the returns, whichever outputs it has.
        win_logits: (rows, players) its second output as it is.
        margins: (rows, players) its third output, or None if it has only two.
    """

    logits: Tensor
    values: Tensor
    win_logits: Tensor
    margins: Tensor | None


def evaluate(
    network: nn.Module, observation: Tensor, mask: Tensor, players: int, win_weight: float
) -> Outputs:
    return as_outputs(forward(network, observation, mask, players), players, win_weight)


def as_outputs(given: Sequence[Tensor], players: int, win_weight: float) -> Outputs:
    logits, *estimates = given
    second, *third = (each[:, :players] for each in estimates)
    if not third:
        return Outputs(logits, second, second, None)
    win = win_weight * (second.softmax(1) - 1 / players)
    return Outputs(logits, third[0] + win, second, third[0])


@dataclasses.dataclass
class Rollout:
    """T steps of N games, as tensors on the games' device. A game that ends is dealt again.

    Attributes:
        observation, action_mask: (T, N, size) int8 and (T, N, actions) bool, as the mover saw them.
        seat, action, log_prob: (T, N) who moved, and how; the last is 0 for an opponent.
        learning: (T, N) whether the network made the decision, and not an opponent.
        self_play: (T, N) whether it has all the seats in that game.
        done: (T, N) whether the game ended in that step, by the rules or at `max_rounds`.
        rewards: (T, N, players) by seat, the task's reward.
        points: (T, N, players) by seat, the change in each score.
        win_shares: (T, N, players) by seat where `done`, and equal at `max_rounds`; else 0.
        gains: (T, N, players) by seat, `rewards` less what the default reward pays for the win.
            A network's third output is to predict their sum.
        values: (T + 1, N, players) from the mover on, as in `Outputs`; 0 for an opponent. The
            last row is for the decisions that come next.
        chances, margins: likewise, of winning, and the third output; None if there is none.
        state: (T, N, state size) int8 with the hidden parts, if it was asked for; else None.
        next_seat, next_observation, next_action_mask, next_state: (N, ...) after the last step.
        win_weight: what `rewards` pays for a whole win, beyond `gains`.
    """

    observation: Tensor
    action_mask: Tensor
    seat: Tensor
    action: Tensor
    log_prob: Tensor
    learning: Tensor
    self_play: Tensor
    done: Tensor
    rewards: Tensor
    points: Tensor
    win_shares: Tensor
    gains: Tensor
    values: Tensor
    next_seat: Tensor
    next_observation: Tensor
    next_action_mask: Tensor
    chances: Tensor | None = None
    margins: Tensor | None = None
    state: Tensor | None = None
    next_state: Tensor | None = None
    win_weight: float = 0.0
    _features: FeaturesV2 | None = None  # those of `scorer`, for the network's decisions in order
    _pass_bytes: int = 0

    def minibatches(self, size: int) -> Iterator[Rows]:
        """The network's decisions in random order, as `rows` for `action[rows]` or `evaluate`.

        They are shared out evenly, so that each minibatch has at most `size`.
        """
        steps, games = self.learning.nonzero(as_tuple=True)
        size = min(whole(size, "a minibatch's size", 1), len(steps))
        what = f"a minibatch of {size:,}"
        require_memory_on(steps.device, size * self._pass_bytes, what, "lower --batch-size")
        order = torch.randperm(len(steps), device=steps.device)
        for part in order.tensor_split(math.ceil(len(order) / size)):
            yield steps[part], games[part]

    def evaluate(self, network: nn.Module, rows: Rows) -> Outputs:
        """Any network's outputs for some decisions. `scorer` need not make its features again."""
        paying = self.rewards.shape[2], self.win_weight
        if self._features and type(network) is ScorerV2 and self.learning[rows].all():
            features = self._features.take(self._numbers[rows].cpu().numpy())
            return as_outputs(network.from_features(features), *paying)
        return evaluate(network, self.observation[rows], self.action_mask[rows], *paying)

    @functools.cached_property
    def _numbers(self) -> Tensor:
        """(T, N) each decision's place among those of the network."""
        return self.learning.flatten().cumsum(0).view_as(self.learning) - 1

    def from_mover(self, by_seat: Tensor) -> Tensor:
        """(T or T + 1, N, players) with the mover first, and the others in turn order."""
        return self._rolled(by_seat, 1)

    def by_seat(self, from_mover: Tensor) -> Tensor:
        """(T or T + 1, N, players) in the order of the seats, which undoes `from_mover`."""
        return self._rolled(from_mover, -1)

    def _rolled(self, columns: Tensor, sign: int) -> Tensor:
        movers = torch.cat([self.seat, self.next_seat[None]])[: len(columns), :, None]
        places = torch.arange(columns.shape[2], device=columns.device)
        return columns.gather(2, (places + sign * movers) % len(places))


@torch.no_grad()
def gae(
    rollout: Rollout,
    gamma: float = 1.0,
    trace: float = 0.9,
    *,
    rewards: Tensor | None = None,
    values: Tensor | None = None,
    shared: bool = False,
) -> tuple[Tensor, Tensor]:
    """Generalised advantage estimation, for any number of seats.

    A seat is credited with all its rewards, whoever's move pays them. An opponent's move only
    passes its rewards on: it is neither discounted nor estimated.

    Args:
        rollout: from a `Collector`.
        gamma, trace: the discount, and lambda, for each decision whose value is used.
        rewards: (T, N, players) by seat, in place of the rollout's.
        values: (T + 1, N, players) from the mover on, in place of the rollout's.
        shared: whether a seat's return uses the values at every decision of the network. By
            default it uses only those at its own, and a decision with none after it in the rollout
            has no advantage. Most networks judge the mover far better than the other seats, and
            learn more slowly if this is true.

    Returns:
        The (T, N) advantages of the movers, 0 for an opponent; and the (T, N, players) returns,
        from the mover on.
    """
    gamma, trace = real(gamma, "gamma", 0, 1), real(trace, "trace", 0, 1)
    rewards = rollout.rewards if rewards is None else rewards
    values = rollout.values if values is None else values
    for name, given in {"rewards": rewards, "values": values}.items():
        if given.shape != (shape := getattr(rollout, name).shape):
            raise ValueError(f"{name} must have shape {tuple(shape)}, not {tuple(given.shape)}")

    players, shared = rewards.shape[2], flag(shared, "shared")
    by_seat, returns = rollout.by_seat(values.float()), rewards.float().clone()
    moving = rollout.by_seat(torch.eye(players, device=returns.device)[0].expand_as(by_seat)) > 0
    used = rollout.learning[..., None] & (moving[:-1] | shared)  # the values, for each seat

    later, followed = gamma * by_seat[-1], moving[-1] | shared
    for t in reversed(range(len(returns))):
        done = rollout.done[t, :, None]
        returns[t] += ~done * later
        returns[t] = torch.where(used[t] & ~(followed | done), by_seat[t], returns[t])
        later = torch.where(used[t], gamma * by_seat[t].lerp(returns[t], trace), returns[t])
        followed = followed | done | used[t]
    returns = rollout.from_mover(returns)
    return (returns[..., 0] - values[:-1, :, 0]) * rollout.learning, returns
