"""The three kinds of compiled function. This relies on numba's internals.

In all of them an index must not be negative, and there are no closures or comprehensions.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import registry, types
from numba.core.types.misc import unliteral

from . import progress
from .cache import KernelCache
from .compiler import EntryCompiler, KernelCompiler, NoAliasCompiler, RoutineCompiler

F = TypeVar("F", bound=Callable[..., Any])

BOUNDS_CHECKED = bool(numba.config.BOUNDSCHECK)

# Kernels never allocate, so they need no reference counting.
_OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Kernel(registry.CPUDispatcher):
    def __init__(self, function: Any, pipeline: type, **options: bool) -> None:
        target = _OPTIONS | options | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=target, pipeline_class=pipeline)

    def add_overload(self, compiled: Any) -> None:
        key = object()  # numba finds a callee by its entry point, and these have none
        compiled.target_context.insert_user_function(key, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=key)
        progress.finish_kernel()

    def __call__(self, *args: Any) -> Any:
        return self.py_func(*args)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # One version per kernel, not one for every integer width and constant argument.
        widened = [types.int64 if isinstance(a, types.Integer) else unliteral(a) for a in args]
        return super().get_call_template(tuple(widened), kws)


class _Entry(registry.CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        """This also loads from the cache."""
        with progress.holding_signals():
            return super().compile(signature)


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    """Around all compiling, for either processor."""
    # Kernels use processor instructions, so they are compiled even under NUMBA_DISABLE_JIT.
    # That switch stays in force for the user's own functions.
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    collecting = gc.isenabled()
    gc.disable()  # the compiler makes so many objects that collecting them costs seconds
    try:
        with progress.compiling(name):
            yield
    finally:
        numba.config.DISABLE_JIT = disabled
        if collecting:
            gc.enable()


def kernel(function: F) -> F:
    """Compile a function into the kernels that call it.

    A call from Python runs the function uncompiled. That works only for arithmetic on numbers or
    arrays: not if it reads a struct's fields, or uses an intrinsic, as in `vectors.py`.
    """
    return cast(F, _Kernel(function, KernelCompiler, forceinline=True))


def routine(function: F) -> F:
    """A kernel that is compiled once and called: for large ones, and those off the usual path."""
    return cast(F, _Kernel(function, RoutineCompiler))


def routine_without_aliases(function: F) -> F:
    """A routine whose arguments share no memory. A write to one leaves the others known."""
    return cast(F, _Kernel(function, NoAliasCompiler))


def entry(function: F) -> F:
    """Compile a kernel that Python calls: it is cached on disk and releases the GIL."""
    options = _OPTIONS | {"nogil": True}
    dispatcher = _Entry(function, targetoptions=options, pipeline_class=EntryCompiler)
    with contextlib.suppress(RuntimeError):  # its source is in no file: compile in every process
        dispatcher._cache = KernelCache(function)
    compile_afresh = dispatcher._compiler.compile

    def announce_and_compile(*args: Any) -> Any:
        with compiling(function.__name__):
            return compile_afresh(*args)

    dispatcher._compiler.compile = announce_and_compile
    return cast(F, dispatcher)
