"""Digests of objects in memory. None covers everything, so a resumed match replays games too."""

import collections
import contextlib
import dataclasses
import enum
import functools
import hashlib
import logging
import types
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from potion_env import Agent, BatchedAgent
from potion_env.envs.player import copy_if_possible

from ..text.agent import TextAgent
from .names import is_users

_DEPTH = 6  # enough to reach the weights inside a planner's value


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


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
        return [thing.func, thing.args, tuple(sorted(thing.keywords.items()))]
    if isinstance(thing, types.MethodType):
        return [thing.__self__]
    if isinstance(thing, Mapping):  # keys other than text are often ids, which differ between runs
        return [*thing.values(), *(key for key in thing if isinstance(key, str))]
    if isinstance(thing, list | tuple | collections.deque):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(repr(_Walk().traits(member, 2)) for member in thing)
    slots = [getattr(thing, name, None) for name in getattr(type(thing), "__slots__", ())]
    return [*getattr(thing, "__dict__", {}).values(), *slots]


def nested_codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_codes(constant)


def of_code(code: types.CodeType) -> str:
    """Comments and line numbers make no difference to it."""
    return of_value([(each.co_code, each.co_names, each.co_consts) for each in nested_codes(code)])


def globals_read(function: types.FunctionType) -> dict[str, Any]:
    names = (name for code in nested_codes(function.__code__) for name in code.co_names)
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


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
        codes = nested_codes(thing.__code__)
        read = [thing.__globals__.get(name) for code in codes for name in code.co_names]
        return [*cells, *read, of_code(thing.__code__), thing.__defaults__, thing.__kwdefaults__]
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


@dataclasses.dataclass
class _Walk:
    followed: dict[int, object] | None = None  # the code that it has entered; None to enter none
    constants: bool = False  # whether to pass over what can change in place
    unused: bool = False  # whether to pass over counters and logs, which grow with use

    def traits(self, thing: Any, depth: int = _DEPTH) -> Any:
        """Names and values that are the same each time a script builds this object."""
        if self.unused and isinstance(thing, int | list | set | collections.deque):
            return None
        if isinstance(thing, enum.Enum):
            return thing.name
        if isinstance(thing, str | bytes | int | float | np.generic | PurePath | None):
            return thing
        is_code = isinstance(thing, type | types.FunctionType | types.MethodType)
        name = thing.__qualname__ if is_code else type(thing).__qualname__
        if self.constants and not (callable(thing) or isinstance(thing, tuple | types.ModuleType)):
            return name
        if (numbers := _numbers(thing)) is not None:
            if hasattr(type(thing), "__array__"):
                return digest(numbers)
            name += digest(numbers)
        if depth == 0:
            return name
        traits, followed = [self.traits(part, depth - 1) for part in _parts(thing)], self.followed
        for code in (thing, type(thing)):
            if (
                followed is not None
                and id(code) not in followed
                and (shared := _shared_parts(code))
            ):
                followed[id(code)] = code  # kept, so that nothing else gets its id
                traits += [self.traits(part) for part in shared]
        return name, traits


def _unseeded(agent: Agent) -> Agent:
    """The arena seeds an agent, so the seed that it came with makes no difference."""
    if isinstance(agent, BatchedAgent) and (twin := copy_if_possible(agent)) is not agent:
        twin.reset(0, 0)  # type: ignore[attr-defined]
        return twin
    return agent


def of_value(thing: object) -> str:
    return digest(repr(_Walk().traits(thing)).encode())


def of_object(agent: Agent) -> str:
    """Its class, and a digest of its attributes and weights."""
    if type(agent) is TextAgent:  # its copies share a client, which is in use between two runs
        return f"TextAgent {digest(repr(_Walk(unused=True).traits(agent._settings())).encode())}"
    return f"{type(agent).__qualname__} {of_value(_unseeded(agent))}"


def of_dependencies(thing: Any, constants: bool = False) -> tuple[str, list[types.FunctionType]]:
    """A digest that also covers its code and the globals that this reads; and the user's functions.

    Even a cache or a counter changes it, unless it is to cover only `constants`.
    """
    walk = _Walk({}, constants)
    found = digest(repr(walk.traits(_unseeded(thing))).encode())
    functions = (x for x in (walk.followed or {}).values() if isinstance(x, types.FunctionType))
    return found, [each for each in functions if _is_users(each.__module__)]
