"""`Graphs`: launching all the GPU's work for a function at once, as a CUDA graph."""

import collections
import contextlib
import gc
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
from torch import Tensor

from potion_env.torch import devices
from potion_env.utils.checks import brief, first_line

Function: TypeAlias = Callable[..., dict[str, Tensor]]


def _results(function: Function, tensors: Any) -> dict[str, Tensor]:
    found = function(*tensors)
    if not (isinstance(found, dict) and all(isinstance(x, Tensor) for x in found.values())):
        raise TypeError(f"a graph's function must return a dict of tensors, not {brief(found)}")
    return {name: each.detach() for name, each in found.items()}


class Graphs:
    """Turns functions into CUDA graphs. On a CPU they run as they are.

    A graph repeats the GPU's work and none of the Python, so numbers such as a learning rate stay
    as they were. Call this anew whenever they may have changed, as for each rollout; that is cheap.
    If a function cannot be captured, a warning says so, and it runs as it is.

    Args:
        device: where the functions work.
        what: their job, for that warning.
    """

    def __init__(self, device: str | torch.device, what: str = "updates") -> None:
        self._device, self._what = devices.usable_device(device), what
        self._gpu = devices.gpu_number(device)
        self._is_on = self._gpu is not None
        self._calls: collections.Counter[Any] = collections.Counter()
        self._captured: dict[Any, Function] = {}
        self._first: torch.cuda.CUDAGraph | None = None  # a pool lasts while a graph uses it
        if self._is_on:
            self._stream: Any = torch.cuda.Stream(self._gpu)  # type: ignore[no-untyped-call]
            self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, function: Function) -> Function:
        """`function` reads tensors on the device, and returns a dict of tensors.

        It may be given copies. Whatever else it changes must be a tensor, changed in place.
        """
        # All go together, since to free one graph frees cuBLAS memory that the others still use.
        self._calls.clear()
        self._captured.clear()
        own = object()

        def call(*tensors: Tensor) -> dict[str, Tensor]:
            if not all(isinstance(x, Tensor) and x.device == self._device for x in tensors):
                raise TypeError(f"a graph takes only tensors on {self._device}: {brief(tensors)}")
            if not self._is_on:
                return _results(function, tensors)
            key = own, *((each.shape, each.dtype) for each in tensors)
            self._calls[key] += 1
            if self._calls[key] == 1:  # it compiles and allocates
                return self._warm_up(function, tensors)
            if self._calls[key] == 2:  # it shows what the rest will do
                return self._watch(function, tensors)
            if key not in self._captured:
                self._captured[key] = self._capture(function, tensors)
            return self._captured[key](*tensors)

        return call

    @contextlib.contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        """The default one cannot capture."""
        usual = torch.cuda.current_stream(self._gpu)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            yield
        usual.wait_stream(self._stream)

    def _give_up(self, reason: str) -> None:
        self._is_on = False
        warnings.warn(f"{self._what} run without a CUDA graph: {reason}", stacklevel=1)

    def _warm_up(self, function: Function, tensors: Any) -> dict[str, Tensor]:
        with self._on_own_stream(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # it will be captured
            return _results(function, tensors)

    def _watch(self, function: Function, tensors: Any) -> dict[str, Tensor]:
        """Give up if it waits for the GPU, which no graph can."""
        usual = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as said:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                results = self._warm_up(function, tensors)
            finally:
                torch.cuda.set_sync_debug_mode(usual)
        if waits := [each for each in said if "called a synchronizing" in str(each.message)]:
            self._give_up(f"line {waits[0].lineno} of {waits[0].filename} waits for the GPU")
        return results

    def _capture(self, function: Function, tensors: Any) -> Function:
        inputs, graph = [each.clone() for each in tensors], torch.cuda.CUDAGraph()
        # `torch.cuda.graph` would also wait for the GPU, and empty its cache of memory.
        try:
            with self._on_own_stream(), contextlib.ExitStack() as stack:
                if gc.isenabled():  # to free an old graph would spoil this one
                    gc.disable()
                    stack.callback(gc.enable)
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                stack.callback(graph.capture_end)
                outputs = _results(function, inputs)
        except RuntimeError as error:  # capturing has done none of the work
            self._give_up(first_line(error))
            return lambda *given: _results(function, given)
        self._first = self._first or graph

        def replay(*given: Tensor) -> dict[str, Tensor]:
            for own, each in zip(inputs, given, strict=True):
                own.copy_(each)
            graph.replay()
            return {name: each.clone() for name, each in outputs.items()}

        return replay
