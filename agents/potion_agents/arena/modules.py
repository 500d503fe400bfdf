"""A user's modules in a match: as their files are when it starts, and the same on every worker."""

import contextlib
import dataclasses
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import io
import pickle
import sys
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from .. import user_code
from . import identity

_refreshing = threading.Lock()
# The digest that a module's files gave when it was last compared with them.
_files_gave: weakref.WeakKeyDictionary[ModuleType, str] = weakref.WeakKeyDictionary()


def _outdated(old: dict[str, ModuleType]) -> list[str]:
    """The old modules whose files have changed. Changes made in memory do not count."""
    outdated = []
    for name, fresh in user_code.modules().items():
        digest = _files_gave[fresh] = identity.of_module(fresh)
        if name not in old:
            continue
        if digest == _files_gave.get(old[name]) or digest == identity.of_module(old[name]):
            _files_gave[old[name]] = digest
        else:
            outdated.append(name)
    return outdated


def _imported_late(module: ModuleType) -> set[str]:
    """The user's modules that its functions may import."""
    functions = (value for _, _, value in _variables(module) if _is_defined_in(module, value))
    return set(identity.importable_by(each.__code__ for each in functions))


def refresh(names: set[str]) -> None:
    """Import modules afresh if their code, or data that they load, has changed since their import.

    Only importing them again can tell. If that gives the same, those in use stay.
    """
    if not names:
        return
    with _refreshing:
        user_code.look_in(str(Path.cwd()))
        old, outdated = user_code.forget(), []
        try:
            for name in sorted(names):
                module = importlib.import_module(name)
                for late in _imported_late(module) & old.keys():
                    importlib.import_module(late)
            outdated = _outdated(old)
        except Exception as error:  # for a module that is new, loading it reports this
            if name in old:
                raise ValueError(
                    f"the module {name!r} cannot be imported again ({error!r}), to see whether it "
                    "has changed: mend it, or pass the agent itself and not its name"
                ) from error
        finally:
            if not outdated and old.keys() & user_code.modules().keys():
                user_code.forget()
            fresh = {name.partition(".")[0] for name in user_code.modules()} if outdated else ()
            sys.modules.update({n: m for n, m in old.items() if n.partition(".")[0] not in fresh})
    if outdated:
        warnings.warn(
            f"the module {outdated[0]!r} in memory differs from its files, so it was imported "
            "again: to play an agent as it is in memory, pass the object and not its name",
            stacklevel=4,
        )


def sources() -> dict[str, tuple[str, bytes]]:
    """The path and text of each of the user's modules."""
    files = {name: user_code.file_of(module) for name, module in user_code.modules().items()}
    return {name: (f, Path(f).read_bytes()) for name, f in files.items() if Path(f).is_file()}


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, text: bytes) -> None:
        super().__init__(name, path)
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._text, self.path)


@dataclasses.dataclass(eq=False)
class _Finder(importlib.abc.MetaPathFinder):
    sources: dict[str, tuple[str, bytes]]

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name not in self.sources:
            return None
        path, text = self.sources[name]
        return importlib.util.spec_from_file_location(name, path, loader=_Loader(name, path, text))


@contextlib.contextmanager
def importing_from(sources: dict[str, tuple[str, bytes]]) -> Iterator[None]:
    """Let imports use these texts, whatever the files now say."""
    sys.meta_path.insert(0, finder := _Finder(sources))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def _home(thing: object) -> str | None:
    if isinstance(thing, ModuleType):
        return thing.__name__
    return thing.__module__ if isinstance(thing, FunctionType | type) else None


def dumps(thing: object, homes: set[str | None]) -> bytes:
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
    return isinstance(value, FunctionType) and value.__code__.co_filename == module.__file__


def _digest(module: ModuleType, value: object) -> str:
    return identity.of_code(value) if _is_defined_in(module, value) else identity.of_value(value)  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True)
class Variable:
    digest: str
    pickled: bytes | None  # None for a function of the module's, which comes with its source


Variables = dict[str, dict[tuple[str, str], Variable]]  # by module, then by owner and name


def variables_of(homes: Iterable[str | None]) -> Variables:
    """Those of some of the user's modules, and of the others that they lead to."""
    modules, waiting, found = user_code.modules(), set(homes), Variables()
    while names := (modules.keys() & waiting) - found.keys():
        module = modules[name := names.pop()]
        found[name] = {}
        # pytest, for one, rewrites the code that it imports.
        as_written = isinstance(module.__loader__, importlib.machinery.SourceFileLoader)
        for owner, key, value in _variables(module):
            waiting.add(_home(value))
            with contextlib.suppress(Exception):  # what cannot be pickled is left to the import
                if not _is_defined_in(module, value):
                    variable = Variable(_digest(module, value), dumps(value, waiting))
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


def adopt(variables: Variables) -> None:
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
