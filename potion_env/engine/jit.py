"""How kernels are compiled and cached. All use of numba's internals is in this file."""

import contextlib
import functools
import hashlib
import inspect
import multiprocessing
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, registry, types
from numba.core.types.misc import unliteral

F = TypeVar("F", bound=Callable[..., Any])

BOUNDS_CHECKED = bool(numba.config.BOUNDSCHECK)

# Kernels never allocate, so they need no reference counting.
_OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Kernel(registry.CPUDispatcher):
    def __call__(self, *args: Any) -> Any:
        return self.py_func(*args)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # One version per kernel, not one for every integer width and constant argument.
        widened = [types.int64 if isinstance(a, types.Integer) else unliteral(a) for a in args]
        return super().get_call_template(tuple(widened), kws)


class _Cache(caching.FunctionCache):
    """numba watches only a function's own file. This watches its folder and the engine's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folders = Path(__file__).parent, Path(inspect.getfile(function)).parent
        self._cache_file = caching.IndexDataCacheFile(
            cache_path=self._cache_path,
            filename_base=self._impl.filename_base + ("-checked" if BOUNDS_CHECKED else ""),
            source_stamp=tuple(_fingerprint(folder) for folder in folders),
        )

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only the next start-up
            super().save_overload(sig, data)


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = b"\0".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


@functools.cache
def _announce() -> None:
    if multiprocessing.parent_process() is None:
        print("potion-env: compiling kernels; later runs load them from a cache.", file=sys.stderr)


def kernel(function: F) -> F:
    """Compile into the kernels that use it. From Python it runs as written, on arrays too."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(F, _Kernel(function, targetoptions=options))


def routine(function: F) -> F:
    """A kernel that is called, not inlined: for large ones, and those off the usual path."""
    return cast(F, _Kernel(function, targetoptions=_OPTIONS | {"no_cpython_wrapper": True}))


def entry(function: F) -> F:
    """Compile a kernel that Python calls: it is cached on disk and releases the GIL."""
    dispatcher = registry.CPUDispatcher(function, targetoptions=_OPTIONS | {"nogil": True})
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
        dispatcher._cache = _Cache(function)
    compile_afresh = dispatcher._compiler.compile

    def announce_and_compile(*args: Any) -> Any:
        _announce()
        return compile_afresh(*args)

    dispatcher._compiler.compile = announce_and_compile
    return cast(F, dispatcher)
