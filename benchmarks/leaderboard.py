"""Make the leaderboard in docs/reference/benchmark.md from the entries in benchmarks/leaderboard/.

python benchmarks/leaderboard.py
"""

import math
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from potion_agents import Estimate
from potion_agents.benchmarking import suite
from potion_agents.benchmarking.scores import FORMAT, part_score, weighted_sum
from potion_agents.tables import escaped
from potion_env.utils.checks import brief, flag, keyed, real
from potion_env.utils.files import read_stored, read_text, replacing

ENTRIES = Path(__file__).with_suffix("")
PAGE = Path(__file__).parents[1] / "docs" / "reference" / "benchmark.md"
HEADER = (
    "agent", "score", *suite.WEIGHTS, "tasks refused",
    "training steps", "hardware", "looks ahead by", "kept to the split",
)  # fmt: skip
TEXTS = "training_steps", "hardware", "source"
FLAGS = "look_ahead_features", "search", "kept_to_split"


def read_statement(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise ValueError(f"{path} is missing: it must state {', '.join(TEXTS + FLAGS)}")
    try:
        stated = keyed(tomllib.loads(read_text(path)), str(path), TEXTS + FLAGS, TEXTS + FLAGS)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    if not isinstance(steps := stated["training_steps"], str):
        stated["training_steps"] = f"{real(steps, f'{path}: training_steps', 0, 1e18):,.0f}"
    for key in TEXTS:
        if not isinstance(stated[key], str) or not stated[key].strip():
            raise ValueError(f"{path}: {key} must be some text, not {brief(stated[key])}")
        stated[key] = " ".join(stated[key].split())
    return stated | {key: flag(stated[key], f"{path}: {key}") for key in FLAGS}


def read_scores(path: Path) -> tuple[list[Estimate], int]:
    """The score and its parts, worked out again from the tasks; and how many tasks were refused."""
    if not path.exists():
        raise ValueError(f"{path} is missing: copy the results.json of `potion benchmark` there")
    saved = read_stored(path, FORMAT)
    try:
        tasks = saved["tasks"]
        played = [(task["name"], task["part"], task["games"]) for task in tasks]
        whole = [(task.name, task.part, task.games) for task in suite.TASKS]
        whole.append(("last turns", "puzzles", suite.PUZZLES))
        if saved["suite"] != suite.VERSION or played != whole:
            raise ValueError(f"{path} is not the whole of suite {suite.VERSION}: quick or partial?")
        parts = [part_score(tasks, part) for part in suite.WEIGHTS]
        score = weighted_sum(parts, list(suite.WEIGHTS.values()))
        if not math.isclose(score.value, saved["score"]["value"], abs_tol=1e-6):
            raise ValueError(f"{path}: its score is not that of its tasks")
    except (KeyError, TypeError):
        raise ValueError(f"{path} is not the results.json of `potion benchmark`") from None
    return [score, *parts], sum("refused" in task for task in tasks)


def entry(path: Path) -> tuple[float, list[str]]:
    """Its score, and its row."""
    if not re.fullmatch(r"\w[\w.+-]*", name := path.stem, re.ASCII):
        raise ValueError(f"{path}: name it with letters, digits and . + - _ only")
    (scores, refused), stated = read_scores(path), read_statement(path.with_suffix(".toml"))
    ways = ["features"] * stated["look_ahead_features"] + ["search"] * stated["search"]
    return scores[0].value, [
        f"[`{name}`](../../benchmarks/leaderboard/{name}.toml)",
        *("{:.1f} ({:.1f}-{:.1f})".format(*score) for score in scores),
        str(refused),
        escaped(stated["training_steps"]),
        escaped(stated["hardware"]),
        ", ".join(ways) or "nothing",
        "yes" if stated["kept_to_split"] else "no",
    ]


def table(folder: Path = ENTRIES) -> str:
    names = {path.stem for path in folder.iterdir() if path.suffix in (".json", ".toml")}
    entries = sorted((entry(folder / f"{name}.json") for name in names), reverse=True)
    header, *rows = (f"| {' | '.join(row)} |\n" for row in [HEADER, *(x for _, x in entries)])
    return "".join([header, "|---" * len(HEADER) + "|\n", *rows])


def page() -> str:
    """docs/reference/benchmark.md, with the table as it should be."""
    return re.sub(r"(?m)^\| agent \| score .*\n(\|.*\n)+", lambda _: table(), read_text(PAGE))


if __name__ == "__main__":
    try:
        text = page()
    except (ValueError, OSError) as error:
        sys.exit(str(error))
    with replacing(PAGE) as partial:
        partial.write_text(text, encoding="utf-8")
    print(f"Rewrote the table in {PAGE.name}")
