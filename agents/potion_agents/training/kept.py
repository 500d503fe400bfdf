"""What `Run.keep` saves, as bytes that cannot run code when they are read."""

import io
import pickle
from typing import Any

import torch


def to_bytes(thing: Any) -> bytes:
    torch.save(thing.state_dict() if hasattr(thing, "state_dict") else thing, file := io.BytesIO())
    return file.getvalue()


def _from_bytes(saved: bytes) -> Any:
    """Tensors go back to their devices, if there is a GPU."""
    place = None if torch.cuda.is_available() else "cpu"
    return torch.load(io.BytesIO(saved), map_location=place, weights_only=True)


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


def restore(thing: Any, saved: bytes) -> None:
    """In place."""
    state = _from_bytes(saved)
    if isinstance(thing, torch.optim.Optimizer):  # formats 1 and 2 have no `param_groups`
        thing.load_state_dict(thing.state_dict() | state)
    elif hasattr(thing, "load_state_dict"):
        thing.load_state_dict(state)
    else:
        _refilled(thing, state, set())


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
