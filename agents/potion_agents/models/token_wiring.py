"""The fixed matrices of `tokens`: the marbles that a cell sees, and the tokens of an action."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from potion_env import ACTIONS, Action

from .token_features import ALL_COLOURS, REACH, SEATS, SEEN, TRACKS

CELLS = TRACKS * REACH  # the first actions, track by track
WINDOW = 7  # marbles: a cell's own, three below it and three above
OUTPUTS = 12  # of each colour, tile and desk; see `_sources_of`
WIN, MARGIN = 1, 2  # among those of a desk
MOST = {"colours": ALL_COLOURS, "tiles": 2 * SEATS, "desks": SEATS}  # tokens of each type


def windows() -> NDArray[np.float32]:
    """(cell's row, seen row, place in the window) ones where a marble has that place."""
    shifts = range(-(WINDOW // 2), WINDOW // 2 + 1)
    return np.stack([np.eye(REACH, SEEN, shift, np.float32) for shift in shifts], -1)


def _sources_of(action: Action) -> Iterator[tuple[str, int, int]]:
    """The outputs that add up to its logit: each as a type of token, which one, and its place."""
    index = action.index or 0
    if action.verb in ("draw", "draft"):
        yield "tiles", index, int(action.verb == "draft")
    elif action.verb == "opponent":
        yield "desks", index + 1, 0
    elif action.verb == "place":
        marble, hole = action.colours
        yield from (("colours", marble, index), ("colours", hole, 2 + index))
        if marble == hole:
            yield "colours", marble, 4 + index
    elif action.verb == "keep":  # the first, second or third marble of its colour
        for place, colour in enumerate(action.colours):
            yield "colours", colour, 6 + action.colours[:place].count(colour)
    elif action.verb == "exchange":
        yield from (("colours", action.colours[0], 9), ("colours", action.colours[1], 10))


def wiring() -> NDArray[np.float32]:
    """(type of token, token, output, action) ones where an output counts toward an action."""
    ones = np.zeros((len(MOST), max(MOST.values()), OUTPUTS, len(ACTIONS)), np.float32)
    for action in ACTIONS:
        for name, token, output in _sources_of(action):
            ones[list(MOST).index(name), token, output, action.number] = 1
    return ones
