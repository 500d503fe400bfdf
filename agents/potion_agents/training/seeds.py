"""A folder with a run for each seed. Each is an ordinary run folder, and the whole has no file."""

import collections
import dataclasses
import functools
import gc
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import loky
import torch

from potion_env.utils.checks import brief, whole
from potion_env.utils.memory import processes_that_fit, require_memory

from ..experiments.report import report
from ..specs import seed_folders
from ..user_code.parcel import NotSent, Parcel
from .folder import MAX_SEEDS, RunFolder
from .plan import Plan
from .session import Session, prepare
from .settings import Settings
from .side_by_side import run_side_by_side

_RUN_BYTES = 600_000_000  # of a process with torch and a usual run


def checked_seeds(given: Any) -> list[int]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"seeds must be a list of numbers, such as [1, 2, 3], not {brief(given)}")
    first = itertools.islice(given, MAX_SEEDS + 1)
    seeds = [whole(seed, "each seed", 0, 2**32 - 1) for seed in first]
    if not 0 < len(seeds) <= MAX_SEEDS:
        raise ValueError(f"give 1 to {MAX_SEEDS:,} seeds")
    [(seed, times)] = collections.Counter(seeds).most_common(1)
    if times > 1:
        raise ValueError(f"the seed {seed} is given twice")
    return seeds


def _folder(out: Path, seed: int) -> RunFolder:
    return RunFolder(out / f"seed-{seed}")


def _at_once(settings: Settings, runs: int) -> int:
    if settings.scheduler is not None:
        return settings.workers or runs
    usual = processes_that_fit(_RUN_BYTES, max(1, loky.cpu_count() // settings.threads))
    if settings.device.startswith("cuda"):  # one run fills it
        usual = 1
    count = min(runs, settings.workers or usual)
    require_memory(_RUN_BYTES, f"{count:,} runs at once", "lower --workers", count)
    return count


def _job(path: Path, plan: Parcel, callback: Parcel, report: bool) -> str:
    try:
        opened = plan.open(), callback.open()
    except NotSent as fault:
        raise ValueError(f"your code {fault}: name it as module:attribute") from None
    return Session(RunFolder(path), *opened, report=report, one_process=True).train()


def _train(out: Path, plans: dict[int, Plan], callback: Parcel, show: bool) -> None:
    settings, jobs = next(iter(plans.values())).settings, {}
    at_once = _at_once(settings, len(plans))
    for seed, plan in plans.items():
        with (folder := _folder(out, seed)).claimed():
            if not folder.has_settings():
                folder.require_empty()
            folder.write_plan(plan)
        jobs[folder.path] = functools.partial(
            _job, folder.path, Parcel(plan, plan.code), callback, show
        )
    closing_reports = run_side_by_side(jobs, at_once, settings.scheduler, show)
    if show:
        try:
            across = str(report({out.resolve().name: list(seed_folders(out).values())}))
        except ValueError as error:  # only some were extended, say; the runs have not failed
            across = f"No figures: {error}."
        print(*closing_reports, "Across the seeds, on the rating deals:", across, sep="\n\n")


def _with_seed(plan: Plan, seed: int, seeds: list[int]) -> Plan:
    """Each folder names all the seeds, so that resuming finds those that got none."""
    return dataclasses.replace(plan.changed(seed=seed), seeds=seeds)


def train_seeds(out: Path, plan: Plan, seeds: list[int], callback: Parcel, show: bool) -> None:
    _at_once(plan.settings, len(seeds))
    trial = Session(whole_folder := RunFolder(out), plan, new=True, trial=True, one_process=True)
    trial.train()  # so that a fault leaves no folder
    if trial.plan.on_gpu:  # the seeds' processes need its memory
        gc.collect()
        torch.cuda.empty_cache()
    with whole_folder.claimed():
        whole_folder.require_empty()  # again: another run may have come and gone since
        _train(out, {seed: _with_seed(trial.plan, seed, seeds) for seed in seeds}, callback, show)


def resume_seeds(
    out: Path,
    saved: dict[int, Plan],
    seeds: list[int] | None,
    callback: Parcel,
    show: bool,
) -> None:
    """A seed that is not among the saved ones is added, with the settings of the first of those."""
    seeds = seeds or sorted({*saved, *(seed for plan in saved.values() for seed in plan.seeds)})
    lengths = {(each.settings.steps, each.settings.minutes) for each in saved.values()}
    if len(lengths) > 1 and set(seeds) - set(saved):
        raise ValueError(
            f"the runs in {out} differ in length: give a new seed its steps or minutes"
        )
    first = next(iter(saved.values()))
    plans = {seed: saved.get(seed) or _with_seed(first, seed, seeds) for seed in seeds}
    for seed, plan in plans.items():  # a bad change is refused before it is saved
        plans[seed] = prepare(plan, resumed=_folder(out, seed).checkpoint.exists()).plan
    with RunFolder(out).claimed():
        _train(out, plans, callback, show)
