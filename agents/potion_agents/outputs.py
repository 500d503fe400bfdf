"""One writer at a time: the checks, the lock and the clean-up of every command that writes."""

import contextlib
import errno
import re
from collections.abc import Iterator
from pathlib import Path

import filelock

from potion_env.utils.files import PARTIAL, FilePath

_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP


def require_empty(folder: Path, *allowed: str) -> None:
    """A folder that does not exist yet, or holds only hidden files and these, counts as empty."""
    if folder.is_file():
        raise FileExistsError(f"{folder} is a file: choose a new or empty folder")
    if any(path.name not in allowed for path in folder.glob("[!.]*")):
        raise FileExistsError(f"{folder} holds other files: choose a new or empty one")


@contextlib.contextmanager
def _locked(lock_file: Path, output: Path) -> Iterator[None]:
    """The system frees the lock even if this process is killed."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(
            f"another run is writing to {output}: wait for it, or choose another name"
        ) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        with contextlib.suppress(OSError):
            lock_file.unlink()
        raise OSError(
            f"cannot write to {output}: its file system has no file locks ({error.strerror}), "
            "so two runs could spoil each other's files. Choose a place on another one"
        ) from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # on Windows it is `release` that can remove it
            lock_file.unlink()
        lock.release()


def _remove_partial_files(folder: Path, name: str = ".+") -> None:
    """Those that `replacing` had begun when its process was killed. `name` is a pattern."""
    for path in folder.glob(f".*{PARTIAL}"):
        if re.fullmatch(rf"\.{name}\.[0-9a-f]+{PARTIAL}", path.name):
            path.unlink()


@contextlib.contextmanager
def claim_folder(folder: Path, *subfolders: str) -> Iterator[None]:
    """Keep other runs out, and remove what a killed one left half written."""
    with _locked(folder / ".lock", folder):
        for subfolder in (".", *subfolders):
            _remove_partial_files(folder / subfolder)
        yield


@contextlib.contextmanager
def claim_file(file: FilePath) -> Iterator[None]:
    """The same for an output that is a single file."""
    path = Path(file).expanduser()
    with _locked(path.with_name(f".{path.name}.lock"), path):
        _remove_partial_files(path.parent, re.escape(path.name))
        yield
