"""Digests that tell agents apart. No digest covers everything, so `store.py` replays games."""

import collections
import contextlib
import enum
import functools
import hashlib
import logging
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from potion_env import Agent, BatchedAgent
from potion_env.envs.player import copy_if_possible

from ..specs import split_import, split_settings, weights_path
from ..user_code import is_users, sources_of

_DEPTH = 6  # enough to reach the weights inside a planner's value


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def of_file(spec: str) -> str:
    """For an agent that has been loaded from weights or a module: a digest of that file."""
    name = split_settings(spec)[0]
    settings, path = spec.removeprefix(name), weights_path(name)
    if imported := split_import(name):
        file = getattr(sys.modules[imported[0]], "__file__", None)
        path, settings = Path(file or ""), f":{imported[1]}{settings}"
    return _digest(path.read_bytes() if path.is_file() else b"") + settings


def _numbers(thing: Any) -> bytes | None:
    """The contents of an array or a network, of whichever library."""
    if hasattr(type(thing), "state_dict") and hasattr(type(thing), "forward"):  # torch
        return b"".join(_numbers(tensor) or b"" for tensor in thing.state_dict().values())
    if hasattr(type(thing), "__array__"):
        with contextlib.suppress(TypeError, RuntimeError, ValueError):  # it is sparse, say
            array = np.asarray(thing.detach().cpu().double() if hasattr(thing, "detach") else thing)
            return None if array.dtype.hasobject else array.tobytes()
    return None


def _parts(thing: Any) -> list[Any]:
    """What a deep copy of it would copy."""
    if isinstance(thing, type | types.ModuleType | logging.Logger):
        return []
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, sorted(thing.keywords.items())]
    if isinstance(thing, types.MethodType):
        return [thing.__self__]
    if isinstance(thing, Mapping):  # keys other than text are often ids, which differ between runs
        return [*thing.values(), *(key for key in thing if isinstance(key, str))]
    if isinstance(thing, list | tuple | collections.deque):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(repr(_traits(member, 2)) for member in thing)
    slots = [getattr(thing, name, None) for name in getattr(type(thing), "__slots__", ())]
    return [*getattr(thing, "__dict__", {}).values(), *slots]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def of_code(function: types.FunctionType) -> str:
    """Comments and line numbers make no difference to it."""
    codes = _codes(function.__code__)
    return of_value([(code.co_code, code.co_names, code.co_consts) for code in codes])


def _is_users(module: str | None) -> bool:
    return module == "__main__" or is_users(module)


def _shared_parts(thing: Any) -> list[Any]:
    """What its copies would share: the user's code, and the variables that this reads."""
    if isinstance(thing, types.MethodType | staticmethod | classmethod):
        return [thing.__func__]
    if isinstance(thing, property):
        return [thing.fget]
    if isinstance(thing, types.FunctionType):
        cells = []
        for cell in thing.__closure__ or ():
            with contextlib.suppress(ValueError):  # it has no value yet
                cells.append(cell.cell_contents)
        if not _is_users(thing.__module__):
            return cells  # a decorator, perhaps
        codes = _codes(thing.__code__)
        read = [thing.__globals__.get(name) for code in codes for name in code.co_names]
        return [*cells, *read, of_code(thing), thing.__defaults__, thing.__kwdefaults__]
    if isinstance(thing, types.ModuleType):
        owners: list[Any] = [thing] * _is_users(thing.__name__)
    elif isinstance(thing, type):
        owners = [each for each in thing.__mro__ if _is_users(each.__module__)]
    else:
        return []
    return [value for owner in owners for _, value in variables(owner)]


def variables(owner: object) -> list[tuple[str, Any]]:
    """What a module or class defines, less what Python adds for its own use."""
    return [
        (name, value)
        for name, value in list(vars(owner).items())
        if isinstance(value, types.FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _traits(thing: Any, depth: int, followed: dict[int, object] | None = None) -> Any:
    """Names and values that are the same each time a script builds this object.

    Given a dict for the code that it has already `followed`, it takes in shared parts too.
    """
    if isinstance(thing, enum.Enum):
        return thing.name
    if isinstance(thing, str | bytes | int | float | np.generic | PurePath | None):
        return thing
    numbers = _numbers(thing)
    if numbers is not None and hasattr(type(thing), "__array__"):
        return _digest(numbers)
    is_code = isinstance(thing, type | types.FunctionType | types.MethodType)
    name = thing.__qualname__ if is_code else type(thing).__qualname__
    if numbers is not None:
        name += _digest(numbers)
    if depth == 0:
        return name
    traits = [_traits(part, depth - 1, followed) for part in _parts(thing)]
    for code in (thing, type(thing)):
        if followed is not None and id(code) not in followed and (shared := _shared_parts(code)):
            followed[id(code)] = code  # kept, so that nothing else gets its id
            traits += [_traits(part, _DEPTH, followed) for part in shared]
    return name, traits


def _unseeded(agent: Agent) -> Agent:
    """The arena seeds an agent, so the seed that it came with makes no difference."""
    if isinstance(agent, BatchedAgent) and (twin := copy_if_possible(agent)) is not agent:
        twin.reset(0, 0)  # type: ignore[attr-defined]
        return twin
    return agent


def of_value(thing: object) -> str:
    return _digest(repr(_traits(thing, _DEPTH)).encode())


def of_module(module: types.ModuleType) -> str:
    """Of its code and its globals."""
    return _digest(repr(_traits(module, _DEPTH, {})).encode())


def of_object(agent: Agent) -> str:
    """Its class, and a digest of its attributes and weights."""
    return f"{type(agent).__qualname__} {of_value(_unseeded(agent))}"


def importable_by(codes: Iterable[types.CodeType]) -> dict[str, list[bytes]]:
    """The sources of the user's modules that this code names, and so on from those.

    A function may import one only when it runs. None is imported here, since that would run it.
    """
    found: dict[str, list[bytes]] = {}
    waiting = list(codes)
    while waiting:
        names = {name.partition(".")[0] for code in _codes(waiting.pop()) for name in code.co_names}
        for name in names - found.keys():
            found[name] = sources_of(name)
            for source in found[name]:
                with contextlib.suppress(SyntaxError, ValueError):
                    waiting.append(compile(source, name, "exec"))
    return {name: sources for name, sources in found.items() if sources}


def of_dependencies(agent: Agent) -> str:
    """A digest that also covers its code and globals. Even a cache or a counter changes it."""
    followed: dict[int, object] = {}
    traits = repr(_traits(_unseeded(agent), _DEPTH, followed))
    functions = [each for each in followed.values() if isinstance(each, types.FunctionType)]
    own = [each for each in functions if _is_users(each.__module__)]
    sources = importable_by(each.__code__ for each in own)
    for package in {each.__globals__.get("__package__") or "" for each in own} - {""}:
        sources[package] = sources_of(package.partition(".")[0])  # for relative imports
    return _digest(traits.encode() + b"".join(b"".join(sources[key]) for key in sorted(sources)))
