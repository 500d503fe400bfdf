"""What `Run.keep` saves, as bytes that cannot run code when they are read."""

import io
import pickle
from typing import Any

import torch


def to_bytes(thing: Any) -> bytes:
    torch.save(thing.state_dict() if hasattr(thing, "state_dict") else thing, file := io.BytesIO())
    return file.getvalue()


def _from_bytes(saved: bytes, place: Any = "cpu") -> Any:
    return torch.load(io.BytesIO(saved), map_location=place, weights_only=True)


def moves(network: bytes | None, device: torch.device) -> dict[str, str]:
    """For `restore`: what was on the saved network's device is to be on this one."""
    places: set[str] = set()
    if network:
        _from_bytes(network, lambda storage, place: places.add(place) or storage)  # type: ignore[func-returns-value]
    return dict.fromkeys(places, str(device))


def checked_bytes(name: str, thing: Any) -> bytes:
    """What could not be read back is refused now, and not when the run is to resume."""
    if not (isinstance(thing, torch.Tensor | dict | list) or hasattr(thing, "load_state_dict")):
        raise ValueError(
            f"{name!r} cannot be kept: it must have a state_dict, or be a tensor, a dict or a list"
        )
    try:
        _from_bytes(saved := to_bytes(thing))
    except (pickle.PickleError, AttributeError, TypeError):
        raise ValueError(
            f"{name!r} cannot be kept: it may hold only tensors, Python's own numbers and text, "
            "and lists and dicts of those"
        ) from None
    return saved


def restore(thing: Any, saved: bytes, moves: dict[str, str]) -> None:
    """In place."""
    if isinstance(thing, torch.optim.Optimizer):
        own = thing.state_dict()
        state = own | _from_bytes(saved)  # formats 1 and 2 have no `param_groups`
        for group, now in zip(state["param_groups"], own["param_groups"], strict=False):
            group |= {key: now[key] for key in ("capturable", "fused", "foreach") if key in now}
        thing.load_state_dict(state)  # those three suit the device, which may be another
    elif hasattr(thing, "load_state_dict"):
        thing.load_state_dict(_from_bytes(saved, moves))
    else:
        _refilled(thing, _from_bytes(saved, moves), set())


def _refilled(old: Any, new: Any, seen: set[int]) -> Any:
    """Each part stays the object that it was, since an optimizer, say, may hold it too."""
    alike = any(isinstance(old, x) and isinstance(new, x) for x in (torch.Tensor, dict, list))
    if id(old) in seen or not alike:  # `[zeros] * 4` has one tensor
        return new
    seen.add(id(old))
    if isinstance(old, torch.Tensor):
        old.data = new.detach().to(old.device)
    elif isinstance(old, dict):
        items = {key: _refilled(old.get(key), value, seen) for key, value in new.items()}
        old.clear()
        old.update(items)
    else:
        old[:] = [*map(_refilled, old, new, [seen] * len(new)), *new[len(old) :]]
    return old
