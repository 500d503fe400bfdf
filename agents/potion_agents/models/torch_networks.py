"""The networks on hand-made features, in torch. Only training imports this."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from potion_env import Rules, observation_layout
from potion_env.engine.api import BASE_PLAYERS, MAX_PLAYERS
from potion_env.utils.checks import whole

from ..frozen import scorer_features
from . import scorer, value_features, value_features_v2, value_network, value_network_v2
from .torch_modules import tensors_of
from .weights import LayerShapes, Search, Weights

MASKED = -1e9  # the logit of an illegal action; minus infinity would make the entropy NaN


def _linear_layers(shapes: LayerShapes, widths: Mapping[str, int]) -> dict[str, nn.Module]:
    layers = shapes(widths.__getitem__).items()
    return {name: nn.Linear(inputs, outputs) for name, (outputs, inputs) in layers}


class Scorer(nn.ModuleDict):
    """The layers of `scorer.py` for version 1 of the features."""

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
        logits = torch.full(masks.shape, MASKED, device=device)
        return logits.index_put_((games, actions), scores), summary

    def weights(self, trained_on: Iterable[Rules]) -> Weights:
        rules = tuple(dict.fromkeys(trained_on))
        return Weights("scorer", scorer_features.VERSION, tensors_of(self), rules)


def initialise(layers: nn.ModuleDict) -> None:
    """As is usual for PPO: orthogonal, with a policy that starts out even."""
    for name, layer in layers.items():
        assert isinstance(layer, nn.Linear)
        nn.init.orthogonal_(
            layer.weight, 0.01 if name in ("score", "chances", "critic") else 2**0.5
        )
        nn.init.zeros_(layer.bias)


class ScorerV1(nn.Module):
    """`scorer-v1`. Released checkpoints depend on the names and the order of its parameters."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules, self.layers, width = rules, Scorer(), Scorer.SUMMARY_WIDTH
        self.critic = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        self._players = observation_layout(rules)["players"].slice
        initialise(self.layers)

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        logits, summary = self.layers(observation.cpu().numpy(), mask.cpu().numpy(), self.rules)
        # It has a value only for the mover, so the others are taken to lose what that one gains.
        own, others = self.critic(summary), observation[:, self._players] - 1
        return logits, torch.cat([own, (-own / others).expand(-1, MAX_PLAYERS - 1)], 1)


def widen_critic(tensor: Tensor) -> Tensor:
    """Up to format 2 of the weights, the critic of `scorer` had a row only for the mover."""
    return torch.cat([tensor, tensor.new_zeros(MAX_PLAYERS - len(tensor), *tensor.shape[1:])])


class ScorerV2(nn.ModuleDict):
    """`scorer`. Its values are logits of winning, and its critic gives the margins to come."""

    def __init__(self, rules: Rules, width: int = 64) -> None:
        width = whole(width, "width", 2, 4096)
        widths = dict.fromkeys(("table1", "action1", "value2"), width)
        widths |= {"action2": width // 2, "value1": 2 * width}
        super().__init__(_linear_layers(scorer.layer_shapes_v2, widths))
        self["critic"] = nn.Linear(width, MAX_PLAYERS)  # only training uses it
        self.rules = rules
        initialise(self)

    def _load_from_state_dict(self, state: Any, prefix: str, *more: Any) -> None:
        for name in {f"{prefix}critic.weight", f"{prefix}critic.bias"} & state.keys():
            state[name] = widen_critic(state[name])
        super()._load_from_state_dict(state, prefix, *more)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(next(self["score"].parameters()).device)

    def logits(self, found: scorer.FeaturesV2) -> Tensor:
        """(N, actions), very low where masked."""
        context = self["context"](self["table1"](self._tensor(found.summaries)).relu_())
        hidden = self["action1"](self._tensor(found.rows))
        hidden = hidden.add_(context.index_select(0, self._tensor(found.games))).relu_()
        scores = self["score"](self["action2"](hidden).relu_())[:, 0]
        games, actions, rows = map(self._tensor, found.rows_of_legal_actions())
        logits = torch.full(found.row_of_action.shape, MASKED, device=scores.device)
        return logits.index_put_((games, actions), scores.index_select(0, rows))

    def estimates(self, summaries: Tensor) -> tuple[Tensor, Tensor]:
        """(N, places) values and margins."""
        hidden = self["value2"](self["value1"](summaries).relu_()).relu_()
        return self["chances"](hidden), self["critic"](hidden)

    def features(self, observation: Tensor, mask: Tensor) -> scorer.FeaturesV2:
        """They cost more than the layers do, so a rollout keeps them. The input is not checked."""
        return scorer.features_v2(observation.cpu().numpy(), mask.cpu().numpy())

    def from_features(self, found: scorer.FeaturesV2) -> tuple[Tensor, Tensor, Tensor]:
        return self.logits(found), *self.estimates(self._tensor(found.summaries))

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scorer.check_input(
            observation.cpu().numpy(), mask.cpu().numpy(), self.rules, *scorer.LAYOUTS
        )
        return self.from_features(self.features(observation, mask))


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

    def weights(self, rules: tuple[Rules, ...]) -> Weights:
        search = Search("planner-v1", {"samples": 12, "width": 32, "plans": 64})
        return Weights("value-mlp", value_features.VERSION, tensors_of(self), rules, search)


class ValueDesks(nn.ModuleDict):
    """The value of `value_network_v2.py`."""

    def __init__(self) -> None:
        widths = {"desk0": 128, "summary0": 64, "hidden": 32}
        super().__init__(_linear_layers(value_network_v2.layer_shapes, widths))

    def _summary(self, rows: Tensor, place: int) -> Tensor:
        role = value_network_v2.role_of(place)
        return self[f"summary{role}"](self[f"desk{role}"](rows).relu_())  # type: ignore[no-any-return]

    def forward(self, features: Tensor, players: int) -> tuple[Tensor, Tensor]:
        """As for `ValueMlp`, from (N, players, size) features."""
        summaries = [self._summary(features[:, place], place) for place in range(players)]
        own, shown = torch.stack(summaries, 1).chunk(2, dim=2)
        mixed = (own + (shown.sum(1, keepdim=True) - shown) / (players - 1)).relu_()
        logits, gains = self["output"](self["hidden"](mixed).relu_()).unbind(2)
        return logits, gains - gains.mean(1, keepdim=True)

    def weights(self, rules: tuple[Rules, ...]) -> Weights:
        search = Search("champion-v2", {})
        return Weights("value-desks", value_features_v2.VERSION, tensors_of(self), rules, search)
