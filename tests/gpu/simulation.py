"""A stand-in for a GPU, on which tensors stay on the CPU and all our own GPU code runs.

The driver is a small C library that runs the real PTX. A CUDA graph notes each operation with its
tensors and numbers, and repeats them without any Python, as a real one does. What would make the
CPU wait for a GPU warns or fails, as it would there. It says nothing of speed, of streams, of
torch's own CUDA kernels, or of a tensor that is on the wrong device.
"""

import contextlib
import ctypes
import functools
import subprocess
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace

import torch
from ptx_in_c import translate
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from potion_agents.training.gpu import forward
from potion_env.engine.cuda import driver
from potion_env.torch import devices, games, proof

DRIVER = r"""
#include <dlfcn.h>
typedef int Kernel(unsigned, unsigned, unsigned, void **);
static int pushed;
int cuInit(unsigned flags) { return flags; }
int cuDriverGetVersion(int *version) { *version = 1; return 0; }
int cuDeviceGet(int *device, int number) { *device = 7; return number; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &pushed; return device != 7; }
int cuCtxPushCurrent_v2(void *context) { pushed++; return context != &pushed; }
int cuCtxPopCurrent_v2(void **context) { return !pushed--; }
int cuGetErrorName(int error, const char **name) { *name = "CUDA_ERROR_SIMULATED"; return 0; }
int cuModuleGetFunction(void **function, void *module, const char *name) {
  return !pushed || !(*function = dlsym(module, name));
}
int cuLaunchKernel(Kernel *kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads,
                   unsigned v, unsigned w, unsigned shared, void *stream, void **parameters,
                   void **more) {
  int is_wrong = !pushed || y * z * v * w != 1 || more || stream != (void *)0x123456789A;
  return is_wrong || kernel(blocks, threads, shared, parameters);
}
"""
STREAM = SimpleNamespace(cuda_stream=0x123456789A, wait_stream=lambda other: None)
aten = torch.ops.aten
WAITING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}
state = SimpleNamespace(capturing=None, watching=None, replays=0)


@functools.cache
def library(source):
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-shared", "-fPIC", "-w", "-x", "c", "-", "-o", Path(folder, "code.so")]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(command[-1])


@functools.cache
def module_of(ptx):
    return library(translate(ptx.decode()))


def load_module(module, ptx):
    assert not state.capturing
    module._obj.value = module_of(ptx)._handle
    return 0


def waits(operation, args):
    """Whether it reads from a GPU, or copies to it."""
    if operation.overloadpacket in (aten.index, aten.index_put_, aten.index_put):
        return any(each is not None and each.dtype is torch.bool for each in args[1])
    if operation.overloadpacket is aten.lift_fresh:  # as in `torch.tensor([1, 2])`
        return args[0].ndim > 0
    return operation.overloadpacket in WAITING


class Watch(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if waits(operation, args):
            warnings.warn("called a synchronizing CUDA operation", stacklevel=2)
        return operation(*args, **(kwargs or {}))


def watch_for_waits(mode):
    if state.watching:
        state.watching = state.watching.__exit__(None, None, None)
    if mode not in (0, "default"):
        state.watching = Watch().__enter__()


class Graph(TorchDispatchMode):
    """Unlike a real one it also works while it captures, and so passes over its first replay."""

    def capture_begin(self, pool=None, capture_error_mode=None):
        self.calls, self.is_ahead, state.capturing = [], True, self
        self.__enter__()

    def capture_end(self):
        state.capturing = None
        self.__exit__(None, None, None)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if waits(operation, args):
            raise RuntimeError(f"{operation} is not permitted when stream is capturing")
        results = operation(*args, **(kwargs or {}))

        def repeat():
            again = operation(*args, **(kwargs or {}))
            for old, new in zip(tree_leaves(results), tree_leaves(again), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)

        if operation.namespace == "aten" and not operation.is_view:
            self.calls.append(repeat)
        return results

    @torch.no_grad()
    def replay(self):
        for call in () if self.is_ahead else self.calls:
            call()
        self.is_ahead, state.replays = False, state.replays + 1


def launch(*arguments):
    if state.capturing:
        state.capturing.calls.append(lambda: driver.run_on_gpu(*arguments))
    driver.run_on_gpu(*arguments)


def forget_the_driver():
    for function in (driver._context, driver.load, proof.prove):
        function.cache_clear()


def install(patch):
    """From now on the device "cpu" counts as GPU number 0. `patch` is pytest's monkeypatch."""
    calls, state.replays = library(DRIVER), 0
    calls.cuModuleLoadData = load_module
    patch.setattr(driver, "_driver", lambda: calls)
    patch.setattr(devices, "gpu_number", lambda device: 0)
    patch.setattr(games, "run_on_gpu", launch)
    patch.setattr(forward, "_compiled", lambda *_: forward._plainly)  # it would hide from graphs
    for name, stand_in in {
        "CUDAGraph": Graph,
        "Stream": lambda *_: STREAM,
        "current_stream": lambda *_: STREAM,
        "stream": lambda _: contextlib.nullcontext(),
        "graph_pool_handle": lambda: None,
        "get_device_name": lambda _: "simulated GPU",
        "is_current_stream_capturing": lambda: state.capturing is not None,
        "get_sync_debug_mode": lambda: 0,
        "set_sync_debug_mode": watch_for_waits,
    }.items():
        patch.setattr(torch.cuda, name, stand_in)
