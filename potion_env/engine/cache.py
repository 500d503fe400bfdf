"""The cache of compiled kernels. It extends numba's, which is why numba's version is capped."""

import contextlib
import functools
import hashlib
import inspect
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = b"\0".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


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


class KernelCache(caching.FunctionCache):
    """numba watches only a function's own file. This watches its folder and the engine's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folders = Path(__file__).parent, Path(inspect.getfile(function)).parent
        self._cache_file = _Files(
            cache_path=self._cache_path,
            filename_base=self._impl.filename_base + "-checked" * bool(numba.config.BOUNDSCHECK),
            source_stamp=tuple(_fingerprint(folder) for folder in folders),
        )

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only the next start-up
            super().save_overload(sig, data)
