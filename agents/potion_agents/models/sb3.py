"""A model saved by Stable-Baselines3's MaskablePPO."""

import io
import itertools
import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO

from potion_env import BatchedAgent, GameBatch, Rules, observation_layout
from potion_env.envs.spaces import box
from potion_env.rules import DEFAULT_PROFESSORS
from potion_env.spaces.layout import rules_for_shape
from potion_env.utils.files import FilePath

from ..generators import keeping_global_generators
from ..user_code.names import look_in
from .scorer import are_raw
from .weights import require_variant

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


def _is_fed_raw(model: MaskablePPO, rules: Rules) -> bool:
    """Most wrappers change the space. Others show in `_last_obs`, the last that it was given."""
    space, last = model.observation_space, model._last_obs
    if space != box(observation_layout(rules), np.dtype(space.dtype)):
        return False
    if last is None:  # loading a model into an env drops it, but not what VecNormalize kept
        return model._last_original_obs is None
    return are_raw(np.asarray(last), rules)


def _trained_on(model: MaskablePPO, rules: Rules) -> list[Rules]:
    """From its action space, and from its last observation: it may have moved to another env.

    `rules` are any with observations of its size.
    """
    if rules.colours == Rules().colours:
        return [rules]  # only the base game has this size
    stated = getattr(model.action_space, "rules", None)
    found = [Rules(**stated)] if stated else []
    if model._last_obs is not None:
        seen = observation_layout(rules).split(np.asarray(model._last_obs)[0])
        ectoplasm, *present, mandragora = map(bool, seen["expansions"])
        professors = list(itertools.compress(DEFAULT_PROFESSORS, present)) or DEFAULT_PROFESSORS
        found.append(
            Rules(rules.players, ectoplasm=ectoplasm, professors=professors, mandragora=mandragora)
        )
    return found


class Sb3Agent(BatchedAgent):
    def __init__(self, path: FilePath, saved: io.BytesIO | None, seed: int | None = None) -> None:
        """If `saved` holds the zip, `path` is only its name."""
        super().__init__(seed)
        model = _load(path, saved)
        rules = rules_for_shape(model.observation_space.shape)
        if rules is None or not _is_fed_raw(model, rules):
            raise ValueError(
                f"{path} was trained on changed observations, as from VecNormalize, and would "
                "play badly on raw ones: write an agent that changes them in the same way. "
                "(If it had norm_obs=False, save it straight after learning, when that shows.)"
            )
        self._path, self._policy, self._trained_on = path, model.policy, _trained_on(model, rules)
        if not self._trained_on:
            raise ValueError(
                f"{path} does not say which expansions it was trained for: load it into its env, "
                "let it learn for a moment, and save it again"
            )

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        require_variant(batch.rules, self._trained_on, str(self._path))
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
