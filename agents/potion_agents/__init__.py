"""Agents for potion-env, the arena that compares them, and their training."""

from .arena.dataset import dataset
from .arena.results import Results
from .arena.running import compare
from .arena.statistics import Estimate
from .arena.table import EntrantError
from .bots.planner import HandMadeValue, Planner
from .loading import BUILT_IN, load

__all__ = [
    "BUILT_IN",
    "EntrantError",
    "Estimate",
    "HandMadeValue",
    "Planner",
    "Results",
    "compare",
    "dataset",
    "load",
]
