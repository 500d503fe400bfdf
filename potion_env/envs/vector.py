"""The natively batched Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ..rules import Rules
from ..spaces.layout import observation_layout
from ..utils.checks import active_column
from . import common
from .attributes import SeatedAttributes
from .seated import SeatedGames
from .spaces import ActionSpace, box


class PotionVectorEnv(SeatedAttributes, VectorEnv[Any, Any, Any]):
    """Gymnasium's vector form of `PotionGymEnv`: one batch, whose opponents move together too.

    Args:
        num_envs: how many games.
        rules: the options; by default the base game for two.
        render_mode: "ansi", "human", "rgb_array" or None.
        autoreset_mode: with "SameStep", a finished game restarts at once, and its last observation
            is in `info["final_obs"]`. With "NextStep" it restarts in the next step, whose action is
            ignored.
        settings: as for `PotionGymEnv`.
    """

    metadata = {  # noqa: RUF012 (Gymnasium's convention)
        "render_modes": common.RENDER_MODES,
        "render_fps": common.RENDER_FPS,
        "autoreset_mode": AutoresetMode.SAME_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        rules: Rules | None = None,
        *,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **settings: Any,
    ) -> None:
        mode = AutoresetMode(autoreset_mode)
        if mode == AutoresetMode.DISABLED:
            raise ValueError("autoreset_mode must be SameStep or NextStep; see also GameBatch")
        games = SeatedGames(num_envs, rules, **settings)
        self.rules, self.num_envs = games.rules, len(games.batch)
        self.render_mode = common.check_render_mode(render_mode)
        self.metadata = self.metadata | {"autoreset_mode": mode}
        self.single_observation_space = box(observation_layout(self.rules), games.dtype)
        self.single_action_space = ActionSpace.of(self.rules)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._games = games

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start all games, or those in `options["reset_mask"]`. Returns (games, size), info."""
        options = dict(options or {})
        if (chosen := options.pop("reset_mask", None)) is None:
            self._games.reset(seed, options)
        elif seed is not None or common.starting_position(options, self.rules, None, 0):
            raise ValueError("reset_mask restarts some games, and takes no seed or position")
        else:
            self._games.restart(active_column(chosen, self.num_envs).nonzero()[0])
        super().reset(seed=None if seed is None else int(seed))
        return self._games.observe(), self._info()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Play (games,) actions. Observations are (games, size); rewards and ends are (games,)."""
        games = self._games
        info: dict[str, Any] = {}
        if self.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP:
            finished_before = games.batch.is_over
            outcome = games.step(actions, ~finished_before)
            if outcome.ends:
                info = self._results(outcome.terminated | outcome.truncated)
            if finished_before.any():
                games.restart(finished_before.nonzero()[0])
        elif (outcome := games.step(actions)).ends:
            ended = outcome.terminated | outcome.truncated
            info = self._final_info(ended)
            games.restart(ended.nonzero()[0])
        info |= self._info()
        return games.observe(), outcome.rewards, outcome.terminated, outcome.truncated, info

    def _results(self, ended: NDArray[np.bool_]) -> dict[str, Any]:
        info, rows = {}, ended.nonzero()[0]
        for name, values in self._games.results(rows).items():
            info[name], info[f"_{name}"] = np.zeros(self.num_envs, values.dtype), ended.copy()
            info[name][rows] = values
        return info

    def _final_info(self, ended: NDArray[np.bool_]) -> dict[str, Any]:
        final, rows = np.empty(self.num_envs, object), ended.nonzero()[0]  # of None
        for row, observation in zip(rows.tolist(), self._games.observe(rows), strict=True):
            final[row] = observation.copy()
        info = {"final_obs": final, "_final_obs": ended}
        return info | {"final_info": self._results(ended), "_final_info": ended}

    def _info(self) -> dict[str, Any]:
        if self.render_mode == "human":
            self.render()
        every = np.ones(self.num_envs, np.bool_)
        masks, seats = self.action_masks(), self._games.seats.copy()
        return {"action_mask": masks, "_action_mask": every, "seat": seats, "_seat": every}

    def action_masks(self) -> NDArray[np.bool_]:
        """(games, actions) the legal actions."""
        return self._games.masks()

    def render(self) -> tuple[Any, ...]:
        games = map(self._games.game, range(self.num_envs))
        return tuple(common.render(game, self.render_mode) for game in games)

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_games"):  # Gymnasium 1.2 also closes an env that refused its settings
            self._games.opposition.release()
