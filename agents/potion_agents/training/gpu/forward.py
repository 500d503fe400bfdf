"""A network's forward pass in training: on a GPU in bfloat16 and compiled, where it allows that."""

import dataclasses
import functools
import itertools
import types
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from potion_env.utils.checks import first_line

from ...models.hybrid import Hybrid
from ...models.torch_modules import call
from ...models.torch_networks import MASKED, ScorerV1, ScorerV2
from ..checks import Trial

_SPEED = "_potion_speed"  # an attribute of the network, so that its copies run as it does


@dataclasses.dataclass
class _Speed:
    bfloat16: bool
    compiled: bool = True
    has_learned: bool = False  # compiled
    number: int = dataclasses.field(default_factory=itertools.count().__next__)


def speed_up(network: nn.Module, trial: Trial) -> None:
    name = type(network).__name__
    if isinstance(network, ScorerV1 | ScorerV2 | Hybrid):
        warnings.warn("scorer makes its features on the CPU: on a GPU, use tokens", stacklevel=1)
        return
    if fault := trial.fault_in_bfloat16(network):
        warnings.warn(f"{name} runs without bfloat16: {fault}", stacklevel=1)
    setattr(network, _SPEED, _Speed(bfloat16=not fault))


def _plainly(network: nn.Module, observation: Tensor, mask: Tensor, players: int) -> list[Tensor]:
    # It gets copies, in case it changes them in place.
    logits, *estimates = call(network, observation.clone(), mask.clone(), players)
    return [logits.masked_fill(~mask, MASKED), *estimates]


@functools.cache
def _compiled(*use: int) -> Callable[..., list[Tensor]]:
    # Torch compiles a function only eight times, so each run and each variant needs its own copy.
    name = "_".join(["forward", *map(str, use)])
    own = types.FunctionType(_plainly.__code__.replace(co_name=name), globals())
    # Unless it rounds as uncompiled code does, `amax` finds no maximum, and its gradient is NaN.
    return torch.compile(own, fullgraph=True, options={"emulate_precision_casts": True})


def _try_backward(network: nn.Module, outputs: list[Tensor]) -> bool:
    """It is compiled at its first use, which in an algorithm would be too late to do without it."""
    if not (learned := [each.sum() for each in outputs if each.requires_grad]):
        return False
    parameters = [each for each in network.parameters() if each.requires_grad]
    with torch.autocast(outputs[0].device.type, enabled=False):
        torch.autograd.grad(learned, parameters, allow_unused=True)
    return True


def forward(network: nn.Module, observation: Tensor, mask: Tensor, players: int) -> list[Tensor]:
    """Masked logits and the other outputs, as float32."""
    speed, given = getattr(network, _SPEED, None), (network, observation, mask, players)
    if speed is None:
        return _plainly(*given)
    with torch.autocast(mask.device.type, torch.bfloat16, speed.bfloat16, cache_enabled=False):
        if not speed.compiled:
            return _plainly(*given)
        try:
            compiled = _compiled(speed.number, observation.shape[1], players)
            if torch.is_grad_enabled() and not speed.has_learned:
                speed.has_learned = _try_backward(network, compiled(*given))
            return compiled(*given)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # it has many kinds, for the network and for a missing tool
            fault = first_line(error)
        outputs, speed.compiled = _plainly(*given), False  # a fault of its own is raised here
    warnings.warn(f"{type(network).__name__} runs without torch.compile: {fault}", stacklevel=1)
    return outputs
