"""Keeping numerical libraries to one thread in a match, whose cores are shared out by chunk."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock, _limit, _users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """The limit holds for the whole process, so the last thread to leave lifts it."""
    global _users
    with _lock:
        if _users == 0:
            _limit.enter_context(_controller().select(user_api="blas").limit(limits=1))
        _users += 1
    try:
        with _controller().select(user_api="openmp").limit(limits=1):  # this one is by thread
            yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()
