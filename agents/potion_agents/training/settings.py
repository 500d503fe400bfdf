"""Everything that a training run depends on. The command's flags are made from this."""

import dataclasses
from typing import Any

from potion_env.utils.checks import choice, real, whole

ALGOS = ("ppo", "value")


def _setting(default: Any, help: str, low: float = 0, high: float = 1e15) -> Any:
    return dataclasses.field(default=default, metadata={"help": help, "range": (low, high)})


@dataclasses.dataclass(frozen=True)
class Settings:
    algo: str = _setting("ppo", "ppo trains a policy; value trains the champion's value network")
    minutes: float | None = _setting(None, "how long to train (default: 5)", 1e-6)
    steps: int | None = _setting(None, "train for this many steps instead, reproducibly", 1)
    seed: int = _setting(0, "seed of the whole run", 0, 2**32 - 1)
    opponent: str = _setting("greedy", "ppo: any agent, self, or league")
    device: str = _setting("cpu", "torch device for the network, such as cuda")
    threads: int = _setting(1, "threads for torch; more than one seldom pays", 1, 1024)
    snapshot_steps: int | None = _setting(
        None, "most steps between ratings and checkpoints (default: 500,000; for value, 200,000)", 1
    )
    rating_games: int = _setting(200, "games against each anchor, to rate a snapshot", 1, 1e9)
    final_games: int = _setting(1000, "games against each opponent, for the closing report", 1, 1e9)
    learning_rate: float = _setting(2e-3, "at the start; it falls to a twentieth", 1e-9, 1)
    batch_size: int = _setting(1024, "samples in a gradient step", 2)
    epochs: int = _setting(2, "passes over each rollout, or over the recent games", 1, 1000)
    envs: int = _setting(512, "ppo: games in the batch", 1, 1e6)
    rollout: int = _setting(32, "ppo: steps in each game between updates", 2, 1e5)
    entropy: float = _setting(0.02, "ppo: weight of the entropy bonus at the start", 0, 10)
    gamma: float = _setting(0.997, "ppo: discount for each step", 0, 1)
    trace: float | None = _setting(None, "lambda of GAE (default: 0.9) or of TD (0.7)", 0, 1)
    games: int = _setting(500, "value: self-play games between updates", 1, 1e6)
    workers: int | None = _setting(
        None, "processes for rating and self-play (default: 1; for value, all cores)", 1
    )
    scheduler: str | None = _setting(None, "address of a Dask scheduler to play those games on")

    def __post_init__(self) -> None:
        object.__setattr__(self, "algo", choice(self.algo, "algo", ALGOS))
        for field in dataclasses.fields(self):
            value, (low, high), kind = (
                getattr(self, field.name),
                field.metadata["range"],
                type_of(field),
            )
            if value is None and field.default is None:
                continue
            if kind is int:
                object.__setattr__(self, field.name, whole(value, field.name, int(low), int(high)))
            elif kind is float:
                object.__setattr__(self, field.name, real(value, field.name, low, high))
            elif not isinstance(value, str):
                raise ValueError(f"{field.name} must be text, not {value!r}")
        if self.algo == "value" and self.opponent != Settings.opponent:
            raise ValueError("opponent is for ppo: the value algorithm always plays itself")
        if self.minutes is not None and self.steps is not None:
            raise ValueError("give minutes or steps, not both")

    def unused(self) -> list[str]:
        """The settings that are given, though they belong to another algorithm."""
        others = tuple(f"{algo}:" for algo in ALGOS if algo != self.algo)
        return [
            field.name
            for field in dataclasses.fields(self)
            if field.metadata["help"].startswith(others)
            and getattr(self, field.name) != field.default
        ]

    def progress(self, steps: int, seconds: float) -> float:
        """The share of the run that is done."""
        return steps / self.steps if self.steps else seconds / (60 * (self.minutes or 5))

    def rate_at(self, progress: float) -> float:
        return self.learning_rate * (1 - 0.95 * progress)


def type_of(field: dataclasses.Field[Any]) -> Any:
    """A setting's type, leaving None aside."""
    return getattr(field.type, "__args__", [field.type])[0]
