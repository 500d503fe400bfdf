"""Kernels that do one game's share of a batch's work, so that either processor can run them."""

import dataclasses
import math
import typing
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from .chance import DICE
from .jit import kernel
from .state import GAME


class Column(NamedTuple):
    """What a parameter takes: a contiguous array."""

    dtype: np.dtype[Any]
    ndim: int

    def shape_in(self, shape: tuple[int, ...], size: int) -> tuple[int, ...]:
        """Its shape, within an array of `size` bytes. There, a struct is a row of bytes."""
        own = shape[: self.ndim]
        if len(own) < self.ndim or math.prod(own) * self.dtype.itemsize != size:
            raise TypeError(f"an array of shape {shape} and {size} bytes is no {self}")
        return own


Games = Annotated[Any, Column(GAME, 1)]
Dice = Annotated[Any, Column(DICE, 1)]
Integers = Annotated[Any, Column(np.dtype(np.int64), 1)]
Flags = Annotated[Any, Column(np.dtype(np.bool_), 1)]
ByteRows = Annotated[Any, Column(np.dtype(np.int8), 2)]
FlagRows = Annotated[Any, Column(np.dtype(np.bool_), 2)]
FloatRows = Annotated[Any, Column(np.dtype(np.float32), 2)]


@dataclasses.dataclass(frozen=True, eq=False)
class PerGame:
    function: Callable[..., None]
    kernel: Any
    columns: list[Column | None]  # for the parameters after `i`; None for an int
    fills_row: bool


def per_game(fills_row: bool = False) -> Callable[[Callable[..., None]], PerGame]:
    """Mark a function `(i, games, ...)`, whose parameters are ints or have the types above.

    It is called for all games at once, so it may write only to row `i` of any array.

    Args:
        fills_row: whether it is `(i, games, out)`, and writes every byte of `out[i]`. A GPU then
            gathers the rows before it stores them, so that its stores are whole lines.
    """

    def mark(function: Callable[..., None]) -> PerGame:
        hints = typing.get_type_hints(function, include_extras=True)
        kinds = [hint for name, hint in hints.items() if name not in ("i", "return")]
        columns = [None if kind is int else kind.__metadata__[0] for kind in kinds]
        return PerGame(function, kernel(function), columns, fills_row)

    return mark
