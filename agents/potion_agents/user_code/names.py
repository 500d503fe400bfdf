"""Telling users' own modules from installed ones, and naming what they define."""

import contextlib
import functools
import importlib
import inspect
import operator
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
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
def is_users_file(name: str, file: str) -> bool:
    """Whether a module is the user's own, and so may be edited at any time."""
    path = Path(file)
    depth = min(name.count(".") + (path.stem == "__init__"), len(path.parents) - 1)
    in_site = {"site-packages", "dist-packages"} & set(path.parts)
    return not (
        name.partition(".")[0] in _NOT_USERS or in_site or _holds_packages(path.parents[depth])
    )


def is_users(name: str | None) -> bool:
    """The same for a module that is imported."""
    file = file_of(sys.modules.get(name or ""))
    return bool(name and file and is_users_file(name, file))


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


def look_in(folder: str) -> None:
    """Let imports find the modules in a folder before any others."""
    if sys.path[:1] != [folder]:
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()


def script_name() -> str:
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
    name = f"{script_name() if module == '__main__' else module}:{attribute}"
    with contextlib.suppress(AttributeError):
        if operator.attrgetter(attribute)(sys.modules.get(module)) is code:
            return name
    return f"<{name}>"


def import_attribute(module: str, attribute: str, folder: str) -> Any:
    """Look first in a folder. The script that is running is not run again."""
    look_in(folder)
    if module == script_name() and hasattr(sys.modules["__main__"], attribute):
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
        if module == "__main__":
            raise ValueError(
                f"{attribute} was defined in a notebook, so only a program that defines it too can "
                "use it: do this in that notebook, or put it in a file and train with it from there"
            ) from None
        raise ValueError(f"the module {module!r} has no attribute {attribute!r}") from None


def with_settings(found: Any, name: str, settings: dict[str, Any]) -> functools.partial[Any]:
    """A wrong setting is refused now, rather than at the first call."""
    try:
        inspect.signature(found).bind_partial(**settings)
    except TypeError as error:
        takes = ", ".join(inspect.signature(found).parameters)
        raise ValueError(f"{name} cannot take these settings: {error}; it takes {takes}") from None
    return functools.partial(found, **settings)


def in_full(name: str, code: Any, given: dict[str, Any]) -> str:
    """A name with all the plain settings after its first argument, so that defaults may change."""
    try:
        bound = inspect.signature(code).bind_partial(None, **given)
    except TypeError as error:
        raise ValueError(f"{name} must take one argument, and then its settings: {error}") from None
    defaults = {
        key: parameter.default
        for key, parameter in list(bound.signature.parameters.items())[1:]
        if type(parameter.default) in (bool, int, float, str) and "=" not in str(parameter.default)
    }
    settings = [f"{key}={x!r}" for key, x in sorted((defaults | given).items())]
    return f"{name}:{','.join(settings)}" if settings else name
