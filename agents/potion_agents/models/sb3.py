"""A model saved by Stable-Baselines3's MaskablePPO."""

import io
import threading
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO

from potion_env import BatchedAgent, GameBatch
from potion_env.spaces.layout import observation_size, rules_for_shape
from potion_env.utils.files import FilePath

from ..generators import keeping_global_generators
from ..user_code import look_in
from .scorer import are_raw
from .weights import WrongVariant

# An SB3 policy keeps the distribution that it is working on in an attribute.
_predicting = threading.Lock()


def _load(path: FilePath, saved: io.BytesIO | None) -> MaskablePPO:
    look_in(str(Path.cwd()))  # for the user's own extractor or policy
    try:
        with keeping_global_generators():
            return MaskablePPO.load(saved or str(path), device="cpu", custom_objects={"seed": None})
    except ModuleNotFoundError as error:
        raise ValueError(
            f"{path} needs the module {error.name!r}, which is not installed or in {Path.cwd()}"
        ) from None
    except (ValueError, KeyError, AssertionError, TypeError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or not a MaskablePPO model: {error}") from None


class Sb3Agent(BatchedAgent):
    def __init__(self, path: FilePath, saved: io.BytesIO | None, seed: int | None = None) -> None:
        """If `saved` holds the zip, `path` is only its name."""
        super().__init__(seed)
        model = _load(path, saved)
        self._path, self._policy = path, model.policy
        last = model._last_obs  # what it was shown at the end of its training
        rules = rules_for_shape(last.shape[-1:]) if isinstance(last, np.ndarray) else None
        if rules and not are_raw(np.reshape(last, (-1, observation_size(rules))), rules):  # type: ignore[arg-type]
            raise ValueError(
                f"{path} was trained on changed observations, as from VecNormalize, and would "
                "play badly on raw ones: write an agent that changes them in the same way"
            )
        if last is None and model._last_original_obs is not None:  # loaded and saved again
            warnings.warn(
                f"{path} was trained under VecNormalize: unless that had norm_obs=False, "
                "it plays badly here, on raw observations",
                stacklevel=2,
            )

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        if self._policy.observation_space.shape != (observation_size(batch.rules),):
            raise WrongVariant(
                f"{self._path} was trained for another variant: its observation differs"
            )
        rows = self.to_play(batch, active)
        games, actions = batch.take(rows), np.full(len(batch), -1)
        if len(games):
            masks = games.action_mask()
            with _predicting:
                actions[rows] = self._policy.predict(
                    games.observe(), deterministic=True, action_masks=masks
                )[0]
        return actions


def frozen(model: Any, name: str) -> Sb3Agent:
    """An agent that further training of the model leaves as it is."""
    if not isinstance(model, MaskablePPO):
        raise ValueError(f"{name} must be a MaskablePPO model, not a {type(model).__name__}")
    model.save(saved := io.BytesIO())
    return Sb3Agent(name, saved)
