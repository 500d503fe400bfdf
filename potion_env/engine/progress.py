"""Telling the user that kernels are being compiled."""

import contextlib
import functools
import multiprocessing
import sys
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

_bars: list[Any] = []  # numba compiles on one thread at a time


@functools.cache
def _announce() -> None:
    print("potion-env: compiling kernels; later runs load them from a cache.", file=sys.stderr)


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    """Around the compilation of an entry. A terminal also shows progress. Workers are quiet."""
    with contextlib.ExitStack() as stack:
        if multiprocessing.parent_process() is None:
            _announce()
            if sys.stderr and sys.stderr.isatty():
                line = "compiling {desc}: {n} kernels, {elapsed}"
                _bars.append(stack.enter_context(tqdm(desc=name, bar_format=line, leave=False)))
                stack.callback(_bars.pop)
        yield


def count_kernel() -> None:
    if _bars:
        _bars[-1].update()
