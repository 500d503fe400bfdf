"""Trying a network on a few games, so that a fault shows before it has cost any training."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from potion_env import GameBatch
from potion_env.torch.devices import has_bfloat16
from potion_env.utils.checks import first_line

from ..heuristics.greedy import Greedy
from ..models.torch_modules import BadNetwork, call, load_into, require_finite, tensors_of

_STEPS = 300


class Trial:
    """Decisions from some games of the run's task, which also tries its reward and starts."""

    def __init__(self, games: GameBatch, build: Callable[[], nn.Module], device: torch.device):
        steps, greedy = [games.reset()], Greedy()
        for step in range(_STEPS):
            steps.append(
                games.step(greedy.act_batch(games) if step % 4 else games.random_actions())
            )
        self._observations, self._masks = (
            torch.from_numpy(np.concatenate([getattr(step, name) for step in steps[::3]])).to(
                device
            )
            for name in ("observation", "action_mask")
        )
        self._build, self._device, self._players = build, device, games.rules.players
        self._all = torch.arange(len(self._masks), device=device)

    def _outputs(self, network: nn.Module, rows: Tensor, seed: int = 0) -> list[Tensor]:
        torch.manual_seed(seed)  # in case it plays with noise
        masks = self._masks[rows]
        logits, *estimates = call(network, self._observations[rows], masks.clone(), self._players)
        return [logits.masked_fill(~masks, 0), *(each[:, : self._players] for each in estimates)]

    @torch.no_grad()
    def _play(self, network: nn.Module, rows: Tensor, seed: int = 0) -> Tensor:
        return torch.cat(self._outputs(network.eval(), rows, seed), 1)

    def _rebuilt(self, network: nn.Module) -> nn.Module:
        twin = self._build().to(self._device)
        load_into(twin, tensors_of(network), "its state")
        return twin

    def require_saved_whole(self, network: nn.Module) -> None:
        was_training, played = network.training, self._play(network, self._all)
        network.train(was_training)
        torch.seed()  # so that what it draws when it is built comes out differently
        if not _alike(played, self._play(self._rebuilt(network), self._all)):
            raise BadNetwork(
                f"{type(network).__name__} plays differently when it is built again from its "
                "state_dict: keep all that is random or learned in a parameter or a persistent "
                "buffer, and nothing from one call to the next"
            )

    def check(self, network: nn.Module) -> None:
        name = type(network).__name__
        if halves := {x.dtype for x in network.state_dict().values()} & {
            torch.half,
            torch.bfloat16,
        }:
            raise BadNetwork(f"{name} has weights of {halves.pop()}: keep them as float32")
        with _explaining(name):
            was_training = network.training
            with torch.no_grad():  # this also gives lazy layers their sizes and first weights
                call(network.eval(), self._observations[:1], self._masks[:1].clone(), self._players)
            network.train(was_training)
            if not any(each.requires_grad for each in network.parameters()):
                raise BadNetwork(f"{name} has no parameters to train")
            twin = self._rebuilt(network)
            self._require_gradients(twin)
            _shake(twin)
            self._require_logits(twin)
            self._require_independence(twin)
            self.require_saved_whole(twin)

    def fault_in_bfloat16(self, network: nn.Module) -> str | None:
        if self._device.type == "cuda" and not has_bfloat16(self._device):
            return "this GPU has no instructions for it"
        _shake(twin := self._rebuilt(network))
        right = self._play(twin, self._all)
        try:
            with torch.autocast(self._device.type, torch.bfloat16, cache_enabled=False):
                found = self._play(twin, self._all)
                self._require_gradients(twin)
        except (RuntimeError, TypeError, ValueError) as error:
            return first_line(error)
        is_near = (found - right).norm() <= 0.1 * right.norm()
        return None if is_near else "its outputs would change by more than a tenth"

    def _require_gradients(self, network: nn.Module) -> None:
        logits, *estimates = self._outputs(network.train(), self._all)
        require_finite(network, logits=logits, values=torch.cat(estimates))
        torch.autograd.backward(logits.logsumexp(1).mean() + torch.cat(estimates).square().mean())
        for part, parameter in network.named_parameters():
            gradient = parameter.grad if parameter.is_leaf else None
            if gradient is not None and (gradient.is_sparse or not gradient.isfinite().all()):
                fault = "sparse, which Adam refuses" if gradient.is_sparse else "NaN or infinite"
                name = type(network).__name__
                raise BadNetwork(f"{name} has a gradient that is {fault}, for {part}")

    @torch.no_grad()
    def _require_logits(self, network: nn.Module) -> None:
        logits = call(network.eval(), self._observations, self._masks.clone(), self._players)[0]
        for some in (logits, logits.masked_fill(~self._masks, 0)):
            if (some >= 0).all() and ((some.sum(1) - 1).abs() < 1e-3).all():
                raise BadNetwork(
                    f"{type(network).__name__}.forward gives probabilities, from which it "
                    "could not learn: return the logits, with no softmax"
                )

    def _require_independence(self, network: nn.Module) -> None:
        """Every other game is replaced and all move up a row. The rest must play as they did."""
        first, mixed = self._play(network, self._all), self._all.clone()
        mixed[::2] = self._all.flip(0)[::2]
        again, other_noise = (self._play(network, self._all, seed) for seed in (0, 1))
        shift = int(_alike(again, other_noise))  # noise would stay with the row
        if not _alike(first[1::2], self._play(network, mixed.roll(shift)).roll(-shift, 0)[1::2]):
            raise BadNetwork(
                f"{type(network).__name__} plays a position differently when other games are "
                "beside it in the batch, or came before. Each row is a game of its own: give "
                "attention, recurrent layers and positional encodings (N, length, width) with "
                "batch_first=True, and keep nothing from one call to the next"
            )


@torch.no_grad()
def _shake(network: nn.Module) -> None:
    """A new network may hide a fault behind a layer of zeros."""
    for parameter in network.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.05)


def _alike(one: Tensor, other: Tensor) -> bool:
    scale = float(one.nan_to_num(0, 0, 0).abs().max())
    return one.allclose(other, atol=1e-4 * max(scale, 1e-3), equal_nan=True)


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except BadNetwork:
        raise
    except Exception as error:  # the user's code may raise anything
        raise ValueError(f"trying the network {name} failed: {error!r}") from error
