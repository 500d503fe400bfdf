"""Telling users' own modules from installed ones, and finding them."""

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import operator
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

# A match runs on these, so they stay as they are even if they were installed for editing.
_NOT_USERS = {
    "potion_env", "potion_agents", "__main__", "__mp_main__", "cloudpickle", "dask", "distributed",
    "gymnasium", "loky", "pettingzoo", "sb3_contrib", "stable_baselines3", *sys.stdlib_module_names,
}  # fmt: skip
_named: set[str] = set()  # modules that a user has named, which may be installed ones


class ImportNotAllowed(ValueError):
    """A file names code, and importing that would run it."""

    def __str__(self) -> str:
        file, code = self.args
        return (
            f"{file} needs {code}, and importing that runs its module: if you trust it, "
            "pass --allow-import (in Python, allow_import=True)"
        )


class NoSuchModule(ValueError):
    """The module that a user named is missing, rather than one that it imports."""


def file_of(module: object) -> str:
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
    file = file_of(sys.modules.get(name))
    return bool(file) and not _is_installed(name, file)


def sources_of(name: str) -> list[bytes]:
    """Those of a top-level module or package of the user's, without importing it. Else none."""
    spec = None if name in _NOT_USERS else importlib.machinery.PathFinder.find_spec(name)
    if spec is None:
        return []
    if folders := spec.submodule_search_locations:
        pattern = "**/*.py" if spec.origin else "*.py"  # with no __init__.py, it may be all data
        place, files = Path(folders[0], "__init__.py"), sorted(Path(folders[0]).glob(pattern))
    else:
        place, files = Path(spec.origin or ""), [Path(spec.origin or "")]
    return [] if _is_installed(name, str(place)) else [f.read_bytes() for f in files if f.is_file()]


def _ran_users_code(error: BaseException | None) -> bool:
    """Whether an error, or its cause, came through code of the user's."""
    if error is None:
        return False
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    names = (frame.f_globals.get("__name__") for frame in frames)
    here = any(is_users(name) or name in _named for name in names)
    return here or _ran_users_code(error.__cause__)


@contextlib.contextmanager
def noting_users_tracebacks() -> Iterator[None]:
    """Where a fault is shown in one line, or sent to another process, keep its traceback."""
    try:
        yield
    except Exception as error:
        if _ran_users_code(error):
            vars(error).setdefault("users_traceback", traceback.format_exc())
        raise


def modules() -> dict[str, ModuleType]:
    """The user's imported modules, less packages with compiled parts, which import only once."""
    found = {name: module for name, module in list(sys.modules.items()) if is_users(name)}
    compiled = {name.partition(".")[0] for name, m in found.items() if file_of(m)[-3:] != ".py"}
    return {name: m for name, m in found.items() if name.partition(".")[0] not in compiled}


def forget() -> dict[str, ModuleType]:
    """Have the user's modules imported afresh. Returns the old ones, which keep working."""
    old = modules()
    for name, module in old.items():
        sys.modules.pop(name, None)
        # Python trusts its bytecode after an edit within the second that keeps the file's size.
        with contextlib.suppress(OSError):
            Path(importlib.util.cache_from_source(file_of(module))).unlink()
    return old


def look_in(folder: str) -> None:
    """Let imports find the modules in a folder before any others."""
    if sys.path[:1] != [folder]:
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()


def _script() -> str:
    """The name by which others would import the script that is running."""
    stem = Path(file_of(sys.modules["__main__"])).stem
    return stem if stem.isidentifier() and stem not in sys.modules else "__main__"


def name_of(code: Any) -> str:
    """A class or a function as module:attribute; in angle brackets if that would not find it."""
    if isinstance(code, functools.partial):  # other values may be written differently each time
        plain = {k: v for k, v in code.keywords.items() if isinstance(v, int | float | str)}
        return f"<{name_of(code.func).strip('<>')} with {plain}>"
    named = code if hasattr(code, "__qualname__") else type(code)
    module, attribute = named.__module__, named.__qualname__
    name = f"{_script() if module == '__main__' else module}:{attribute}"
    with contextlib.suppress(AttributeError):
        if operator.attrgetter(attribute)(sys.modules.get(module)) is code:
            return name
    return f"<{name}>"


def import_attribute(module: str, attribute: str, folder: str) -> Any:
    """Look first in a folder. The script that is running is not run again."""
    look_in(folder)
    if module == _script() and hasattr(sys.modules["__main__"], attribute):
        module = "__main__"
    elif module.partition(".")[0] not in _NOT_USERS:
        _named.add(module)
    try:
        found = importlib.import_module(module)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise NoSuchModule(f"{module!r} is no module in {folder}") from None
        raise ValueError(
            f"importing {module!r} failed:\n{traceback.format_exc(limit=-1)}"
        ) from error
    try:
        return operator.attrgetter(attribute)(found)
    except AttributeError:
        raise ValueError(f"the module {module!r} has no attribute {attribute!r}") from None


def defined_by_script(names: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Any]:
    """The values of those (module, attribute) pairs that the running script or notebook defines.

    Another process cannot import them, or would run the script again. It must be sent them.
    """
    main = vars(sys.modules["__main__"])
    tops = [(module, attribute.partition(".")[0]) for module, attribute in names]
    return {(m, top): main[top] for m, top in tops if m in (_script(), "__main__") and top in main}


def adopt(defined: dict[tuple[str, str], Any]) -> None:
    """Let `import_attribute` find what `defined_by_script` gave in another process."""
    for (module, attribute), value in defined.items():
        setattr(sys.modules.setdefault(module, ModuleType(module)), attribute, value)


def with_settings(found: Any, name: str, settings: dict[str, Any]) -> functools.partial[Any]:
    """A wrong setting is refused now, rather than at the first call."""
    try:
        inspect.signature(found).bind_partial(**settings)
    except TypeError as error:
        raise ValueError(f"{name} cannot take these settings: {error}") from None
    return functools.partial(found, **settings)
