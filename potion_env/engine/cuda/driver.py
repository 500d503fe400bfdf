"""Running a `per_game` kernel on a GPU, through the few calls of NVIDIA's driver that it takes."""

import contextlib
import ctypes
import functools
import math
import sys
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_uint64, c_void_p
from typing import Any, NamedTuple

from ..per_game import Column, PerGame
from .blocks import block_size
from .ptx import ptx_of


class OnGpu(NamedTuple):
    """A contiguous array in a GPU's memory."""

    address: int
    shape: tuple[int, ...]
    nbytes: int


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _call(function: str, *arguments: Any) -> None:
    if result := getattr(_driver(), function)(*arguments):
        name = c_char_p(b"an unknown error")
        _driver().cuGetErrorName(result, byref(name))
        raise RuntimeError(f"NVIDIA's driver gave {(name.value or b'').decode()} in {function}")


def driver_version() -> int:
    _call("cuDriverGetVersion", byref(version := c_int()))
    return version.value


@functools.cache
def _context(gpu: int) -> c_void_p:
    """The one that torch uses too."""
    _call("cuInit", 0)
    _call("cuDeviceGet", byref(device := c_int()), gpu)
    _call("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), device)
    return context


@contextlib.contextmanager
def _using(gpu: int) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", _context(gpu))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))


@functools.cache
def load(work: PerGame, gpu: int) -> c_void_p:
    """The driver compiles the PTX, and keeps the result in a cache of its own."""
    ptx, name = ptx_of(work).encode(), work.function.__name__.encode()
    with _using(gpu):
        _call("cuModuleLoadData", byref(module := c_void_p()), ptx)
        _call("cuModuleGetFunction", byref(function := c_void_p()), module, name)
    return function


def _words(column: Column, array: OnGpu) -> list[int]:
    """An array as numba passes it: two owners, its items, their size, address, shape, strides."""
    shape, item = column.shape_in(array.shape, array.nbytes), column.dtype.itemsize
    strides = [item * math.prod(shape[axis + 1 :]) for axis in range(column.ndim)]
    return [0, 0, math.prod(shape), item, array.address, *shape, *strides]


def run_on_gpu(work: PerGame, arguments: list[Any], gpu: int, stream: int) -> None:
    """Queue it on a stream, without waiting. `arguments` are ints and `OnGpu`s."""
    words: list[int] = []
    for column, each in zip(work.columns, arguments, strict=True):
        words += _words(column, each) if column else [each]
    values = (c_uint64 * len(words))(*words)
    first = ctypes.addressof(values)
    parameters = (c_void_p * len(words))(*range(first, first + 8 * len(words), 8))
    threads, shared = block_size(work, arguments[-1].shape[-1])
    grid, block = (math.ceil(arguments[0].shape[0] / threads), 1, 1), (threads, 1, 1)
    function = load(work, gpu)
    with _using(gpu):
        _call("cuLaunchKernel", function, *grid, *block, shared, c_void_p(stream), parameters, None)
