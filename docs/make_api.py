"""Writes api.md from the docstrings. Run `make api`."""

import ast
import dataclasses
import importlib
import inspect
import re
import textwrap
from pathlib import Path

import potion_agents
import potion_env
from potion_agents.training.settings import Settings, describe
from potion_env.utils.checks import is_ours

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Every exported name, generated from the docstrings by `make api`. A shape such as (games, players)
comes first in a description; *size* is the length of an [observation](observation.md), and
*actions* the [number of actions](actions.md). The [glossary](glossary.md) explains the terms.
"""
# For each package, the classes whose objects it returns, though it does not export them.
PACKAGES = {
    "potion_env": [type(potion_env.env()), type(potion_env.observation_layout())],
    "potion_env.open_spiel": [],
    "potion_env.torch": [],
    "potion_agents": [
        type(potion_agents.load("ppo")),
        type(potion_agents.load("champion-v1").value),
    ],
    "potion_agents.training": [],
}
CONSTANTS = {
    "ACTIONS": "Every `Action`, by number. The base game uses only the first ones.",
    "BUILT_IN": "The names of the built-in agents, without their versions:",
    "COLOURS": "The marbles' colours, by number:",
    "KINDS": "The kinds of potion, by number:",
    "PHASES": "The kinds of decision:",
}
# Users never construct these.
UNCONSTRUCTED = (
    "Agent", "Costs", "Difference", "EntrantError", "Evaluator", "IllegalAction", "Layout",
    "LearnedValue", "OutOfCalls", "Policy", "Report", "Results", "Review", "Rollout", "Run",
    "Scores", "SharedScorerPolicy", "WrongVariant",
)  # fmt: skip


def markdown(docstring):
    """Turn Args and Attributes sections into lists."""
    paragraphs = []
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if title in ("Args", "Attributes"):
            items = re.split(r"\n(?=\S)", textwrap.dedent(body))
            pairs = (" ".join(item.split()).split(": ", 1) for item in items)
            bullets = [f"- `{names.replace(', ', '`, `')}`: {text}" for names, text in pairs]
            paragraphs.append(f"{title}:\n\n" + "\n".join(bullets))
        else:
            paragraphs.append(" ".join(paragraph.split()))
    return "\n\n".join(paragraphs)


def signature(name, thing):
    """Its arguments with their defaults, and its result's type as the source has it."""
    whole = inspect.signature(thing)
    arguments = [
        each.replace(annotation=each.empty)
        for each in whole.parameters.values()
        if each.name not in ("self", "cls") and each.name[0] != "_"
    ]
    call = f"{name}{inspect.Signature(arguments)}"
    if inspect.isclass(thing):
        return call
    node = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
    result = ast.unparse(node.returns).strip("'")
    return call if result == "None" else f"{call} -> {result}"


def members(kind):
    """Its public methods and properties, less those that only implement a library's interface."""
    libraries = [base for base in kind.__mro__ if not is_ours(base)]
    ours = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        ours |= vars(base) if base is kind or base is not potion_env.BatchedAgent else {}
    for name, member in sorted(ours.items()):
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        public = name[0] != "_" or name in ("__call__", "__getitem__")
        if not (public and inspect.isfunction(function)):
            continue
        if function.__doc__:
            yield name if isinstance(member, property) else signature(name, function), function
        elif not any(hasattr(base, name) for base in libraries):
            raise ValueError(f"{kind.__name__}.{name} needs a docstring")


def section(name, thing):
    parts = [f"### {name}"]
    if name in CONSTANTS:
        values = f" {', '.join(thing)}." if CONSTANTS[name].endswith(":") else ""
        return "\n\n".join([*parts, CONSTANTS[name] + values])
    call = None if name in UNCONSTRUCTED else signature(name, thing)
    text = markdown(thing.__doc__)
    if thing is Settings:
        settings = (f"- `{field.name}`: {describe(field)}" for field in dataclasses.fields(thing))
        text += "\n\n" + "\n".join(settings)
    if call:
        for argument in inspect.signature(thing).parameters:
            if argument[0] != "_" and f"`{argument}`" not in text:
                raise ValueError(f"the docstring of {name} does not describe {argument}")
        parts.append("```\n" + textwrap.fill(call, 100, subsequent_indent="    ") + "\n```")
    if inspect.isclass(thing) and potion_env.BatchedAgent in thing.__bases__:
        text += "\n\nIt also has the methods of [BatchedAgent](#batchedagent)."
    parts.append(text)
    for heading, function in members(thing) if inspect.isclass(thing) else ():
        parts.append(f"**`.{heading}`**\n{markdown(function.__doc__)}")
    return "\n\n".join(parts)


def page():
    parts = [INTRODUCTION.rstrip()]
    for package, returned in PACKAGES.items():
        module = importlib.import_module(package)
        things = {name: getattr(module, name) for name in module.__all__}
        things |= {kind.__name__: kind for kind in returned}
        links = ", ".join(f"[{name}](#{name.lower()})" for name in things)
        parts += [f"## {package}", links]
        if returned:
            names = " and ".join(f"`{kind.__name__}`" for kind in returned)
            parts.append(f"{names} are not exported: you get their objects from a function.")
        parts += [section(name, thing) for name, thing in things.items()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
