"""Training. Its names need the `train` extra, so they are imported when first used."""

import importlib
from typing import TYPE_CHECKING, Any

from ..extras import needs_extra
from .settings import Settings

if TYPE_CHECKING:
    from .network import SharedScorerPolicy
    from .run import resume, train
    from .vec_env import PotionVecEnv

__all__ = ["PotionVecEnv", "Settings", "SharedScorerPolicy", "resume", "train"]

_HOMES = {
    "PotionVecEnv": "vec_env",
    "SharedScorerPolicy": "network",
    "resume": "run",
    "train": "run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train"):
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
