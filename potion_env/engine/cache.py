"""The cache of compiled kernels. It extends numba's, which is why numba's version is capped."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from .linking import load_routines

_ENGINE = Path(__file__).parent


@functools.cache
def _imports(name: str) -> set[str]:
    """What a module imports from its own top-level package: modules, and names in them."""
    module, found = sys.modules[name], set()
    for node in ast.walk(ast.parse(Path(inspect.getfile(module)).read_bytes())):
        if isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            source = importlib.util.resolve_name(written, module.__package__)
            found |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
    return {each for each in found if each.partition(".")[0] == name.partition(".")[0]}


@functools.cache
def _fingerprint(name: str) -> str:
    """A digest of the engine, of a module, and of all that it imports from its own package."""
    files, waiting = set(_ENGINE.glob("*.py")), [name]
    while waiting:
        # Only what is loaded can be compiled in: an import inside a function may not be.
        file = getattr(sys.modules.get(module := waiting.pop()), "__file__", None)
        if file and Path(file) not in files:
            files.add(Path(file))
            waiting += _imports(module)
    return hashlib.sha256(b"\0".join(sorted(file.read_bytes() for file in files))).hexdigest()


class _Files(caching.IndexDataCacheFile):
    """A file that is damaged, or was compiled from other source, counts as missing.

    numba writes its index before the machine code. If it gets no further, the new index points to
    old code. So the code carries its own checksum, which also covers what it was compiled from.
    """

    def _checksum(self, key: Any, code: bytes) -> bytes:
        origin = repr((self._version, self._source_stamp, key))
        return hashlib.sha256(origin.encode() + code).digest()

    def save(self, key: Any, data: Any) -> None:
        code = self._dump(data)
        super().save(key, (self._checksum(key, code), code))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # a damaged pickle can raise anything
            checksum, code = super().load(key)
            if checksum == self._checksum(key, code):
                return pickle.loads(code)
        return None

    def _load_index(self) -> Any:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}


class _WithRoutines(caching.CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> Any:
        return compiled.library.routines, super().reduce(compiled)

    def rebuild(self, context: Any, saved: Any) -> Any:
        routines, entry = saved
        load_routines(context.codegen(), routines)
        compiled = super().rebuild(context, entry)
        compiled.library.routines = routines  # for an entry that calls this one
        return compiled


class KernelCache(caching.FunctionCache):
    """numba watches only a function's own file. This watches all in `_fingerprint`."""

    _impl_class = _WithRoutines

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(
            cache_path=self._cache_path,
            filename_base=self._impl.filename_base + "-checked" * bool(numba.config.BOUNDSCHECK),
            source_stamp=_fingerprint(function.__module__),
        )

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only the next start-up
            super().save_overload(sig, data)
