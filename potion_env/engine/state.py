"""The game's constants, and the struct that holds one game."""

from typing import Any, TypeAlias

import numpy as np

# What numba makes of a row of the dtypes below, and of any array: mypy cannot see into either.
Struct: TypeAlias = Any
Array: TypeAlias = Any

COLOURS = ("red", "blue", "black", "yellow", "white", "green")
LETTERS = "RBKYWG"
RED, BLUE, BLACK, YELLOW, WHITE, GREEN = range(6)
BASE_COLOURS, ALL_COLOURS = 4, 6
BASE_MARBLES = 0xFFFFFFFF  # the part of a bag that counts the base colours

KINDS = ("wisdom", "magnetism", "abyssal", "love", "prismatic", "sands", "balm", "lavamancing")
WISDOM, MAGNETISM, ABYSSAL, LOVE, PRISMATIC, SANDS, BALM, LAVAMANCING = range(8)
ALL_KINDS, KINDS_IN_PLAY = 8, 6
# Little Help marks a cell as some potions do, so it is numbered after the kinds, as an effect.
EFFECTS, HELP = (*KINDS, "help"), 8
MARKING_EFFECTS = (HELP, WISDOM, MAGNETISM, ABYSSAL, BALM, LAVAMANCING)
ABYSSAL_LIMIT, LAVAMANCING_LIMIT, PRISMATIC_LIMIT = 4, 5, 3  # the most marbles that each moves

PHASES = (
    "draft", "turn", "marks", "prismatic", "sands", "love", "explosiwa", "thriftymind", "draw",
    "tiebreak", "over",
)  # fmt: skip
(
    DRAFT, TURN, MARKING, PLACING_FREELY, REPEATING, STEALING, EXPLOSIWA, THRIFTYMIND, DRAWING,
    TIEBREAK, OVER,
) = range(len(PHASES))  # fmt: skip

TRACKS, ROWS, SEEN, REACH = 5, 16, 9, 8
CELLS = TRACKS * REACH
CAPACITY = TRACKS * ROWS
BELL, OTHER = 0, 1  # the dispensers; with up to four players only the first is used
STACKS, BURNERS, POOL = 5, 2, 3
BASE_PLAYERS, MAX_PLAYERS = 4, 6
SKILL_POINTS, HELP_COST = 4, 2  # as printed; `variants.py` gives those in force
NO_TILE = -1

# What the struct can hold.
MAX_DESIGNS, MAX_TILES, MAX_COPIES, MAX_HOLES, MAX_POINTS = 64, 128, 15, 15, 99
MAX_TOKENS, MAX_ROUNDS = 99, 1_000_000
LEGAL_WORDS = 4

DESK = np.dtype(
    [
        ("held", "i8"),  # bag of marbles: hand and Pool
        ("completed", "i8"),  # bag of kinds
        ("drunk", "i8"),  # bag of kinds
        ("in_fives", "i8"),  # bag of kinds: tiles that earned a token as five different kinds
        ("holds", "i8", BURNERS),  # bag of the marbles on each tile
        ("needs", "i4", BURNERS),  # bag of its empty holes
        ("score", "i4"),
        ("helps", "i4"),
        ("skills", "i2"),
        ("triples", "i2"),  # set of kinds that earned a token as three alike
        ("tile", "i1", BURNERS),  # row of `designs`, or NO_TILE
        ("green_layers", "i1", BURNERS),  # set of hole colours
        ("tenth", "?"),  # has the token for ten potions
        ("tiebreak_haul", "i1"),
    ],
    align=True,
)

# Fields that every step reads come first, so that a step touches few cache lines.
GAME = np.dtype(
    [
        ("legal", "i8", LEGAL_WORDS),  # set of actions
        ("phase", "i1"),
        ("seat", "i1"),
        ("picked", "?"),
        ("helped", "?"),
        ("effect", "i1"),  # while MARKING: a kind, or HELP
        ("placed", "i1"),  # marbles placed so far with Prismatic Joy
        ("countdown", "i1"),
        ("contenders", "i1"),  # set of seats: those still tied, and at the end the winners
        ("round", "i4"),
        ("kinds", "i2"),  # set of kinds in play
        ("chain", "i1"),  # explosions that the last action set off
        # The options.
        ("players", "i1"),
        ("max_rounds", "i4"),
        ("named_kinds", "i2"),  # set of kinds to deal six from; empty for all
        ("tokens", "i1"),  # the countdown at the start
        ("auto_place", "?"),
        ("achievements", "?"),
        ("ectoplasm", "?"),
        ("explosiwa", "?"),
        ("thriftymind", "?"),
        ("mandragora", "?"),
        ("extra_help_cost", "i1"),  # over the printed values, so that a zeroed struct has those
        ("extra_skill_points", "i1"),
        # The marbles and the tiles.
        ("rng", "i8"),
        ("marks", "i8"),  # set of cells
        ("haul", "i8"),  # bag of marbles that the last action picked
        ("cauldron", "i8"),  # bag of marbles
        ("landed", "i8", 2),  # per dispenser, a bag of tracks: what the last action returned
        ("tracks", "i8", (2, TRACKS)),  # see cascade.py
        ("previewed", "i8", TRACKS),  # the visible marbles that `previews` was made from
        ("previews", "i4", CELLS),  # bag of the base marbles that each pick would yield
        ("stack_start", "i2", STACKS),  # a stack is pile[start:end], top first
        ("stack_end", "i2", STACKS),
        ("offer", "i1", 2 * MAX_PLAYERS),
        ("desks", DESK, MAX_PLAYERS),
        ("pile", "i1", MAX_TILES),
        ("designs", "i4", MAX_DESIGNS),  # the tile table; see tile.py
        ("shelved", "i2"),
        ("shelf", "i1", MAX_TILES),  # completed tiles: seat by seat, each in order of completion
        ("wild_previews", "i2", CELLS),  # the rest of each bag of `previews`
    ],
    align=True,
)

# NumPy copies nested fields one by one, and plain bytes at full speed.
_RAW = np.dtype((np.void, GAME.itemsize))


def _as_games(raw: Array) -> Array:
    return np.ndarray(raw.shape, GAME, raw)  # `view` would look through all the fields first


def take(games: Array, indices: Any) -> Array:
    """Copies of some structs."""
    return _as_games(games.view(_RAW).take(indices))


def put(games: Array, indices: Any, others: Array) -> None:
    games.view(_RAW)[indices] = others.view(_RAW)


def clone(games: Array) -> Array:
    return _as_games(games.view(_RAW).copy())


def join(parts: list[Array]) -> Array:
    return _as_games(np.concatenate([part.view(_RAW) for part in parts]))


def from_bytes(data: bytes | memoryview) -> Array:
    """Structs from their `tobytes()`."""
    return _as_games(np.frombuffer(data, _RAW).copy())
