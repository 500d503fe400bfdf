"""Stable-Baselines3's MaskablePPO, with any network, on rollouts from `rollouts.py`."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from torch import Tensor
from torch.nn import functional

from potion_env import Rules
from potion_env.utils.memory import require_memory

from ...models.scorer import FeaturesV2
from ...models.torch_networks import ScorerV2
from ...models.weights import Tensors, Weights
from ..learner import Learner, Setup
from ..model import Model
from ..opponents import Opponents
from ..rollouts import Rollout, TrainingGames
from ..settings import Settings
from ..vec_env import PotionVecEnv

_LINEUP_ROLLOUTS = 8  # rollouts of each kind of game between changes of line-up
_GAME_BYTES, _PASS_BYTES = 8_000, 20_000  # of a game in play; of a sample in a pass of the network


class _Policy(MaskableActorCriticPolicy):
    """A `Model`, as MaskablePPO's update calls it."""

    def __init__(self, *args: Any, model: Model, **kwargs: Any) -> None:
        self._model = model
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.network = self._model.module
        self.optimizer = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, _, critic = self._model(obs)
        log_probs = logits.log_softmax(1)
        entropy = -(logits.softmax(1) * log_probs).sum(1)
        return critic, log_probs.gather(1, actions[:, None])[:, 0], entropy


class _Buffer:
    """A `Rollout`, as MaskablePPO's update reads it."""

    def __init__(self, rollout: Rollout, device: torch.device) -> None:
        self.rollout, self._device = rollout, device
        self.values, self.returns = rollout.values, rollout.values + rollout.advantages

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        rollout = self.rollout
        columns = rollout.actions, self.values, rollout.log_probs, rollout.advantages, self.returns
        for drawn in torch.randperm(len(self.values)).split(batch_size):  # type: ignore[no-untyped-call]
            rows = drawn.numpy()
            inputs: Any = rollout.inputs.take(rollout.chosen[rows])  # they hold the masks too
            tensors = [torch.from_numpy(column[rows]).to(self._device) for column in columns]
            yield MaskableRolloutBufferSamples(inputs, *tensors, action_masks=inputs)  # type: ignore[misc]


class _Ppo(MaskablePPO):
    """Its own collection would wait for every opponent's whole turn, and learn for one seat."""

    play: Callable[[], Rollout]

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> bool:
        self.rollout_buffer = cast(Any, _Buffer(rollout := self.play(), self.device))
        self.num_timesteps += len(rollout.chosen)
        return True


def _minibatch_size(settings: Settings) -> int:
    """SB3 divides by the spread of a minibatch's advantages, so none may be left with just one."""
    size = settings.batch_size
    while settings.envs * settings.rollout % size == 1:
        size += 1
    return size


def _require_room(settings: Settings, rules: list[Rules], model: Model) -> None:
    steps = settings.envs * settings.rollout
    kept = 2 * (steps + settings.envs * model.players) * model.sample_bytes
    forward = max(settings.envs, min(steps, settings.batch_size)) * _PASS_BYTES
    what = f"a rollout of {settings.envs:,} envs and {settings.rollout:,} steps"
    game = _GAME_BYTES + model.players * model.sample_bytes  # with each seat's open decision
    size = kept + forward + len(set(rules)) * settings.envs * game
    require_memory(size, what, "lower --envs, --rollout or --batch-size")


class PpoLearner(Learner):
    anchors = ("random", "greedy", "planner:samples=1,width=2,plans=4")

    def __init__(self, setup: Setup) -> None:
        settings, rules, self._task = setup.settings, setup.rules, setup.task
        self.settings, self.rules, self._model = settings, rules, setup.model()
        _require_room(settings, rules, self._model)
        self._ppo = _Ppo(
            _Policy,
            PotionVecEnv(1, rules[0]),  # for its spaces
            n_steps=2,
            batch_size=_minibatch_size(settings),
            n_epochs=settings.epochs,
            seed=settings.seed,
            device=settings.device,
            policy_kwargs={"model": self._model},
        )
        self._ppo.set_logger(Logger(None, []))
        self.network, self.optimizer = self._model.module, self._ppo.policy.optimizer
        self._opponents = Opponents(settings.opponent, setup.allow_pickle, setup.allow_import)
        # Only in self-play: against a weaker opponent, whoever is to move would seem to be winning.
        self._learns_chances = self._model.has_own_critic and self._opponents.self_play > 0
        self.entrants = self._opponents.entrants
        if self._opponents.self_play:
            self.target = self.anchors[-1]
        else:
            self.target = settings.opponent
            self.final_opponents = ("random", "greedy", settings.opponent)

    def weights(self) -> Weights:
        return self._model.weights(chances=self._learns_chances)

    def start(self, rng: np.random.Generator) -> None:
        self.rng, self._rollouts, envs = rng, 0, self.settings.envs
        self._opponents.draw_lineup(rng)
        self._games = {
            rules: TrainingGames(envs, rules, self._task, self._opponents, int(rng.integers(2**63)))
            for rules in dict.fromkeys(self.rules)
        }
        self._play(self._games[self.rules[0]], 2 * envs)  # an opponent that refuses does so now

    def _play(self, games: TrainingGames, steps: int) -> Rollout:
        return games.rollout(
            self._model, steps, self.settings.gamma, cast(float, self.settings.trace)
        )

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        """One rollout and its update."""
        settings, ppo = self.settings, self._ppo
        games = self._games[self.rules[self._rollouts % len(self.rules)]]
        self._rollouts += 1
        if self._rollouts % (_LINEUP_ROLLOUTS * len(self.rules)) == 0:
            self._opponents.draw_lineup(self.rng)
        steps = settings.envs * settings.rollout
        ppo.play = lambda: self._play(games, steps)
        # SB3 would count progress within each call of `learn`, which here is one rollout.
        ppo.lr_schedule = lambda _: settings.rate_at(progress)
        ppo.ent_coef = settings.entropy * (1 - 0.9 * progress)
        ppo.learn(steps, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        losses = ("value_loss", "entropy_loss", "approx_kl", "explained_variance")
        figures = {name: float(ppo.logger.name_to_value[f"train/{name}"]) for name in losses}
        rollout = cast(_Buffer, ppo.rollout_buffer).rollout
        if self._learns_chances and rollout.self_play.any():
            figures["win_loss"] = self._fit_chances(cast(ScorerV2, self.network), rollout)
        if games.returns:
            figures["return"] = float(np.mean(games.returns))
        return steps, figures

    def _fit_chances(self, network: ScorerV2, rollout: Rollout) -> float:
        """PPO has no use for each seat's chance of winning, but a search does."""
        summaries = cast(FeaturesV2, rollout.inputs).summaries
        order, losses = self.rng.permutation(rollout.self_play.nonzero()[0]), []
        for rows in np.array_split(order, max(1, len(order) // (2 * self.settings.batch_size))):
            values, _ = network.estimates(summaries[rollout.chosen[rows]])
            targets = torch.from_numpy(rollout.chances[rows]).to(values.device)
            loss = functional.cross_entropy(values[:, : targets.shape[1]], targets)
            self.optimizer.zero_grad()
            torch.autograd.backward(loss)
            self.optimizer.step()
            losses.append(loss.item())
        return float(np.mean(losses))

    def snapshot(self, steps: int) -> None:
        self._opponents.add_snapshot(f"step {steps}", self.weights())

    def save(self) -> tuple[Tensors, Any]:
        return self._opponents.save()

    def restore(self, tensors: Tensors, saved: Any) -> None:
        self._opponents.restore(tensors, saved, self.weights())
