"""`train` and `resume`: working out the plan, before any folder is touched."""

import dataclasses
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from potion_env import Rules
from potion_env.rules import OPTIONS, resolve
from potion_env.utils.checks import brief, flag, keyed
from potion_env.utils.files import FilePath

from ..loading import require_unambiguous
from ..models.weights import MAX_RULES
from ..specs import seed_folders, split_import, split_settings
from ..user_code.code import FOLDER, Code
from ..user_code.names import ImportNotAllowed, with_settings
from ..user_code.parcel import Parcel
from .examples import rules_of_data
from .folder import RunFolder, as_positions
from .model import names_network
from .plan import Plan
from .run import share_done
from .seeds import checked_seeds, resume_seeds, train_seeds
from .session import Session, prepare
from .settings import CODE, FIELDS, Settings, written
from .snapshots import Callback

_LENGTH = "minutes", "steps"
_FREE = "device", "threads", "workers", "scheduler", "final_games", "keep_snapshots"
_SIZES = "envs", "batch_size"  # what suits one GPU may not fit on another, or on a CPU
_ONE_SEED = """\
The intervals cover the luck of the deals, not of the training seed, which can be far larger.
To compare settings, train several --seeds and use `potion report`."""


def train(
    out: FilePath,
    settings: Settings | None = None,
    rules: Rules | Sequence[Rules] | None = None,
    *,
    seeds: Iterable[int] | None = None,
    callback: Callback | str | None = None,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = True,
) -> Path:
    """Train an agent, and return the path of its best weights.

    Snapshots are rated while training goes on. The callback gets a row once its ratings are in, so
    stopping drops what was trained since. Each seed's process has its own copy of the callback.
    `resume` needs it again, as it does any function that cannot be imported.

    Args:
        out: a new or empty folder for the run. If it holds this very run, with the same settings
            and all code given by name and unchanged, that goes on.
        settings: by default, five minutes of PPO in self-play.
        rules: one set, or several to train on in turn. Only some networks can mix variants.
            By default the base game for two, or the rules of the `data`.
        seeds: train a run for each, side by side, in `out/seed-1` and so on; and return `out`.
        callback: a function, or "module:function". It is given each row of `progress.csv` as a
            dict, and stops the run there by returning true.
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
    if seeds is not None and settings.seed != 0:
        raise ValueError("give a seed or seeds, not both")
    seeds, folder = None if seeds is None else checked_seeds(seeds), RunFolder(out)
    allowed = {"allow_pickle": allow_pickle, "allow_import": flag(allow_import, "allow_import")}
    plan, hook = Plan.new(settings, rules, **allowed), _callback(callback)

    runs = {settings.seed: folder.path} if folder.has_settings() else seed_folders(folder.path)
    if runs and (seeds is None) == folder.has_settings():
        plans = {
            seed: _repeated(RunFolder(run), plan.changed(seed=seed)) for seed, run in runs.items()
        }
        return _go_on(folder, plans, seeds, hook, progress)
    folder.require_empty()
    for name in (settings.opponent, settings.init):
        require_unambiguous(name or "")
    if seeds is not None:
        train_seeds(folder.path, plan, seeds, hook, progress)
        return folder.path
    return _alone(Session(folder, plan, hook.open(), progress, progress, new=True))


def resume(
    out: FilePath,
    *,
    seeds: Iterable[int] | None = None,
    callback: Callback | str | None = None,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = True,
    **changes: Any,
) -> Path:
    """Continue a run from its checkpoint, and return the path of its best weights.

    A new `minutes` or `steps` is the new total, and schedules follow the share of it that is done.
    A total below what is done is refused.

    Args:
        out: the run's folder. For a folder of seeds it continues them all, and returns `out`.
        seeds: only these of them. Those that are not there yet are added.
        callback, allow_pickle, progress: as for `train`.
        allow_import: also whether the run's copy of your code may be imported. It is not needed
            if you name that code again, and your files are as they were.
        changes: a new `minutes`, `steps`, `device`, `threads`, `workers`, `scheduler`,
            `final_games` or `keep_snapshots`; and on, to or from a GPU, `envs` or `batch_size`.
            Any other setting must be as it was.
    """
    folder, keys = RunFolder(out), [*FIELDS, *OPTIONS]
    allowed = {"allow_pickle": allow_pickle, "allow_import": flag(allow_import, "allow_import")}
    seeds, changes = None if seeds is None else checked_seeds(seeds), keyed(changes, "resume", keys)
    runs = {} if folder.has_settings() else seed_folders(folder.path)
    plans = {
        seed: _resumed(RunFolder(run), changes, allowed)
        for seed, run in (runs or {0: folder.path}).items()
    }
    if seeds is not None and not runs:
        raise ValueError(f"{folder.path} is a single run, so it takes no seeds")
    return _go_on(folder, plans, seeds, _callback(callback), progress)


def _callback(given: Any) -> Parcel:
    """With code of its own, since it is no part of the run."""
    if isinstance(given, str) and split_import((named := split_settings(given))[0]):
        code = Code()
        return Parcel(with_settings(code.find(named[0]), *named), code)
    if not (given is None or callable(given)):
        raise ValueError(f"callback must be a function, or module:function, not {brief(given)}")
    return Parcel(given, Code.in_memory() if given else Code())


def _alone(session: Session) -> Path:
    if report := session.train():
        print(_ONE_SEED, report, sep="\n")
    return session.folder.best


def _go_on(
    folder: RunFolder, plans: dict[int, Plan], seeds: Any, hook: Parcel, progress: bool
) -> Path:
    if folder.has_settings():
        return _alone(Session(folder, next(iter(plans.values())), hook.open(), progress, progress))
    resume_seeds(folder.path, plans, seeds, hook, progress)
    return folder.path


def _repeated(folder: RunFolder, plan: Plan) -> Plan:
    """The saved plan of a run, if `plan` is the very same, as when a scheduler repeats a job."""
    saved, given = folder.read_plan(), vars(plan.settings)
    # What an object closes over may differ unseen, so it takes `resume` to vouch for one.
    differing = [name for name in CODE if callable(given[name])]
    differing += ["rules"] * (saved.rules != plan.rules)
    differing += ["starts"] * (saved.listed_starts != as_positions(plan.listed_starts))
    for name in FIELDS:
        old, new = getattr(saved.settings, name), plan.values[name]
        if name not in (*_FREE, "network") and written(new) != old:
            differing += [name] * (old is not None or given[name] is not None)
    if not differing:
        now = prepare(plan).plan
        differing += ["network"] * (now.network != saved.network)
        differing += ["code"] * (now.code.digest() != saved.code.digest())
        differing += [name for name, old in saved.inputs.items() if now.inputs.get(name) != old]
    if differing:
        raise FileExistsError(
            f"{folder.path} holds a run that may differ in {', '.join(dict.fromkeys(differing))}: "
            "to train with the change, choose another --out. To continue it as it was, pass "
            f"--resume{' --allow-import' * ('code' in differing)}"
        )
    saved = dataclasses.replace(now, settings=saved.settings, seeds=saved.seeds)
    return saved.changed(**{name: given[name] for name in _FREE})


def _resumed(folder: RunFolder, changes: dict[str, Any], allowed: dict[str, Any]) -> Plan:
    saved = dataclasses.replace(folder.read_plan(), **allowed)
    settings = {name: value for name, value in changes.items() if name in FIELDS}
    if settings.keys() & {*_LENGTH}:
        settings = dict.fromkeys(_LENGTH) | settings
    given = dataclasses.replace(saved.settings, **settings)
    through_algo = [key for key, value in vars(given).items() if value != vars(saved.settings)[key]]
    free = [*_LENGTH, *_FREE]
    if {saved.settings.device, given.device} != {"cpu"}:
        free += [name for name in _SIZES if getattr(saved.settings, name) is not None]
    for name in (*changes, *through_algo):
        if name not in free and not _is_saved(saved, name, given, changes):
            raise ValueError(f"a resumed run keeps its {name}; it may change {', '.join(free)}")
    _require_importable(folder, saved, changes)
    objects = [name for name in CODE if callable(getattr(given, name))]
    plan = saved.changed(**{name: getattr(given, name) for name in (*free, *objects)})
    plan.require_same_objects()
    _explain_new_length(folder, saved.settings, plan.settings)
    return plan


def _is_saved(plan: Plan, name: str, given: Settings, changes: dict[str, Any]) -> bool:
    """Whether an option or a setting is given as the run already has it."""
    if name in OPTIONS:
        several = name in ("players", "skills") and isinstance(changes[name], list)
        values = changes[name] if several else [changes[name]]
        again = [dataclasses.replace(plan.rules[0], **{name: value}) for value in values]
        return {getattr(each, name) for each in again} == {getattr(x, name) for x in plan.rules}
    value = getattr(given, name)
    if name == "network":
        return names_network(written(value) or "", str(plan.network))
    if name == "starts" and isinstance(value, list | tuple):
        return bool(as_positions(value) == plan.listed_starts)
    return bool(written(value) == getattr(plan.settings, name))


def _require_importable(folder: RunFolder, plan: Plan, changes: dict[str, Any]) -> None:
    """A folder may be a stranger's. What the user names again is theirs, as their files have it."""
    named = {name: getattr(plan.settings, name) for name in CODE} | {"network": plan.network}
    if plan.listed_starts is not None:
        del named["starts"]
    for setting, spec in named.items():
        if not isinstance(spec, str) or setting in changes:
            continue
        if spec.startswith("<"):
            raise ValueError(
                f"the run's {setting}, {spec}, cannot be imported: "
                f"give it again, as in resume(out, {setting}=...)"
            )
        if split_import(name := split_settings(spec)[0]) and not plan.allow_import:
            raise ImportNotAllowed(folder.path, f"the {setting} {brief(name)}")
    if edited := plan.code.edited():
        copy = folder.path / FOLDER
        if not plan.allow_import:
            raise ImportNotAllowed(
                folder.path, f"its copy of {edited[0]}, which differs from yours"
            )
        here = f"what is changed or missing here: {', '.join(edited)}"
        print(f"The run keeps to its copy in {copy}, with {here}.", file=sys.stderr)


def _explain_new_length(folder: RunFolder, old: Settings, new: Settings) -> None:
    rows = (
        folder.read_checkpoint(old).rows
        if (old.steps, old.minutes) != (new.steps, new.minutes)
        else []
    )
    if not rows:
        return
    steps, seconds = rows[-1]["steps"], rows[-1]["seconds"]
    before, after = (share_done(each, steps, seconds) for each in (old, new))
    if after > max(1, before):
        raise ValueError(
            f"{folder.path} has already trained for {steps:,} steps and {seconds / 60:.2g} "
            "minutes, so it cannot be made shorter: to play an earlier snapshot, name RUN@STEP"
        )
    print(
        f"{folder.path} was {min(before, 1):.0%} done, and is now {min(after, 1):.0%} done. A "
        f"learning rate that falls over the run jumps {'back up' if after < before else 'down'} to "
        f"its value at {min(after, 1):.0%}.",
        file=sys.stderr,
    )
