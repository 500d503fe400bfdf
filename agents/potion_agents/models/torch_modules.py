"""Building any torch network from its name, calling it, and checking what it gives."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from potion_env import Rules
from potion_env.utils.checks import brief, suggest

from ..registry import NETWORKS, find
from ..specs import split_import, split_settings
from ..user_code import import_attribute
from .weights import Tensors, Weights

FEATURES = 1  # the version of their input, which is the plain observation


class BadNetwork(ValueError):
    """A network broke the contract."""


def tensors_of(module: nn.Module) -> Tensors:
    return {
        name: tensor.detach().cpu().numpy().copy() for name, tensor in module.state_dict().items()
    }


def _class_of(name: str) -> type[nn.Module]:
    if name in NETWORKS:
        return find(NETWORKS[name])  # type: ignore[no-any-return]
    if not (imported := split_import(name)):
        hint = suggest(name, NETWORKS)
        raise ValueError(f"unknown network {brief(name)} {hint}; name your own as module:Class")
    found = import_attribute(*imported, str(Path.cwd()))
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise ValueError(f"the network {name} must be a subclass of torch.nn.Module")
    return found


def in_full(spec: str) -> str:
    """A network's name with all its plain settings, so that its defaults are free to change."""
    name, given = split_settings(spec)
    try:
        bound = inspect.signature(_class_of(name)).bind(Rules(), **given)
    except TypeError as error:
        raise ValueError(
            f"the network {name} must take the rules, and then the settings given: {error}"
        ) from None
    defaults = {
        key: parameter.default
        for key, parameter in list(bound.signature.parameters.items())[1:]
        if type(parameter.default) in (bool, int, float, str) and "=" not in str(parameter.default)
    }
    settings = ",".join(f"{key}={value!r}" for key, value in sorted((defaults | given).items()))
    return f"{name}:{settings}" if settings else name


def build(spec: str, trained_on: Sequence[Rules], make: type[nn.Module] | None = None) -> nn.Module:
    """It is given the rules with most players, so that its values are wide enough for all."""
    name, settings = split_settings(spec)
    make, rules = make or _class_of(name), max(trained_on, key=lambda each: each.players)
    try:
        return make(rules, **settings)
    except Exception as error:  # the user's code may raise anything
        raise ValueError(f"building the network {name} failed: {error!r}") from error


def call(
    module: nn.Module, observations: Tensor, masks: Tensor, players: int
) -> tuple[Tensor, ...]:
    """Logits and values, of the right shapes."""
    name, result = f"{type(module).__name__}.forward", module(observations.float(), masks)
    pair = isinstance(result, tuple | list) and len(result) == 2
    if not (pair and all(isinstance(x, Tensor) and x.is_floating_point() for x in result)):
        raise BadNetwork(f"{name} must return two float tensors, logits and values")
    logits, values = result
    if logits.shape != masks.shape:
        raise BadNetwork(
            f"{name} must return logits of shape (N, actions), here {tuple(masks.shape)}, "
            f"not {tuple(logits.shape)}"
        )
    if values.ndim != 2 or len(values) != len(masks) or values.shape[1] < players:
        raise BadNetwork(
            f"{name} must return values of shape (N, players) or wider, here "
            f"{len(masks), players}, not {tuple(values.shape)}"
        )
    return logits.float(), values.float()


def require_finite(module: nn.Module, **outputs: Tensor) -> None:
    for what, tensor in outputs.items():
        if not tensor.isfinite().all():
            raise BadNetwork(
                f"{type(module).__name__}.forward gave {what} that are NaN or infinite"
            )


def load_into(module: nn.Module, tensors: Tensors, source: str) -> None:
    try:
        module.load_state_dict({name: torch.tensor(x) for name, x in tensors.items()})
    except RuntimeError as error:
        fault = " ".join(str(error).split())
        raise ValueError(f"{source} does not fit the network as it is now: {fault}") from None


class FrozenModule:
    """A trained module on the CPU, with dropout off and batch norm fixed."""

    def __init__(self, weights: Weights, make: type[nn.Module] | None = None) -> None:
        weights.require(FEATURES, lambda _: {})
        with torch.random.fork_rng([]):  # first weights are random, and the generator is the user's
            self._module = build(str(weights.network), weights.trained_on, make)
        load_into(self._module, weights.tensors, weights.source)
        self._module.eval()
        self._made_from = weights, type(self._module)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenModule, self._made_from  # not every module can be pickled, or even copied

    def outputs(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules, values: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
        legal, players = torch.tensor(masks), rules.players if values else 0
        with torch.no_grad():
            logits, estimates = call(self._module, torch.tensor(observations), legal, players)
        logits = logits.masked_fill(~legal, 0)
        require_finite(self._module, logits=logits, values=estimates[:, :players])
        return np.where(masks, logits.numpy(), -np.inf), estimates.numpy()
