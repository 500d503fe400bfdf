"""Running a `per_game` kernel on the CPU."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..jit import entry, routine
from ..per_game import PerGame
from ..state import Array
from .threads import share, team_of


@functools.cache
def _loop_over(work: PerGame) -> Callable[..., None]:
    one_game = work.kernel

    @routine
    def some_games(first: int, last: int, arguments: Any) -> int:
        for i in range(first, last):
            one_game(i, *arguments)
        return 0

    def all_games(team: Array, arguments: Any) -> None:
        share(team, len(arguments[0]), some_games, (arguments,))

    # The cache then files it under the kernel's name, and watches the kernel's source.
    all_games.__module__, name = work.function.__module__, work.function.__name__
    all_games.__name__ = all_games.__qualname__ = name
    return entry(all_games)


def run_on_cpu(work: PerGame, arguments: list[Any], threads: int = 1) -> None:
    """`arguments` are ints and contiguous arrays, in which a struct may be a row of bytes."""
    given = (
        np.ndarray(column.shape_in(each.shape, each.nbytes), column.dtype, each) if column else each
        for column, each in zip(work.columns, arguments, strict=True)
    )
    _loop_over(work)(team_of(threads), tuple(given))
