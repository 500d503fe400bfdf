"""Building any torch network from its name, calling it, and checking what it gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from potion_env import Rules
from potion_env.utils.checks import brief, suggest

from ..registry import NETWORKS, find
from ..specs import split_import, split_settings
from ..user_code import identity
from ..user_code.code import Code
from ..user_code.parcel import Parcel
from .weights import Tensors, Weights

FEATURES = 1  # the version of their input, which is the plain observation


class BadNetwork(ValueError):
    """A network broke the contract."""


def tensors_of(module: nn.Module) -> Tensors:
    return {
        name: tensor.detach().cpu().numpy().copy() for name, tensor in module.state_dict().items()
    }


def class_of(name: str, code: Code) -> type[nn.Module]:
    if name in NETWORKS:
        return find(NETWORKS[name])  # type: ignore[no-any-return]
    if not split_import(name):
        hint = suggest(name, NETWORKS)
        raise ValueError(f"unknown network {brief(name)} {hint}; name your own as module:Class")
    found = code.find(name)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise ValueError(f"the network {name} must be a subclass of torch.nn.Module")
    return found


def build(
    spec: str, trained_on: Sequence[Rules], code: Code, make: type[nn.Module] | None = None
) -> nn.Module:
    """It is given the rules with most players, so that its values are wide enough for all."""
    name, settings = split_settings(spec)
    make, rules = make or class_of(name, code), max(trained_on, key=lambda each: each.players)
    try:
        with code.in_use():
            return make(rules, **settings)
    except Exception as error:  # the user's code may raise anything
        raise ValueError(f"building the network {name} failed: {error!r}") from error


def call(module: nn.Module, observations: Tensor, masks: Tensor, players: int) -> list[Tensor]:
    """Logits, values and any margins, of the right shapes."""
    name, result = f"{type(module).__name__}.forward", module(observations.float(), masks)
    fits = isinstance(result, tuple | list) and len(result) in (2, 3)
    if not (fits and all(isinstance(x, Tensor) and x.is_floating_point() for x in result)):
        raise BadNetwork(
            f"{name} must return two float tensors, logits and values; or three, with margins"
        )
    if result[0].shape != masks.shape:
        raise BadNetwork(
            f"{name} must return logits of shape (N, actions), here {tuple(masks.shape)}, "
            f"not {tuple(result[0].shape)}"
        )
    for what, given in zip(("values", "margins"), result[1:], strict=False):
        if given.ndim != 2 or len(given) != len(masks) or given.shape[1] < players:
            raise BadNetwork(
                f"{name} must return {what} of shape (N, players) or wider, here "
                f"{len(masks), players}, not {tuple(given.shape)}"
            )
    return [each.float() for each in result]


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

    def __init__(self, weights: Weights, made_by: Parcel | None = None) -> None:
        weights.require(FEATURES, lambda _: {})
        spec, name = str(weights.network), split_settings(str(weights.network))[0]
        with torch.random.fork_rng([]):  # first weights are random, and the generator is the user's
            if made_by is None:
                code = weights.code if weights.imports and weights.code else Code()
                made_by = Parcel(class_of(name, code), code)
            self._module = build(spec, weights.trained_on, made_by.code, made_by.open())
        load_into(self._module, weights.tensors, weights.source)
        self._module.eval()
        self._weights, self._made_by = weights, made_by

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenModule, (self._weights, self._made_by)  # not every module can be copied

    @property
    def code_digest(self) -> str | None:
        """Of the user's own network, if it is one."""
        code, kind = self._made_by.code, type(self._module)
        if kind.__module__ == "__main__":  # a script's or a notebook's, as it is in memory
            return identity.of_dependencies(kind, constants=True)[0]
        found = repr([code.digest(), sorted(code.data.items())])
        return identity.digest(found.encode()) if self._weights.imports else None

    def outputs(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules, values: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
        legal, players = torch.tensor(masks), rules.players if values else 0
        with torch.no_grad(), self._made_by.code.in_use():
            outputs = call(self._module, torch.tensor(observations), legal.clone(), players)
        logits, estimates = outputs[0].detach().masked_fill(~legal, 0), outputs[1].detach()
        require_finite(self._module, logits=logits, values=estimates[:, :players])
        return np.where(masks, logits.numpy(), -np.inf), estimates.numpy()
