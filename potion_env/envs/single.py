"""`PotionExplosion-v0`: one seat of one game, for Gymnasium."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ..game import Game
from ..rules import Rules
from ..spaces.layout import observation_layout
from ..utils.checks import flag, is_whole
from ..view import ONLY
from . import common
from .attributes import SeatedAttributes, check_settable
from .seated import SeatedGames
from .spaces import ActionSpace, box


class PotionGymEnv(SeatedAttributes, gymnasium.Env[NDArray[Any], Any]):
    """A Gymnasium env. The learner has one seat, and agents play the others inside `step`.

    Only `opponents` and `render_mode` can be set later. With a fixed `seat`, a start that ends
    before that seat's move is replaced. After Ctrl-C or an error in an opponent's turn, it needs a
    reset. "int8" observations are faster, but a wrapper that scales them would drop the fractions.

    Args:
        rules: the options; by default the base game for two.
        render_mode: "ansi", "human", "rgb_array" or None.
        constant_info: whether every `info` has the keys that otherwise only a game's last one has.
        settings: any option of `Rules`; `reward` and `starts` as for `PotionEnv`; `dtype`, here
            "float32" by default; `illegal`, here "forfeit" by default if the reward is "win";
            `seat`, by default a random one in each game, or the one to move in a start; and
            `opponents`, an agent or its name, or a list in turn order, by default random play.
    """

    metadata = {"render_modes": common.RENDER_MODES, "render_fps": common.RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        render_mode: str | None = None,
        constant_info: bool = False,
        **settings: Any,
    ) -> None:
        games = SeatedGames(1, rules, **settings)
        self.rules = games.rules
        self.render_mode = common.check_render_mode(render_mode)
        self.metadata = dict(self.metadata)  # Gymnasium's vector envs write to it
        self.observation_space = box(observation_layout(self.rules), games.dtype)
        self.action_space = ActionSpace.of(self.rules)
        self._constant_info = flag(constant_info, "constant_info")
        self._games = games

    @property
    def game(self) -> Game:
        """A copy of the game being played."""
        return self._games.game(0)

    @property
    def seat(self) -> int:
        """The learner's seat in this game."""
        return int(self._games.seats[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start a game, from `options["position"]` if given. Returns (size,) and an info."""
        self._games.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._observe(ended=False)

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Play an action and the replies to it. The last info has the game's results."""
        usual = is_whole(action) and 0 <= action < self._games.num_actions
        outcome = self._games.step([action if usual else self.game._number(action)])
        terminated, truncated = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        observation, info = self._observe(ended=terminated or truncated)
        return observation, float(outcome.rewards[0]), terminated, truncated, info

    def _observe(self, ended: bool) -> tuple[NDArray[Any], dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self.action_masks(), "seat": self.seat}
        if ended or self._constant_info:
            info |= {name: column.item() for name, column in self._games.results(ONLY).items()}
        return self._games.observe()[0], info

    def action_masks(self) -> NDArray[np.bool_]:
        """(actions,) the legal actions. A finished game allows `end`, so that it is never empty."""
        return self._games.masks().ravel()

    def render(self) -> Any:
        return common.render(self.game, self.render_mode)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        check_settable(name)  # or else the outermost wrapper would store it, to no effect
        return super().set_wrapper_attr(name, value, force=force)

    def close(self) -> None:
        self._games.opposition.release()
