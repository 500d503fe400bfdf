"""`--reward` and `--starts`: from their settings to what a `GameBatch` takes."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch, Rules
from potion_env.tasks import GivenStarts, RewardFunction, read_starts

from ..heuristics.greedy import Greedy
from ..specs import split_import, split_settings
from ..user_code import import_attribute, with_settings

_TRIAL_GAMES, _TRIAL_STEPS = 4, 300


def _imported(spec: str) -> Any:
    """What "module:attribute" names, with any settings given to it; or None for other text."""
    name, settings = split_settings(spec)
    if not (imported := split_import(name)):
        return None
    found = import_attribute(*imported, str(Path.cwd()))
    if not (callable(found) or (isinstance(found, list | tuple) and not settings)):
        raise ValueError(f"{name} is neither a function nor a list of starts without settings")
    return with_settings(found, name, settings) if settings else found


@dataclasses.dataclass(frozen=True)
class Task:
    reward: str | RewardFunction | None = None  # None for the algorithm's own
    starts: GivenStarts | None = None

    @classmethod
    def of(cls, reward: Any, starts: Any) -> "Task":
        if isinstance(reward, str) and (found := _imported(reward)) is not None:
            reward = found
        if isinstance(starts, str) and (found := _imported(starts)) is not None:
            starts = found
        return cls(reward, read_starts(starts))  # now, so that the run folder can keep them

    def batch(self, size: int, rules: Rules, seed: int) -> GameBatch:
        reward = "margin" if self.reward is None else self.reward
        return GameBatch(size, rules, seed=seed, reward=reward, starts=self.starts)

    def trial(self, rules: Rules) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
        """Play a few games, so that a fault shows early. Returns observations and masks."""
        batch, greedy = self.batch(_TRIAL_GAMES, rules, 0), Greedy()
        steps = [batch.reset()]
        for step in range(_TRIAL_STEPS):
            steps.append(
                batch.step(greedy.act_batch(batch) if step % 4 else batch.random_actions())
            )
        return (
            np.concatenate([step.observation for step in steps[::3]]),
            np.concatenate([step.action_mask for step in steps[::3]]),
        )
