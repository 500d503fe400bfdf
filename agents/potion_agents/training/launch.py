"""`train` and `resume`: checking all that a run needs, before its folder is touched."""

import contextlib
import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from potion_env import Rules
from potion_env.rules import OPTIONS, resolve
from potion_env.utils.checks import brief, choice, flag, keyed
from potion_env.utils.files import FilePath

from ..arena.running import require_room
from ..arena.workers import open_workers
from ..generators import keeping_global_generators
from ..loading import load_weights
from ..models.torch_modules import in_full
from ..models.weights import MAX_RULES, Weights, variant_name
from ..registry import ALGORITHMS, NETWORKS, VALUE_NETWORKS, find
from ..specs import split_import, split_settings
from ..user_code import ImportNotAllowed
from .background import Background
from .examples import rules_of_data
from .folder import RunFolder
from .learner import Setup, check_learner
from .model import network_of
from .run import Run
from .settings import Settings, with_defaults, written
from .task import Task

_MAY_CHANGE = ("minutes", "steps", "device", "threads", "workers", "scheduler", "final_games")


@dataclasses.dataclass(frozen=True)
class _Request:
    settings: Settings
    rules: list[Rules]
    network: str | None  # in full; None until a new run has worked it out
    allow_pickle: bool
    allow_import: bool
    progress: bool


def train(
    out: FilePath,
    settings: Settings | None = None,
    rules: Rules | Sequence[Rules] | None = None,
    *,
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
        warnings.warn(f"--algo {settings.algo} has no use for {', '.join(unused)}", stacklevel=2)
    allowed = allow_pickle, flag(allow_import, "allow_import")
    return _launch(folder, _Request(settings, rules, None, *allowed, progress), new=True)


def resume(
    out: FilePath,
    *,
    allow_pickle: bool = False,
    allow_import: bool = False,
    progress: bool = True,
    **changes: Any,
) -> Path:
    """Continue a run from its checkpoint, and return the path of its best weights.

    Args:
        out: the run's folder.
        allow_pickle, progress: as for `train`.
        allow_import: also whether the run's own network, reward and starts may be imported. It is
            not needed for those that are given again.
        changes: a new `minutes`, `steps`, `device`, `threads`, `workers`, `scheduler` or
            `final_games`. Any other setting must be as it was.
    """
    folder = RunFolder(out)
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
            _require_importable(folder, name, spec, flag(allow_import, "allow_import"))
    changes = {key: x for key, x in changes.items() if key in (*_MAY_CHANGE, "reward", "starts")}
    if "minutes" in changes or "steps" in changes:
        changes = {"minutes": None, "steps": None} | changes
    settings = dataclasses.replace(settings, **changes)
    request = _Request(settings, rules, network, allow_pickle, allow_import, progress)
    return _launch(folder, request, new=False)


def _repeats(rules: list[Rules], option: str, given: Any) -> bool:
    """Whether an option is given as the run already has it."""
    values = given if option in ("players", "skills") and isinstance(given, list) else [given]
    again = [dataclasses.replace(rules[0], **{option: value}) for value in values]
    return {getattr(each, option) for each in again} == {getattr(each, option) for each in rules}


def _is_saved(settings: Settings, network: str | None, name: str, given: Any) -> bool:
    """The same for a setting."""
    if name == "network":
        given = written(given)
        return network is not None and isinstance(given, str) and _names_network(given, network)
    if name in ("init", "starts", "data"):  # these take paths
        given = getattr(dataclasses.replace(settings, **{name: given}), name)
    return bool(written(given) == getattr(settings, name))


def _names_network(given: str, network: str) -> bool:
    """Whether it is the same class, and any settings that are given are the network's."""
    (name, settings), (own_name, own) = split_settings(given), split_settings(network)
    same = (split_import(name) or name) == (split_import(own_name) or own_name)
    return same and own | settings == own


def _require_importable(folder: RunFolder, setting: str, spec: str, allow_import: bool) -> None:
    if spec.startswith("<"):
        raise ValueError(
            f"the run's {setting}, {spec}, cannot be imported: "
            f"give it again, as in resume(out, {setting}=...)"
        )
    name = split_settings(spec)[0]
    if ":" in name and not allow_import:
        raise ImportNotAllowed(folder.path, f"the {setting} {brief(name)}")


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device {device!r} cannot be used: {str(error).splitlines()[0]}"
        ) from None


def _network_in(weights: Weights, settings: Settings) -> str:
    return network_of(weights) if ALGORITHMS[settings.algo].policy else weights.architecture


def _initial_weights(request: _Request) -> Weights | None:
    settings, variant = request.settings, variant_name(request.rules[0])
    if settings.init is None:
        return None
    # What the user has named is theirs to import.
    given = request.network or written(settings.network)
    weights = load_weights(settings.init, allow_import=request.allow_import or bool(given))
    if not ALGORITHMS[settings.algo].policy:
        if weights.architecture not in VALUE_NETWORKS:
            raise ValueError(f"{weights.source} holds a policy, not a value network")
    elif (trained_for := variant_name(weights.trained_on[0])) != variant:
        raise ValueError(f"{weights.source} was trained for {trained_for}, not for {variant}")
    own = _network_in(weights, settings)
    if given and not _names_network(given, own):
        raise ValueError(f"{weights.source} holds the network {own}, not {given}")
    return weights


def _network(request: _Request, init: Weights | None) -> str | None:
    if request.network or "network" not in ALGORITHMS[request.settings.algo].uses:
        return request.network
    if init:
        return _network_in(init, request.settings)
    given = written(request.settings.network)
    if not ALGORITHMS[request.settings.algo].policy:
        return choice(given or VALUE_NETWORKS[0], "the network of --algo value", VALUE_NETWORKS)
    return in_full(given or next(iter(NETWORKS)))


def _launch(folder: RunFolder, request: _Request, new: bool) -> Path:
    settings, rules = request.settings, request.rules
    _check_device(settings.device)
    for each in rules:
        require_room(each, max(settings.rating_games, settings.final_games))
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(threadpool_limits(1, "blas"))
        stack.enter_context(keeping_global_generators())
        torch.set_num_threads(settings.threads)
        init = None if folder.checkpoint.exists() else _initial_weights(request)
        network = _network(request, init)
        starts = str(folder.starts) if folder.starts.exists() else settings.starts
        task, filled = Task.of(settings.reward, starts), with_defaults(settings)
        workers = stack.enter_context(open_workers(None, filled.workers, filled.scheduler))
        allowed = request.allow_pickle, request.allow_import
        setup = Setup(filled, rules, workers, *allowed, network, init, task)
        torch.manual_seed(settings.seed)
        learner = find(ALGORITHMS[settings.algo].code)(setup)
        run = Run(folder, setup, learner, Background(workers, stack))
        if new:
            # Before the lock, so that a bad start or a faulty learner leaves no folder.
            run.start()
            check_learner(learner)
        stack.enter_context(folder.claimed())
        if new:
            folder.require_empty()  # again: another run may have come and gone since
            if isinstance(task.starts, list):
                folder.write_starts(task.starts)
        else:
            run.restore()
            run.start()
        folder.write_settings(settings, rules, network)
        run.learn(request.progress)
        if request.progress:
            print(run.report())
    return folder.best
