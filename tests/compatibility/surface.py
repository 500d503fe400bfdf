"""What the user docs show of the names and their arguments, and the flags, as JSON values."""

import argparse
import re

from potion_agents.cli import parser
from support import ROOT


def parameters(written):
    """Each as Python writes it: `size`, `rules=None`, `*`, `**options`."""
    return re.findall(r"(?:[^,\s(]|\(.*?\))+", " ".join(written.split()))


def names():
    """Every name and member in docs/api.md, which another test holds to the code.

    Each has its parameters, or None if it is a plain value.
    """
    found = {}
    for section in (ROOT / "docs" / "api.md").read_text(encoding="utf-8").split("\n### ")[1:]:
        name, call = (
            section.split()[0],
            re.search(r"^```\n\w+\((.*?)\)( ->.*?)?\n```", section, re.M | re.S),
        )
        found[name] = parameters(call[1]) if call else None
        attributes = re.search(r"^Attributes:\n\n(.*?)(\n\n|\Z)", section, re.M | re.S)
        for line in attributes[1].splitlines() if attributes else ():
            found |= {
                f"{name}.{each}": None for each in re.findall(r"`(\w+)`", line.split(": ")[0])
            }
        for member, given in re.findall(r"^\*\*`\.(\w+)(\(.*?\))?(?: ->.*)?`\*\*$", section, re.M):
            found[f"{name}.{member}"] = parameters(given[1:-1]) if given else None
    return found


def flags():
    """By command and flag: how many values it takes, and its default and choices."""
    (commands,) = [a for a in parser()._actions if isinstance(a, argparse._SubParsersAction)]
    return {
        f"{command} {flag}": {
            "values": action.nargs,
            "required": bool(action.option_strings) and action.required,
            "default": str(action.default) if action.option_strings else None,
            "choices": list(action.choices or []),
        }
        for command, options in commands.choices.items()
        for action in options._actions
        for flag in action.option_strings or [action.metavar]
    }
