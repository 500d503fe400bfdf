"""A model saved by Stable-Baselines3's MaskablePPO."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO

from potion_env import GameBatch, observation_layout
from potion_env._files import FilePath
from potion_env.envs.agent import BatchedAgent

from .weights import WrongVariant


class Sb3Agent(BatchedAgent):
    def __init__(self, path: FilePath, seed: int | None = None) -> None:
        super().__init__(seed)
        self._path = path
        try:
            self._model = MaskablePPO.load(str(path), device="cpu")
        except (ValueError, KeyError, AssertionError, TypeError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or not a MaskablePPO model: {error}") from None

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        if self._model.observation_space.shape != (observation_layout(batch.rules).size,):
            raise WrongVariant(
                f"{self._path} was trained for another variant: its observation differs"
            )
        rows = batch._active_column(active) & ~batch.is_over
        games, actions = batch.take(rows), np.full(len(batch), -1)
        if len(games):
            masks = games.action_mask()
            actions[rows] = self._model.predict(
                games.observe(), deterministic=True, action_masks=masks
            )[0]
        return actions
