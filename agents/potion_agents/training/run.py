"""`Run`: what an algorithm is given."""

import collections
import dataclasses
import itertools
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from potion_env import Agent, Rules
from potion_env.engine.api import seconds_compiling
from potion_env.torch import TensorBatch
from potion_env.utils.checks import brief, whole

from ..arena.workers import Workers
from ..experiments.logs import is_runs_own
from ..generators import keeping_global_generators
from ..loading import maker_from_weights
from ..models.policy import Policy
from ..models.weights import Search, Weights
from . import kept, model
from .collector import WIN_WEIGHT, Collector
from .gpu.memory import advising, require_memory_on
from .live import LivePolicy
from .opponents import SELF_PLAY, Pool
from .rollout import Outputs, Rollout, evaluate
from .settings import FIELDS, Settings
from .snapshots import ANCHORS, Snapshots

T = TypeVar("T")

_GAME_BYTES = 30_000  # of a game in play, with its row in a pass of the network


class Stop(BaseException):
    """Ends an algorithm from within `log`, past any `except Exception`. A message is a refusal."""


class _NotedSettings(Settings):
    """Notes which are read, so that a run can refuse those that would have no effect."""

    def __init__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, _read=collections.Counter())

    def __getattribute__(self, name: str) -> Any:
        if name in FIELDS:
            vars(self)["_read"][name] += 1
        return super().__getattribute__(name)

    def used(self) -> list[str]:
        """Reading them all, as to print them, uses none."""
        times = {name: vars(self)["_read"][name] for name in FIELDS}
        return [name for name in FIELDS if times[name] > min(times.values())]


class InTurn:
    """A `Collector` for each of a run's sets of rules. Its games wait while others have a turn."""

    def __init__(self, make: Callable[[Rules], Collector], rules: list[Rules]) -> None:
        self._collectors = {each: make(each) for each in dict.fromkeys(rules)}
        self._turns, self.last = itertools.cycle(rules), self._collectors[rules[0]]

    def collect(self, steps: int) -> Rollout:
        self.last = self._collectors[next(self._turns)]
        return self.last.collect(steps)


class Run:
    """What an algorithm is given. It snapshots, rates, saves and calls back within `log`.

    The folder is made at the first `log`, so a fault before it leaves none. With several seeds, the
    algorithm is first called once more, up to that `log`, as a trial. The last snapshot is taken
    when it returns; if it never asks `is_done`, the last `log` ends it.

    Attributes:
        settings: all the `Settings`, with the defaults filled in.
        rules, all_rules: the rules with most players; and all that the run is to train on in turn.
        device, on_gpu: the `torch.device`; and whether it is one of NVIDIA's GPUs.
        rng: a NumPy generator. Those of torch, NumPy and `random` are seeded too.
        steps: how many have been logged, before any resume too.
        init: the weights of `--init`, unless the run has resumed; or None.
        chances: set it to True if you train the second output as logits of winning. The saved agent
            then has `evaluate`, and can guide a search.
        search: set it to a versioned search, such as "gumbel-v1", for the saved agent to play by.
        anchors: the agents that snapshots are rated against. The last chooses the best snapshot.
        rated: makes the agent that is rated from `weights()`; by default the network alone.
    """

    def __init__(
        self,
        snapshots: Snapshots,
        network: nn.Module,
        init: Weights | None,
        on_log: Callable[["Run", dict[str, float]], None],
    ) -> None:
        plan, rows = snapshots.plan, snapshots.saved.rows
        self._plan, self._snapshots, self._on_log = plan, snapshots, on_log
        self._noted = _NotedSettings(plan.values)
        self.settings: Settings = self._noted
        self.rules, self.all_rules = max(plan.rules, key=lambda each: each.players), plan.rules
        self.device, self.init = next(network.parameters()).device, init
        self.on_gpu = plan.on_gpu
        last = rows[-1] if rows else {"steps": 0, "seconds": 0.0, "cpu_seconds": 0.0}
        self.steps, self._seconds = int(last["steps"]), last["seconds"]
        self._cpu_seconds = last.get("cpu_seconds", math.nan)  # format 1 did not count them
        self.rng = np.random.default_rng([plan.settings.seed, self.steps])
        self.chances: bool = False
        self.search: str | None = None
        self.anchors = [*(x for x in ANCHORS if x not in snapshots.opponents), *snapshots.opponents]
        self.rated: Callable[[Weights], Agent] = _network_alone
        self._kept: dict[str, Any] = {}
        self._collectors: list[InTurn] = []
        self._figures: dict[str, float] = {}  # since the last snapshot
        self._asked_if_done = False
        self._moves = kept.moves(snapshots.saved.kept.get("network"), self.device)
        self._network = self.keep("network", network)
        self._pool = None
        if plan.values["opponent"] == "league":
            self._pool = self.keep("league", Pool(self.weights, self.rng))
        self._started, self._cpu_started = time.monotonic() - self._seconds, self._cpu_clock()

    @property
    def network(self) -> nn.Module:
        """The `--network`, on the device, with the weights of `--init` or of the checkpoint."""
        return self._network

    @property
    def progress(self) -> float:
        """The share of the run that is done, from 0 to 1, by its steps or its minutes."""
        return min(1, share_done(self._plan.settings, self.steps, self._seconds))

    @property
    def is_done(self) -> bool:
        """Whether the steps or the minutes are used up."""
        self._asked_if_done = True
        return self.progress >= 1

    @property
    def workers(self) -> Workers:
        """Those of `--workers` or `--scheduler`, or else all cores, for games with search."""
        return self._snapshots.all_workers()

    def keep(self, name: str, thing: T) -> T:
        """Save something in every checkpoint, and restore it in place if the run has resumed.

        Args:
            name: one of its own.
            thing: an optimizer, a module or anything else with a `state_dict`; a tensor; or a dict
                or a list of tensors, numbers and text. It is also what is returned.
        """
        if not isinstance(name, str) or name in self._kept:
            raise ValueError(f"what is kept needs a name that nothing else has, not {brief(name)}")
        if saved := self._snapshots.saved.kept.get(name):
            kept.restore(thing, saved, self._moves)
        kept.checked_bytes(name, thing)
        self._kept[name] = thing
        return thing

    def task(self) -> dict[str, Any]:
        """`reward` and `starts`, for a `GameBatch` or an env. The default reward is "margin"."""
        _ = self.settings.reward, self.settings.starts  # so that they count as used
        return {
            "reward": self._plan.part("reward") or "margin",
            "starts": self._plan.part("starts"),
        }

    def opponent(self) -> Agent | None:
        """A new copy of the `--opponent`, or the run's `League`; None in self-play."""
        entrant = self._snapshots.opponents.get(str(self.settings.opponent))
        return entrant.fresh_agent() if entrant else self._pool.league if self._pool else None

    def collector(self, *, state: bool = False) -> InTurn:
        """`--envs` games of the run's task and `--opponent`, for `collect(steps)` as a `Collector`.

        Several sets of rules take turns. With `state`, rollouts also hold the hidden parts.
        """
        envs = int(self.settings.envs or 0)
        size = len(set(self.all_rules)) * envs * _GAME_BYTES
        refusal = f"{envs:,} games for each set of rules", "lower --envs"
        require_memory_on(self.device, size, *refusal)

        def make(rules: Rules) -> Collector:
            seed = int(self.rng.integers(2**63))
            games = TensorBatch(envs, rules, device=self.device, seed=seed, **self.task())
            collector = Collector(
                games, self.network, self.opponent(), state=state,
                self_play=SELF_PLAY * bool(self._pool), shaped=self.settings.reward is None,
            )  # fmt: skip
            for entrant in self._snapshots.opponents.values():
                assert collector._rivals
                collector._rivals.asking = entrant.running  # a user's agent that hangs is named
            return collector

        with advising(*refusal):
            self._collectors.append(InTurn(make, self.all_rules))
        return self._collectors[-1]

    def evaluate(self, observation: Tensor | NDArray[Any], mask: Tensor | NDArray[Any]) -> Outputs:
        """The network's outputs for (rows, size) observations and their masks, from any source."""
        seen = (torch.as_tensor(each, device=self.device) for each in (observation, mask))
        win_weight = WIN_WEIGHT * (self._plan.settings.reward is None)
        return evaluate(self.network, *seen, self.rules.players, win_weight)  # type: ignore[call-arg,arg-type]

    def evaluator(self) -> Policy:
        """For a search: its `evaluate(batch)` asks `network` as it then is, on the device."""
        return LivePolicy(self.weights(), self.network)

    def weights(self) -> Weights:
        """A copy of the network as it is now, as it would be saved."""
        weights = model.weights_of(self.network, self._plan, self.chances)
        return (
            dataclasses.replace(weights, search=Search(self.search, {})) if self.search else weights
        )

    def log(self, steps: int | Tensor, **figures: float | Tensor) -> None:
        """Call this after each update.

        Args:
            steps: how many decisions have been learned from since the last call; 1 or more.
            figures: numbers for TensorBoard. Their latest values are columns of `progress.csv`.
        """
        count = steps.item() if isinstance(steps, Tensor) and steps.numel() == 1 else steps
        count = whole(count, "the steps given to run.log", 1)
        numbers = (
            {"return": float(self._collectors[0].last.mean_return)} if self._collectors else {}
        )
        numbers = {name: value for name, value in numbers.items() if not math.isnan(value)}
        numbers |= {name: _figure(name, value) for name, value in figures.items()}
        if not all(each.isfinite().all() for each in self.network.parameters()):
            raise RuntimeError(
                f"training diverged after step {self.steps:,}: the weights are no longer finite, "
                "so start again with a lower learning rate"
            )
        self._cpu_seconds += self._cpu_clock() - self._cpu_started
        self.steps, self._seconds = self.steps + count, time.monotonic() - self._started
        self._figures |= numbers
        self._on_log(self, numbers)
        if self.progress < 1 and self._snapshots.is_due(self.steps):
            self._take_snapshot()
        self._snapshots.write(wait=False)
        if self._snapshots.stopped or (self.progress >= 1 and not self._asked_if_done):
            raise Stop
        self._cpu_started = self._cpu_clock()

    def _cpu_clock(self) -> float:
        """Of learning and its games, in any process."""
        return time.process_time() - seconds_compiling() + self._snapshots.workers.cpu_seconds

    def _take_snapshot(self) -> None:
        row = {"steps": self.steps, "seconds": self._seconds}
        row |= {"return": math.nan} if self._collectors else {}  # no game may have ended yet
        row |= self._figures
        if not math.isnan(self._cpu_seconds):
            row["cpu_seconds"] = self._cpu_seconds
        self._figures = {}
        with keeping_global_generators():
            weights = self.weights()
            if self._pool:
                self._pool.add(f"step {self.steps}", weights)
            state = {name: kept.checked_bytes(name, thing) for name, thing in self._kept.items()}
            state = self._snapshots.saved.kept | state  # some may not have been asked for yet
            self._snapshots.take(
                row, weights, state, self.network, self.rated(weights), self.anchors
            )


def share_done(settings: Settings, steps: float, seconds: float) -> float:
    return steps / settings.steps if settings.steps else seconds / (60 * (settings.minutes or 5))


def _network_alone(weights: Weights) -> Agent:
    """Rating games with search would take as long as the training."""
    return maker_from_weights(dataclasses.replace(weights, search=None))()


def _figure(name: str, value: Any) -> float:
    if is_runs_own(name):
        raise ValueError(f"run.log cannot take a figure called {name!r}: the run logs that itself")
    try:
        return float(value.detach() if isinstance(value, Tensor) else value)
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"{name!r} in run.log must be one number, not {brief(value)}") from None
