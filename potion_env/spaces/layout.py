"""The named, shaped slices of the observation and of `state()`."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine import fields, variants
from ..engine.state import MAX_PLAYERS
from ..rules import Rules, resolve
from ..utils.checks import brief, suggest


@dataclasses.dataclass(frozen=True)
class Field:
    slice: slice
    shape: tuple[int, ...]
    low: int
    high: int
    meaning: str


class Layout(Mapping[str, Field]):
    """The fields of a flat int8 vector, as a mapping by name and in order.

    Each field has a `slice`, a `shape`, a `low` and a `high` value, and a `meaning`.

    Attributes:
        size: the length of the whole vector.
    """

    def __init__(self, specs: list[fields.Spec]) -> None:
        self._fields: dict[str, Field] = {}
        self.size = 0
        for spec in specs:
            start, self.size = self.size, self.size + math.prod(spec.shape)
            place = slice(start, self.size)
            self._fields[spec.name] = Field(place, spec.shape, spec.low, spec.high, spec.meaning)

    def __getitem__(self, name: str) -> Field:
        if name not in self._fields:
            raise KeyError(f"no field {brief(name)} {suggest(name, self._fields)}")
        return self._fields[name]

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def bounds(self) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        """(size,) the lowest value of every element, and (size,) the highest."""
        low, high = np.empty((2, self.size), np.int8)
        for field in self.values():
            low[field.slice], high[field.slice] = field.low, field.high
        return low, high

    def split(self, vectors: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """A shaped view of each field of a vector, or of an array (..., size) of them."""
        if vectors.shape[-1:] != (self.size,):
            raise ValueError(f"expected shape (..., {self.size}), not {vectors.shape}")
        return {
            name: vectors[..., field.slice].reshape(vectors.shape[:-1] + field.shape)
            for name, field in self.items()
        }


_layouts: dict[tuple[bool, bool, bool], Layout] = {}


def _layout(rules: Rules, secret: bool) -> Layout:
    key = variants.has_wilds(rules), variants.has_two_dispensers(rules), secret
    if key not in _layouts:  # not by `rules`, which are slow to hash
        _layouts[key] = Layout(variants.observation_fields(rules) + fields.SECRET * secret)
    return _layouts[key]


def observation_size(rules: Rules) -> int:
    return _layout(rules, False).size


def observation_layout(rules: Rules | None = None, **options: Any) -> Layout:
    """The named fields of the observation, for these `rules` or `options`."""
    return _layout(resolve(rules, options), False)


def state_layout(rules: Rules | None = None, **options: Any) -> Layout:
    """The fields of `state()` for these `rules` or `options`: seat 0's, then the hidden ones."""
    return _layout(resolve(rules, options), True)


def rules_for_shape(shape: tuple[int, ...] | None) -> Rules | None:
    """Rules whose observation has this shape, for libraries that tell us nothing but the space."""
    examples = Rules(), Rules(ectoplasm=True), Rules(players=MAX_PLAYERS)
    return next((rules for rules in examples if (observation_size(rules),) == shape), None)
