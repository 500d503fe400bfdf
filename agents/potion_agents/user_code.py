"""Users' own modules: importing them as they are now, and taking them to other processes."""

import contextlib
import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import sys
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

# A match runs on these, so they stay as they are even if they were installed for editing.
_NOT_USERS = {
    "potion_env", "potion_agents", "__main__", "__mp_main__", "cloudpickle", "dask", "distributed",
    "gymnasium", "loky", "pettingzoo", "sb3_contrib", "stable_baselines3", *sys.stdlib_module_names,
}  # fmt: skip


class _Import(NamedTuple):
    """A module that was named, as it was then."""

    spec: object  # `importlib.reload` gives a module a new one
    files: dict[str, tuple[Path, str]]  # path and digest, for it and for the modules that it uses


_lock = threading.RLock()
_imports: dict[str, _Import] = {}


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes() if path.is_file() else b"").hexdigest()[:16]


def _file(module: object) -> str:
    return inspect.getattr_static(module, "__file__", None) or ""  # wakes no lazy module


@functools.cache
def _holds_packages(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))  # as after `pip install --target`


@functools.cache
def _is_installed(name: str, file: str) -> bool:
    path = Path(file)
    depth = min(name.count(".") + (path.stem == "__init__"), len(path.parents) - 1)
    in_site = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(in_site) or _holds_packages(path.parents[depth])


def is_users(name: str | None) -> bool:
    """Whether a module is the user's own, and so may be edited between two matches."""
    if not name or name.partition(".")[0] in _NOT_USERS:
        return False
    file = _file(sys.modules.get(name))
    return bool(file) and not _is_installed(name, file)


def _modules() -> dict[str, Path]:
    """The user's imported modules. Packages with compiled parts cannot be imported twice."""
    files = {name: _file(sys.modules.get(name)) for name in list(sys.modules) if is_users(name)}
    compiled = {name.partition(".")[0] for name, file in files.items() if not file.endswith(".py")}
    return {name: Path(f) for name, f in files.items() if name.partition(".")[0] not in compiled}


def digests() -> dict[str, str]:
    """Of the files of the user's imported modules, by module."""
    return {name: file_digest(path) for name, path in _modules().items()}


def look_in(folder: str) -> None:
    """Let imports find the modules in a folder before any others."""
    with _lock:
        if sys.path[:1] != [folder]:
            sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()


def forget(names: Iterable[str] | None = None) -> None:
    """Have modules, by default all the user's, imported afresh. Their objects keep working."""
    with _lock:
        modules = _modules()
        for name in modules.keys() & (modules if names is None else names):
            del sys.modules[name]
            # Python trusts its bytecode after an edit within the second that keeps the file's size.
            with contextlib.suppress(OSError):
                Path(importlib.util.cache_from_source(str(modules[name]))).unlink()


def _forget_if_outdated(name: str, known: _Import, folder: str) -> None:
    top = name.partition(".")[0]
    here = importlib.machinery.PathFinder.find_spec(top, [folder])
    if here and here.origin and here.origin != _file(sys.modules.get(top)):
        forget([top, *known.files])  # those are from another folder
    elif edited := [path for path, digest in known.files.values() if digest != file_digest(path)]:
        warnings.warn(f"{edited[0]} has changed, so {name!r} is imported again", stacklevel=2)
        forget(known.files)


def _used_by(names: set[str], among: Iterable[str]) -> set[str]:
    """Some modules, with those among the others that their globals lead to."""
    found, waiting = set(), names & set(among)
    while waiting:
        found.add(name := waiting.pop())
        for value in list(vars(sys.modules[name]).values()):
            if isinstance(value, ModuleType | FunctionType | type):
                waiting.add(value.__name__ if isinstance(value, ModuleType) else value.__module__)
        waiting = (waiting & set(among)) - found
    return found


def import_module(name: str, folder: str) -> ModuleType:
    """Import from a folder first, and afresh if the code was edited since last time."""

    def known() -> _Import | None:
        last, spec = _imports.get(name), getattr(sys.modules.get(name), "__spec__", None)
        return last if last and last.spec is spec else None

    with _lock:
        look_in(folder)
        if last := known():
            _forget_if_outdated(name, last, folder)
        before = set(sys.modules)
        module = importlib.import_module(name)
        if is_users(name) and not known():
            paths = _modules()
            used = _used_by({name} | (paths.keys() - before), paths)
            files = {each: (paths[each], file_digest(paths[each])) for each in used}
            _imports[name] = _Import(module.__spec__, files)
        return module


def pickle_with_code(thing: Any) -> bytes:
    """A pickle that holds the user's functions, classes and globals, and not just their names."""
    with _lock, contextlib.ExitStack() as stack:
        for name in _modules().keys() - cloudpickle.list_registry_pickle_by_value():
            module = sys.modules[name]
            if module.__name__ == name:  # not an alias
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(thing)  # type: ignore[no-any-return]
