"""Sharing a batch's rows among threads. This relies on numba's internals.

A step takes less than a millisecond, and waking a thread takes a good part of that. So a helper
stays in compiled code, where it needs no GIL, and watches its slot for a while after each task.
"""

import contextlib
import ctypes
import os
import queue
import sys
import threading
import weakref
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic

from ..jit import entry, kernel
from ..state import Array, Struct

EMPTY, OFFERED, TAKEN = range(3)
_PATIENCE = 4000  # looks at an empty slot before a helper goes to sleep: about a millisecond
_FAILED = -1  # in place of a task's count

# `state` comes first, for the intrinsics. `task` and `arguments` are addresses.
_FIELDS = ("state", "task", "arguments", "first", "last", "count", "awake")
SLOT = np.dtype({"names": _FIELDS, "formats": ["i8"] * len(_FIELDS), "itemsize": 128})

_WORD = ir.IntType(64)
_TASK = ir.FunctionType(_WORD, [_WORD] * 3)  # (first, last, arguments) -> count

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
_YIELD = "potion_env_yield"
binding.add_symbol(_YIELD, ctypes.cast(_system_yield, ctypes.c_void_p).value)


@intrinsic
def _give_way(_: Any) -> Any:
    """Let any other thread that is ready have this core."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        signature = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, _YIELD), [])
        return context.get_dummy_value()

    return types.void(), emit


@intrinsic
def _change(_: Any, slot: Any, old: Any, new: Any) -> Any:
    """Atomically, change a slot's state if it is `old`. Returns whether it was."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        state = builder.bitcast(args[0], _WORD.as_pointer())
        return builder.extract_value(builder.cmpxchg(state, args[1], args[2], "seq_cst"), 1)

    return types.boolean(slot, types.int64, types.int64), emit


@intrinsic
def _addresses(typing: Any, function: Any, arguments: Any) -> Any:
    """Those of a `_TASK` that calls `function`, and of the arguments on the caller's stack."""
    signature = typing.resolve_function_type(function, (types.int64, types.int64, *arguments), {})

    def emit(context: Any, builder: Any, own: Any, args: Any) -> Any:
        callee = function.dispatcher.overloads[signature.args]
        context.add_linking_libs([callee.library])
        task = ir.Function(builder.module, _TASK, builder.module.get_unique_name("task"))
        task.linkage = "internal"
        inner, (first, last, address) = ir.IRBuilder(task.append_basic_block()), task.args
        stored = inner.load(inner.inttoptr(address, args[1].type.as_pointer()), typ=args[1].type)
        values = [first, last, *cgutils.unpack_tuple(inner, stored)]
        status, count = context.call_internal_no_propagate(inner, callee.fndesc, signature, values)
        inner.ret(inner.select(status.is_error, _WORD(_FAILED), count))
        pointers = task, cgutils.alloca_once_value(builder, args[1])
        addresses = [builder.ptrtoint(pointer, _WORD) for pointer in pointers]
        return context.make_tuple(builder, own.return_type, addresses)

    return UniTuple(types.int64, 2)(function, arguments), emit


@intrinsic
def _call(_: Any, task: Any, first: Any, last: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.call(builder.inttoptr(args[0], _TASK.as_pointer()), args[1:])

    return types.int64(*[types.int64] * 4), emit


@kernel
def _work(slot: Struct) -> bool:
    """Do the task in a slot, if it has one that no other thread has taken."""
    if not _change(slot, OFFERED, TAKEN):
        return False
    slot.count = _call(slot.task, slot.first, slot.last, slot.arguments)
    return _change(slot, TAKEN, EMPTY)


@kernel
def share(team: Array, rows: int, function: Any, arguments: Any) -> int:
    """Call the routine `function(first, last, *arguments)` on a range of the rows for each slot.

    It returns a count, and this returns their sum.
    """
    if len(team) == 1:
        return function(0, rows, *arguments)
    task, address = _addresses(function, arguments)
    for number, slot in enumerate(team):
        slot.task, slot.arguments = task, address
        slot.first, slot.last = rows * number // len(team), rows * (number + 1) // len(team)
        _change(slot, EMPTY, OFFERED)
    for slot in team:  # the first is this thread's own, and it waits for no helper that is late
        _work(slot)
    total, failed = 0, False
    for slot in team:
        while not _change(slot, EMPTY, EMPTY):
            _give_way()
        total, failed = total + slot.count, failed or slot.count == _FAILED
    if failed:
        raise RuntimeError("a kernel failed: run with threads=1 to see its error")
    return total


@entry
def _help(team: Array, number: int) -> None:
    idle = 0
    while idle < _PATIENCE:
        idle = 0 if _work(team[number]) else idle + 1
        _give_way()
    team[number].awake = False


def _serve(slots: Array, calls: queue.SimpleQueue[int | None]) -> None:
    while (number := calls.get()) is not None:
        _help(slots, number)


class _Team:
    """A slot for each thread. The first is for the thread that owns the team.

    The helpers are daemons, which end with their team. A `ThreadPoolExecutor` would not do: once
    the main thread has ended it takes no more work, and waits for the work that it has.
    """

    def __init__(self, threads: int) -> None:
        self.slots = np.zeros(threads, SLOT)
        self._awake = self.slots["awake"]
        self._calls: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        _help(self.slots, 0)  # so that it is compiled here, where an error would be seen
        for _ in range(threads - 1):
            weakref.finalize(self, self._calls.put, None)
            helper = threading.Thread(
                target=_serve, args=(self.slots, self._calls), name="potion-env", daemon=True
            )
            with contextlib.suppress(RuntimeError):  # Python is ending; the owner does this share
                helper.start()

    def wake(self) -> None:
        for number, awake in enumerate(self._awake.tolist()):
            if number and not awake:
                self._awake[number] = True
                self._calls.put(number)


ALONE = np.zeros(1, SLOT)
_own = threading.local()


def team_of(threads: int) -> Array:
    """The slots of the calling thread and its helpers, who are awake or on their way."""
    if threads == 1:
        return ALONE
    teams, key = vars(_own), f"{threads} in {os.getpid()}"  # threads do not survive a fork
    if key not in teams:
        teams[key] = _Team(threads)
    teams[key].wake()
    return teams[key].slots
