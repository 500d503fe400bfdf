"""How an agent is written: a name, a path, `run@step` or `module:attribute`, and any settings."""

import ast
import contextlib
import os
import re
from pathlib import Path
from typing import Any

from potion_env.utils.checks import brief
from potion_env.utils.files import FilePath

_SETTINGS_START = re.compile(r":(?=\s*[\w.-]+\s*=)")
_NEXT_SETTING = re.compile(r",(?=\s*[\w.-]+\s*=)")

_AT_STEP = re.compile(r"(.+)@(\d[\d,_]*|all|latest)")
_SEED = re.compile("0|[1-9][0-9]*")  # seed-01 is a folder that someone else made
SNAPSHOTS = "snapshots"  # the folder within a run's


def spec_of(given: FilePath) -> str:
    """A `Path` always means a file, even if it is spelt like a built-in agent."""
    return given.strip() if isinstance(given, str) else str(Path(given).expanduser().absolute())


def _exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111 (any text is allowed)


def _is_path(name: str) -> bool:
    """Whether it is a file, a folder, or a run's snapshot. Their names may hold a colon too."""
    run, _ = split_step(name) or (name, "")
    return _exists(run)


def _value(key: str, text: str) -> Any:
    """A Python literal, or else the text itself."""
    for read in (int, float, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return read(text)
    if "," in text or text.startswith(("(", "[", "{")):
        raise ValueError(
            f"the setting {key} has the value {brief(text)}: write settings as name=value, "
            "with commas between them, and put quotes around text that has commas or brackets"
        )
    return {"true": True, "false": False}.get(text.lower(), text)


def split_settings(spec: str) -> tuple[str, dict[str, Any]]:
    """Split `planner:samples=8,help=never` into the name and the settings."""
    spec = spec.strip()
    colons = [colon.start() for colon in _SETTINGS_START.finditer(spec)]
    if not colons or _is_path(spec):
        return spec, {}
    colon = next((at for at in reversed(colons) if _is_path(spec[:at])), colons[0])
    settings: dict[str, Any] = {}
    for setting in _NEXT_SETTING.split(spec[colon + 1 :].rstrip(",")):
        key, _, text = (part.strip() for part in setting.partition("="))
        if key in settings:
            raise ValueError(f"{spec}: the setting {key} is given twice")
        settings[key] = _value(key, text)
    return spec[:colon], settings


def split_import(name: str) -> tuple[str, str] | None:
    """The module and the attribute, if the name has that form and is not a file's."""
    written = re.fullmatch(r"(?:\.[/\\])?([\w.]+?)(?:\.py)?:([\w.]+)", name)
    return (written[1], written[2]) if written and not _exists(name) else None


def snapshot_path(run: Path, step: int) -> Path:
    return run / SNAPSHOTS / f"{step}.safetensors"


def seed_folders(folder: Path) -> dict[int, Path]:
    """The runs that `--seeds` made in a folder, by seed."""
    runs = (path.parent for path in folder.glob("seed-*/settings.json"))
    numbered = {run.name.removeprefix("seed-"): run for run in runs}
    return dict(sorted((int(seed), run) for seed, run in numbered.items() if _SEED.fullmatch(seed)))


def _require_one_run(folder: Path) -> None:
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no run folder {folder}")
    if not (folder / "agent.safetensors").exists() and (runs := seed_folders(folder)):
        example = next(iter(runs.values()))
        raise ValueError(f"{folder} holds a run for each seed: name one, such as {example}")


def _kept_steps(run: Path) -> list[int]:
    _require_one_run(run)
    files = (run / SNAPSHOTS).glob("*.safetensors")
    if not (steps := sorted(int(file.stem) for file in files if file.stem.isdecimal())):
        raise FileNotFoundError(f"{run} has kept no snapshots")
    return steps


def split_step(name: str) -> tuple[str, str] | None:
    """The run and what follows its @, if the name has that form and is not a file's."""
    written = _AT_STEP.fullmatch(name)
    if not written or _exists(name):
        return None
    return written[1], re.sub("[,_]", "", written[2])


def each_snapshot(spec: str) -> list[str] | None:
    """What `run@all` stands for, with any settings; None for any other agent."""
    name = split_settings(spec)[0]
    run, step = split_step(name) or ("", "")
    if step != "all":
        return None
    settings = spec.removeprefix(name)
    return [f"{run}@{each}{settings}" for each in _kept_steps(Path(run).expanduser())]


def _snapshot(run: Path, step: str) -> Path:
    if step == "latest":
        _require_one_run(run)
        return run / "latest.safetensors"
    steps = _kept_steps(run)
    if step == "all":
        raise ValueError(f"{run}@all is several agents: name one, such as {run}@{steps[-1]}")
    if int(step) not in steps:
        nearest = sorted(sorted(steps, key=lambda each: abs(each - int(step)))[:3])
        raise FileNotFoundError(
            f"{run} has no snapshot at step {step}: the nearest are {', '.join(map(str, nearest))}"
        )
    return snapshot_path(run, int(step))


def weights_path(name: str) -> Path:
    """The file that a path, a run folder or `run@step` stands for."""
    if at := split_step(name):
        return _snapshot(Path(at[0]).expanduser(), at[1])
    run, path = name.rpartition("@")[0], Path(name).expanduser()
    if run and _exists(run) and not _exists(name):
        raise ValueError(
            f"{name}: after the @ comes a step, latest or all; {run} is the best agent"
        )
    if not path.is_dir():
        return path
    _require_one_run(path)
    return path / "agent.safetensors"
