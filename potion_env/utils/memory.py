"""Refusing a job that cannot fit in memory, before any of it is done."""

import psutil

_GB = 10**9
_ALWAYS_FITS = _GB // 10


def _limit(processes: int) -> int:
    limit: int = psutil.virtual_memory().total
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
