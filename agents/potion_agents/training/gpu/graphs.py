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
from potion_env.utils.checks import first_line

Function: TypeAlias = Callable[..., dict[str, Tensor]]


class Graphs:
    """Turns functions into CUDA graphs. On a CPU it leaves them as they are.

    A graph repeats the GPU's work and none of the Python, so numbers such as a learning rate stay
    as they were. Call this anew whenever they may have changed, as for each rollout; that is cheap.
    If a function cannot be captured, a warning says so, and it runs as it is.

    Args:
        device: where the functions work.
        what: their job, for that warning.
    """

    def __init__(self, device: str | torch.device, what: str = "updates") -> None:
        self._what, gpu = what, devices.gpu_number(device)
        self._is_on = gpu is not None
        if self._is_on:
            self._stream: Any = torch.cuda.Stream(gpu)  # type: ignore[no-untyped-call]
            self._gpu, self._pool = gpu, torch.cuda.graph_pool_handle()
            self._latest: torch.cuda.CUDAGraph | None = None  # a pool lasts while a graph uses it

    def __call__(self, function: Function) -> Function:
        """`function` takes tensors and returns a dict of them. All else it must change in place."""
        calls: collections.Counter[Any] = collections.Counter()
        captured: dict[Any, Function] = {}

        def call(*tensors: Tensor) -> dict[str, Tensor]:
            shapes = tuple((each.shape, each.dtype) for each in tensors)
            calls[shapes] += 1
            # The first call compiles and allocates. The second shows what the rest will do.
            if self._is_on and calls[shapes] <= 2:
                return self._warm_up(function, tensors, watched=calls[shapes] == 2)
            if self._is_on and shapes not in captured:
                captured[shapes] = self._capture(function, tensors)
            return captured.get(shapes, function)(*tensors)

        return call if self._is_on else function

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

    def _warm_up(self, function: Function, tensors: Any, watched: bool) -> dict[str, Tensor]:
        with self._on_own_stream(), warnings.catch_warnings(record=watched) as said:
            if watched:
                warnings.simplefilter("always")
            warnings.filterwarnings("ignore", ".*capturable=True")  # it will be captured
            usual = torch.cuda.get_sync_debug_mode()
            try:
                if watched:
                    torch.cuda.set_sync_debug_mode("warn")
                results = function(*tensors)
            finally:
                if watched:
                    torch.cuda.set_sync_debug_mode(usual)
        for each in said or ():
            if self._is_on and "called a synchronizing" in str(each.message):
                self._give_up(f"line {each.lineno} of {each.filename} waits for the GPU")
        return {name: each.detach() for name, each in results.items()}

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
                outputs = {name: each.detach() for name, each in function(*inputs).items()}
        except RuntimeError as error:  # capturing has done none of the work
            self._give_up(first_line(error))
            return function
        self._latest = graph

        def replay(*given: Tensor) -> dict[str, Tensor]:
            for own, each in zip(inputs, given, strict=True):
                own.copy_(each)
            graph.replay()
            return {name: each.clone() for name, each in outputs.items()}

        return replay
