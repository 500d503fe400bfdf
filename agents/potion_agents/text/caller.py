"""Calling a model's function: so many calls at once, and again after a failure."""

import asyncio
import functools
import inspect
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeAlias

import tenacity

from .replies import as_reply
from .threads import result_of

Complete: TypeAlias = Callable[[str], str | Awaitable[str | None] | None]

_LONGEST_WAIT = 60  # seconds
_starting = threading.Lock()


class OutOfCalls(RuntimeError):
    """A match or a benchmark has made `max_calls` calls. With `reuse_unverified`, it goes on."""


class Meter:
    """Is asked before each call. This one allows them all."""

    def spend(self) -> None:
        """Count a call, or raise `OutOfCalls`."""

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@functools.cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for all calls, since an API's client is tied to the loop that it was first used in."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _awaited(pending: Awaitable[Any]) -> Any:
    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await pending, None
        except BaseException as error:  # a `sys.exit` would end the loop, and all would wait on
            return None, error

    with _starting:
        loop = _event_loop(os.getpid())  # a forked process has lost its parent's threads
    result, error = result_of(asyncio.run_coroutine_threadsafe(outcome(), loop))
    if error:
        raise error
    return result


def _report_failure(state: tenacity.RetryCallState) -> None:
    """Or a wrong key would look like a hang."""
    error = state.outcome.exception() if state.outcome else None
    _report_once(type(error).__name__)


@functools.cache
def _report_once(kind: str) -> None:
    logging.getLogger(__name__).warning("A call failed with %s; such calls are tried again.", kind)


class Caller:
    """All the copies of an agent share one, and so its limit."""

    def __init__(self, complete: Complete, concurrency: int, attempts: int, wait: float) -> None:
        self.complete, self.concurrency = complete, concurrency
        self._attempts, self._wait = attempts, wait
        self._slots = threading.Semaphore(concurrency)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # a model or a client is large, or cannot be copied at all

    def __reduce__(self) -> tuple[Any, ...]:
        return Caller, (self.complete, self.concurrency, self._attempts, self._wait)

    def _attempt(self, prompt: str, meter: Meter) -> object:
        with self._slots:
            meter.spend()
            reply = self.complete(prompt)
            return _awaited(reply) if inspect.isawaitable(reply) else reply

    def __call__(self, prompt: str, meter: Meter) -> str:
        growing = tenacity.wait_exponential(self._wait, max=_LONGEST_WAIT)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, Exception) and not isinstance(error, OutOfCalls)
            ),
            stop=tenacity.stop_after_attempt(self._attempts),
            wait=growing + tenacity.wait_random(0, self._wait / 2),  # or all come back at once
            sleep=meter.sleep,
            before_sleep=_report_failure,
            reraise=True,
        )
        return as_reply(retrying(self._attempt, prompt, meter), "complete must return")
