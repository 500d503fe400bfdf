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

import torch
from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

import potion_env
from potion_env import Game, Rules
from potion_env.rules import OPTIONS
from potion_env.tasks import read_starts
from potion_env.utils.checks import brief, keyed, listed
from potion_env.utils.files import FilePath, replacing, write_json

from ..experiments.logs import FORMAT, HIGH, LOW, WIN_RATE, read_saved_settings
from ..figures import add_legend, label, new_figure
from ..models.torch_modules import load_into, tensors_of
from ..models.weights import MAX_RULES, Tensors, read_tensors, write_tensors
from ..outputs import claim_folder
from ..registry import ALGORITHMS
from ..specs import SNAPSHOTS, seed_folders, snapshot_path
from .settings import Settings, written


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser()
        self.best = self.path / "agent.safetensors"
        self.latest = self.path / "latest.safetensors"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.starts = self.path / "starts.json"
        self._settings = self.path / "settings.json"

    def has_settings(self) -> bool:
        return self._settings.exists()

    def require_empty(self) -> None:
        if self.path.exists() and (self.path.is_file() or any(self.path.glob("[!.]*"))):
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

    def write_starts(self, starts: Sequence[Any]) -> None:
        write_json(self.starts, _positions(starts), indent=None)

    def has_starts(self, starts: Sequence[Any]) -> bool:
        given = json.loads(json.dumps(_positions(read_starts(starts)), default=repr))
        return self.starts.exists() and read_starts(self.starts) == given

    def write_settings(self, settings: Settings, rules: list[Rules], network: str | None) -> None:
        saved = {
            "format": FORMAT,
            "version": potion_env.__version__,
            "settings": {name: written(value) for name, value in vars(settings).items()},
            "network": network,
            "rules": [each.to_dict() for each in rules],
        }
        write_json(self._settings, saved)

    def read_settings(self) -> tuple[Settings, list[Rules], str | None]:
        if not self.has_settings():
            raise FileNotFoundError(f"there is no run to resume in {self.path}")
        if (self.path / "progress.csv").exists() and not self.checkpoint.exists():
            raise FileNotFoundError(f"{self.checkpoint} is missing, so the run cannot go on")
        saved, where = read_saved_settings(self._settings), str(self._settings)
        names = [field.name for field in dataclasses.fields(Settings)]
        settings = Settings(**keyed(saved.get("settings"), f"{where}: settings", names))
        rules = listed(saved.get("rules"), f"{where}: rules", MAX_RULES, 1)
        rules = [Rules(**keyed(each, f"{where}: rules", OPTIONS)) for each in rules]
        network = saved.get("network")
        if saved["format"] == 1 and settings.algo == "ppo":
            network = "scorer-v1"  # the only one that there was
        if network is None and settings.algo == "value":
            network = "value-mlp"  # likewise
        if ("network" in ALGORITHMS[settings.algo].uses) != isinstance(network, str):
            raise ValueError(f"{where}: {brief(network)} is not the run's network")
        return settings, rules, network

    def write_checkpoint(self, tensors: Tensors, about: dict[str, Any]) -> None:
        write_tensors(self.checkpoint, tensors, about, FORMAT)

    def read_checkpoint(
        self, network: torch.nn.Module, optimizer: torch.optim.Optimizer
    ) -> tuple[Tensors, dict[str, Any]]:
        tensors, about = read_tensors(self.checkpoint, FORMAT)
        layers: Tensors = {}
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in tensors.items():
            part, _, name = key.partition(".")
            if part == "network":
                layers[name] = tensor
            elif part == "optimizer":
                index, _, name = name.partition(".")
                moments.setdefault(int(index), {})[name] = torch.tensor(tensor)
        load_into(network, layers, str(self.checkpoint))
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        return tensors, about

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

    def open_board(self, steps: int) -> SummaryWriter:
        """TensorBoard's log, hiding whatever an interrupted run wrote after `steps`."""
        return SummaryWriter(str(self.path.absolute() / "tensorboard"), purge_step=steps + 1)


def _positions(starts: Sequence[Any]) -> list[Any]:
    return [each.to_dict() if isinstance(each, Game) else each for each in starts]


def state_of(network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Tensors:
    """A copy of both, as `read_checkpoint` takes it."""
    tensors = {f"network.{name}": tensor for name, tensor in tensors_of(network).items()}
    for index, moments in optimizer.state_dict()["state"].items():
        for name, moment in moments.items():
            tensors[f"optimizer.{index}.{name}"] = moment.cpu().numpy().copy()
    return tensors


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
    """A learner may log other figures, or have other anchors, later in a run."""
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
    axes.grid(alpha=0.3)
    add_legend(figure, "against")
    return figure
