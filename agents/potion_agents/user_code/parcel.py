"""`Parcel`: an object for other processes, with its code and the variables that it sees here."""

import collections
import contextlib
import dataclasses
import functools
import importlib
import importlib.machinery
import io
import pickle
import sys
import threading
import uuid
import weakref
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, Self

import cloudpickle

import potion_env

from . import identity
from .code import Code
from .names import look_in


class NotSent(ValueError):
    """The object could not be pickled, or not unpickled."""


class Parcel:
    """It is opened by the task and not on arrival, since a task's errors can be reported."""

    def __init__(self, thing: Any, code: Code, *modules: str) -> None:
        """`modules` are needed too, though `thing` may not refer to them."""
        self.code, self._things, self._modules = code, [thing], modules
        self._token = uuid.uuid4()
        _known[self._token] = self

    @functools.cached_property
    def _packed(self) -> tuple[str, bytes | str, "Variables"]:
        homes: set[str | None] = {*self._modules}
        with self.code.in_use():
            try:
                pickled: bytes | str = _dumps(self._things[0], homes)
            except Exception as error:  # each library refuses with an error of its own
                pickled = str(error)
            return potion_env.__version__, pickled, _variables_of(self.code.modules, homes)

    def open(self) -> Any:
        with _opening:
            if not self._things:
                self._things.append(self._unpacked())
        if isinstance(self._things[0], NotSent):
            raise NotSent(f"cannot be sent to a worker ({self._things[0]})")
        return self._things[0]

    def _unpacked(self) -> Any:
        version, pickled, variables = self._packed
        if potion_env.__version__ != version:
            raise ValueError(f"a worker has potion-env {potion_env.__version__}, and not {version}")
        if self.code.sources:
            look_in(self.code.folder)
        with self.code.in_use():
            _adopt(variables)
            try:
                return NotSent(pickled) if isinstance(pickled, str) else pickle.loads(pickled)
            except Exception as error:
                return NotSent(f"{type(error).__name__}: {error}")

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self._token, self.code, self._packed)


_known: weakref.WeakValueDictionary[uuid.UUID, Parcel] = weakref.WeakValueDictionary()
_recent: collections.deque[Parcel] = collections.deque(maxlen=16)  # kept for the next chunk
_opening = threading.RLock()


def _received(token: uuid.UUID, code: Code, packed: Any) -> Parcel:
    if (parcel := _known.get(token)) is None:
        parcel = _known[token] = object.__new__(Parcel)
        vars(parcel).update(code=code, _things=[], _token=token, _packed=packed)
        _recent.append(parcel)
    return parcel


def _home(thing: object) -> str | None:
    if isinstance(thing, ModuleType):
        return thing.__name__
    return thing.__module__ if isinstance(thing, FunctionType | type) else None


def _dumps(thing: object, homes: set[str | None]) -> bytes:
    """Pickle it, and add to `homes` the modules that the pickle refers to."""

    class Noting(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Any:
            homes.add(_home(part))
            return super().reducer_override(part)

    Noting(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def _variables(module: ModuleType) -> Iterator[tuple[Any, str, Any]]:
    """Owner, name and value: of the module's globals, and of the attributes of its classes."""
    classes = [
        x for x in vars(module).values() if isinstance(x, type) and _home(x) == _home(module)
    ]
    for owner in (module, *classes):
        for name, value in identity.variables(owner):
            yield owner, name, value


def _is_defined_in(module: ModuleType, value: object) -> bool:
    origin = getattr(module.__spec__, "origin", None)
    return isinstance(value, FunctionType) and value.__code__.co_filename == origin


def _digest(module: ModuleType, value: Any) -> str:
    is_own = _is_defined_in(module, value)
    return identity.of_code(value.__code__) if is_own else identity.of_value(value)


@dataclasses.dataclass(frozen=True)
class Variable:
    digest: str
    pickled: bytes | None  # None for a function of the module's, which comes with its source


Variables = dict[str, dict[tuple[str, str], Variable]]  # by module, then by owner and name


def _variables_of(modules: dict[str, ModuleType], homes: set[str | None]) -> Variables:
    """Those of some of the user's modules, and of the others that they lead to."""
    waiting, found = set(homes), Variables()
    while names := (modules.keys() & waiting) - found.keys():
        module = modules[name := names.pop()]
        found[name] = {}
        # pytest, for one, rewrites the code that it imports.
        as_written = isinstance(module.__loader__, importlib.machinery.SourceFileLoader)
        for owner, key, value in _variables(module):
            waiting.add(_home(value))
            with contextlib.suppress(Exception):  # what cannot be pickled is left to the import
                if not _is_defined_in(module, value):
                    variable = Variable(_digest(module, value), _dumps(value, waiting))
                elif as_written:
                    variable = Variable(_digest(module, value), None)
                else:
                    continue
                found[name][owner.__name__, key] = variable
    return found


def _overwrite(owner: Any, name: str, old: Any, new: Any) -> None:
    """In place if possible, since other names may refer to the old value."""
    if type(old) is type(new) and isinstance(old, list):
        old[:] = new
    elif type(old) is type(new) and isinstance(old, dict | set):
        old.clear()
        old.update(new)
    elif type(old) is type(new) and _home(old) is None and getattr(old, "__dict__", None):
        vars(old).update(vars(new))
    else:
        setattr(owner, name, new)


def _adopt(variables: Variables) -> None:
    """On a worker: import the modules, and undo all that differs, such as a newer model."""
    for name in sorted(variables):
        importlib.import_module(name)
    for name, sent in variables.items():
        for owner, key, value in _variables(module := sys.modules[name]):
            variable = sent.get((owner.__name__, key))
            if variable is None or variable.digest == _digest(module, value):
                continue
            if variable.pickled is None:
                raise ValueError(
                    f"{module.__file__} has been edited since it was imported, so workers would "
                    f"play another {key}(): reload it, or name the agent as module:attribute"
                )
            _overwrite(owner, key, value, pickle.loads(variable.pickled))
