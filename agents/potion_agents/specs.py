"""How an agent is written: a name, a path or `module:attribute`, and then any settings."""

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


def spec_of(given: FilePath) -> str:
    """A `Path` always means a file, even if it is spelt like a built-in agent."""
    return given.strip() if isinstance(given, str) else str(Path(given).expanduser().absolute())


def _exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111 (any text is allowed)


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
    if not colons or _exists(spec):
        return spec, {}
    colon = next((at for at in reversed(colons) if _exists(spec[:at])), colons[0])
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


def weights_path(name: str) -> Path:
    path = Path(name).expanduser()
    return path / "agent.safetensors" if path.is_dir() else path
