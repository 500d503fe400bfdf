"""From a name, a file or `module:attribute` to an agent."""

import contextlib
import dataclasses
import functools
import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from potion_env import Agent, BatchedAgent, Game, Rules
from potion_env.agent import require_agent
from potion_env.utils.checks import brief, suggest
from potion_env.utils.files import FilePath

from .extras import needs_extra
from .models.weights import FORMAT, Weights, read_tensors
from .registry import AGENTS, ARCHITECTURES, find
from .specs import seed_folders, spec_of, split_import, split_settings, weights_path
from .text.agent import TextAgent
from .user_code.code import Code
from .user_code.names import NoSuchModule, import_attribute, with_settings

PRETRAINED = Path(__file__).with_name("pretrained")
_LATEST = {name.rpartition("-v")[0]: name for name in AGENTS}
BUILT_IN = tuple(_LATEST)


def _maker_with(weights: Weights, code: str, settings: Mapping[str, Any]) -> Callable[..., Agent]:
    """`code` is the network itself, or a search that takes it as its evaluator."""
    make, network = find(code), find(ARCHITECTURES[weights.architecture])
    if make is network and hasattr(network, "act"):
        return functools.partial(make, weights, **settings)
    refusal = f"{weights.source} names no search that can play {weights.architecture}"
    if not hasattr(network, "evaluate") or (hasattr(network, "act") and not weights.chances):
        raise ValueError(f"{refusal}: that network is a policy, and a search needs an evaluator")
    if "evaluator" not in inspect.signature(make).parameters:
        raise ValueError(f"{refusal}: it needs one that takes an evaluator")
    return functools.partial(make, evaluator=network(weights), **settings)


def maker_from_weights(weights: Weights) -> Callable[..., Agent]:
    """Makes the agent that the weights describe."""
    if weights.search is None:
        return _maker_with(weights, ARCHITECTURES[weights.architecture], {})
    search = AGENTS[weights.search.agent]
    return _maker_with(weights, search.code, {**search.settings, **weights.search.settings})


def _pretrained(name: str) -> Weights:
    weights = Weights.load(PRETRAINED / f"{AGENTS[name].weights}.safetensors")
    return dataclasses.replace(weights, source=name)


def load_weights(name: str, allow_import: bool) -> Weights:
    """Those of a built-in agent, a weights file or a run folder."""
    built_in = versioned(name)
    if built_in and AGENTS[built_in].weights is None:
        raise ValueError(f"the agent {name} has no weights")
    return _pretrained(built_in) if built_in else Weights.load(weights_path(name), allow_import)


def _built_in_maker(name: str) -> Callable[..., Agent]:
    entry = AGENTS[name]
    if entry.weights is None:
        return functools.partial(find(entry.code), **entry.settings)
    return _maker_with(_pretrained(name), entry.code, entry.settings)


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


def _configured(found: Any, name: str, settings: dict[str, Any]) -> Any:
    """A user's class or function, with the settings given to it."""
    if not settings:
        return found
    if hasattr(found, "act") and not isinstance(found, type):
        raise ValueError(f"{name} is an agent that is already made, so it takes no settings")
    configured = with_settings(found, name, settings)
    return configured() if isinstance(found, type) else configured


def _is_seeded_when_made(found: Any) -> bool:
    unreset = inspect.isclass(found) and not hasattr(found, "reset")
    return unreset and "seed" in inspect.signature(found.__init__).parameters


def versioned(name: str) -> str | None:
    """The versioned name of a built-in agent, or None for any other name."""
    return _LATEST.get(name.lower(), name.lower() if name.lower() in AGENTS else None)


def _holds_an_agent(path: Path) -> bool:
    if path.is_dir():
        files = path / "agent.safetensors", path / "settings.json"
        return any(file.exists() for file in files) or bool(seed_folders(path))
    with contextlib.suppress(ValueError, OSError):
        return bool(read_tensors(path, FORMAT))
    return False


def require_unambiguous(spec: str) -> None:
    """For a name that a user has written: a run of theirs may be called as a built-in agent is."""
    name = split_settings(spec)[0]
    if (shipped := versioned(name)) and _holds_an_agent(Path(name)):
        other = "rename yours" if shipped == name else f"write {shipped}"
        raise ValueError(
            f"{name} is both a built-in agent and yours: write ./{name} for yours, "
            f"or {other} for the built-in one"
        )


def _maker(name: str, allow_pickle: bool, allow_import: bool) -> Callable[..., Agent]:
    if shipped := versioned(name):
        return _built_in_maker(shipped)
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
        return functools.partial(Sb3Agent, path, None)
    if path.exists() or path.suffix == ".safetensors" or os.sep in name:
        return maker_from_weights(Weights.load(path, allow_import))
    raise _Unknown(name, BUILT_IN)


def agent_maker(
    name: str, settings: dict[str, Any], code: Code | None, seed: int | None = None
) -> Callable[[], Agent]:
    """Find "module:attribute" in some code, or import it as any program would."""
    module, attribute = split_import(name) or ("", "")
    if versioned(module):
        raise ValueError(f"{name}: write a built-in agent's settings as name=value")
    try:
        found = code.find(name) if code else import_attribute(module, attribute, str(Path.cwd()))
    except NoSuchModule as error:
        raise ValueError(f"{error} and no built-in agent {suggest(module, BUILT_IN)}") from None
    if seed is not None and _is_seeded_when_made(found):
        settings = {"seed": seed} | settings
    return lambda: as_agent(_configured(found, name, settings), name)


def load(
    spec: FilePath,
    seed: int | None = None,
    *,
    allow_pickle: bool = False,
    allow_import: bool = False,
    **settings: Any,
) -> Agent:
    """An agent from a built-in name, a weights file or run folder, or "module:attribute".

    Threads can share a built-in agent, but then draw on one generator. To repeat games exactly,
    load one for each.

    Args:
        spec: the name or path. Settings may follow a colon, as in "planner:samples=4".
        seed: of the agent's own random choices.
        allow_pickle: whether to open a Stable-Baselines3 zip, which can run code.
        allow_import: whether a weights file may have the module of its own network imported.
        settings: the agent's settings, as keywords.
    """
    if not isinstance(spec, str | os.PathLike):
        raise TypeError(f"an agent is loaded from a name or a path, not {brief(spec)}")
    name, written = split_settings(spec_of(spec))
    settings = written | settings
    if split_import(name):
        agent = agent_maker(name, settings, None, seed)()
        if seed is not None and hasattr(agent, "reset"):
            agent.reset(0, seed)
        return agent
    require_unambiguous(name)
    return _made(_maker(name, allow_pickle, allow_import), name, seed, settings)


def load_built_in(spec: str, seed: int | None = None) -> Agent:
    """For a name that we have written, which no folder of the user's can be meant by."""
    name, settings = split_settings(spec)
    return _made(_maker(name, False, False), name, seed, settings)


def _made(
    make: Callable[..., Agent], name: str, seed: int | None, settings: dict[str, Any]
) -> Agent:
    valid = [key for key in inspect.signature(make).parameters if key != "seed"]
    for key in settings:
        if key not in valid:
            hint = suggest(key, valid) if valid else "(it takes none)"
            raise ValueError(f"{name} has no setting {brief(key)} {hint}")
    if "value" in settings and "evaluator" in valid:
        settings.setdefault("evaluator", None)  # the function replaces any trained network
    return make(seed=seed, **settings)


def warm_up(agent: Agent, rules: Rules) -> None:
    """Have a batched agent load its kernels, or refuse the rules. A text agent's calls may cost."""
    if isinstance(agent, BatchedAgent) and not isinstance(agent, TextAgent):
        agent.act(Game(rules, seed=0))


@contextlib.contextmanager
def also_valid(*words: str) -> Iterator[None]:
    """Around `load`, for a caller that also understands some words of its own."""
    try:
        yield
    except _Unknown as error:
        raise _Unknown(error.args[0], [*words, *BUILT_IN]) from None
