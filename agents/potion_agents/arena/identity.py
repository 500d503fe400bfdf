"""Telling agents apart, so that a resumed match never mixes the games of two."""

import contextlib
import copy
import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from potion_env import Agent
from potion_env.envs.agent import BatchedAgent

from ..loading import split_import, split_settings, weights_path

_DEPTH = 6  # enough to reach the weights inside a planner's value


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def of_file(spec: str) -> str:
    """For an agent that has been loaded from weights or a module: a digest of that file."""
    name = split_settings(spec)[0]
    settings, path = spec.removeprefix(name), weights_path(name)
    if imported := split_import(name):
        path, settings = Path(sys.modules[imported[0]].__file__ or ""), f":{imported[1]}{settings}"
    return _digest(path.read_bytes() if path.is_file() else b"") + settings


def _traits(thing: Any, depth: int) -> Any:
    """Names and values that are the same each time a script builds this object."""
    if isinstance(thing, str | int | float | np.generic | None):
        return thing
    if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        return _digest(thing.tobytes())
    name = getattr(thing, "__qualname__", type(thing).__qualname__)
    parts = thing if isinstance(thing, Mapping | list | tuple) else getattr(thing, "__dict__", ())
    if depth == 0 or isinstance(thing, type):
        return name
    values = parts.values() if isinstance(parts, Mapping) else parts
    return name, [_traits(value, depth - 1) for value in values]


def of_object(agent: Agent) -> str:
    """Its class, and a digest of its attributes. Changes to its code do not show."""
    if isinstance(agent, BatchedAgent):
        with contextlib.suppress(TypeError):  # it cannot be copied
            agent = copy.deepcopy(agent)
            agent.reset(0, 0)  # the arena seeds it, so its own seed makes no difference
    return f"{type(agent).__qualname__} {_digest(repr(_traits(agent, _DEPTH)).encode())}"
