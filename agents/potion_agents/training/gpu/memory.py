"""Naming the setting to lower when a job does not fit on its device."""

import contextlib
from collections.abc import Iterator

import torch

from potion_env.utils.memory import require_memory


def pass_bytes(network: torch.nn.Module) -> int:
    """About what one decision takes in a gradient step. A large network says so itself."""
    return int(getattr(network, "pass_bytes", 20_000))


def require_memory_on(device: torch.device, size: int, what: str, advice: str) -> None:
    """A GPU needs no estimate: it refuses at once, where a CPU would swap or be killed."""
    if device.type != "cuda":
        require_memory(size, what, advice)


@contextlib.contextmanager
def advising(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise MemoryError(f"The GPU has too little for {what}: {advice}") from None
