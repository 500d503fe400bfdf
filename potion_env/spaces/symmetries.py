"""The game's exact symmetries, as permutations for data augmentation."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.state import STACKS, TRACKS
from ..rules import Rules, resolve
from ..utils.checks import brief, flag
from .actions import ACTIONS, Action
from .layout import observation_layout

_BY_TRACK = ("tracks", "yields", "fits", "marks", "wild_tracks", "wild_yields", "other_tracks")
_BY_BURNER = ("points", "needs", "holds", "kind")  # within each desk
_BY_DESK_AND_BURNER = ("wild_holds", "green_layers", "open_to_green")


@dataclasses.dataclass(frozen=True, eq=False)
class Symmetry:
    """A way to transform a game, as arrays of indices.

    Attributes:
        observation: (size,) the new observation is `old[..., symmetry.observation]`.
        mask: (actions,) the new mask, or policy, is `old[..., symmetry.mask]`.
        action: (actions,) action `a` becomes `symmetry.action[a]`.
    """

    observation: NDArray[np.intp]
    mask: NDArray[np.intp]
    action: NDArray[np.intp]


def _moved(action: Action, mirror: bool, swap_burners: bool, stacks: list[int]) -> Action:
    if action.cell and mirror:
        return dataclasses.replace(action, cell=(TRACKS - 1 - action.cell[0], action.cell[1]))
    if action.verb == "place" and swap_burners:
        return dataclasses.replace(action, index=int(not action.index))
    if action.verb == "draw":
        return dataclasses.replace(action, index=stacks.index(action.index or 0))
    return action


def _meaning(action: Action) -> tuple[Any, ...]:
    return action.verb, action.cell, action.kind, action.colours, action.index


def symmetry(
    rules: Rules | None = None,
    *,
    mirror: bool = False,
    swap_burners: bool = False,
    stacks: Sequence[int] = range(STACKS),
    **options: Any,
) -> Symmetry:
    """One of the game's exact symmetries.

    Args:
        rules: the options; by default the base game for two.
        mirror: whether to reverse the order of the tracks.
        swap_burners: whether to swap the two burners of every desk.
        stacks: old stack `stacks[i]` goes to place `i`.
        options: any option of `Rules`.
    """
    rules, order = resolve(rules, options), np.asarray(stacks).tolist()
    mirror, swap_burners = flag(mirror, "mirror"), flag(swap_burners, "swap_burners")
    if not isinstance(order, list) or sorted(map(str, order)) != list("01234"):
        raise ValueError(f"stacks must be an ordering of 0 to 4, not {brief(stacks)}")

    layout = observation_layout(rules)
    elements = np.arange(layout.size)
    for name, field in layout.split(elements).items():
        if mirror and name in _BY_TRACK:
            field[:] = field[::-1].copy()
        if swap_burners and name.startswith("desk") and name.partition("_")[2] in _BY_BURNER:
            field[:] = field[::-1].copy()
        if swap_burners and name in _BY_DESK_AND_BURNER:
            field[:] = field[:, ::-1].copy()
        if name.startswith("stack_"):
            field[:] = field[order]

    actions = ACTIONS[: rules.num_actions]
    numbers = {_meaning(action): action.number for action in actions}
    moved = np.array([numbers[_meaning(_moved(a, mirror, swap_burners, order))] for a in actions])
    return Symmetry(elements, moved.argsort(), moved)


def symmetries(rules: Rules | None = None, **options: Any) -> list[Symmetry]:
    """All 480 symmetries for these `rules` or `options`, the identity first."""
    rules = resolve(rules, options)
    return [
        symmetry(rules, mirror=mirror, swap_burners=swap, stacks=stacks)
        for mirror, swap in itertools.product((False, True), repeat=2)
        for stacks in itertools.permutations(range(STACKS))
    ]
