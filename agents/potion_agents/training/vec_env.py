"""The natively batched Stable-Baselines3 vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from potion_env import Rules, observation_layout
from potion_env.envs import common
from potion_env.envs.attributes import SeatedAttributes, check_settable
from potion_env.envs.opposition import Opponents
from potion_env.envs.seated import SeatedGames
from potion_env.envs.spaces import ActionSpace, box


class PotionVecEnv(SeatedAttributes, VecEnv):
    """Stable-Baselines3's vector form of `PotionGymEnv`. Observations are (games, size).

    `set_options` takes one position for all games, or a list with one for each. Games that restart
    later are the env's own deals or starts.

    Args:
        num_envs: how many games.
        rules: the options; by default the base game for two.
        opponents: an agent or its name, or a list in turn order; by default random play.
        render_mode: "ansi", "human", "rgb_array" or None.
        settings: as for `PotionGymEnv`.
    """

    def __init__(
        self,
        num_envs: int,
        rules: Rules | None = None,
        *,
        opponents: Opponents = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        games = SeatedGames(num_envs, rules, opponents=opponents, **settings)
        self.rules = games.rules
        self.render_mode = common.check_render_mode(render_mode)
        observations = box(observation_layout(self.rules), games.dtype)
        super().__init__(len(games.batch), observations, ActionSpace.of(self.rules))
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._games = games

    def reset(self) -> NDArray[Any]:
        try:
            self._games.reset(self._seeds[0], list(self._options))
        finally:  # or options that were refused would spoil every later reset
            self._reset_options()
        self._reset_seeds()
        self._returns[:] = self._lengths[:] = 0
        return self._games.observe()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        games = self._games
        outcome = games.step(self._actions)
        self._returns += outcome.rewards
        self._lengths += 1
        dones = outcome.terminated | outcome.truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if outcome.ends:
            rows = dones.nonzero()[0]
            results = {name: column.tolist() for name, column in games.results(rows).items()}
            for i, (row, last) in enumerate(zip(rows.tolist(), games.observe(rows), strict=True)):
                infos[row] = {name: column[i] for name, column in results.items()} | {
                    "terminal_observation": last,
                    "TimeLimit.truncated": outcome.truncated.item(row),
                    "episode": {"r": self._returns.item(row), "l": self._lengths.item(row)},
                }
            self._returns[rows] = self._lengths[rows] = 0
            games.restart(rows)
        return games.observe(), outcome.rewards, dones, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """(games, actions) the legal actions."""
        return self._games.masks()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name != "action_masks":
            raise AttributeError(
                f"the games of a PotionVecEnv offer action_masks, not {method_name!r}"
            )
        return self.action_masks()[
            slice(None) if indices is None else list(self._get_indices(indices))
        ]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(list(self._get_indices(indices))) != self.num_envs:
            raise ValueError("the games of a PotionVecEnv share their attributes: set them for all")
        if attr_name in ("num_envs", "observation_space", "action_space"):
            raise AttributeError(f"{attr_name!r} cannot be set: make a new env")
        check_settable(attr_name)
        setattr(self, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        games = map(self._games.game, range(self.num_envs))
        return [common.render(game, self.render_mode) for game in games]

    def render(self, mode: str | None = None) -> Any:
        if self.render_mode == "rgb_array" or mode not in (None, self.render_mode):
            return super().render(mode)
        return common.render(self._games.game(0), self.render_mode)

    def close(self) -> None:
        self._games.opposition.release()
