"""What programs can call: names and their arguments, and flags, as JSON values."""

import argparse
import dataclasses
import importlib
import inspect

import potion_agents
import potion_env
from potion_agents.cli import parser

PACKAGES = ("potion_env", "potion_agents", "potion_agents.training", "potion_env.open_spiel")


def parameters(function):
    """Each as Python writes it, less the type: `size`, `rules=None`, `*`, `**options`."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    written = [str(p) for p in bare]
    kinds = [p.kind.name for p in bare]
    if "KEYWORD_ONLY" in kinds and "VAR_POSITIONAL" not in kinds:
        written.insert(kinds.index("KEYWORD_ONLY"), "*")
    return written


def _members(name, kind):
    """What this project's code gives a class. What it inherits from libraries is theirs to keep."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("potion_")]
    members = {member for base in own for member in vars(base)}
    if dataclasses.is_dataclass(kind):
        members |= {field.name for field in dataclasses.fields(kind)}
    found = {}
    for member in sorted(members):
        value = getattr(kind, member, None)
        if member in ("__init__", "__call__", "__len__", "__getitem__") or member[0] != "_":
            is_code = inspect.isfunction(value) or inspect.ismethod(value)
            found[f"{name}.{member}"] = parameters(value) if is_code else None
    return found


def names(package):
    """Every export and member: its parameters, or None for a plain value."""
    module, found = importlib.import_module(package), {}
    things = {name: getattr(module, name) for name in module.__all__}
    # Objects that are handed out, though their classes are not exported.
    if package == "potion_env":
        things["env()"] = type(potion_env.env())
        things["observation_layout()"] = type(potion_env.observation_layout())
    if package == "potion_agents":
        things["load('ppo-v1')"] = type(potion_agents.load("ppo-v1"))
        things["load('champion-v1').value"] = type(potion_agents.load("champion-v1").value)
    for name, thing in things.items():
        found[name] = parameters(thing) if inspect.isfunction(thing) else None
        if inspect.isclass(thing):
            found |= _members(name, thing)
    # Users never build those objects, and nobody calls a Protocol or builds a `Results`.
    unbuilt = ("Agent.", "Results.", "EntrantError.", "observation_layout()", "load(")
    return {
        name: value
        for name, value in found.items()
        if not (name.endswith(".__init__") and name.startswith(unbuilt))
    }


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
