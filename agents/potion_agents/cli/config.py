"""`--config`: a command's flags in a TOML file."""

import argparse
import tomllib
from typing import Any

from potion_env.utils.checks import brief, suggest, tidy
from potion_env.utils.files import read_text

_NOT_IN_FILES = "help", "config"


def _key(written: str) -> str:
    return tidy(written).lstrip("-").replace("_", "-")


def _value(given: Any, flag: str, action: argparse.Action) -> Any:
    """What the flag would store for it."""
    if action.nargs == 0:
        if not isinstance(given, bool):
            raise ValueError("it takes true or false")
        return given != flag.startswith("no-")
    if action.nargs == "?" and isinstance(given, bool):
        return action.const if given else None
    values = given if isinstance(given, list) else [given]
    if not values or any(isinstance(each, bool | dict | list) for each in values):
        raise ValueError("it takes text or numbers")
    if len(values) > 1 and action.nargs != "+" and flag != "kinds":
        raise ValueError("it takes one value")
    texts = [str(each) for each in values] if action.nargs == "+" else [",".join(map(str, values))]
    read = [action.type(text) if callable(action.type) else text for text in texts]
    if action.choices and not all(each in action.choices for each in read):
        raise ValueError(f"it takes {' or '.join(action.choices)}")
    return read if action.nargs == "+" else read[0]


def with_config(
    args: argparse.Namespace, parser: argparse.ArgumentParser, rivals: list[tuple[str, str]]
) -> argparse.Namespace:
    """The command line wins, also over the other of two `rivals`, which cannot both be given."""
    path = args.config
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    own = [each for each in parser._actions if each.dest not in _NOT_IN_FILES]
    actions = {flag[2:]: each for each in own for flag in each.option_strings}
    actions |= {_key(each.dest): each for each in own}  # as auto-place is for --no-auto-place
    found: dict[str, Any] = {}
    for written, given in table.items():
        if (action := actions.get(flag := _key(written))) is None:
            raise ValueError(f"{path}: unknown flag {brief(written)} {suggest(flag, actions)}")
        if action.dest in found:
            raise ValueError(f"{path}: {written} is given twice")
        try:
            found[action.dest] = _value(given, flag, action)
        except ValueError as error:
            raise ValueError(f"{path}: {written} cannot be {brief(given)}: {error}") from None
    typed = {name for name, value in vars(args).items() if value != parser.get_default(name)}
    typed |= {name for pair in rivals if typed & {*pair} for name in pair}
    return argparse.Namespace(**vars(args) | {k: x for k, x in found.items() if k not in typed})
