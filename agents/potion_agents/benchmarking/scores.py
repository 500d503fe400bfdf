"""An agent's scores on the suite."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from potion_env import __version__

from ..arena.entrant import Entrant
from ..arena.report import replies, with_interval
from ..arena.statistics import Estimate, written
from ..tables import aligned, plain
from ..text.agent import COUNTS
from .suite import VERSION, WEIGHTS

FORMAT = 1


def weighted_sum(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """Of independent estimates. The distances to their ends add up as standard errors do."""
    pairs = list(zip(estimates, weights, strict=True))
    value = sum(weight * each.value for each, weight in pairs)
    below = math.hypot(*(weight * (each.value - each.low) for each, weight in pairs))
    above = math.hypot(*(weight * (each.high - each.value) for each, weight in pairs))
    return Estimate(value, value - below, value + above)


def part_score(tasks: list[dict[str, Any]], part: str) -> Estimate:
    scores = [Estimate(**task["score"]) for task in tasks if task["part"] == part]
    return weighted_sum(scores, [1 / len(scores)] * len(scores))


class Scores:
    """What `benchmark` returns. Print it, or read these.

    Attributes:
        score: an `Estimate` from 0 to 100.
        parts: one for each of "play", "generalisation" and "puzzles" that had a task.
        is_partial: whether some tasks were left out. The others keep their weights among
            themselves, and the score cannot be compared with a whole one.
        refused: for each task that the agent refused or played illegally in, why. Those score 0.
    """

    def __init__(
        self, agent: Entrant, quick: bool, tasks: list[dict[str, Any]], suite: list[str]
    ) -> None:
        """`suite` has the part of each task, played or not."""
        self._agent = {"name": agent.name, "identity": agent.identity}
        self._quick, self._tasks = quick, tasks
        played = Counter(task["part"] for task in tasks)
        self.is_partial, self._suite_size = len(tasks) < len(suite), len(suite)
        self.parts = {part: part_score(tasks, part) for part in WEIGHTS if played[part]}
        weights = {part: WEIGHTS[part] * played[part] / suite.count(part) for part in self.parts}
        self._weights = {part: own / sum(weights.values()) for part, own in weights.items()}
        self.score = weighted_sum(list(self.parts.values()), list(self._weights.values()))
        self.refused = {task["name"]: task["refused"] for task in tasks if "refused" in task}

    def to_dict(self) -> dict[str, Any]:
        """All that printing shows, as JSON values."""
        summary = {
            "format": FORMAT,
            "version": __version__,
            "suite": VERSION,
            "quick": self._quick,
            "partial": self.is_partial,
            "agent": self._agent,
            "score": written(self.score),
            "parts": {part: written(score) for part, score in self.parts.items()},
            "tasks": self._tasks,
            "refused": list(self.refused),
        }
        return copy.deepcopy(summary)

    def __repr__(self) -> str:
        rows = [["", "games", "score"]]
        for part, score in self.parts.items():
            weight = self._weights[part]
            rows.append([f"{part} ({weight:.0%})", "", with_interval(written(score), ".1f")])
            rows += [
                [
                    f"- {task['name']}",
                    f"{task['games']:,}",
                    "lost" if "refused" in task else with_interval(task["score"], ".1f"),
                ]
                for task in self._tasks
                if task["part"] == part
            ]
        suite = f"suite {VERSION}" + ", quick" * self._quick
        total = with_interval(written(self.score), ".1f")
        some = f"{len(self._tasks)} of the {self._suite_size} tasks"
        claim = (
            f"has a partial score of {total} on {some} of"
            if self.is_partial
            else f"scores {total} on"
        )
        lines = [
            plain("{name} ({identity})".format(**self._agent)),
            f"{claim} {suite}; 95% intervals\n",
            aligned(rows),
        ]
        lines += [
            f"\nIt solved {task['solved']} of the puzzles, which are model-labelled, "
            f"and gave away {task['points_given_away']:.1f} points on average."
            for task in self._tasks
            if "solved" in task
        ]
        if texts := [task for task in self._tasks if "calls" in task]:
            totals = {name: sum(task[name] for task in texts) for name in COUNTS}
            lines.append(f"\nIn the tasks that it finished: {replies(totals)}.")
        if self.refused:
            lines.append("\nIt refused these or played illegally, so they count as lost:")
            lines += [plain(f"- {name}: {cause}") for name, cause in self.refused.items()]
        return "\n".join(lines)
