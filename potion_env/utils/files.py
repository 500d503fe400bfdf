"""Reading users' text files, however they were saved, and writing files whole or not at all."""

import codecs
import contextlib
import json
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

MEGABYTE = 1 << 20
PARTIAL = ".partial"  # ends the name of a file that is still being written

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if data[:200].count(0) > len(data[:200]) // 3:  # UTF-16 without its mark
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"


def read_text(path: FilePath, megabytes: int = 1) -> str:
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a file")
    with path.open("rb") as file:
        data = file.read(megabytes * MEGABYTE + 1)
    if len(data) > megabytes * MEGABYTE:
        raise ValueError(f"{path} is too large: the limit is {megabytes} MB")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{path} is a workbook or an archive, not text: save it as CSV or JSON")
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # what Excel writes for plain "CSV"
    return text.replace("\ufeff", "").rstrip("\x1a")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key[:40]!r} appears twice")
        found[key] = value
    return found


def _number(text: str) -> float | int:
    """Some editors and languages write 2 as 2.0."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def parse_json(text: str, source: object, number: Callable[[str], float] = float) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_refuse_repeats, parse_float=number)
    except RecursionError:
        raise ValueError(f"{source} is nested too deeply: the limit is a few levels") from None
    except ValueError as error:
        raise ValueError(f"{source} is not valid JSON: {error}") from None


def read_json(path: FilePath, megabytes: int = 1) -> Any:
    return parse_json(read_text(path, megabytes), path, _number)


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only once it is complete."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: FilePath, value: object, indent: int | None = 1) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")
