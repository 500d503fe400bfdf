"""Refusing a job that cannot fit in memory, before any of it is done."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

_GB = 10**9
_ALWAYS_FITS = _GB // 10
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _group_limits() -> Iterator[int]:
    """Those of the control groups around this process, as a container or Slurm sets them."""
    groups = {Path()}
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text(encoding="utf-8").splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("", "memory"):  # version 2, and version 1
                groups |= {Path(path.lstrip("/")), *Path(path.lstrip("/")).parents}
    for group in groups:
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):  # there is none, or it says "max"
                yield int((_GROUPS / file).read_text(encoding="utf-8"))


def _limit(processes: int) -> int:
    limit: int = min([psutil.virtual_memory().total, *_group_limits()])
    if psutil.LINUX:  # for each process, as set by `ulimit -v` or by a cluster's scheduler
        process = psutil.Process()
        allowed, _ = process.rlimit(psutil.RLIMIT_AS)
        if allowed != psutil.RLIM_INFINITY:
            limit = min(limit, processes * (allowed - process.memory_info().vms))
    return limit


def require_memory(size: int, what: str, advice: str, processes: int = 1) -> None:
    """`size` is an estimate in bytes, for each process."""
    size *= processes
    if size > _ALWAYS_FITS and size > (limit := _limit(processes)):
        raise ValueError(
            f"{what} would need about {min(size, 10**30) / _GB:,.1f} GB of memory, "
            f"and the limit here is {limit / _GB:,.1f} GB: {advice}"
        )


def processes_that_fit(size: int, most: int) -> int:
    """How many of `size` bytes each to start by default. Half the memory is left for the job."""
    return max(1, min(most, _limit(most) // 2 // size))
