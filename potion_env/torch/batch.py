"""`TensorBatch`: it checks its input, and does on the CPU what only Python can."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..agent import Agent
from ..batch import GameBatch, batch_of
from ..engine import state
from ..engine.state import Array
from ..engine.steps import choose_at_random
from ..envs.player import kernels_of
from ..rules import Rules, resolve
from ..spaces.actions import IllegalAction
from ..tasks import GivenStarts, RewardFunction
from ..utils.checks import brief
from . import devices
from .games import TensorGames, TensorStep
from .proof import prove


class TensorBatch:
    """A `GameBatch` that takes and gives tensors. Game `i` is that batch's game `i`, bit for bit.

    On an NVIDIA GPU the games live and are played there, on torch's current stream, and `step`,
    `choose` and `state` can be captured in a CUDA graph. With a function as `reward` or `starts`,
    or on any other device, they are played on the CPU. A game that ends is dealt again at once.

    Call a method once before you capture it. On a GPU a game takes 3 kB, and each step's tensors
    1 to 2 kB more.

    Args:
        size, rules, seed, reward, starts, options: as for `GameBatch`.
        device: of the tensors.
        threads: how many share the work that is done on the CPU.

    Attributes:
        on_gpu: whether the games are played on a GPU.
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
        self.device = devices.usable_device(device)
        rules = resolve(rules, options, TensorBatch)
        self._host = GameBatch(
            size, rules, seed=seed, threads=threads, reward=reward, starts=starts
        )
        self.rules, self.has_starts = self._host.rules, starts is not None
        self._needs_python = callable(reward) or callable(starts)
        gpu = None if self._needs_python else devices.gpu_number(self.device)
        self.on_gpu = gpu is not None
        if gpu is not None:
            prove(self.device, gpu, choose_at_random)
        home = self.device if self.on_gpu else torch.device("cpu")
        self._games = TensorGames(self._host, home, gpu)
        self._ends: tuple[Tensor, Tensor] | None = None  # of the last step, once there is one

    def __len__(self) -> int:
        return len(self._host)

    def reset(self, seed: int | None = None) -> TensorStep:
        """Start new games, which the CPU deals. Without a seed, the games' generators carry on."""
        with self._on_cpu() as batch:
            batch.reset(seed)
        self._games.refused.zero_()
        return self._handed_over(self._rest())

    def step(
        self,
        actions: Tensor,
        active: Tensor | None = None,
        *,
        skip_forced: bool | Tensor = False,
        check: bool = True,
    ) -> TensorStep:
        """Play an action in each game. If one is illegal, it raises and no game moves.

        Args:
            actions: (games,) action numbers.
            active: (games,) bool, the games to move; by default all.
            skip_forced: whether to go on while only one action is legal, up to the game's end, as
                part of this step. A (games, players) tensor says so for each seat.
            check: whether to look for illegal actions now, which waits for the GPU. If not, or in
                a CUDA graph, such an action leaves its game alone, and the next `check()` raises.
        """
        if self._ends is None:
            raise RuntimeError("call reset() before step()")
        games, shape = self._games, (len(self),)
        actions = self._column(actions, "actions", shape, torch.int64, IllegalAction)
        active = self._column(True if active is None else active, "active", shape, torch.bool)
        skipping = self._skipping(skip_forced)
        games.note_illegal(actions, active)
        is_captured = self.on_gpu and torch.cuda.is_current_stream_capturing()
        if check and not is_captured and games.refused.any():
            self._refuse(actions, active)
        step = self._step_by_python if self._needs_python else games.step
        return self._handed_over(step(actions, active, skipping))

    def check(self) -> None:
        """Raise `IllegalAction` if any was left unplayed since the last check."""
        if len(rows := self._games.refused.nonzero()[:, 0].tolist()):
            action = int(self._games.refused_actions[rows[0]])
            self._games.refused.zero_()
            raise IllegalAction(
                f"action {action} was illegal in game {rows[0]}, which did not move in that step; "
                f"games with such a step: {len(rows):,}"
            )

    def choose(self, agent: Agent) -> Tensor:
        """(games,) the actions of `greedy` or `random`, worked out where the games are.

        Random ones follow from the batch's seed, as those of `GameBatch.random_actions` do.
        """
        if (kernels := kernels_of(agent)) is None:
            raise ValueError(
                f'choose takes potion_agents.load("greedy") or load("random"), not {brief(agent)}: '
                "give any other agent to a Collector, or call agent.act_batch(games.batch)"
            )
        if self._games.gpu is not None:
            prove(self.device, self._games.gpu, kernels.choose)
        return self._games.choose(kernels.choose).to(self.device)

    def state(self) -> Tensor:
        """(games, state size) int8: everything, hidden parts included. See `state_layout`."""
        return self._games.state().to(self.device)

    @property
    def batch(self) -> GameBatch:
        """A copy of the games as they are now, on the CPU."""
        return self._batch_of(self._games.structs)

    def before_restart(self) -> GameBatch:
        """Like `batch`, but it still holds the games that ended in the last step."""
        games = self.batch
        if self._ends is not None:
            rows = (self._ends[0] | self._ends[1]).nonzero()[:, 0]
            games.put(rows.cpu().numpy(), self._batch_of(self._games.ended[rows]))
        return games

    def _batch_of(self, structs: Tensor) -> GameBatch:
        return batch_of(self.rules, state.from_bytes(structs.cpu().numpy().data))

    def _column(
        self,
        given: Any,
        name: str,
        shape: tuple[int, ...],
        dtype: torch.dtype,
        error: type[ValueError] = ValueError,
    ) -> Tensor:
        """As a kernel takes it, which checks nothing."""
        if isinstance(given, bool | np.bool_) and dtype is torch.bool:
            return torch.full(shape, bool(given), device=self._games.device)
        wanted = "booleans" if dtype is torch.bool else "integers"
        if not isinstance(given, Tensor) and np.asarray(given).dtype.kind not in "biuf":
            raise error(f"{name} must be {wanted}, not {brief(given)}")
        values = given if isinstance(given, Tensor) else torch.as_tensor(np.array(given))
        if values.shape != shape:
            raise error(f"{name} must have shape {shape}, not {tuple(values.shape)}")
        is_fraction = values.is_floating_point() or values.is_complex()
        if is_fraction or (values.dtype is torch.bool) != (dtype is torch.bool):
            raise error(f"{name} must be {wanted}, not {values.dtype}")
        return values.to(self._games.device, dtype).contiguous()

    def _skipping(self, given: bool | Tensor) -> Tensor:
        return self._column(given, "skip_forced", (len(self), self.rules.players), torch.bool)

    def _rest(self) -> TensorStep:
        """A step in which no game moves."""
        actions = torch.zeros(len(self), dtype=torch.int64, device=self._games.device)
        return self._games.step(actions, actions.bool(), self._skipping(False))

    def _refuse(self, actions: Tensor, active: Tensor) -> None:
        """With the reason, if one of these is illegal; else for an earlier step."""
        try:
            self.batch._require_legal((actions.cpu().numpy(), active.cpu().numpy(), False))
        except IllegalAction:
            self._games.refused.zero_()
            raise
        self.check()

    def _handed_over(self, step: TensorStep) -> TensorStep:
        self._ends = step.terminated, step.truncated
        return TensorStep(*(each.to(self.device) for each in step))

    @contextlib.contextmanager
    def _on_cpu(self) -> Iterator[GameBatch]:
        """The games as a `GameBatch` with their task. Changes count unless there is an error."""
        self._games.copy_to(self._host)
        yield self._host
        self._games.copy_from(self._host)

    def _step_by_python(self, actions: Tensor, active: Tensor, skipping: Tensor) -> TensorStep:
        """The kernel only ends games and deals. If a user's function fails, no game has moved."""
        games, before = self._games, self._games.structs.clone()
        try:
            with self._on_cpu() as batch:
                rewards, points = _play(batch, actions.numpy(), active.numpy(), skipping.numpy())
            step = self._rest()._replace(rewards=rewards, points=points)
            ended = (step.terminated | step.truncated).numpy().nonzero()[0]
            if not (batch._starts and callable(batch._starts.given) and len(ended)):
                return step
            with self._on_cpu():
                batch._starts.replace(batch._structs, ended)
        except BaseException:
            games.structs.copy_(before)
            raise
        return TensorStep._make(self._rest()[:3] + step[3:])  # what is seen, and what was paid


def _play(
    batch: GameBatch, actions: Array, active: Array, skipping: Array
) -> tuple[Tensor, Tensor]:
    """Play as the kernel does, but for any reward. Returns the rewards and the points."""
    before, rewards = batch.scores, np.zeros(skipping.shape, np.float32)
    chosen = np.arange(batch.rules.num_actions) == actions[:, None]
    moving = active & (batch.action_mask() & chosen).any(axis=1)
    while moving.any():
        rewards += batch.play(actions, moving)
        masks = batch.action_mask()
        moving &= skipping[np.arange(len(batch)), batch.current_player] & (masks.sum(axis=1) == 1)
        actions = masks.argmax(axis=1)
    return torch.from_numpy(rewards), torch.from_numpy(batch.scores - before).float()
