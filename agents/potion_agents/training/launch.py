"""`train` and `resume`: checking what is asked for, before any folder is touched."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from potion_env import Rules
from potion_env.rules import OPTIONS, resolve
from potion_env.utils.checks import brief, flag, keyed
from potion_env.utils.files import FilePath

from ..loading import require_unambiguous
from ..models.weights import MAX_RULES, variant_name
from ..registry import ALGORITHMS
from ..specs import seed_folders, split_settings
from ..user_code import ImportNotAllowed
from .examples import rules_of_data
from .folder import RunFolder
from .request import Request, carry_out, names_network
from .seeds import checked_seeds, resume_seeds, train_seeds
from .settings import Settings, written

_MAY_CHANGE = (
    "minutes", "steps", "device", "threads", "workers", "scheduler", "final_games",
    "keep_snapshots",
)  # fmt: skip


def train(
    out: FilePath,
    settings: Settings | None = None,
    rules: Rules | Sequence[Rules] | None = None,
    *,
    seeds: Iterable[int] | None = None,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = True,
) -> Path:
    """Train an agent, and return the path of its best weights.

    Args:
        out: a new or empty folder for the run.
        settings: by default, five minutes of PPO against `greedy`.
        rules: one set, or several to train on in turn, which for a policy must be of one variant.
            By default the base game for two, or the rules of the `data`.
        seeds: train a run for each, side by side, in `out/seed-1` and so on; and return `out`.
        allow_pickle: whether the opponent may be a Stable-Baselines3 zip, which can run code.
        allow_import: whether the weights of the opponent or of `init` may have the module of their
            own network imported.
        progress: whether to show a progress bar, and to play and print the closing report.
    """
    if not isinstance(settings, Settings | None):
        raise TypeError(f"settings must be a Settings object, not {brief(settings)}")
    settings = settings or Settings()
    if rules is None and settings.data:
        rules = rules_of_data(settings.data)
    rules = [resolve(each, {}) for each in (rules if isinstance(rules, Sequence) else [rules])]
    if not 0 < len(rules) <= MAX_RULES:
        raise ValueError(f"a run trains on 1 to {MAX_RULES} sets of rules, not {len(rules):,}")
    variants = {variant_name(each) for each in rules}
    if len(variants) != 1 and ALGORITHMS[settings.algo].policy:
        raise ValueError(
            f"one agent trains for one variant, not for {' and '.join(sorted(variants))}"
        )
    folder = RunFolder(out)
    folder.require_empty()
    if unused := settings.unused():
        raise ValueError(f"--algo {settings.algo} has no use for {', '.join(unused)}")
    for name in {"opponent", "init"} & {*ALGORITHMS[settings.algo].uses}:
        require_unambiguous(getattr(settings, name) or "")
    allowed = allow_pickle, flag(allow_import, "allow_import")
    request = Request(settings, rules, None, *allowed, progress)
    if seeds is not None:
        train_seeds(folder.path, request, checked_seeds(seeds))
        return folder.path
    carry_out(folder, request, new=True)
    return folder.best


def resume(
    out: FilePath,
    *,
    seeds: Iterable[int] | None = None,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = True,
    **changes: Any,
) -> Path:
    """Continue a run from its checkpoint, and return the path of its best weights.

    Args:
        out: the run's folder. For a folder of seeds it continues them all, and returns `out`.
        seeds: only these of them. Those that are not there yet are added.
        allow_pickle, progress: as for `train`.
        allow_import: also whether the run's own network, reward and starts may be imported. It is
            not needed for those that are given again.
        changes: a new `minutes`, `steps`, `device`, `threads`, `workers`, `scheduler`,
            `final_games` or `keep_snapshots`. Any other setting must be as it was.
    """
    folder, allowed = RunFolder(out), (allow_pickle, flag(allow_import, "allow_import"))
    if not folder.has_settings() and (runs := seed_folders(folder.path)):
        requests = {
            seed: _resumed(RunFolder(run), changes, *allowed, progress)
            for seed, run in runs.items()
        }
        resume_seeds(folder.path, requests, list(runs) if seeds is None else checked_seeds(seeds))
        return folder.path
    request = _resumed(folder, changes, *allowed, progress)
    if seeds is not None:
        raise ValueError(f"{folder.path} is a single run, so it takes no seeds")
    carry_out(folder, request, new=False)
    return folder.best


def _resumed(
    folder: RunFolder,
    changes: dict[str, Any],
    allow_pickle: bool,
    allow_import: bool,
    progress: bool,
) -> Request:
    settings, rules, network = folder.read_settings()
    for name, value in keyed(changes, "resume", [*vars(settings), *OPTIONS]).items():
        if name in OPTIONS:
            same = _repeats(rules, name, value)
        elif name == "starts" and isinstance(value, list | tuple):
            same = folder.has_starts(value)
        else:
            same = name in _MAY_CHANGE or _is_saved(settings, network, name, value)
        if not same:
            raise ValueError(
                f"a resumed run keeps its {name}; it may change {', '.join(_MAY_CHANGE)}"
            )
    code = {"network": network, "reward": settings.reward}
    for name, spec in (
        code if folder.starts.exists() else code | {"starts": settings.starts}
    ).items():
        if isinstance(spec, str) and name not in changes:
            _require_importable(folder, name, spec, allow_import)
    changes = {key: x for key, x in changes.items() if key in (*_MAY_CHANGE, "reward", "starts")}
    if "minutes" in changes or "steps" in changes:
        changes = {"minutes": None, "steps": None} | changes
    settings = dataclasses.replace(settings, **changes)
    return Request(settings, rules, network, allow_pickle, allow_import, progress)


def _repeats(rules: list[Rules], option: str, given: Any) -> bool:
    """Whether an option is given as the run already has it."""
    values = given if option in ("players", "skills") and isinstance(given, list) else [given]
    again = [dataclasses.replace(rules[0], **{option: value}) for value in values]
    return {getattr(each, option) for each in again} == {getattr(each, option) for each in rules}


def _is_saved(settings: Settings, network: str | None, name: str, given: Any) -> bool:
    """The same for a setting."""
    if name == "network":
        given = written(given)
        return network is not None and isinstance(given, str) and names_network(given, network)
    if name in ("init", "starts", "data"):  # these take paths
        given = getattr(dataclasses.replace(settings, **{name: given}), name)
    return bool(written(given) == getattr(settings, name))


def _require_importable(folder: RunFolder, setting: str, spec: str, allow_import: bool) -> None:
    if spec.startswith("<"):
        raise ValueError(
            f"the run's {setting}, {spec}, cannot be imported: "
            f"give it again, as in resume(out, {setting}=...)"
        )
    name = split_settings(spec)[0]
    if ":" in name and not allow_import:
        raise ImportNotAllowed(folder.path, f"the {setting} {brief(name)}")
