"""One run from top to bottom: set it up, call its algorithm, and write its last snapshot."""

import contextlib
import dataclasses
import functools
import random
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn
from tqdm import tqdm

from potion_env import GameBatch
from potion_env.torch.devices import usable_device

from ..arena.entrant import Entrant, enter_one
from ..arena.running import require_room
from ..generators import keeping_global_generators
from ..loading import also_valid, versioned
from ..models.weights import Weights, digest_of
from ..registry import NETWORKS, VALUE_NETWORKS
from ..specs import split_settings
from . import model
from .checks import Trial
from .examples import digest_of_data
from .folder import Checkpoint, RunFolder
from .gpu.forward import speed_up
from .gpu.memory import advising
from .plan import Plan
from .run import Run, Stop
from .settings import unused, written
from .side_by_side import BAR
from .snapshots import Callback, Snapshots


@dataclasses.dataclass
class Prepared:
    """A plan with all that it reads, checked against what it was launched with."""

    plan: Plan
    init: Weights | None
    opponents: dict[str, Entrant]


def _opponents(plan: Plan) -> dict[str, Entrant]:
    """Loaded once, so that the learner is also rated against the agent that it trains with."""
    if (name := plan.values["opponent"]) in ("self", "league"):
        return {}
    if versioned(split_settings(name)[0]):  # a bare name keeps the version that it had at launch
        return {name: Entrant.built_in(plan.inputs.get("the opponent", name))}
    with also_valid("self", "league"):
        return {name: enter_one(name, plan.allow_pickle, plan.allow_import, plan.code)}


def prepare(plan: Plan, resumed: bool = False) -> Prepared:
    usable_device(plan.settings.device)
    for each in plan.rules:
        require_room(each, max(plan.settings.rating_games, plan.settings.final_games))
    if isinstance(given := plan.values["network"], type):
        plan.code.objects[split_settings(plan.network or written(given))[0]] = given
    with keeping_global_generators():
        init = None if resumed else model.initial_weights(plan)
        plan = dataclasses.replace(plan, network=plan.network or model.choose_network(plan, init))
        opponents = _opponents(plan)
        for setting in ("reward", "starts"):
            plan.part(setting)
        if (name := split_settings(str(plan.network))[0]) not in (*NETWORKS, *VALUE_NETWORKS):
            plan.code.find(name)
    inputs = {f"the file {name}": digest for name, digest in plan.code.data.items()}
    inputs |= {"the opponent": opponents[plan.values["opponent"]].identity} if opponents else {}
    inputs |= {"--init": digest_of(init.tensors)[:16]} if init else {}
    inputs |= {"--data": digest_of_data(plan.settings.data)} if plan.settings.data else {}
    return Prepared(plan.holding(inputs), init, opponents)


def _seed(*entropy: int) -> None:
    seed = int(np.random.default_rng(entropy).integers(2**32))
    for function in (torch.manual_seed, random.seed, np.random.seed):
        function(seed)


@dataclasses.dataclass
class Session:
    folder: RunFolder
    plan: Plan
    callback: Callback | None = None
    show: bool = False  # a progress bar
    report: bool = False  # whether to play the closing report
    new: bool = False  # its folder is then written at the first `log`, so that a fault leaves none
    trial: bool = False  # whether to stop there instead
    one_process: bool = False
    _bar: Any = None  # from the first `log` on

    def train(self) -> str:
        """Returns the closing report. `plan` then has all that the run has worked out."""
        with contextlib.ExitStack() as stack:
            self._stack = stack
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            stack.enter_context(threadpool_limits(1, "blas"))
            stack.enter_context(keeping_global_generators())
            torch.set_num_threads(self.plan.settings.threads)
            if not self.new:
                stack.enter_context(self.folder.claimed())
            stack.enter_context(advising("this run", "lower --batch-size, or else --envs"))
            snapshots, run = self._open(stack)
            if run.progress < 1:
                self._learn(run, snapshots)
            elif not self.one_process:
                self.folder.write_plan(self.plan)
            if self._bar:
                self._bar.close()
            if self.trial or not self.report:
                return ""
            step = snapshots.saved.rows[-1]["steps"]
            stopped = f"The callback stopped the run at step {step:,}; --resume goes on.\n"
            return stopped * snapshots.stopped + snapshots.report()

    def _open(self, stack: contextlib.ExitStack) -> tuple[Snapshots, Run]:
        saved = Checkpoint() if self.new else self.folder.read_checkpoint(self.plan.settings)
        prepared = prepare(self.plan, resumed=bool(saved.rows))
        plan, settings = prepared.plan, prepared.plan.settings
        self.plan, steps = plan, int(saved.rows[-1]["steps"]) if saved.rows else 0
        stack.enter_context(plan.code.in_use())
        own_stack = None if self.one_process else stack
        snapshots = Snapshots(
            self.folder, plan, saved, prepared.opponents, self.callback, own_stack
        )
        if settings.workers or settings.scheduler or plan.on_gpu:  # a GPU leaves the cores idle
            snapshots.all_workers()
        if saved.rows:  # the run may have stopped before it could do these
            self.folder.write_logs(saved.rows)
        if not self.new:
            self.folder.drop_snapshots_after(steps)

        _seed(settings.seed)
        network, snapshots.trial = self._network(prepared.init)
        _seed(settings.seed, steps, 1)
        return snapshots, Run(snapshots, network, prepared.init, self._on_log)

    def _network(self, init: Weights | None) -> tuple[nn.Module, Trial | None]:
        """With the trial that its snapshots must pass again, if it is the user's."""
        plan, device = self.plan, usable_device(self.plan.settings.device)
        build = functools.partial(model.build, str(plan.network), plan.rules, plan.code)
        network = build(init).to(device)
        if plan.network in VALUE_NETWORKS:
            return network, None
        task = {"reward": plan.part("reward") or "win", "starts": plan.part("starts")}
        is_users = split_settings(str(plan.network))[0] not in NETWORKS
        for rules in {each.players: each for each in plan.rules}.values():
            trial = Trial(GameBatch(4, rules, seed=0, **task), build, device)
            if is_users:
                trial.check(network)
        if plan.on_gpu:
            speed_up(network, trial)
        return network, trial if is_users else None

    def _learn(self, run: Run, snapshots: Snapshots) -> None:
        (algorithm, self._used), name = self.plan.algorithm(), written(self.plan.settings.algo)
        try:
            algorithm(run)
            if self._bar is None:
                raise ValueError(f"{name} returned without a call of run.log(steps)")
        except Stop as stop:
            if stop.args:  # the user's code is not at fault, so its traceback is left out
                raise ValueError(*stop.args) from None
        if not (self.trial or snapshots.stopped):
            if run.steps > snapshots.last_steps:
                run._take_snapshot()
            snapshots.write(wait=True)

    def _on_log(self, run: Run, figures: dict[str, float]) -> None:
        if self._bar is None:
            self._begin(run)
        self.folder.plot(run.steps, figures)
        speed = run.steps / max(run._seconds, 1e-9)
        status = f"{run.steps:,} steps at {speed:,.0f}/s{run._snapshots.status()}"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(run.progress - self._bar.n)

    def _begin(self, run: Run) -> None:
        """The algorithm has made one update, so it works, and has shown which settings it uses."""
        plan, used = self.plan, [*self._used, *run._noted.used()]
        if self.new and (names := unused(plan.settings, used)):
            raise Stop(
                f"--algo {written(plan.settings.algo)} has no use for {', '.join(names)}: "
                "it has no such parameter, and does not read run.settings for it before it logs"
            )
        if self.new:
            self.plan = plan.changed(**{x: plan.values[x] for x in (*used, "snapshot_steps")})
            if self.trial:
                raise Stop
            self._stack.enter_context(self.folder.claimed())
            self.folder.require_empty()  # again: another run may have come and gone since
        if not self.one_process:
            self.folder.write_plan(self.plan)
        self._stack.enter_context(self.folder.plotting(run._snapshots.last_steps))
        self._bar = tqdm(total=1.0, bar_format=BAR, disable=not self.show, mininterval=2)
        self._stack.callback(self._bar.close)
