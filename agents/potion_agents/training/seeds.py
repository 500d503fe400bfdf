"""A folder with a run for each seed. Each is an ordinary run folder, and the whole has no file."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import loky

from potion_env.tasks import read_starts
from potion_env.utils.checks import brief, whole
from potion_env.utils.memory import processes_that_fit, require_memory

from ..experiments.report import report
from ..specs import seed_folders, split_import, split_settings
from ..user_code import adopt, defined_by_script
from .folder import RunFolder
from .request import Request, go_on, opened, start
from .side_by_side import run_side_by_side

MAX_SEEDS = 1000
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


def _with_seed(request: Request, seed: int) -> Request:
    return dataclasses.replace(request, settings=dataclasses.replace(request.settings, seed=seed))


def _at_once(request: Request, runs: int) -> int:
    settings = request.settings
    if settings.scheduler is not None:
        return settings.workers or runs
    usual = processes_that_fit(_RUN_BYTES, max(1, loky.cpu_count() // settings.threads))
    count = min(runs, settings.workers or usual)
    require_memory(_RUN_BYTES, f"{count:,} runs at once", "lower --workers", count)
    return count


def _write(folder: RunFolder, request: Request, starts: Any = None) -> None:
    """All the folders are made first, so that resuming finds the seeds that never began."""
    with folder.claimed():
        if isinstance(starts, list):
            folder.write_starts(starts)
        folder.write_settings(request.settings, request.rules, request.network)


def _job(folder: RunFolder, request: Request, defined: dict[tuple[str, str], Any]) -> str:
    adopt(defined)
    with opened(folder, request, one_process=True) as run, folder.claimed():
        go_on(run)
        run.learn(show=False)
        return run.report() if request.progress else ""


def _run(out: Path, requests: dict[int, Request], at_once: int) -> None:
    first = next(iter(requests.values()))
    specs = first.network, first.settings.opponent, first.settings.reward, first.settings.starts
    imports = (split_import(split_settings(spec)[0]) for spec in specs if isinstance(spec, str))
    defined = defined_by_script(filter(None, imports))
    folders = {seed: _folder(out, seed) for seed in requests}
    jobs = {
        folders[seed].path: functools.partial(_job, folders[seed], request, defined)
        for seed, request in requests.items()
    }
    closing_reports = run_side_by_side(jobs, at_once, first.settings.scheduler, first.progress)
    if first.progress:
        try:
            across = str(report({out.resolve().name: list(seed_folders(out).values())}))
        except ValueError as error:  # only some were extended, say; the runs have not failed
            across = f"No figures: {error}."
        print(*closing_reports, "Across the seeds, on the rating deals:", across, sep="\n\n")


def train_seeds(out: Path, request: Request, seeds: list[int]) -> None:
    if request.settings.seed != 0:
        raise ValueError("give a seed or seeds, not both")
    at_once, whole_folder = _at_once(request, len(seeds)), RunFolder(out)
    with opened(whole_folder, request, one_process=True) as trial:
        start(trial)  # so that a failure leaves no folder
    request = dataclasses.replace(request, network=trial.setup.network)
    requests = {seed: _with_seed(request, seed) for seed in seeds}
    with whole_folder.claimed():
        whole_folder.require_empty()  # again: another run may have come and gone since
        for seed, own in requests.items():
            _write(_folder(out, seed), own, trial.setup.task.starts)
        _run(out, requests, at_once)


def resume_seeds(out: Path, saved: dict[int, Request], seeds: list[int]) -> None:
    """A seed that is not among the saved ones is added, with the settings of the first of those."""
    model_seed, model = next(iter(saved.items()))
    lengths = {(each.settings.steps, each.settings.minutes) for each in saved.values()}
    if len(lengths) > 1 and set(seeds) - set(saved):
        raise ValueError(
            f"the runs in {out} differ in length: give a new seed its steps or minutes"
        )
    requests = {seed: saved.get(seed) or _with_seed(model, seed) for seed in seeds}
    at_once, starts = _at_once(model, len(seeds)), _folder(out, model_seed).starts
    with opened(_folder(out, model_seed), model, one_process=True):
        pass  # a bad change is refused before it is saved
    with RunFolder(out).claimed():
        for seed in set(seeds) - set(saved):
            _folder(out, seed).require_empty()
        for seed, own in requests.items():
            is_new = seed not in saved and starts.exists()
            _write(_folder(out, seed), own, read_starts(starts) if is_new else None)
        _run(out, requests, at_once)
