"""Training. Most of its names need the `train` extra, so they are imported when first used."""

import importlib
from typing import TYPE_CHECKING, Any

from ..extras import needs_extra
from .league import League, Standing
from .settings import Settings

if TYPE_CHECKING:
    from .launch import resume, train
    from .sb3_policy import SharedScorerPolicy
    from .vec_env import PotionVecEnv

__all__ = [
    "League",
    "PotionVecEnv",
    "Settings",
    "SharedScorerPolicy",
    "Standing",
    "resume",
    "train",
]

_HOMES = {
    "PotionVecEnv": "vec_env",
    "SharedScorerPolicy": "sb3_policy",
    "resume": "launch",
    "train": "launch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train"):
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
