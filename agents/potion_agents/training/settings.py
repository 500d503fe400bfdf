"""Everything that a training run depends on. The command's flags are made from this."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any

from potion_env.utils.checks import brief, choice, flag, keyed, real, whole

from ..registry import ALGORITHMS, NETWORKS, VALUE_NETWORKS
from ..specs import spec_of
from ..user_code import name_of

# What every run uses. Each algorithm's entry in the registry lists what else it uses.
_COMMON = (
    "algo", "minutes", "steps", "seed", "device", "threads", "snapshot_steps", "rating_games",
    "final_games", "workers", "scheduler", "keep_snapshots",
)  # fmt: skip
# To ignore one of these would be to train something else than was asked for.
_NEVER_UNUSED = ("opponent", "network", "init", "reward", "starts", "data", "teacher")


def _setting(default: Any, help: str, low: float = 0, high: float = 1e15) -> Any:
    return dataclasses.field(default=default, metadata={"help": help, "range": (low, high)})


@dataclasses.dataclass(frozen=True)
class Settings:
    """The settings of a training run. `potion train` has a flag for each."""

    algo: str = _setting(
        "ppo", "; ".join(f"{name} {entry.about}" for name, entry in ALGORITHMS.items())
    )
    minutes: float | None = _setting(None, "how long to train (default: 5)", 1e-6)
    steps: int | None = _setting(None, "train for this many steps instead, reproducibly", 1)
    seed: int = _setting(0, "seed of the whole run", 0, 2**32 - 1)
    opponent: str = _setting("greedy", "any agent, self, or league")
    device: str = _setting("cpu", "torch device for the network, such as cuda")
    threads: int = _setting(1, "threads for torch; more than one seldom pays", 1, 1024)
    snapshot_steps: int | None = _setting(None, "most steps between ratings and checkpoints", 1)
    rating_games: int = _setting(200, "games against each anchor, to rate a snapshot", 1, 1e9)
    final_games: int = _setting(1000, "games against each opponent, for the closing report", 1, 1e9)
    learning_rate: float = _setting(2e-3, "at the start; it falls to a twentieth", 1e-9, 1)
    batch_size: int = _setting(1024, "samples in a gradient step", 2)
    epochs: int = _setting(2, "how often each new step is learned from", 1, 1000)
    envs: int = _setting(512, "games in the batch", 1, 1e6)
    rollout: int = _setting(32, "steps in each game between updates", 2, 1e5)
    entropy: float = _setting(0.02, "weight of the entropy bonus at the start", 0, 10)
    gamma: float = _setting(0.997, "discount for each step", 0, 1)
    trace: float | None = _setting(None, "lambda of GAE or of TD", 0, 1)
    games: int = _setting(500, "self-play games between updates", 1, 1e6)
    workers: int | None = _setting(None, "processes for rating and self-play", 1)
    scheduler: str | None = _setting(None, "address of a Dask scheduler to play those games on")
    network: str | type | None = _setting(
        None,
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
    teacher: str | None = _setting(None, "the entrant in the data to copy (default: all)")
    simulations: int = _setting(8, "of the search, for each decision in self-play", 2, 10_000)
    replay: int = _setting(200_000, "decisions that are kept to learn from", 2, 1e10)
    keep_snapshots: bool = _setting(True, "keep the weights of every snapshot, to play as RUN@STEP")

    def __post_init__(self) -> None:
        object.__setattr__(self, "algo", choice(self.algo, "algo", ALGORITHMS))
        _check_entry(self.algo)
        for field in dataclasses.fields(self):
            value, kind = getattr(self, field.name), type_of(field)
            low, high = field.metadata["range"]
            if value is None and field.default is None:
                continue
            if kind is bool:
                object.__setattr__(self, field.name, flag(value, field.name))
            elif kind is int:
                object.__setattr__(self, field.name, whole(value, field.name, int(low), int(high)))
            elif kind is float:
                object.__setattr__(self, field.name, real(value, field.name, low, high))
            else:
                object.__setattr__(self, field.name, _text(value, field.name))
        for name in self.unused():
            if name in _NEVER_UNUSED:
                users = " and ".join(_users_of(name))
                raise ValueError(f"{name} is for {users}: --algo {self.algo} takes none")
        if self.data is None and "data" in ALGORITHMS[self.algo].uses:
            raise ValueError(f"--algo {self.algo} needs --data, a file from `potion dataset`")
        if self.minutes is not None and self.steps is not None:
            raise ValueError("give minutes or steps, not both")

    def unused(self) -> list[str]:
        """The settings that are given, though they belong to another algorithm."""
        used = _COMMON + ALGORITHMS[self.algo].uses
        return [
            field.name
            for field in dataclasses.fields(self)
            if field.name not in used and getattr(self, field.name) != field.default
        ]

    def progress(self, steps: int, seconds: float) -> float:
        """The share of the run that is done."""
        return steps / self.steps if self.steps else seconds / (60 * (self.minutes or 5))

    def rate_at(self, progress: float) -> float:
        """The learning rate when this share of the run is done."""
        return self.learning_rate * (1 - 0.95 * progress)


def _text(value: Any, name: str) -> Any:
    if isinstance(value, os.PathLike) and name in ("init", "starts", "data"):
        return spec_of(value)
    if name == "network" and isinstance(value, type):
        if (spec := name_of(value)).startswith("<"):
            raise ValueError(f"the network {spec} must be a class at the top level of a module")
        return spec
    is_function = name in ("reward", "starts") and callable(value)
    if (
        isinstance(value, str)
        or is_function
        or (name == "starts" and isinstance(value, list | tuple))
    ):
        return value
    raise ValueError(
        f"{name} must be {'text or a class' if name == 'network' else 'text'}, not {brief(value)}"
    )


def written(value: Any) -> Any:
    """A setting as the run folder states it."""
    if isinstance(value, list | tuple):
        return f"<a list of {len(value)}>"
    return name_of(value) if callable(value) else value


def type_of(field: dataclasses.Field[Any]) -> Any:
    """A setting's type, leaving None aside."""
    return getattr(field.type, "__args__", [field.type])[0]


def _check_entry(algo: str) -> None:
    """A misspelt name in the registry, or a default that could never apply, would do nothing."""
    entry, defaults = ALGORITHMS[algo], {f.name: f.default for f in dataclasses.fields(Settings)}
    keyed(dict.fromkeys(entry.uses), f"the settings that {algo} uses", defaults)
    open_settings = [name for name, default in defaults.items() if default is None]
    keyed(entry.defaults, f"the defaults of {algo}, for settings that are None", open_settings)


def with_defaults(settings: Settings) -> Settings:
    """The algorithm's own values in place of None."""
    defaults = ALGORITHMS[settings.algo].defaults
    missing = {name: value for name, value in defaults.items() if getattr(settings, name) is None}
    return dataclasses.replace(settings, **missing)


def _users_of(name: str) -> list[str]:
    return [algo for algo, entry in ALGORITHMS.items() if name in _COMMON + entry.uses]


def describe(field: dataclasses.Field[Any]) -> str:
    """A setting's meaning, with the algorithms that use it and its defaults."""
    users, text = _users_of(field.name), field.metadata["help"]
    if len(users) < len(ALGORITHMS):
        text = f"{', '.join(users)}: {text}"
    if field.default is not None:
        return f"{text} (default: {field.default})"
    own = {algo: ALGORITHMS[algo].defaults for algo in users}
    defaults = [
        f"{'all cores' if each[field.name] is None else format(each[field.name], ',')} for {algo}"
        for algo, each in own.items()
        if field.name in each
    ]
    return f"{text} (default: {'; '.join(defaults)})" if defaults else text
