"""Prints pip constraints that hold each dependency at the lowest version that is declared."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
for requirement in project["project"]["dependencies"]:
    name, versions = requirement.split(">=")
    print(f"{name}=={versions.split(',')[0]}")
