"""From a name, a file or `module:attribute` to an agent."""

import contextlib
import functools
import importlib
import inspect
import os
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from potion_env import Agent, Game
from potion_env.agent import RandomAgent, require_agent
from potion_env.utils.checks import brief, suggest
from potion_env.utils.files import FilePath

from .extras import needs_extra
from .heuristics.greedy import Greedy
from .models.scorer import Policy
from .models.value_network import LearnedValue
from .models.weights import Weights
from .search.beam import Planner
from .search.mcts import Mcts
from .specs import spec_of, split_import, split_settings, weights_path
from .user_code import look_in

PRETRAINED = Path(__file__).with_name("pretrained")
_CHAMPION_SEARCH = {"samples": 12, "width": 32, "plans": 64}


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


class _Unknown(ValueError):
    def __str__(self) -> str:
        name, valid = self.args
        others = "a weights file or module:attribute also works"
        return f"unknown agent {brief(name)} {suggest(name, valid)}; {others}"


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


def _import(module: str, attribute: str, folder: str) -> Any:
    look_in(folder)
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
            f"{module!r} is no module in {folder} and no built-in agent {suggest(module, BUILT_IN)}"
        ) from None
    try:
        return functools.reduce(getattr, attribute.split("."), found)
    except AttributeError:
        raise ValueError(f"the module {module!r} has no attribute {attribute!r}") from None


def _configured(found: Any, name: str, settings: dict[str, Any]) -> Any:
    """A user's class or function, with the settings given to it."""
    if not settings:
        return found
    if hasattr(found, "act") and not isinstance(found, type):
        raise ValueError(f"{name} is an agent that is already made, so it takes no settings")
    try:
        inspect.signature(found).bind_partial(**settings)
    except TypeError as error:
        raise ValueError(f"{name} cannot take these settings: {error}") from None
    configured = functools.partial(found, **settings)
    return configured() if isinstance(found, type) else configured


def _is_seeded_when_made(found: Any) -> bool:
    unreset = inspect.isclass(found) and not hasattr(found, "reset")
    return unreset and "seed" in inspect.signature(found.__init__).parameters


def versioned(name: str) -> str | None:
    """The versioned name of a built-in agent, or None for any other name."""
    return _LATEST.get(name.lower(), name.lower() if name.lower() in _VERSIONS else None)


def _maker(name: str, allow_pickle: bool) -> Callable[..., Agent]:
    if built_in := versioned(name):
        if (Path(name) / "agent.safetensors").exists():
            warnings.warn(
                f"{name} names the built-in agent; for your run folder, write ./{name}",
                stacklevel=3,
            )
        return _VERSIONS[built_in]()
    if re.search(r"\.py(:|$)", name):
        raise ValueError(f"{name}: name Python code as module:attribute, from the module's folder")
    path = weights_path(name)
    if path.suffix == ".zip":
        if not allow_pickle:
            raise ValueError(
                f"{name} is a Stable-Baselines3 zip, which can run code when loaded: "
                "if you trust it, pass --allow-pickle (in Python, allow_pickle=True)"
            )
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        with needs_extra("train"):
            from .models.sb3 import Sb3Agent  # noqa: PLC0415
        return functools.partial(Sb3Agent, path)
    if path.exists() or path.suffix == ".safetensors" or os.sep in name:
        return _from_weights(Weights.load(path))
    raise _Unknown(name, BUILT_IN)


def agent_maker(
    name: str, settings: dict[str, Any], folder: str, seed: int | None = None
) -> Callable[[], Agent]:
    """Import "module:attribute", looking first in a folder."""
    module, attribute = split_import(name) or ("", "")
    if versioned(module):
        raise ValueError(f"{name}: write a built-in agent's settings as name=value")
    found = _import(module, attribute, folder)
    if seed is not None and _is_seeded_when_made(found):
        settings = {"seed": seed} | settings
    return lambda: as_agent(_configured(found, name, settings), name)


def load(
    spec: FilePath, seed: int | None = None, *, allow_pickle: bool = False, **settings: Any
) -> Agent:
    """An agent from a built-in name, a weights file or run folder, or "module:attribute".

    Settings go in keywords, or after a colon: `load("planner:samples=4")`.
    """
    if not isinstance(spec, str | os.PathLike):
        raise TypeError(f"an agent is loaded from a name or a path, not {brief(spec)}")
    name, written = split_settings(spec_of(spec))
    settings = written | settings
    if split_import(name):
        agent = agent_maker(name, settings, str(Path.cwd()), seed)()
        if seed is not None and hasattr(agent, "reset"):
            agent.reset(0, seed)
        return agent
    make = _maker(name, allow_pickle)
    valid = [key for key in inspect.signature(make).parameters if key != "seed"]
    for key in settings:
        if key not in valid:
            hint = suggest(key, valid) if valid else "(it takes none)"
            raise ValueError(f"{name} has no setting {brief(key)} {hint}")
    return make(seed=seed, **settings)


@contextlib.contextmanager
def besides(*words: str) -> Iterator[None]:
    """Around `load`, for a caller that also understands some words of its own."""
    try:
        yield
    except _Unknown as error:
        raise _Unknown(error.args[0], [*words, *BUILT_IN]) from None
