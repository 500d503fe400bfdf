"""The cache of compiled kernels. It extends numba's, which is why numba's version is capped."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import inspect
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from .cpu.linking import load_routines

_ENGINE = Path(__file__).parent
_failed_writes: dict[str, str | None] = {}  # the cause, by folder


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
    files, waiting = set(_ENGINE.rglob("*.py")), [name]
    while waiting:
        # Only what is loaded can be compiled in: an import inside a function may not be.
        file = getattr(sys.modules.get(module := waiting.pop()), "__file__", None)
        if file and Path(file) not in files:
            files.add(Path(file))
            waiting += _imports(module)
    return hashlib.sha256(b"\0".join(sorted(file.read_bytes() for file in files))).hexdigest()


def _usual_folder(function: Callable[..., Any]) -> str:
    chosen = numba.config.CACHE_DIR
    locator = caching.UserProvidedCacheLocator if chosen else caching.InTreeCacheLocator
    return str(locator(function, inspect.getfile(function)).get_cache_path())


def require_writable() -> None:
    """Refuse if compiled kernels would not reach their usual folder, or if some have not."""
    folder = Path(_usual_folder(require_writable))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        _failed_writes[str(folder)] = error.strerror
    for failed, cause in _failed_writes.items():
        raise OSError(f"cannot write to {failed} ({cause}): set NUMBA_CACHE_DIR to another folder")


class _Files(caching.IndexDataCacheFile):
    """A file that is damaged, or was compiled from other source, counts as missing.

    numba writes its index before the machine code. If it gets no further, the new index points to
    old code. So the code carries its own checksum, which also covers what it was compiled from.
    """

    read_only: "_Files | None" = None  # where else to look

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
        return self.read_only.load(key) if self.read_only else None

    def _load_index(self) -> Any:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}


class _Unwritable(caching.InTreeCacheLocator):
    """The last resort: with nowhere to write, a cache can still be read."""

    def ensure_cache_path(self) -> None:
        pass


class _WithRoutines(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CacheImpl._locator_classes, _Unwritable)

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
        name = self._impl.filename_base + "-checked" * bool(numba.config.BOUNDSCHECK)
        stamp = _fingerprint(function.__module__)
        self._cache_file = _Files(self._cache_path, name, stamp)
        # numba passes over a folder that it cannot write to, such as that of a container's image.
        if (usual := _usual_folder(function)) != self._cache_path:
            self._cache_file.read_only = _Files(usual, name, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return sig, codegen.magic_tuple()  # numba's also has a closure's values, which may vary

    def remembered(self, key: str, make: Callable[[], str]) -> str:
        """Some text that follows from the function's source and `key`. It is made only once."""
        if (text := self._cache_file.load(key)) is None:
            text = make()
            with self._noting_failure():
                self._impl.locator.ensure_cache_path()
                self._cache_file.save(key, text)
        return text

    def save_overload(self, sig: Any, data: Any) -> None:
        with self._noting_failure():
            super().save_overload(sig, data)

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # a full disk costs only the next start-up
            _failed_writes[self._cache_path] = error.strerror
