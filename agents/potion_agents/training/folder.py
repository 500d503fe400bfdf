"""A run folder: settings, checkpoint, logs and agents. Every file is replaced whole."""

import contextlib
import csv
import dataclasses
import json
import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

import potion_env
from potion_env import Game, Rules
from potion_env.rules import OPTIONS
from potion_env.tasks import read_starts
from potion_env.utils.checks import brief, keyed, listed, whole
from potion_env.utils.files import FilePath, replace_together, replacing

from ..experiments.logs import FORMAT, HIGH, LOW, WIN_RATE, read_saved_settings
from ..figures import add_legend, label, mark_steps, new_figure
from ..models.weights import MAX_RULES, read_tensors, write_tensors
from ..outputs import claim_folder
from ..specs import SNAPSHOTS, seed_folders, snapshot_path
from ..user_code.code import FOLDER, Code
from . import migration
from .plan import Plan
from .settings import CODE, FIELDS, Settings, written

MAX_SEEDS = 1000


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    kept: dict[str, bytes] = dataclasses.field(default_factory=dict)  # by `Run.keep`
    rows: list[dict[str, float]] = dataclasses.field(default_factory=list)  # one for each snapshot
    best: float = -math.inf  # the highest margin so far


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser()
        self.best = self.path / "agent.safetensors"
        self.latest = self.path / "latest.safetensors"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self._starts, self._settings = self.path / "starts.json", self.path / "settings.json"

    def has_settings(self) -> bool:
        return self._settings.exists()

    def require_empty(self) -> None:
        if _holds_files(self.path):
            resumes = self.has_settings() or seed_folders(self.path)
            advice = "pass --resume to continue it, or " if resumes else ""
            raise FileExistsError(f"{self.path} is not empty: {advice}choose another --out")

    def claimed(self) -> contextlib.AbstractContextManager[None]:
        return claim_folder(self.path, SNAPSHOTS)

    def snapshot(self, steps: int) -> Path:
        return snapshot_path(self.path, steps)

    def drop_snapshots_after(self, steps: int) -> None:
        """A run that stopped just before a checkpoint may have left one that is not in its log."""
        for path in (self.path / SNAPSHOTS).glob("*.safetensors"):
            if path.stem.isdecimal() and int(path.stem) > steps:
                path.unlink()

    def write_plan(self, plan: Plan) -> None:
        """With the user's code and any list of starts, which are written only once."""
        files = {f"{FOLDER}/{name}": text for name, text in plan.code.files().items()}
        if plan.listed_starts is not None:
            files[self._starts.name] = json.dumps(as_positions(plan.listed_starts)).encode()
        files = {name: data for name, data in files.items() if not (self.path / name).exists()}
        saved = {
            "format": FORMAT,
            "version": potion_env.__version__,
            "settings": {name: written(value) for name, value in vars(plan.settings).items()}
            | plan.names,
            "network": plan.network,
            "rules": [each.to_dict() for each in plan.rules],
            "code": plan.code.digest(),
            "inputs": plan.inputs,
            "seeds": plan.seeds,
        }
        text = json.dumps(saved, indent=1) + "\n"
        replace_together(self.path, files | {self._settings.name: text.encode()})

    def read_plan(self) -> Plan:
        if not self.has_settings():
            raise FileNotFoundError(f"there is no run to resume in {self.path}")
        if (self.path / "progress.csv").exists() and not self.checkpoint.exists():
            raise FileNotFoundError(f"{self.checkpoint} is missing, so the run cannot go on")
        saved, where = read_saved_settings(self._settings), str(self._settings)
        settings = Settings(**keyed(saved.get("settings"), f"{where}: settings", FIELDS))
        rules = listed(saved.get("rules"), f"{where}: rules", MAX_RULES, 1)
        rules = [Rules(**keyed(each, f"{where}: rules", OPTIONS)) for each in rules]
        if not isinstance(network := saved.get("network"), str):
            raise ValueError(f"{where}: {brief(network)} is not the run's network")
        code = Code.of_run(self.path, saved)
        starts = read_starts(self._starts) if self._starts.exists() else None
        seeds = listed(saved.get("seeds", []), f"{where}: seeds", MAX_SEEDS)
        seeds = [whole(seed, f"{where}: a seed", 0) for seed in seeds]
        names = {name: saved["settings"].get(name) for name in CODE}
        return Plan(settings, rules, code, network, starts, saved["inputs"], names, seeds)

    def write_checkpoint(self, saved: Checkpoint) -> None:
        tensors = {name: np.frombuffer(data, np.uint8) for name, data in saved.kept.items()}
        write_tensors(self.checkpoint, tensors, {"rows": saved.rows, "best": saved.best}, FORMAT)

    def read_checkpoint(self, settings: Settings) -> Checkpoint:
        """An empty one if the run has not got that far."""
        if not self.checkpoint.exists():
            return Checkpoint()
        tensors, about = read_tensors(self.checkpoint, FORMAT)
        if about["format"] < 3:
            kept = migration.kept_in(tensors, about["learner"], str(settings.algo))
        else:
            kept = {name: array.tobytes() for name, array in tensors.items()}
        return Checkpoint(kept, about["rows"], about["best"])

    def write_logs(self, rows: list[dict[str, float]]) -> None:
        with (
            _unless_in_use(self.path / "progress.csv") as partial,
            partial.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.DictWriter(file, _columns(rows))
            writer.writeheader()
            writer.writerows(rows)
        with _unless_in_use(self.path / "curve.png") as partial:
            _learning_curve(rows).savefig(partial, format="png")

    def plotting(self, steps: int) -> contextlib.AbstractContextManager[Any]:
        """Open TensorBoard's log, hiding whatever an interrupted run wrote after `steps`."""
        self._board = SummaryWriter(str(self.path.absolute() / "tensorboard"), purge_step=steps + 1)
        return self._board

    def plot(self, steps: int, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._board.add_scalar(name, value, steps)


def _holds_files(path: Path) -> bool:
    """Hidden files and empty folders, as a full disk may leave, do not count."""
    return path.is_file() or any(map(_holds_files, path.glob("[!.]*")))


def as_positions(starts: Sequence[Any] | None) -> Any:
    """A list of starts as it reads back from `starts.json`."""
    if starts is None:
        return None
    positions = [each.to_dict() if isinstance(each, Game) else each for each in read_starts(starts)]
    return json.loads(json.dumps(positions, default=repr))


@contextlib.contextmanager
def _unless_in_use(path: Path) -> Iterator[Path]:
    """Windows cannot replace a file that Excel has open. The checkpoint holds the log as well."""
    try:
        with replacing(path) as partial:
            yield partial
    except PermissionError:
        warnings.warn(
            f"{path} is not up to date, since another program has it open: "
            "once that closes it, the next snapshot or --resume writes it",
            stacklevel=1,
        )


def _columns(rows: list[dict[str, float]]) -> list[str]:
    """An algorithm may log other figures, or have other anchors, later in a run."""
    return list(dict.fromkeys(name for row in rows for name in row))


def _learning_curve(rows: list[dict[str, float]]) -> Figure:
    figure = new_figure(7, 4)
    axes = figure.subplots()
    for column in _columns(rows):
        if column.startswith(WIN_RATE):
            name = label(column.removeprefix(WIN_RATE))
            rated = [row for row in rows if column in row]
            steps = [row["steps"] for row in rated]
            rates, lows, highs = (
                [100 * row.get(prefix + column, math.nan) for row in rated]
                for prefix in ("", LOW, HIGH)
            )
            [line] = axes.plot(steps, rates, ".-", label=name)
            axes.fill_between(steps, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="steps", ylabel="win rate (%)", ylim=(-2, 102), xlim=(0, None))
    mark_steps(axes)
    axes.grid(alpha=0.3)
    add_legend(figure, "against")
    return figure
