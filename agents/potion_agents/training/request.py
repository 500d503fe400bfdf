"""Carrying out one run: building its learner, and only then touching its folder."""

import contextlib
import dataclasses
from collections.abc import Iterator

import torch
from threadpoolctl import threadpool_limits

from potion_env import Rules
from potion_env.utils.checks import choice

from ..arena.running import require_room
from ..arena.workers import open_workers
from ..generators import keeping_global_generators
from ..loading import load_weights
from ..models.torch_modules import in_full
from ..models.weights import Weights, variant_name
from ..registry import ALGORITHMS, NETWORKS, VALUE_NETWORKS, find
from ..specs import split_import, split_settings
from .background import Background
from .folder import RunFolder
from .learner import Setup, check_learner
from .model import network_of
from .run import Run
from .settings import Settings, with_defaults, written
from .task import Task

_ONE_SEED = """\
The intervals cover the luck of the deals, not of the training seed, which can be far larger.
To compare settings, train several --seeds and use `potion report`."""


@dataclasses.dataclass(frozen=True)
class Request:
    settings: Settings
    rules: list[Rules]
    network: str | None  # in full; None until a new run has worked it out
    allow_pickle: bool
    allow_import: bool
    progress: bool


def names_network(given: str, network: str) -> bool:
    """Whether it is the same class, and any settings that are given are the network's."""
    (name, settings), (own_name, own) = split_settings(given), split_settings(network)
    same = (split_import(name) or name) == (split_import(own_name) or own_name)
    return same and own | settings == own


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device {device!r} cannot be used: {str(error).splitlines()[0]}"
        ) from None


def _network_in(weights: Weights, settings: Settings) -> str:
    return network_of(weights) if ALGORITHMS[settings.algo].policy else weights.architecture


def _initial_weights(request: Request) -> Weights | None:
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
    if given and not names_network(given, own):
        raise ValueError(f"{weights.source} holds the network {own}, not {given}")
    return weights


def _network(request: Request, init: Weights | None) -> str | None:
    if request.network or "network" not in ALGORITHMS[request.settings.algo].uses:
        return request.network
    if init:
        return _network_in(init, request.settings)
    given = written(request.settings.network)
    if not ALGORITHMS[request.settings.algo].policy:
        return choice(given or VALUE_NETWORKS[0], "the network of --algo value", VALUE_NETWORKS)
    return in_full(given or next(iter(NETWORKS)))


@contextlib.contextmanager
def opened(folder: RunFolder, request: Request, one_process: bool = False) -> Iterator[Run]:
    """A run that is ready to start or to be restored. Nothing has been written."""
    settings, rules = request.settings, request.rules
    _check_device(settings.device)
    for each in rules:
        require_room(each, max(settings.rating_games, settings.final_games))
    if one_process:
        settings = dataclasses.replace(settings, workers=1, scheduler=None)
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
        yield Run(folder, setup, learner, Background(workers, None if one_process else stack))


def start(run: Run) -> None:
    """From the beginning. A bad start or a faulty learner shows here."""
    run.start()
    check_learner(run.learner)


def go_on(run: Run) -> None:
    """From its checkpoint, if it has got that far."""
    if run.folder.checkpoint.exists():
        run.restore()
        run.start()
    else:
        start(run)


def carry_out(folder: RunFolder, request: Request, new: bool) -> None:
    with contextlib.ExitStack() as stack:
        run = stack.enter_context(opened(folder, request))
        if new:
            start(run)  # before the lock, so that a failure leaves no folder
        stack.enter_context(folder.claimed())
        if new:
            folder.require_empty()  # again: another run may have come and gone since
            if isinstance(run.setup.task.starts, list):
                folder.write_starts(run.setup.task.starts)
        else:
            go_on(run)
        folder.write_settings(request.settings, request.rules, run.setup.network)
        run.learn(request.progress)
        if request.progress:
            print(_ONE_SEED, run.report(), sep="\n")
