"""A baseline: Stable-Baselines3's MaskablePPO as it comes, on `PotionVecEnv`."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from potion_agents.models.torch_modules import call
from potion_agents.models.torch_networks import MASKED, ScorerV2
from potion_agents.training import PotionVecEnv, Run, SharedScorerPolicy


class Policy(SharedScorerPolicy):
    """Any `--network`. Its critic is the mover's column of the network's last output."""

    def __init__(self, *args: Any, network: nn.Module, **kwargs: Any) -> None:
        vars(self)["_given"] = network  # it is no module yet, so cannot hold one
        super().__init__(*args, **kwargs)

    def _add_layers(self) -> None:
        self.scorer = vars(self)["_given"]

    def _score(self, observations: NDArray[Any], masks: NDArray[Any]) -> tuple[Tensor, Tensor]:
        if type(self.scorer) is ScorerV2:
            return super()._score(observations, masks)
        masks = masks.astype(np.bool_)
        legal = torch.tensor(
            masks | ~masks.any(axis=1, keepdims=True), device=self.device
        )  # never empty
        seen = torch.tensor(observations, device=self.device)
        logits, *_, values = call(self.scorer, seen, legal.clone(), 1)
        return values[:, :1], logits.masked_fill(~legal, MASKED)


def sb3(
    run: Run,
    opponent: str = "greedy",
    learning_rate: float = 2e-3,
    envs: int = 512,
    rollout: int = 32,
    batch_size: int = 1024,
    epochs: int = 2,
    gamma: float = 0.99,
    trace: float = 0.9,
    clip: float = 0.2,
    entropy: float = 0.01,
    value_weight: float = 0.5,
    snapshot_steps: int = 500_000,  # for the run; a GPU makes this little faster
) -> None:
    """Its reward is the margin, unless another is given; `VecNormalize` scales that."""
    if opponent in ("self", "league") or len(set(run.all_rules)) > 1:
        raise ValueError("--algo sb3 plays one set of rules, against one agent such as greedy")
    if envs * rollout % batch_size == 1:
        raise ValueError(
            "MaskablePPO cannot learn from a last minibatch of one: change --batch-size"
        )
    games = PotionVecEnv(envs, run.rules, opponents=run.opponent(), illegal="raise", **run.task())
    model = MaskablePPO(
        Policy,
        VecNormalize(games, norm_obs=False, gamma=gamma),
        learning_rate=lambda _: learning_rate * (1 - 0.95 * run.progress),
        n_steps=rollout,
        batch_size=batch_size,
        n_epochs=epochs,
        gamma=gamma,
        gae_lambda=trace,
        clip_range=clip,
        ent_coef=entropy,
        vf_coef=value_weight,
        seed=int(run.rng.integers(2**32)),
        device=run.device,
        policy_kwargs={"network": run.network},
    )
    model.set_logger(Logger(None, []))
    run.keep("optimizer", model.policy.optimizer)

    while not run.is_done:
        model.learn(envs * rollout, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        names = "value_loss", "entropy_loss", "approx_kl", "explained_variance"
        figures = {name: model.logger.name_to_value[f"train/{name}"] for name in names}
        if model.ep_info_buffer:
            figures["return"] = np.mean([game["r"] for game in model.ep_info_buffer])
        choices = model.rollout_buffer.action_masks.sum(axis=-1) > 1  # forced moves are no steps
        run.log(max(1, int(choices.sum())), **figures)
