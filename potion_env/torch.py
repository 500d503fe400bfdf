"""Games as torch tensors. It needs torch, so `potion_env` does not import it."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .batch import GameBatch, Step
from .rules import Rules
from .tasks import GivenStarts, RewardFunction

__all__ = ["TensorBatch", "TensorStep"]


class TensorStep(NamedTuple):
    """A `TensorBatch` after `reset` or `step`. Each tensor has a row for every game.

    Attributes:
        observation: (games, size) int8, of the player to move.
        action_mask: (games, actions) bool.
        current_player: (games,) the seat to move.
        rewards: (games, players) float32, paid for this step.
        points: (games, players) float32, the change in each score.
        terminated: (games,) whether the game ended by the rules.
        truncated: (games,) whether it reached `max_rounds`.
        win_shares, scores: (games, players) float32, of the games that have just ended; else 0.
    """

    observation: Tensor
    action_mask: Tensor
    current_player: Tensor
    rewards: Tensor
    points: Tensor
    terminated: Tensor
    truncated: Tensor
    win_shares: Tensor
    scores: Tensor


def usable_device(device: str | torch.device) -> torch.device:
    try:
        return torch.zeros(1, device=device).add(1).cpu().to(device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"device {device!r} cannot be used: {cause}") from None


def _array(values: Any) -> Any:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else values


class TensorBatch:
    """A `GameBatch` that takes and gives tensors. Game `i` is that batch's game `i`.

    The games are played on the CPU, where the tensors share the engine's arrays. For any other
    device they are copied. A game that ends is dealt again at once.

    Args:
        size, rules, seed, threads, reward, starts, options: as for `GameBatch`.
        device: of the tensors.

    Attributes:
        batch: the `GameBatch` that holds the games, for agents that choose in it.
    """

    def __init__(
        self,
        size: int,
        rules: Rules | None = None,
        *,
        device: str | torch.device = "cpu",
        seed: int | None = None,
        threads: int = 1,
        reward: str | RewardFunction = "win",
        starts: GivenStarts | None = None,
        **options: Any,
    ) -> None:
        self.device = usable_device(device)
        self.batch = GameBatch(
            size, rules, seed=seed, threads=threads, reward=reward, starts=starts,
            autoreset=True, reuse_buffers=False, **options,
        )  # fmt: skip
        self.rules, self.has_starts = self.batch.rules, starts is not None
        self._steps: list[Step] = []  # those that made up the last one

    def __len__(self) -> int:
        return len(self.batch)

    def reset(self, seed: int | None = None) -> TensorStep:
        """Start new games. Without a seed, the games' generators carry on."""
        self._steps = [self.batch.reset(seed)]
        return self._summed(self.batch.scores)

    def step(
        self, actions: Tensor, active: Tensor | None = None, *, skip_forced: bool | Tensor = False
    ) -> TensorStep:
        """Play an action in each game. If one is illegal, no game moves.

        Args:
            actions: (games,) action numbers.
            active: (games,) bool, the games to move; by default all.
            skip_forced: whether to go on while only one action is legal, up to the game's end, as
                part of this step. A (games, players) tensor says so for each seat.
        """
        before, rows = self.batch.scores, np.arange(len(self))
        skipping = np.broadcast_to(_array(skip_forced), before.shape)
        self._steps = [step := self.batch.step(_array(actions), _array(active))]
        forced: Any = True if active is None else _array(active)
        while skipping.any():
            forced = forced & skipping[rows, step.current_player]
            forced &= ~(step.terminated | step.truncated) & (step.action_mask.sum(axis=1) == 1)
            if not forced.any():
                break
            self._steps.append(step := self.batch.step(step.action_mask.argmax(axis=1), forced))
        return self._summed(before)

    def _summed(self, before: NDArray[np.int32]) -> TensorStep:
        rewards, shares, scores = np.zeros((3, *before.shape), np.float32)
        terminated, truncated = np.zeros((2, len(self)), np.bool_)
        for step in self._steps:
            rewards += step.rewards
            terminated |= step.terminated
            truncated |= step.truncated
            if len(rows := step.final_indices):
                shares[rows], scores[rows] = step.final.win_shares, step.final.scores
        after = np.where((terminated | truncated)[:, None], scores, self.batch.scores)
        seen = step.observation, step.action_mask, step.current_player
        paid = rewards, (after - before).astype(np.float32), terminated, truncated, shares, scores
        return TensorStep(*(torch.from_numpy(array).to(self.device) for array in (*seen, *paid)))

    def state(self) -> Tensor:
        """(games, state size) int8: everything, hidden parts included. See `state_layout`."""
        return torch.from_numpy(self.batch.state()).to(self.device)

    def before_restart(self) -> GameBatch:
        """A copy of `batch` that still holds the games that ended in the last step."""
        games = self.batch.copy()
        for step in self._steps:
            games.put(step.final_indices, step.final)
        return games
