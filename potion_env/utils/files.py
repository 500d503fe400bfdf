"""Reading users' text files, and writing files whole or not at all."""

import contextlib
import json
import os
import secrets
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from .checks import readable_format

FilePath: TypeAlias = str | os.PathLike[str]

MEGABYTE = 1 << 20
PARTIAL = ".partial"  # ends the name of a file that is still being written

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Excel's plain "CSV" on a Western Windows. Given a second code page, chardet misreads Italian.
_WESTERN = "cp1252"


def _decode(data: bytes, path: Path) -> str:
    import chardet  # noqa: PLC0415 (slow to import, and most programs read no file)

    encoding = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=[*_UNICODE, _WESTERN], compat_names=False
    )["encoding"]
    if encoding is None:
        raise ValueError(f"{path} cannot be read as text: save it as UTF-8")
    if encoding == _WESTERN:  # a few letters cannot show which code page they are in
        warnings.warn(
            f"{path} is not Unicode, and was read as {encoding}: "
            "if its names look wrong, save it as UTF-8",
            stacklevel=2,
        )
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} cannot be read as text ({error}): save it as UTF-8") from None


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
    return _decode(data, path).replace("\ufeff", "").rstrip("\x1a")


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


def read_stored(path: Path, newest: int, megabytes: int = 1) -> dict[str, Any]:
    """A JSON object that states its `format`, which must be no later than `newest`."""
    saved = read_json(path, megabytes)
    readable_format(saved.get("format") if isinstance(saved, dict) else None, str(path), newest)
    return dict(saved)


def _partial_of(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL}")


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only once it is complete."""
    path = Path(path).expanduser()
    partial = _partial_of(path)
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_together(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Leave all of these files new, or all old. None removes a file."""
    partials = {name: _partial_of(folder / name) for name in files}

    def swap() -> None:
        for name, partial in partials.items():
            if files[name] is None:
                (folder / name).unlink(missing_ok=True)
            elif partial.exists():
                partial.replace(folder / name)

    try:
        for name, data in files.items():
            with contextlib.suppress(FileNotFoundError):  # fail now if Excel has the old one open
                (folder / name).open("rb+").close()
            with partials[name].open("wb") as file:
                file.write(data or b"")
                file.flush()
                os.fsync(file.fileno())
        try:
            swap()
        except KeyboardInterrupt:  # some may be in place already
            swap()
            raise
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def write_json(path: FilePath, value: object, indent: int | None = 1) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")
