"""A policy for a user's own MaskablePPO: the network `scorer`.

Stable-Baselines3 pickles a policy's class into its zips, so it must keep its name and this module.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from potion_env import Rules, observation_layout
from potion_env.spaces.layout import rules_for_shape
from potion_env.utils.files import FilePath

from ..models import scorer, scorer_features_v2
from ..models.torch_modules import tensors_of
from ..models.torch_networks import ScorerV2
from ..models.weights import Weights
from .collector import sample


class SharedScorerPolicy(MaskableActorCriticPolicy):
    """A policy for MaskablePPO. It scores only the legal actions, each from a row of features.

    It reads observations as the environments give them: do not normalise or stack them.
    """

    def _build(self, lr_schedule: Schedule) -> None:
        rules = rules_for_shape(self.observation_space.shape)
        if rules is None:
            raise ValueError(
                f"this policy needs potion-env's own observations, not {self.observation_space}"
            )
        self._rules = rules
        self._add_layers()
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def _add_layers(self) -> None:
        self.scorer = ScorerV2(self._rules)

    def _score(self, observations: NDArray[Any], masks: NDArray[Any]) -> tuple[Tensor, Tensor]:
        """Values (N, 1), and logits (N, actions)."""
        scorer.check_input(observations, masks, self._rules)
        found = scorer.features_v2(observations, masks)
        summaries = found.summaries.copy()
        # This one feature needs the mask, and Stable-Baselines3 asks for values without it.
        summaries[:, scorer_features_v2.SUMMARY.best_gain] = 0
        _, margins = self.scorer.estimates(self.scorer._tensor(summaries))
        return margins[:, :1], self.scorer.logits(found)

    def _weights(self, trained_on: tuple[Rules, ...]) -> Weights:
        return Weights("scorer", scorer_features_v2.VERSION, tensors_of(self.scorer), trained_on)

    def _values_and_logits(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        shape = len(obs), self._rules.num_actions
        masks = masks.cpu().numpy() if isinstance(masks, Tensor) else masks
        masks = np.ones(shape, np.bool_) if masks is None else np.reshape(masks, shape)
        return self._score(obs.cpu().numpy(), masks)

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        values, logits = self._values_and_logits(obs, action_masks)
        log_probs = logits.log_softmax(1)
        actions = logits.argmax(1, keepdim=True) if deterministic else sample(log_probs)
        return actions[:, 0], values, log_probs.gather(1, actions)[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        values, logits = self._values_and_logits(obs, action_masks)
        log_probs = logits.log_softmax(1)
        entropy = -(logits.softmax(1) * log_probs).sum(1)
        return values, log_probs.gather(1, actions[:, None])[:, 0], entropy

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self.action_dist.proba_distribution(self._values_and_logits(obs, action_masks)[1])

    def predict_values(self, obs: Any) -> Tensor:
        no_actions = np.zeros((len(obs), self._rules.num_actions), np.bool_)
        return self._values_and_logits(obs, no_actions)[0]

    def export(self, path: FilePath, *trained_on: Rules) -> None:
        """Write weights that `load` plays without torch. `trained_on` are the env's rules."""
        trained_on = trained_on or (Rules(),)
        if any((observation_layout(r).size,) != self.observation_space.shape for r in trained_on):
            raise ValueError("give the rules that it was trained on: export(path, env.rules)")
        self._weights(trained_on).save(path)
