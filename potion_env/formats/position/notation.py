"""Marbles as letters."""

from ...engine import bag
from ...engine.state import ALL_COLOURS, LETTERS, MAX_TILES
from ...utils.checks import brief, tidy

FORMAT = 2  # format 1 has no `help_cost` or `skill_points`, and means their printed values


def read_marbles(text: object, key: str, colours: int) -> list[int]:
    """Colours from letters, in either case and with any spaces or commas between."""
    if not isinstance(text, str):
        raise ValueError(f'{key} must be a string of marbles such as "RBKY", not {brief(text)}')
    letters = tidy(text).replace(",", "").replace(" ", "").upper()
    if len(letters) >= MAX_TILES:
        raise ValueError(f"{key} has {len(letters)} marbles, more than the box holds")
    for letter in letters:
        if letter not in LETTERS[:colours]:
            raise ValueError(f"{key}: unknown marble {letter!r} (valid here: {LETTERS[:colours]})")
    return [LETTERS.index(letter) for letter in letters]


def read_bag(text: object, key: str, colours: int) -> int:
    return sum(map(bag.one, read_marbles(text, key, colours)))


def write_bag(marbles: int) -> str:
    counts = bag.unpack(marbles, ALL_COLOURS)
    return "".join(letter * count for letter, count in zip(LETTERS, counts, strict=True))


def pack_track(marbles: list[int]) -> int:
    return sum((colour + 1) << (4 * row) for row, colour in enumerate(marbles))


def write_track(track: int) -> str:
    return "".join(LETTERS[int(digit) - 1] for digit in f"{track:x}"[::-1] if digit != "0")
