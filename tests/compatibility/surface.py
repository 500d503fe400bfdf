"""What the user docs show of the names and their arguments, and the flags, as JSON values."""

import argparse
import inspect
import pkgutil
import re

import potion_agents
import potion_env
from potion_agents.cli import parser
from potion_env.utils.checks import is_ours
from support import ROOT


def listed():
    """What the API page documents, by its dotted path; and whether users call it."""
    page = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    # A class without its members is there only to explain an agent's settings.
    entry = r"auto(?:class|exception|function):: ([\w.]+)(\(\))?\n(?! +:no-members:)"
    found = re.findall(entry, page)
    return {path: not hidden for path, hidden in found}


def arguments(function):
    given = inspect.signature(function).parameters.values()
    return [each for each in given if each.name not in ("self", "cls") and each.name[0] != "_"]


def parameters(function):
    """Each as Python writes it: `size`, `rules=None`, `*`, `**options`."""
    bare = [each.replace(annotation=each.empty) for each in arguments(function)]
    return re.findall(r"(?:[^,\s(]|\(.*?\))+", str(inspect.Signature(bare))[1:-1])


def members(thing):
    """A class's public methods and properties that are ours, as their functions."""
    found = {}
    for name, member in inspect.getmembers_static(thing) if inspect.isclass(thing) else ():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        is_public = name[0] != "_" or name in ("__call__", "__getitem__")
        if is_public and inspect.isfunction(function) and is_ours(function):
            found[name] = function
    return found


def names():
    """Every name and member of the API, with its parameters, or None if it is a plain value."""
    found = dict.fromkeys(potion_env.__all__ + potion_agents.__all__)
    for path, is_called in listed().items():
        thing, name = pkgutil.resolve_name(path), path.split(".")[-1]
        found[name] = parameters(thing) if is_called else None
        attributes = inspect.getdoc(thing).partition("Attributes:")[2]
        for line in re.findall(r"^    (\w[\w, ]*): ", attributes, re.M):
            found |= {f"{name}.{each}": None for each in line.split(", ")}
        for member, function in members(thing).items():
            if function.__doc__:
                is_value = isinstance(inspect.getattr_static(thing, member), property)
                found[f"{name}.{member}"] = None if is_value else parameters(function)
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
