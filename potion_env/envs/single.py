"""`PotionExplosion-v0`: one seat of one game, for Gymnasium."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ..game import ONLY, Game
from ..layout import observation_layout
from ..rules import Rules
from . import common
from .seated import SeatedGames


class PotionGymEnv(gymnasium.Env[NDArray[np.int8], Any]):
    """The learner has one seat, and `opponents` play the others inside `step`."""

    metadata = {"render_modes": common.RENDER_MODES, "render_fps": common.RENDER_FPS}  # noqa: RUF012

    def __init__(
        self, rules: Rules | None = None, *, render_mode: str | None = None, **settings: Any
    ) -> None:
        self._games = SeatedGames(1, rules, **settings)
        self.rules = self._games.rules
        self.render_mode = common.check_render_mode(render_mode)
        self.observation_space = common.box(observation_layout(self.rules))
        self.action_space = gymnasium.spaces.Discrete(self.rules.num_actions)

    @property
    def game(self) -> Game:
        """A copy of the game being played."""
        return self._games.batch[0]

    @property
    def seat(self) -> int:
        """The learner's seat in this game."""
        return int(self._games.seats[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.int8], dict[str, Any]]:
        self._games.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._observe()

    def step(self, action: Any) -> tuple[NDArray[np.int8], float, bool, bool, dict[str, Any]]:
        outcome = self._games.step([self.game._number(action)])
        terminated, truncated = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        observation, info = self._observe()
        if terminated or truncated:
            info |= {name: column.item() for name, column in self._games.results(ONLY).items()}
        return observation, float(outcome.rewards[0]), terminated, truncated, info

    def _observe(self) -> tuple[NDArray[np.int8], dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        return self._games.observe()[0], {"action_mask": self.action_masks(), "seat": self.seat}

    def action_masks(self) -> NDArray[np.bool_]:
        return self._games.masks().ravel()

    def render(self) -> Any:
        return common.render(self.game, self.render_mode)
