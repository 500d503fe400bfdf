"""Running one kernel over slices of a batch, on plain threads."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np


@functools.cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(workers, thread_name_prefix="potion-env")


def run_split(threads: int, kernel: Callable[..., None], *args: Any) -> None:
    """Call `kernel(*args)`, giving each thread its share of the rows of every array."""
    rows = len(args[0])
    if threads == 1 or rows < threads:
        kernel(*args)
        return

    def share(thread: int) -> list[Any]:
        part = slice(rows * thread // threads, rows * (thread + 1) // threads)
        return [arg[part] if isinstance(arg, np.ndarray) else arg for arg in args]

    pool = _pool(os.getpid(), threads - 1)
    others = [pool.submit(kernel, *share(thread)) for thread in range(1, threads)]
    kernel(*share(0))
    for other in others:
        other.result()
