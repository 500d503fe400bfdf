"""Gymnasium spaces for the environments.

Stable-Baselines3 pickles an action space into its zips, so the classes must keep these names
and this module.
"""

import copy
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from numpy.typing import DTypeLike

from ..rules import Rules
from ..spaces.layout import Layout
from ..utils.checks import choice

DTYPES = ("int8", "float32")


def observation_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return np.dtype(choice(name, "dtype", DTYPES))


def box(layout: Layout, dtype: np.dtype[Any]) -> "spaces.Box[Any]":  # not generic in gymnasium 1.2
    low, high = layout.bounds()
    return spaces.Box(low.astype(dtype), high.astype(dtype), dtype=dtype.type)


def _as_int8(mask: Any) -> Any:
    return mask.view(np.int8) if isinstance(mask, np.ndarray) and mask.dtype == np.bool_ else mask


class ActionSpace(spaces.Discrete):
    """`Discrete`, whose `sample` also takes a mask of booleans."""

    # The env's rules, so that a saved model says what it was trained for. Old ones have none.
    rules: dict[str, Any] | None = None

    @classmethod
    def of(cls, rules: Rules) -> Self:
        space = cls(rules.num_actions)
        space.rules = rules.to_dict()
        return space

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return super().sample(_as_int8(mask), probability)


class BatchedActionSpace(spaces.MultiDiscrete):
    """`MultiDiscrete`, whose `sample` also takes masks as one array (games, actions)."""

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return super().sample(None if mask is None else tuple(map(_as_int8, mask)), probability)


@batch_space.register(ActionSpace)
def _batch_actions(space: ActionSpace, n: int = 1) -> BatchedActionSpace:
    """Gymnasium's own vector envs get their action space from here too."""
    return BatchedActionSpace(np.full(n, space.n), seed=copy.deepcopy(space.np_random))
