"""Groups of runs that should differ only in their seeds, and what is amiss with them."""

import collections
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from potion_env.utils.checks import brief
from potion_env.utils.files import FilePath

from ..specs import seed_folders
from .logs import RunLog

Groups: TypeAlias = FilePath | Sequence[FilePath] | Mapping[str, FilePath | Sequence[FilePath]]

# These do not change what a run learns.
_INCIDENTAL = (
    "seed", "device", "threads", "workers", "scheduler", "rating_games", "final_games",
    "keep_snapshots",
)  # fmt: skip
_INPUTS = "init", "data"  # each seed may have its own, from an earlier stage of the experiment


@dataclasses.dataclass(frozen=True)
class Group:
    name: str
    runs: list[RunLog]  # those that have a snapshot, each only as far as the slowest has got
    unstarted: list[RunLog]
    unfinished: list[RunLog]


def _is_run(folder: Path) -> bool:
    """Either file will do, so that a run which has lost the other is not passed over."""
    return (folder / "settings.json").exists() or (folder / "progress.csv").exists()


def _run_folders(given: Any) -> list[Path]:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"runs are given by their folder, not by {brief(given)}")
    folder = Path(given).expanduser()
    if _is_run(folder):
        return [folder]
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder}")
    inside = sorted(folder.glob("[!.]*"), key=lambda path: (len(path.name), path.name))  # 2, 10
    if groups := [path for path in inside if not _is_run(path) and seed_folders(path)]:
        raise ValueError(f"{folder} holds groups of runs: name each one, such as {groups[0]}")
    if not (runs := [path for path in inside if _is_run(path)]):
        raise FileNotFoundError(f"{folder} is no run folder, and holds none")
    return runs


def _read_group(name: str, given: Any) -> Group:
    folders = given if isinstance(given, list | tuple) else [given]
    paths = {run.resolve(): run for folder in folders for run in _run_folders(folder)}
    runs = [RunLog.read(path) for path in paths.values()]
    started = [run for run in runs if not math.isnan(run.last("steps"))]
    if not started:
        raise ValueError(f"no run of {name} has logged a snapshot yet")
    _require_seeds_of_one_experiment(name, started)
    slowest = min(run.progress for run in started)
    return Group(
        name,
        [run.up_to(slowest) for run in started],
        [run for run in runs if math.isnan(run.last("steps"))],
        [run for run in started if run.progress < 1],
    )


def _named(folders: Sequence[Any]) -> dict[str, Any]:
    """By their own names, or by their paths where those are alike."""
    for folder in folders:
        _run_folders(folder)
    paths = [Path(folder).expanduser().resolve() for folder in folders]
    if len(set(paths)) < len(paths):
        raise ValueError(f"the group {max(paths, key=paths.count).name} is given twice")
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in folders]
    return dict(zip(names, folders, strict=True))


def read_groups(groups: Groups) -> list[Group]:
    if not isinstance(groups, Mapping):
        groups = _named(groups if isinstance(groups, list | tuple) else [groups])
    if not groups:
        raise ValueError("a report needs at least one group of runs")
    found = [_read_group(str(name), given) for name, given in groups.items()]
    _require_comparable([run for group in found for run in group.runs])
    return found


def _differing(dicts: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that all have, with other values. An older run lacks the newer settings."""
    shared = [key for key in dicts[0] if all(key in each for each in dicts)]
    return [key for key in shared if any(each[key] != dicts[0][key] for each in dicts)]


def _differing_rules(runs: Sequence[RunLog]) -> list[str]:
    options = dict.fromkeys(option for run in runs for each in run.rules for option in each)

    def shares(run: RunLog, option: str) -> dict[str, float]:
        """Of the training that each value gets: several sets of rules take turns."""
        counts = collections.Counter(repr(each.get(option)) for each in run.rules)
        return {value: count / len(run.rules) for value, count in counts.items()}

    return _differing([{option: shares(run, option) for option in options} for run in runs])


def _names(runs: Sequence[RunLog]) -> str:
    return ", ".join(run.path.name for run in runs)


def _require_seeds_of_one_experiment(name: str, runs: Sequence[RunLog]) -> None:
    settings = _differing([run.settings for run in runs])
    differing = [key for key in settings if key not in _INCIDENTAL + _INPUTS]
    if differing := differing + _differing_rules(runs):
        raise ValueError(
            f"the runs of {name} differ in {', '.join(differing)}, so they are not seeds of one "
            f"experiment: name each as a group of its own, such as {runs[0].path}"
        )
    seeds = [repr([run.settings.get(key) for key in ("seed", *_INPUTS)]) for run in runs]
    [(seed, times)] = collections.Counter(seeds).most_common(1)
    if times > 1:
        twins = [run for run, own in zip(runs, seeds, strict=True) if own == seed]
        raise ValueError(
            f"{name} has runs that share a seed, and would count twice: {_names(twins)}. "
            "Keep one of them"
        )


def _require_comparable(runs: Sequence[RunLog]) -> None:
    [(path, times)] = collections.Counter(run.path.resolve() for run in runs).most_common(1)
    if times > 1:
        raise ValueError(f"the run {path} is in several groups, which then cannot be compared")
    for run in runs:
        if options := _differing([runs[0].rules[0], run.rules[0]]):
            raise ValueError(
                f"{runs[0].path} and {run.path} were rated on different games, since their first "
                f"rules differ in {', '.join(options)}: report them apart, or let them meet in "
                "`potion arena`"
            )


def _notes_on(group: Group) -> Iterator[str]:
    name, runs = group.name, group.runs
    if len(runs) == 1:
        yield f"{name} has only one seed, too few for any interval across seeds."
    if group.unfinished:
        shares = (f"{run.path.name} at {int(100 * run.progress)}%" for run in group.unfinished)
        yield f"{name} is unfinished, and counts as far as its slowest run: {', '.join(shares)}."
    if group.unstarted:
        yield f"{name} has unfinished runs with no snapshot, left out: {_names(group.unstarted)}."
    if inputs := [key for key in _differing([run.settings for run in runs]) if key in _INPUTS]:
        yield f"The runs of {name} have different settings: {', '.join(inputs)}."


def notes_on(groups: list[Group]) -> list[str]:
    """What a reader should know about the figures."""
    notes = [note for group in groups for note in _notes_on(group)]
    firsts = [group.runs[0] for group in groups]
    if rules := _differing_rules(firsts):
        notes.append(f"The groups were trained on different rules: {', '.join(rules)}.")
    if len({run.budget for run in firsts}) > 1:
        budgets = (
            f"{group.name} {run.budget[0]:,.10g} {run.budget[1]}"
            for group, run in zip(groups, firsts, strict=True)
        )
        notes.append(f"The groups have different budgets: {'; '.join(budgets)}.")
    return notes
