"""Training. Most of its names need the `train` extra, so they are imported when first used."""

import importlib
from typing import TYPE_CHECKING, Any

from ..extras import needs_extra
from .league import League, Standing
from .settings import Settings, on_gpu

if TYPE_CHECKING:
    from .collector import Collector
    from .gpu.graphs import Graphs
    from .launch import resume, train
    from .muon import Muon
    from .rollout import Outputs, Rollout, gae
    from .run import Run
    from .sb3_policy import SharedScorerPolicy
    from .vec_env import PotionVecEnv

__all__ = [
    "Collector", "Graphs", "League", "Muon", "Outputs", "PotionVecEnv", "Rollout", "Run",
    "Settings", "SharedScorerPolicy", "Standing", "gae", "on_gpu", "resume", "train",
]  # fmt: skip

_HOMES = {
    "Collector": "collector", "Muon": "muon", "Outputs": "rollout", "PotionVecEnv": "vec_env",
    "Rollout": "rollout", "Run": "run", "SharedScorerPolicy": "sb3_policy", "gae": "rollout",
    "resume": "launch", "train": "launch", "Graphs": "gpu.graphs",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train"):
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
