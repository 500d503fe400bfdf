"""Everything that a training run depends on. The command's flags are made from this."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from potion_env.utils.checks import brief, choice, flag, keyed, real, whole

from ..extras import needs_extra
from ..registry import ALGORITHMS, NETWORKS, VALUE_NETWORKS, find
from ..specs import spec_of, split_import, split_settings
from ..user_code.names import name_of

F = TypeVar("F", bound=Callable[..., Any])

# Those of every run. An algorithm reads them in `run.settings`.
COMMON = (
    "algo", "minutes", "steps", "seed", "device", "threads", "rating_games", "final_games",
    "workers", "scheduler", "keep_snapshots", "init",
)  # fmt: skip
ALWAYS_USED = (*COMMON, "network", "snapshot_steps")  # an algorithm may give these two a default
CODE = "algo", "network", "reward", "starts"  # these take a function or a class, or its name


def _setting(default: Any, help: str, low: float = 0, high: float = 1e15, usual: Any = None) -> Any:
    """`usual` stands in for None, unless the algorithm has a default of its own."""
    metadata = {"help": help, "range": (low, high), "usual": usual}
    return dataclasses.field(default=default, metadata=metadata)


def _knob(usual: Any, help: str, low: float = 0, high: float = 1e15) -> Any:
    return _setting(None, help, low, high, usual)


@dataclasses.dataclass(frozen=True)
class Settings:
    """The settings of a training run. `potion train` has a flag for each.

    None leaves a setting to the algorithm. One that the algorithm does not use is refused.
    """

    algo: str | Callable[..., Any] = _setting(
        "ppo",
        f"{', '.join(ALGORITHMS)}, or a function as module:attribute; settings follow a colon",
    )
    minutes: float | None = _setting(None, "how long to train (default: 5)", 1e-6)
    steps: int | None = _setting(None, "train for this many steps instead, reproducibly", 1)
    seed: int = _setting(0, "seed of the whole run", 0, 2**32 - 1)
    opponent: str | None = _knob("self", "self, league, or any agent")
    device: str = _setting(
        "cpu", "where to train; with cuda, the defaults are tokens and larger sizes"
    )
    threads: int = _setting(1, "threads for torch; more than one seldom pays", 1, 1024)
    snapshot_steps: int | None = _knob(500_000, "most steps between ratings and checkpoints", 1)
    rating_games: int = _setting(200, "games against each anchor, to rate a snapshot", 1, 1e9)
    final_games: int = _setting(1000, "games against each opponent, for the closing report", 1, 1e9)
    learning_rate: float | None = _knob(2e-3, "at the start", 1e-9, 1)
    batch_size: int | None = _knob(1024, "samples in a gradient step", 2)
    epochs: int | None = _knob(1, "how often each new step is learned from", 1, 1000)
    envs: int | None = _knob("1024 / players", "games in the batch", 1, 1e6)
    rollout: int | None = _knob("16 * players", "steps in each game between updates", 2, 1e5)
    entropy: float | None = _knob(0.02, "weight of the entropy bonus at the start", 0, 10)
    gamma: float | None = _knob(1.0, "discount for each step", 0, 1)
    trace: float | None = _knob(0.85, "lambda of GAE or of TD", 0, 1)
    games: int | None = _knob(500, "self-play games between updates", 1, 1e6)
    workers: int | None = _setting(None, "processes for rating, and for self-play with search", 1)
    scheduler: str | None = _setting(None, "address of a Dask scheduler to play those games on")
    network: str | type | None = _knob(
        next(iter(NETWORKS)),
        f"{', '.join(NETWORKS)}, or a torch module as module:Class; settings follow a colon. "
        f"For value: {' or '.join(VALUE_NETWORKS)}",
    )
    init: str | None = _setting(None, "start from a run, a weights file or an agent such as ppo")
    reward: str | Callable[..., Any] | None = _setting(
        None, "win, score, margin, or a function as module:attribute (default: margin and win)"
    )
    starts: str | Sequence[Any] | Callable[..., Any] | None = _setting(
        None, "positions to start from: a JSON file, or a list or function as module:attribute"
    )
    data: str | None = _setting(None, "a file from `potion dataset`, or a folder of them")
    teacher: str | None = _setting(
        None,
        "for imitate, the entrant in the data to copy; for value, the agent that plays the games",
    )
    simulations: int | None = _knob(8, "of the search, for each decision in self-play", 2, 10_000)
    replay: int | None = _knob(200_000, "decisions that are kept to learn from", 2, 1e10)
    keep_snapshots: bool = _setting(True, "keep the weights of every snapshot, to play as RUN@STEP")
    clip: float | None = _knob(0.2, "how far PPO lets a move's probability change", 1e-6, 100)
    value_weight: float | None = _knob(1.0, "weight of the values' loss", 0, 1000)
    optimizer: str | None = _knob("muon", "muon, adam, adamw or sgd")
    weight_decay: float | None = _knob(0.02, "of the optimizer", 0, 10)
    schedule: str | None = _knob("linear", "of the learning rate: linear, cosine or constant")

    def __post_init__(self) -> None:
        values = vars(self)  # it is frozen
        if isinstance(self.algo, str) and not self.algo.startswith("<"):  # as a folder has a lambda
            values["algo"] = self._take_settings_from(self.algo)
        for name, field in FIELDS.items():
            if values[name] is not None or field.default is not None:
                values[name] = checked(values[name], field)
        if self.minutes is not None and self.steps is not None:
            raise ValueError("give minutes or steps, not both")
        if isinstance(self.algo, str) and self.algo in ALGORITHMS and unused(self, ()):
            with needs_extra("train"):
                parameters = inspect.signature(find(ALGORITHMS[self.algo].code)).parameters
            if names := unused(self, [*parameters, *ALGORITHMS[self.algo].also]):
                raise ValueError(f"--algo {self.algo} has no use for {', '.join(names)}")

    def _take_settings_from(self, algo: str) -> str:
        """`ppo:clip=0.1` is `--clip 0.1`. Returns the name with those that have no flag."""
        (name, given), values = split_settings(algo), vars(self)
        for key in given.keys() & FIELDS.keys() - {*COMMON}:
            if values[key] not in (None, given[key]):
                raise ValueError(f"{key} is given twice: as a setting, and after the algorithm")
            values[key] = given.pop(key)
        if not split_import(name):
            name = choice(name, "algo (a name, or module:function)", ALGORITHMS)
        rest = ",".join(f"{key}={value!r}" for key, value in sorted(given.items()))
        return f"{name}:{rest}" if rest else name


FIELDS = {field.name: field for field in dataclasses.fields(Settings)}


def on_gpu(**defaults: Any) -> Callable[[F], F]:
    """A decorator that gives an algorithm other defaults for a GPU, as in `@on_gpu(envs=4096)`.

    Args:
        defaults: of settings that are numbers. They apply when the run's own for a GPU do.
    """
    sizes = [name for name, x in FIELDS.items() if x.metadata["usual"] and type_of(x) is not str]
    for name, value in keyed(defaults, "on_gpu", sizes).items():
        defaults[name] = checked(value, FIELDS[name])

    def mark(algorithm: F) -> F:
        vars(algorithm)["on_gpu"] = defaults
        return algorithm

    return mark


def type_of(field: dataclasses.Field[Any]) -> Any:
    """A setting's type, leaving None aside."""
    return getattr(field.type, "__args__", [field.type])[0]


def checked(value: Any, field: dataclasses.Field[Any]) -> Any:
    name, kind, (low, high) = field.name, type_of(field), field.metadata["range"]
    if kind is bool:
        return flag(value, name)
    if kind is float:
        return real(value, name, low, high)
    if kind is int:
        is_like_1e6 = isinstance(value, float) and value.is_integer()
        return whole(int(value) if is_like_1e6 else value, name, int(low), int(high))
    if isinstance(value, os.PathLike) and name in ("init", "starts", "data"):
        return spec_of(value)
    if name == "network" and isinstance(value, type) and name_of(value).startswith("<"):
        raise ValueError(f"the network {name_of(value)} must be a class at the top of a module")
    is_code = isinstance(value, type) if name == "network" else name in CODE and callable(value)
    if isinstance(value, str) or is_code or (name == "starts" and isinstance(value, list | tuple)):
        return value
    wanted = "text" + (" or a class" if name == "network" else " or a function") * (name in CODE)
    raise ValueError(f"{name} must be {wanted}, not {brief(value)}")


def unused(settings: Settings, used: Sequence[str]) -> list[str]:
    """Those that are given, though they are neither among these nor every run's."""
    given = (name for name, value in vars(settings).items() if value is not None)
    return [name for name in given if name not in (*ALWAYS_USED, *used)]


def written(value: Any) -> Any:
    """A setting as the run folder states it."""
    if isinstance(value, list | tuple):
        return f"<a list of {len(value)}>"
    return name_of(value) if callable(value) else value


def describe(field: dataclasses.Field[Any]) -> str:
    """A setting's meaning, with its default."""
    text, usual = field.metadata["help"], field.metadata["usual"]
    if usual is not None:
        return f"{text} (default: the algorithm's own, or else {usual})"
    return text if field.default is None else f"{text} (default: {field.default})"
