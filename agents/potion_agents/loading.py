"""From a name, a file or `module:attribute` to an agent."""

import functools
import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from potion_env import Agent, Game
from potion_env._checks import brief, suggest
from potion_env._files import FilePath
from potion_env.envs.agent import RandomAgent, require_agent

from .bots.greedy import Greedy
from .bots.mcts import Mcts
from .bots.planner import Planner
from .bots.policy import Policy
from .bots.value import LearnedValue
from .bots.weights import Weights

PRETRAINED = Path(__file__).with_name("pretrained")
_CHAMPION_SEARCH = {"samples": 8, "width": 16, "plans": 48}


def _from_weights(weights: Weights) -> Callable[..., Agent]:
    if weights.model == "policy":
        return functools.partial(Policy, weights)
    return functools.partial(Planner, value=LearnedValue(weights), **_CHAMPION_SEARCH)  # type: ignore[arg-type]


def _pretrained(name: str) -> Callable[..., Agent]:
    weights = Weights.load(PRETRAINED / f"{name}.safetensors")
    return _from_weights(Weights(weights.model, weights.tensors, weights.trained_on, name))


def _style(**settings: Any) -> Callable[[], Callable[..., Agent]]:
    return lambda: functools.partial(Planner, **settings)


# A versioned name never changes its play. To improve an agent, add the next version after it.
_VERSIONS: dict[str, Callable[[], Callable[..., Agent]]] = {
    "random-v1": lambda: RandomAgent,
    "greedy-v1": lambda: Greedy,
    "planner-v1": lambda: Planner,
    "mcts-v1": lambda: Mcts,
    "always-help-v1": _style(help="always"),
    "never-help-v1": _style(help="never"),
    "skill-rush-v1": _style(skills=3.0),
    "big-tiles-v1": _style(big_tiles=2.0),
    "deny-v1": _style(deny=2.0),
    "ppo-v1": lambda: _pretrained("ppo-v1"),
    "champion-v1": lambda: _pretrained("champion-v1"),
}
_LATEST = {name.rpartition("-v")[0]: name for name in _VERSIONS}
BUILT_IN = tuple(_LATEST)


class _Function:
    """A bare function of the game, as an agent."""

    def __init__(self, act: Callable[[Game], int]) -> None:
        self.act = act


def as_agent(candidate: Any, name: str) -> Agent:
    """An agent from an agent, its class, or a function from a game to an action."""
    if isinstance(candidate, type):
        try:
            candidate = candidate()
        except TypeError as error:
            raise ValueError(f"{name} must be a class that takes no arguments: {error}") from None
    if callable(candidate) and not hasattr(candidate, "act"):
        candidate = _Function(candidate)
    try:
        return require_agent(candidate, name)
    except TypeError as error:
        raise ValueError(str(error)) from None


def _import(module: str, attribute: str) -> Any:
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(
            f"{error.name}."
        )
        if not missing:
            raise ValueError(
                f"importing {module!r} failed:\n{traceback.format_exc(limit=-1)}"
            ) from error
        raise ValueError(
            f"{module!r} is no module in {Path.cwd()} and no built-in agent "
            f"{suggest(module, BUILT_IN)}"
        ) from None
    try:
        return functools.reduce(getattr, attribute.split("."), found)
    except AttributeError:
        raise ValueError(f"the module {module!r} has no attribute {attribute!r}") from None


def _setting(text: str) -> int | float | str:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def split_settings(spec: str) -> tuple[str, dict[str, Any]]:
    """Split `planner:samples=8,help=never` into the name and the settings."""
    name, colon, text = spec.strip().rpartition(":")
    if not colon or "=" not in text or Path(spec).exists():
        return spec.strip(), {}
    pairs = [part.partition("=") for part in text.split(",")]
    return name, {key.strip(): _setting(value.strip()) for key, _, value in pairs}


def versioned(name: str) -> str | None:
    """The versioned name of a built-in agent, or None for any other name."""
    return _LATEST.get(name.lower(), name.lower() if name.lower() in _VERSIONS else None)


def weights_path(name: str) -> Path:
    path = Path(name).expanduser()
    return path / "agent.safetensors" if path.is_dir() else path


def _maker(name: str, allow_pickle: bool) -> Callable[..., Agent]:
    if built_in := versioned(name):
        return _VERSIONS[built_in]()
    path = weights_path(name)
    if path.suffix == ".zip":
        if not allow_pickle:
            raise ValueError(
                f"{name} is a Stable-Baselines3 zip, which can run code when loaded: "
                "if you trust it, pass --allow-pickle (in Python, allow_pickle=True)"
            )
        from .bots.sb3 import Sb3Agent  # noqa: PLC0415 (needs torch)

        return functools.partial(Sb3Agent, path)
    if path.exists() or path.suffix == ".safetensors" or os.sep in name:
        return _from_weights(Weights.load(path))
    raise ValueError(
        f"unknown agent {brief(name)} {suggest(name, BUILT_IN)}; "
        "a weights file or module:attribute also works"
    )


def load(
    spec: FilePath, seed: int | None = None, *, allow_pickle: bool = False, **settings: Any
) -> Agent:
    """An agent from a built-in name, a weights file or run folder, or "module:attribute".

    Settings go in keywords, or after a colon: `load("planner:samples=4")`.
    """
    if not isinstance(spec, str | os.PathLike):
        raise TypeError(f"an agent is loaded from a name or a path, not {brief(spec)}")
    name, written = split_settings(os.fspath(spec))
    settings = written | settings
    if imported := re.fullmatch(r"([\w.]+?)(?:\.py)?:([\w.]+)", name):
        if versioned(imported[1]):
            raise ValueError(f"{name}: write a built-in agent's settings as name=value")
        found = _import(imported[1], imported[2])
        return as_agent(functools.partial(found, **settings)() if settings else found, name)
    make = _maker(name, allow_pickle)
    valid = [key for key in inspect.signature(make).parameters if key != "seed"]
    for key in settings:
        if key not in valid:
            hint = suggest(key, valid) if valid else "(it takes none)"
            raise ValueError(f"{name} has no setting {brief(key)} {hint}")
    return make(seed=seed, **settings)
