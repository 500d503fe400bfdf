"""What a training algorithm must do. `run.py` does the rest: rating, checkpoints and logs."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np
import torch

from potion_env import Agent, Rules
from potion_env.utils.checks import brief, whole

from ..arena.entrant import Entrant
from ..arena.workers import Workers
from ..loading import maker_from_weights
from ..models.weights import Tensors, Weights
from .model import Model
from .settings import Settings
from .task import Task


@dataclasses.dataclass(frozen=True)
class Setup:
    """The one argument of a learner's constructor."""

    settings: Settings  # with the algorithm's defaults filled in
    rules: list[Rules]  # of one variant, to train on in turn; some may repeat
    workers: Workers  # for playing games
    allow_pickle: bool = False  # whether an opponent may be a Stable-Baselines3 zip
    allow_import: bool = False  # whether an opponent's weights file may have its network imported
    network: str | None = "scorer"  # `--network` with all its settings, if the algorithm uses it
    init: Weights | None = None  # to start from
    task: Task = dataclasses.field(default_factory=Task)

    def model(self) -> Model:
        """The network that `--network` and `--init` ask for, tried on a few games of the task."""
        model = Model(str(self.network), self.rules, self.settings.device, self.init)
        for rules in {each.players: each for each in self.rules}.values():
            model.check(*self.task.trial(rules))
        return model


class Learner(Protocol):
    """A training algorithm. Subclass it, and define `learn` and `weights`.

    The constructor takes a `Setup`, and sets `network` and `optimizer`, which the run saves and
    restores. It raises ValueError for what it cannot train: no folder has been made by then.
    """

    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    rng: np.random.Generator  # set by `start`

    anchors: Sequence[str] = ("random", "greedy")  # each snapshot is rated against these
    target: str = "greedy"  # the margin against this agent chooses the best snapshot
    final_opponents: Sequence[str] = ("random", "greedy")  # of the closing report
    entrants: Mapping[str, Entrant] = MappingProxyType({})  # any opponents it has already loaded

    @abc.abstractmethod
    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        """Do a few seconds of training at most. `progress` runs from 0 to 1.

        Returns:
            The number of steps, 1 or more; and figures to log, by name.
        """

    @abc.abstractmethod
    def weights(self) -> Weights:
        """A copy of the network as it is now, to be saved as the run's agent."""

    def start(self, rng: np.random.Generator) -> None:
        """Called before the first `learn`, and after any `restore`. torch is seeded too."""
        self.rng = rng

    def agent(self) -> Agent:
        """What plays the rating games."""
        return maker_from_weights(self.weights())()

    def snapshot(self, steps: int) -> None:
        """Called at each rating, before `save`."""
        return None

    def save(self) -> tuple[Tensors, Any]:
        """What else a checkpoint should hold: arrays by name, and any JSON value."""
        return {}, None

    def restore(self, tensors: Tensors, saved: Any) -> None:
        """Take back what `save` gave."""
        return None


def check_learner(learner: Learner) -> None:
    """Refuse a learner whose training could not be saved or played."""
    name = type(learner).__name__
    for part, kind in (("network", torch.nn.Module), ("optimizer", torch.optim.Optimizer)):
        if not isinstance(getattr(learner, part, None), kind):
            raise TypeError(f"{name} must set self.{part} to a torch {kind.__name__}")
    weights = learner.weights()
    if not isinstance(weights, Weights):
        raise TypeError(f"{name}.weights must return Weights, not {type(weights).__name__}")
    maker_from_weights(weights)()


def learn_once(learner: Learner, progress: float) -> tuple[int, dict[str, float]]:
    """What `learn` returns, checked, and as plain numbers that a checkpoint can hold."""
    name = f"{type(learner).__name__}.learn"
    match learner.learn(progress):
        case (_, {"steps": _} | {"seconds": _} | {"cpu_seconds": _}):
            raise ValueError(
                f"{name} cannot log 'steps' or 'seconds' or 'cpu_seconds': the run counts those"
            )
        case (steps, Mapping() as figures):
            numbers = {key: _number(x, f"{key!r} from {name}") for key, x in figures.items()}
            return whole(steps, f"the steps from {name}", 1), numbers
        case other:
            raise TypeError(f"{name} must return steps and a dict of figures, not {brief(other)}")


def _number(value: Any, name: str) -> float:
    try:
        return float(value.detach() if isinstance(value, torch.Tensor) else value)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"{name} must be one number, not {brief(value)}") from None
