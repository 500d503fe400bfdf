"""MaskablePPO against a league."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from potion_env import Rules
from potion_env.spaces.layout import observation_size
from potion_env.utils.memory import require_memory

from ...models.weights import Tensors, Weights
from ..league import League, LeagueGames
from ..learner import Learner, Setup
from ..network import SharedScorerPolicy
from ..settings import Settings
from ..vec_env import PotionVecEnv

_POINTS_PER_WIN = 10
_LINEUP_ROLLOUTS = 8  # rollouts of each kind of game between changes of line-up
_GAME_BYTES, _SAMPLE_BYTES = 6_000, 20_000  # of a game in play; of one in a pass of the network


class _LeagueEnv(PotionVecEnv):
    """The games of one set of rules. They wait where they are while other rules have their turn."""

    def __init__(self, games: LeagueGames) -> None:
        self.games = games
        self._serve(games, None)

    def reset(self) -> NDArray[Any]:
        return self.games.observe()

    def step_wait(self) -> VecEnvStepReturn:
        """The reward is the change in margin, which comes early, plus the win, which matters."""
        observations, margins, dones, infos = super().step_wait()
        rewards, players = margins / _POINTS_PER_WIN, self.rules.players
        for row in dones.nonzero()[0]:
            if not infos[row]["TimeLimit.truncated"]:
                rewards[row] += 2 * (infos[row]["win"] - 1 / players)
        return observations, rewards, dones, infos


def _minibatch_size(settings: Settings) -> int:
    """SB3 divides by the spread of a minibatch's advantages, so none may be left with just one."""
    size = settings.batch_size
    while settings.envs * settings.rollout % size == 1:
        size += 1
    return size


def _require_room(settings: Settings, rules: list[Rules]) -> None:
    steps = settings.envs * settings.rollout
    step = observation_size(rules[0]) + 4 * rules[0].num_actions + 40  # in SB3's buffer
    forward = max(settings.envs, min(steps, settings.batch_size))
    size = (
        2 * steps * step + forward * _SAMPLE_BYTES + len(set(rules)) * settings.envs * _GAME_BYTES
    )
    what = f"a rollout of {settings.envs:,} envs and {settings.rollout:,} steps"
    require_memory(size, what, "lower --envs, --rollout or --batch-size")


class PpoLearner(Learner):
    network: SharedScorerPolicy
    anchors = ("random", "greedy", "planner:samples=1,width=2,plans=4")

    def __init__(self, setup: Setup) -> None:
        settings, rules = self.settings, self.rules = setup.settings, setup.rules
        _require_room(settings, rules)
        self.model = MaskablePPO(
            SharedScorerPolicy,
            PotionVecEnv(settings.envs, rules[0]),
            n_steps=settings.rollout,
            batch_size=_minibatch_size(settings),
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=cast(float, settings.trace),
            seed=settings.seed,
            device=settings.device,
            policy_kwargs={"optimizer_kwargs": {"eps": 1e-5, "fused": True}},
        )
        self.model.set_logger(Logger(None, []))
        self.network = cast(SharedScorerPolicy, self.model.policy)
        self.optimizer = self.network.optimizer
        self.league = League(settings.opponent, self.weights(), setup.allow_pickle)
        self.entrants = self.league.entrants
        if self.league.follows:
            self.target = self.anchors[-1]
        else:
            self.target = settings.opponent
            self.final_opponents = ("random", "greedy", settings.opponent)

    def weights(self) -> Weights:
        return self.network.layers.weights(self.rules)

    def start(self, rng: np.random.Generator) -> None:
        self.rng, self._rollouts = rng, 0
        self.league.draw_lineup(rng)
        self._envs, shown_games = {}, None
        for rules in dict.fromkeys(self.rules):
            games = LeagueGames(self.settings.envs, rules, self.league, shown_games)
            games.reset(self._seed())
            self._envs[rules], shown_games = _LeagueEnv(games), games.shown_games

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        """One rollout and its update."""
        settings, model = self.settings, self.model
        env = self._envs[self.rules[self._rollouts % len(self.rules)]]
        self._rollouts += 1
        if self._rollouts % (_LINEUP_ROLLOUTS * len(self.rules)) == 0:
            self.league.draw_lineup(self.rng)
        self.league.follow(self.weights(), self._seed())
        env.games.update_players()
        model.set_env(env)
        # SB3 would count progress within each call of `learn`, which here is one rollout.
        model.lr_schedule = lambda _: settings.rate_at(progress)
        model.ent_coef = settings.entropy * (1 - 0.9 * progress)
        steps = settings.envs * settings.rollout
        model.learn(steps, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        logged = model.logger.name_to_value
        losses = ("value_loss", "entropy_loss", "approx_kl", "explained_variance")
        return steps, {name: float(logged[f"train/{name}"]) for name in losses}

    def snapshot(self, steps: int) -> None:
        self.league.add(f"step {steps}", self.weights(), self._seed())

    def save(self) -> tuple[Tensors, Any]:
        return self.league.save()

    def restore(self, tensors: Tensors, saved: Any) -> None:
        self.league.restore(tensors, saved, self.weights())
