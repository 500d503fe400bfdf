"""Processor instructions that numba does not offer, and sets held as the bits of an integer."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic, overload

from .jit import BOUNDS_CHECKED, kernel

_BYTES = 0x0101010101010101
# For each byte: its bits spread to one per byte, and the places of its set bits.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SPREAD = _BITS.view(np.int64).ravel()
_NTH_BIT = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.int8)

# What numba compiles for. AMD's processors before Zen 3 have BMI2, but are slow at `pdep`.
_PROCESSOR = config.CPU_NAME or binding.get_host_cpu_name()
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_DEPOSITS_QUICKLY = "+bmi2" in _FEATURES and _PROCESSOR not in ("bdver4", "znver1", "znver2")
DEPOSIT = "llvm.x86.bmi.pdep.64"  # the only instruction here that a GPU lacks


def count_bits(bits: Any) -> Any:
    """How many bits are set in a non-negative number, or in each of an array of them."""
    return np.bitwise_count(bits).astype(np.int64)


@intrinsic
def _popcount(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@overload(count_bits, strict=False)
def _compile_count_bits(bits: Any) -> Any:
    return lambda bits: _popcount(bits)


@intrinsic
def bit_length(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), emit


@intrinsic
def high_product(_: Any, one: Any, other: Any) -> Any:
    """The upper half of the product of two numbers, taken as unsigned."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(each, wide) for each in args))
        return builder.trunc(builder.lshr(product, wide(64)), args[0].type)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def _deposit(_: Any, bits: Any, places: Any) -> Any:
    """Move the low bits to the places of a set. Only for processors with this instruction."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        signature = ir.FunctionType(args[0].type, [args[0].type] * 2)
        deposit = cgutils.get_or_insert_function(builder.module, signature, DEPOSIT)
        return builder.call(deposit, args)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def _store(_: Any, out: Any, at: Any, word: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = context.make_array(out)(context, builder, args[0]).data
        source = cgutils.alloca_once_value(builder, args[2])
        cgutils.raw_memcpy(builder, builder.gep(start, [args[1]]), source, args[3], 1)
        return context.get_dummy_value()

    return types.void(out, types.int64, types.int64, types.int64), emit


@intrinsic
def _load(_: Any, source: Any, at: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = context.make_array(source)(context, builder, args[0]).data
        word = cgutils.alloca_once_value(builder, args[1].type(0))
        cgutils.raw_memcpy(builder, word, builder.gep(start, [args[1]]), args[2], 1)
        return builder.load(word)

    return types.int64(source, types.int64, types.int64), emit


@intrinsic
def overwrite(_: Any, target: Any, source: Any) -> Any:
    """Copy one struct over another."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, args[0], args[1], cgutils.intp_t(source.size), 1)
        copy = builder.block.instructions[-1]
        for pointer in (0, 1):  # unless it is told their alignment, a GPU copies byte by byte
            copy.arg_attributes[pointer] = ir.values.ArgumentAttributes()
            copy.arg_attributes[pointer].align = source.dtype.alignment
        return context.get_dummy_value()

    return types.void(target, source), emit


@intrinsic
def prefetch(_: Any, struct: Any, offset: Any) -> Any:
    """Ask the processor to fetch a struct's byte into its cache, without waiting for it."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address, number = (
            builder.gep(builder.bitcast(args[0], cgutils.voidptr_t), [args[1]]),
            ir.IntType(32),
        )
        signature = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(hint, [address, number(0), number(3), number(1)])  # to read, keep, data
        return context.get_dummy_value()

    return types.void(struct, types.int64), emit


@kernel
def write(out: Any, at: int, word: int, width: int) -> None:
    """Write the low `width` bytes of a word into a byte array, in one store."""
    if BOUNDS_CHECKED:
        out[at + width - 1] = 0
    _store(out, at, word, width)


@kernel
def read(source: Any, at: int, width: int) -> int:
    """The reverse of `write`."""
    if BOUNDS_CHECKED:
        _ = source[at + width - 1]
    return _load(source, at, width)


@kernel
def spread(bits: int) -> int:
    """The low eight bits, one in each byte."""
    return _SPREAD[bits & 0xFF]


@kernel
def lowest(bits: Any) -> Any:
    """The place of the lowest set bit."""
    return count_bits(~bits & (bits - 1))


@kernel
def has(members: int, member: int) -> bool:
    return ((members >> member) & 1) == 1


@kernel
def without_lowest(members: int) -> int:
    return members & (members - 1)


@kernel
def all_below(count: int) -> int:
    """The set of the numbers from 0 to `count` - 1."""
    return (1 << count) - 1


@kernel
def byte_holding(counts: int, n: int) -> tuple[int, int]:
    """Given a count in each byte: the byte that item `n` falls in, and its rank there."""
    running = counts * _BYTES
    byte = count_bits(((((n * _BYTES) | (_BYTES << 7)) - running) >> 7) & _BYTES)
    return byte, n - (((running << 8) >> (8 * byte)) & 0xFF)


@kernel
def nth_bit(bits: int, n: int) -> int:
    """The place of set bit number `n`, counted from 0, found without a branch."""
    if _DEPOSITS_QUICKLY:
        return lowest(_deposit(1 << n, bits))
    counts = bits - ((bits >> 1) & (0x55 * _BYTES))
    counts = (counts & (0x33 * _BYTES)) + ((counts >> 2) & (0x33 * _BYTES))
    byte, rank = byte_holding((counts + (counts >> 4)) & (0x0F * _BYTES), n)
    return 8 * byte + _NTH_BIT[(bits >> (8 * byte)) & 0xFF, rank]
