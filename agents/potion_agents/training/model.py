"""The policy network in training, whichever it is: feeding it, checking it and saving it."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from potion_env import Rules
from potion_env.spaces.layout import observation_size

from ..models import scorer_features_v2, torch_modules
from ..models.scorer import FeaturesV2, features_v2
from ..models.torch_networks import MASKED, ScorerV1, ScorerV2
from ..models.weights import Weights


@dataclasses.dataclass(frozen=True)
class Observed:
    observations: NDArray[np.int8]
    masks: NDArray[np.bool_]

    def take(self, games: NDArray[np.intp]) -> Self:
        return type(self)(self.observations[games], self.masks[games])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *map(np.concatenate, zip(*((p.observations, p.masks) for p in parts), strict=True))
        )


Inputs: TypeAlias = Observed | FeaturesV2


def joined(parts: Sequence[Any]) -> Inputs:
    return type(parts[0]).join(parts)  # type: ignore[no-any-return]


class Outputs(NamedTuple):
    logits: Tensor  # (N, actions), very low where masked
    values: Tensor  # (N, players) or wider, from the observer on
    critic: Tensor  # (N,) what PPO fits to its returns


def network_of(weights: Weights) -> str:
    """The `--network` that these weights belong to."""
    if weights.network:
        return weights.network
    if weights.architecture != "scorer":
        raise ValueError(f"{weights.source} holds a value network, which is for --algo value")
    if weights.features != scorer_features_v2.VERSION:
        return "scorer-v1"
    return f"scorer:width={len(weights.tensors.get('action1.bias', ()))}"


class Model:
    def __init__(self, spec: str, rules: list[Rules], device: str, start: Weights | None) -> None:
        self._spec, self._rules, self._device = spec, tuple(dict.fromkeys(rules)), device
        self.players = max(each.players for each in rules)
        self.module = torch_modules.build(spec, rules)
        if start:
            # The files of scorer-v1 have no critic.
            part = self.module.layers if isinstance(self.module, ScorerV1) else self.module
            players = max(each.players for each in start.trained_on)
            source = start.source + f", made for {players} players," * (players != self.players)
            torch_modules.load_into(part, start.tensors, source)
        self.module.to(device)
        if not any(each.requires_grad for each in self.module.parameters()):
            raise ValueError(f"the network {spec} has no parameters to train")

    @property
    def has_own_critic(self) -> bool:
        """If not, PPO takes column 0 of its values, which then are no chances of winning."""
        return isinstance(self.module, ScorerV2)

    @property
    def sample_bytes(self) -> int:
        """About how large the inputs of one decision are."""
        return 4_000 if self.has_own_critic else observation_size(self._rules[0]) + 250

    def inputs(self, observations: NDArray[np.int8], masks: NDArray[np.bool_]) -> Inputs:
        """Features are made here, once, however often they are then learned from."""
        if isinstance(self.module, ScorerV2):
            return features_v2(observations, masks, self._rules[0])
        return Observed(observations, masks)

    def __call__(self, inputs: Inputs) -> Outputs:
        if isinstance(inputs, FeaturesV2):
            assert isinstance(self.module, ScorerV2)
            return Outputs(self.module.logits(inputs), *self.module.estimates(inputs.summaries))
        # Copies, in case the network changes them in place.
        observations = torch.tensor(inputs.observations, device=self._device)
        masks = torch.tensor(inputs.masks, device=self._device)
        illegal = ~masks
        logits, values = torch_modules.call(self.module, observations, masks, self.players)
        logits = logits.masked_fill(illegal, MASKED)
        torch_modules.require_finite(self.module, logits=logits, values=values[:, : self.players])
        return Outputs(logits, values, values[:, 0])

    def check(self, observations: NDArray[np.int8], masks: NDArray[np.bool_]) -> None:
        """Play, save and learn on some decisions, so that a fault shows before the run starts."""
        try:
            self._try(self.inputs(observations, masks))
        except torch_modules.BadNetwork:
            raise
        except Exception as error:  # the user's code may raise anything
            name = type(self.module).__name__
            raise ValueError(f"trying the network {name} failed: {error!r}") from error

    def _logits_in_play(self, inputs: Inputs) -> Tensor:
        self.module.eval()
        with torch.no_grad():
            torch.manual_seed(0)  # in case it plays with noise; the run seeds torch again
            return self(inputs).logits

    def _try(self, inputs: Inputs) -> None:
        name, twin = type(self.module).__name__, copy.copy(self)
        twin.module = torch_modules.build(self._spec, self._rules).to(self._device)
        self._logits_in_play(inputs.take(np.arange(1)))  # this also gives lazy layers their sizes
        torch_modules.load_into(twin.module, torch_modules.tensors_of(self.module), "its state")
        if not self._logits_in_play(inputs).allclose(twin._logits_in_play(inputs), atol=1e-4):
            raise torch_modules.BadNetwork(
                f"{name} plays differently when it is built again from its state_dict: "
                "keep every random tensor in a parameter or a persistent buffer"
            )
        twin.module.train()
        logits, _, critic = twin(inputs)
        torch.autograd.backward(logits.logsumexp(1).mean() + critic.square().mean())
        for part, parameter in twin.module.named_parameters():
            gradient = parameter.grad if parameter.is_leaf else None
            if gradient is not None and (gradient.is_sparse or not gradient.isfinite().all()):
                fault = "sparse, which Adam refuses" if gradient.is_sparse else "NaN or infinite"
                raise torch_modules.BadNetwork(f"{name} has a gradient that is {fault}, for {part}")

    def weights(self, chances: bool) -> Weights:
        """`chances`: whether its values were trained as logits of winning."""
        if isinstance(self.module, ScorerV1):
            return self.module.layers.weights(self._rules)
        tensors = torch_modules.tensors_of(self.module)
        if isinstance(self.module, ScorerV2):
            return Weights(
                "scorer", scorer_features_v2.VERSION, tensors, self._rules, chances=chances
            )
        features = torch_modules.FEATURES
        return Weights("torch", features, tensors, self._rules, network=self._spec, chances=chances)
