"""The built-in networks in torch, for training. Only training imports this."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from potion_env import Rules
from potion_env.engine.api import BASE_PLAYERS

from . import scorer, scorer_features, value_features, value_network
from .weights import LayerShapes, Search, Tensors, Weights

_MASKED = -1e9


def tensors_of(module: nn.Module) -> Tensors:
    return {
        name: tensor.detach().cpu().numpy().copy() for name, tensor in module.state_dict().items()
    }


def _linear_layers(shapes: LayerShapes, widths: Mapping[str, int]) -> dict[str, nn.Module]:
    layers = shapes(widths.__getitem__).items()
    return {name: nn.Linear(inputs, outputs) for name, (outputs, inputs) in layers}


class Scorer(nn.ModuleDict):
    """The policy of `scorer.py`."""

    SUMMARY_WIDTH = 64

    def __init__(self) -> None:
        widths = {"table1": 128, "table2": self.SUMMARY_WIDTH, "action1": 64, "action2": 32}
        super().__init__(_linear_layers(scorer.layer_shapes, widths))

    def forward(
        self, observations: NDArray[Any], masks: NDArray[Any], rules: Rules
    ) -> tuple[Tensor, Tensor]:
        """From NumPy's (N, size) observations and (N, actions) masks.

        Returns:
            (N, actions) logits, very low where masked; and (N, SUMMARY_WIDTH), for a critic.
        """
        scorer.check_input(observations, masks, rules)
        device = next(self.parameters()).device
        found = scorer.features(observations, masks, rules)
        summaries, rows, games, actions = (torch.from_numpy(part).to(device) for part in found)
        summary = self["table2"](self["table1"](summaries).relu_()).relu_()
        hidden = self["action1"](rows).add_(self["context"](summary).index_select(0, games)).relu_()
        scores = self["score"](self["action2"](hidden).relu_())[:, 0]
        logits = torch.full(masks.shape, _MASKED, device=device)
        return logits.index_put_((games, actions), scores), summary

    def weights(self, trained_on: Iterable[Rules]) -> Weights:
        rules = tuple(dict.fromkeys(trained_on))
        return Weights("scorer", scorer_features.VERSION, tensors_of(self), rules)


class ValueMlp(nn.ModuleDict):
    """The value of `value_network.py`."""

    def __init__(self) -> None:
        widths = {"hidden1": 128, "hidden2": 64}
        super().__init__(_linear_layers(value_network.layer_shapes, widths))

    def forward(self, features: Tensor, players: int) -> tuple[Tensor, Tensor]:
        """(N, players) logits of winning and points still to gain, from the player to move on."""
        first: Any = self["hidden1"]
        hidden = functional.linear(features, first.weight[:, : features.shape[1]], first.bias)
        outputs = self["output"](self["hidden2"](hidden.relu_()).relu_())
        gains = outputs[:, BASE_PLAYERS : BASE_PLAYERS + players]
        return outputs[:, :players], gains - gains.mean(1, keepdim=True)

    def weights(self, trained_on: Iterable[Rules], search: Search) -> Weights:
        rules = tuple(dict.fromkeys(trained_on))
        return Weights("value-mlp", value_features.VERSION, tensors_of(self), rules, search)
