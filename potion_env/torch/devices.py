"""What a torch device is good for."""

import torch

from ..utils.checks import first_line


def usable_device(device: str | torch.device) -> torch.device:
    try:
        return torch.zeros(1, device=device).add(1).cpu().to(device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"device {device!r} cannot be used: {first_line(error)}") from None


def gpu_number(device: str | torch.device) -> int | None:
    """None unless it is one of NVIDIA's GPUs. Torch's build for AMD's also calls them cuda."""
    device = usable_device(device)
    return device.index if device.type == "cuda" and not torch.version.hip else None


def has_bfloat16(device: torch.device) -> bool:
    """Whether it is a GPU with instructions for that, as the A100 and later ones are."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
