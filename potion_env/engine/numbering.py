"""The action numbers. Users rely on them, so only ever append."""

import itertools

import numpy as np

from .jit import kernel
from .state import ALL_COLOURS, BASE_COLOURS, POOL, WHITE

# The first number of each range. The base game ends at BASE_ACTIONS.
CELL, ASK_HELP, DRINK, DONE, PLACE, END, KEEP, OPPONENT, DRAW, DRAFT_TILE = (
    0, 40, 41, 49, 50, 82, 83, 103, 106, 111,
)  # fmt: skip
BASE_ACTIONS = 119
EXCHANGE, PLACE_WILD, KEEP_WILD, FAR_OPPONENT, FAR_DRAFT_TILE = 119, 149, 165, 201, 203
ALL_ACTIONS = 207

BASE_KEEPS, BASE_OPPONENTS, BASE_OFFER = OPPONENT - KEEP, DRAW - OPPONENT, BASE_ACTIONS - DRAFT_TILE

# Every choice of three marbles to keep; those with a wild come last.
KEEPS = sorted(
    itertools.combinations_with_replacement(range(ALL_COLOURS), POOL),
    key=lambda kept: kept[-1] >= BASE_COLOURS,
)
KEPT = np.array([sum(1 << (8 * colour) for colour in kept) for kept in KEEPS])  # as bags

# What is given and what is taken, for every Exchange.
EXCHANGES = np.array(list(itertools.permutations(range(ALL_COLOURS), 2)))


@kernel
def is_cell(action: int) -> bool:
    return CELL <= action < ASK_HELP


@kernel
def is_drinking(action: int) -> bool:
    return DRINK <= action < DONE


@kernel
def is_placing(action: int) -> bool:
    return PLACE <= action < END or PLACE_WILD <= action < KEEP_WILD


@kernel
def is_ending(action: int) -> bool:
    """`end`, or any `keep`."""
    return END <= action < OPPONENT or KEEP_WILD <= action < FAR_OPPONENT


@kernel
def is_stealing(action: int) -> bool:
    return OPPONENT <= action < DRAW or FAR_OPPONENT <= action < FAR_DRAFT_TILE


@kernel
def is_drawing(action: int) -> bool:
    return DRAW <= action < DRAFT_TILE


@kernel
def is_drafting(action: int) -> bool:
    return DRAFT_TILE <= action < BASE_ACTIONS or FAR_DRAFT_TILE <= action < ALL_ACTIONS


@kernel
def is_exchanging(action: int) -> bool:
    return EXCHANGE <= action < PLACE_WILD


@kernel
def placing(action: int) -> tuple[int, int, int]:
    """The marble, the burner and the hole."""
    choice = action - PLACE if action < END else action - PLACE_WILD + 8 * WHITE
    return choice >> 3, (choice >> 2) & 1, choice & 3


@kernel
def kept_by(action: int, held: int) -> int:
    """The bag of marbles that an ending keeps, of those held."""
    if action == END:
        return held
    return KEPT[action - KEEP if action < KEEP_WILD else action - KEEP_WILD + BASE_KEEPS]


@kernel
def opponent_of(action: int) -> int:
    """Counted from 0, which is the next seat."""
    return action - OPPONENT if action < FAR_OPPONENT else action - FAR_OPPONENT + BASE_OPPONENTS


@kernel
def starter_of(action: int) -> int:
    return action - DRAFT_TILE if action < FAR_DRAFT_TILE else action - FAR_DRAFT_TILE + BASE_OFFER


@kernel
def exchange_of(action: int) -> tuple[int, int]:
    """What is given, and what is taken."""
    return EXCHANGES[action - EXCHANGE, 0], EXCHANGES[action - EXCHANGE, 1]
