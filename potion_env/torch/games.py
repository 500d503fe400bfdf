"""A batch's structs as tensors, and the kernels' work on them. Nothing here checks its input."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..batch import GameBatch
from ..engine import state, steps
from ..engine.cpu.rows import run_on_cpu
from ..engine.cuda.driver import OnGpu, run_on_gpu
from ..engine.fields import IN_SECRET
from ..engine.per_game import PerGame
from ..engine.state import Array
from ..spaces.layout import observation_size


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


def _bytes_of(structs: Array) -> Tensor:
    """(structs, bytes), in the same memory."""
    return torch.from_numpy(np.ndarray((len(structs), structs.itemsize), np.uint8, structs))


class TensorGames:
    """A copy of a batch's games, on the CPU or on the GPU with the number `gpu`."""

    def __init__(self, batch: GameBatch, device: torch.device, gpu: int | None) -> None:
        self.device, self.gpu, self._rules = device, gpu, batch.rules
        self._threads, self._reward = batch._threads, batch._reward
        starts = batch._starts.listed if batch._starts else np.empty(0, state.GAME)
        self.structs, self.dice, self._starts = (
            _bytes_of(each).to(device, copy=True) for each in (batch._structs, batch._dice, starts)
        )
        self.ended = torch.zeros_like(self.structs)  # the last game to end in each row
        self.refused, self.refused_actions = self._new(torch.bool).zero_(), self._new(torch.int64)

    def _new(self, dtype: torch.dtype, *width: int) -> Tensor:
        return torch.empty(len(self.structs), *width, dtype=dtype, device=self.device)

    def _run(self, work: PerGame, *arguments: Any) -> None:
        given = [
            self._passed(x) if isinstance(x, Tensor) else x for x in (self.structs, *arguments)
        ]
        if self.gpu is None:
            run_on_cpu(work, given, self._threads)
        else:
            run_on_gpu(work, given, self.gpu, torch.cuda.current_stream(self.gpu).cuda_stream)

    def _passed(self, tensor: Tensor) -> Any:
        assert tensor.is_contiguous() and tensor.device == self.structs.device
        if self.gpu is None:
            return tensor.numpy()
        return OnGpu(tensor.data_ptr(), tuple(tensor.shape), tensor.nbytes)

    def copy_to(self, batch: GameBatch) -> None:
        _bytes_of(batch._structs).copy_(self.structs)
        _bytes_of(batch._dice).copy_(self.dice)

    def copy_from(self, batch: GameBatch) -> None:
        self.structs.copy_(_bytes_of(batch._structs))
        self.dice.copy_(_bytes_of(batch._dice))

    def note_illegal(self, actions: Tensor, active: Tensor) -> None:
        self._run(steps.note_illegal, actions, active, self.refused, self.refused_actions)

    def step(self, actions: Tensor, active: Tensor, skipping: Tensor) -> TensorStep:
        """A game stays as it is if its action is illegal."""
        rewards, points, shares, scores = (
            self._new(torch.float32, self._rules.players) for _ in range(4)
        )
        seats, terminated, truncated = map(self._new, (torch.int64, torch.bool, torch.bool))
        outputs = seats, rewards, points, terminated, truncated, shares, scores
        task = self._reward, self._starts
        self._run(steps.step_game, actions, active, skipping, *task, self.ended, *outputs)

        observations = self._new(torch.int8, observation_size(self._rules))
        masks = self._new(torch.bool, self._rules.num_actions)
        self._run(steps.observe_mover, observations)
        self._run(steps.mask_mover, masks)
        return TensorStep(observations, masks, *outputs)

    def state(self) -> Tensor:
        seen = observation_size(self._rules)
        states = self._new(torch.int8, seen + IN_SECRET.size).zero_()
        self._run(steps.reveal, seen, states)
        return states

    def choose(self, chooser: PerGame) -> Tensor:
        self._run(chooser, self.dice, actions := self._new(torch.int64))
        return actions
