"""Working on many bytes at once. LLVM does not find vector instructions for the plain loops.

The vectors here have no fixed width: LLVM splits them into whatever the processor offers.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .jit import BOUNDS_CHECKED

_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)
_WORD_BYTES = ir.VectorType(_BYTE, 8)


def _load(context: Any, builder: Any, kind: Any, array: Any, vector: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.load(builder.bitcast(start, vector.as_pointer()), align=1, typ=vector)


def _store(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any) -> Any:
    out = context.make_array(kind)(context, builder, array)
    if BOUNDS_CHECKED:
        last = builder.add(at, at.type(vector.type.count - 1))
        cgutils.do_boundscheck(context, builder, last, out.nitems)
    target = builder.bitcast(builder.gep(out.data, [at]), vector.type.as_pointer())
    builder.store(vector, target, align=1)
    return context.get_dummy_value()


class Flag(NamedTuple):
    """Whether some bits of a word, all in one of its bytes, hold a value."""

    place: int
    width: int = 1
    value: int = 1


def flag_writer(flags: list[Flag]) -> Any:
    """A kernel `(out, at, word)` that writes 0 or 1 for each flag."""
    sources = [flag.place // 8 for flag in flags]
    masks = [((1 << flag.width) - 1) << (flag.place % 8) for flag in flags]
    values = [flag.value << (flag.place % 8) for flag in flags]
    octets, indices = ir.VectorType(_BYTE, len(flags)), ir.VectorType(_INT32, len(flags))

    @intrinsic
    def write_flags(_: Any, out: Any, at: Any, word: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            source = builder.bitcast(args[2], _WORD_BYTES)
            source = builder.shuffle_vector(source, source, indices(sources))
            bits = builder.and_(source, octets(masks))
            holds = builder.zext(builder.icmp_unsigned("==", bits, octets(values)), octets)
            return _store(context, builder, out, args[0], args[1], holds)

        return types.void(out, types.int64, types.int64), emit

    return write_flags


def set_writer(members: int) -> Any:
    """A kernel `(out, at, set)` that writes 0 or 1 for each possible member."""
    return flag_writer([Flag(member) for member in range(members)])


def zero_writer(count: int) -> Any:
    """A kernel `(out, at)` that writes so many zeros."""

    @intrinsic
    def write_zeros(_: Any, out: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return _store(
                context, builder, out, args[0], args[1], ir.VectorType(_BYTE, count)(None)
            )

        return types.void(out, types.int64), emit

    return write_zeros


@intrinsic
def write_array(_: Any, out: Any, at: Any, field: Any) -> Any:
    """Write the bytes of an array in a struct."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        octets = ir.VectorType(_BYTE, field.nitems * field.dtype.bitwidth // 8)
        octets = _load(context, builder, field, args[2], octets)
        return _store(context, builder, out, args[0], args[1], octets)

    return types.void(out, types.int64, field), emit


@intrinsic
def write_overlaps(_: Any, out: Any, at: Any, bags: Any, limits: Any) -> Any:
    """For each bag of four bytes, write the size of what it has in common with `limits`."""
    count = bags.shape[0]
    words, octets = ir.VectorType(_INT32, count), ir.VectorType(_BYTE, 4 * count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = _load(context, builder, bags, args[2], octets)
        limit = builder.insert_element(words(None), builder.trunc(args[3], _INT32), _INT32(0))
        limit = builder.bitcast(builder.shuffle_vector(limit, limit, words(None)), octets)
        smaller = builder.select(builder.icmp_unsigned("<", values, limit), values, limit)
        sums = builder.mul(builder.bitcast(smaller, words), words([0x01010101] * count))
        sums = builder.trunc(builder.lshr(sums, words([24] * count)), ir.VectorType(_BYTE, count))
        return _store(context, builder, out, args[0], args[1], sums)

    return types.void(out, types.int64, bags, types.int64), emit


def _bytewise(operation: str) -> Any:
    """A kernel `(word, other)` that applies one of LLVM's operations to each pair of bytes."""

    @intrinsic
    def combine(_: Any, word: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            signature = ir.FunctionType(_WORD_BYTES, [_WORD_BYTES] * 2)
            name = f"llvm.{operation}.v8i8"
            function = cgutils.get_or_insert_function(builder.module, signature, name)
            result = builder.call(function, [builder.bitcast(arg, _WORD_BYTES) for arg in args])
            return builder.bitcast(result, args[0].type)

        return types.int64(types.int64, types.int64), emit

    return combine


smaller_bytes = _bytewise("umin")
subtract_bytes = _bytewise("usub.sat")  # stopping at 0


@intrinsic
def nonzero_bytes(_: Any, word: Any) -> Any:
    """The set of a word's bytes that are not 0."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        nonzero = builder.icmp_unsigned(
            "!=", builder.bitcast(args[0], _WORD_BYTES), _WORD_BYTES(None)
        )
        return builder.zext(builder.bitcast(nonzero, _BYTE), args[0].type)

    return types.int64(types.int64), emit
