"""Checks on values from outside, with errors that name the value and the limit."""

import difflib
import reprlib
import secrets
from collections.abc import Collection, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike, NDArray

_INTEGERS = (int, np.integer)
_BRIEF = reprlib.Repr()
_BRIEF.maxlevel, _BRIEF.maxstring, _BRIEF.maxother = 2, 60, 60


def brief(value: object) -> str:
    """A repr that stays short however large or deep the value is."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return _BRIEF.repr(value)


def is_whole(value: object) -> bool:
    return isinstance(value, _INTEGERS) and not isinstance(value, bool)


def whole(value: Any, name: str, low: int, high: int | None = None) -> int:
    if not is_whole(value) or value < low or (high is not None and value > high):
        limits = f"of {low} or more" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {limits}, not {brief(value)}")
    return int(value)


def real(value: Any, name: str, low: float, high: float) -> float:
    if not (is_whole(value) or isinstance(value, float | np.floating)) or not low <= value <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {brief(value)}")
    return float(value)


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {brief(value)}")
    return bool(value)


def normalised(text: str) -> str:
    """In Unicode's form NFKC. Piece by piece, since a long run of accents takes quadratic time."""
    return "".join(normalize("NFKC", text[at : at + 500]) for at in range(0, len(text), 500))


def tidy(text: str) -> str:
    """Text in lower case, with single spaces, and with accents and wide letters normalised."""
    return " ".join(normalised(normalised(text).lower()).split())


def is_ours(code: Any) -> bool:
    """Whether this project, and not a user, defines a class or a function."""
    return code.__module__.partition(".")[0] in ("potion_env", "potion_agents")


def near_miss(word: object, choices: Collection[str]) -> str | None:
    """The choice that a word is, or is surely a misspelling of."""
    close = difflib.get_close_matches(str(word)[:80], choices, n=1, cutoff=0.85)
    return close[0] if close else None


def suggest(word: object, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(word[:80], choices, n=1) if isinstance(word, str) else []
    hint = f"did you mean {close[0]!r}? " if close else ""
    return f"({hint}valid: {', '.join(choices)})"


def choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or tidy(value) not in choices:
        raise ValueError(f"{name}: unknown value {brief(value)} {suggest(value, choices)}")
    return tidy(value)


def listed(value: object, name: str, most: int, fewest: int = 0) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"{name} must be a list, not {brief(value)}")
    if not fewest <= len(value) <= most:
        count = most if fewest == most else f"{fewest} to {most}"
        raise ValueError(f"{name} must have {count} entries, not {len(value)}")
    return list(value)


def keyed(
    value: object, name: str, keys: Collection[str], required: Collection[str] = ()
) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{name} must be an object with named keys, not {brief(value)}")
    for key in value:
        if key not in keys:
            raise ValueError(f"{name}: unknown key {brief(key)} {suggest(key, keys)}")
    for key in required:
        if key not in value:
            raise ValueError(f"{name}: the key {key!r} is missing")
    return dict(value)


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def column(
    values: ArrayLike,
    name: str,
    length: int,
    dtype: type[np.bool_ | np.int64],
    error: type[ValueError] = ValueError,
) -> NDArray[Any]:
    """A value for each game, as an array of the one type that kernels are compiled for."""
    array = np.asarray(values)
    if array.shape != (length,):
        raise error(f"{name} must have shape ({length},), not {array.shape}")
    kinds, wanted = ("b", "booleans") if dtype is np.bool_ else ("iu", "integers")
    if array.dtype.kind not in kinds:
        raise error(f"{name} must be {wanted}, not {array.dtype}")
    return array.astype(dtype, order="C")


def active_column(active: ArrayLike | None, length: int) -> NDArray[np.bool_]:
    """None stands for all the games."""
    if active is None:
        every = np.empty(length, np.bool_)
        every.fill(True)  # `np.ones` takes three times as long
        return every
    return column(active, "active", length, np.bool_)


def readable_format(version: object, what: str, newest: int) -> None:
    if whole(version, f"the format of {what}", 1) > newest:
        raise ValueError(
            f"{what} has format {brief(version)}, and this release reads up to {newest}: "
            "upgrade potion-env"
        )


def seed_bits(seed: int | None) -> int:
    """A seed as the signed 64 bits that kernels take. None gives a fresh one."""
    number = secrets.randbits(64) if seed is None else whole(seed, "seed", 0)
    bits = 0
    while number:
        bits, number = (bits * 0x9E3779B97F4A7C15 + number) % 2**64, number >> 64
    return bits - 2**64 * (bits >> 63)
