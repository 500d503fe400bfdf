"""What each thread of a block does: find its game, and store rows together with the others."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ..jit import kernel
from ..per_game import PerGame
from ..state import Array

_LINE = 16  # the most bytes that a thread stores at once
_SHARED_BYTES = 48 * 1024  # that any GPU gives a block
_SHARED = 3  # LLVM's number for that memory
_INT32 = ir.IntType(32)


def _register(name: str) -> Any:
    @intrinsic
    def read(_: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            kind, symbol = ir.FunctionType(_INT32, []), f"llvm.nvvm.read.ptx.sreg.{name}.x"
            value = builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [])
            return builder.zext(value, ir.IntType(64))

        return types.int64(), emit

    return read


_thread, _threads, _block = map(_register, ("tid", "ntid", "ctaid"))


@intrinsic
def _wait_for_all(_: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind, symbol = ir.FunctionType(ir.VoidType(), []), "llvm.nvvm.barrier0"
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [])
        return context.get_dummy_value()

    return types.void(), emit


@intrinsic
def _in_shared_memory(_: Any, rows: Any) -> Any:
    """An array like this one, in the block's own fast memory."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory = ir.GlobalVariable(builder.module, ir.ArrayType(ir.IntType(8), 0), "rows", _SHARED)
        memory.align = _LINE
        array = context.make_array(rows)(context, builder, args[0])
        array.data = builder.addrspacecast(memory, array.data.type)
        return array._getvalue()

    return rows(rows), emit


def _copier(size: int) -> Any:
    """A kernel `(target, source, at)` that copies so many bytes, at a multiple of that size."""
    piece = ir.IntType(8) if size == 1 else ir.VectorType(_INT32, size // 4)

    @intrinsic
    def copy(_: Any, target: Any, source: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            def address(kind: Any, array: Any) -> Any:
                start = context.make_array(kind)(context, builder, array).data
                return builder.bitcast(builder.gep(start, [args[2]]), piece.as_pointer())

            value = builder.load(address(source, args[1]), align=size, typ=piece)
            builder.store(value, address(target, args[0]), align=size)
            return context.get_dummy_value()

        return types.void(target, source, types.int64), emit

    return copy


_copy_line, _copy_byte = _copier(_LINE), _copier(1)


@kernel
def _store_together(target: Array, source: Array, size: int) -> None:
    """Neighbouring threads store neighbouring bytes, which memory then takes as one."""
    at = _LINE * _thread()
    while at + _LINE <= size:  # `range` would divide, which is slow here
        _copy_line(target, source, at)
        at += _LINE * _threads()
    if _thread() < size % _LINE:
        _copy_byte(target, source, size - 1 - _thread())


def thread_kernel(work: PerGame) -> Any:
    """A kernel of one tuple, which has the arguments of `work`."""
    one_game = work.kernel

    def plainly(arguments: Any) -> None:
        i = _block() * _threads() + _thread()
        if i < len(arguments[0]):
            one_game(i, *arguments)

    def by_way_of_shared_memory(arguments: Any) -> None:
        games, out = arguments
        first, rows = _block() * _threads(), _in_shared_memory(out)
        count = min(_threads(), len(games) - first)
        if _thread() < count:
            one_game(_thread(), games[first:], rows)
        _wait_for_all()
        _store_together(out[first], rows, count * out.shape[1])

    return kernel(by_way_of_shared_memory if work.fills_row else plainly)


def block_size(work: PerGame, width: int) -> tuple[int, int]:
    """The threads in a block, and its bytes of shared memory. The last argument is `width` wide."""
    if not work.fills_row:
        return 64, 0
    threads = 32 if 32 * width <= _SHARED_BYTES else _LINE  # so that each block starts on a line
    return threads, threads * width
