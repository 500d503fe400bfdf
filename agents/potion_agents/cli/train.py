"""`potion train`"""

import argparse
import functools
import itertools
import os
import re
import shlex
import time
from pathlib import Path
from typing import Any

from potion_env import Rules

from .. import training
from ..arena.scheduling import WorkersLost
from ..specs import seed_folders, split_import, split_settings
from ..training.settings import CODE, FIELDS, Settings, describe, type_of
from .config import with_config
from .options import add_command, add_permissions, add_rules, given_permissions, given_rules


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", "train an agent into a run folder")
    parser.add_argument("--out", metavar="DIR", help="a new folder (default: one in runs/)")
    parser.add_argument(
        "--resume",
        nargs="?",
        const="",
        metavar="DIR",
        help="continue the run in DIR; or that in --out, which is started if it is not there",
    )
    parser.add_argument(
        "--seeds",
        nargs="+",
        type=seeds,
        metavar="N",
        help="train a run for each, side by side, in DIR/seed-N; each takes one of the --workers",
    )
    parser.add_argument(
        "--callback",
        metavar="MODULE:FUNCTION",
        help="give it each row of progress.csv as a dict, and stop when it returns true",
    )
    parser.add_argument("--config", metavar="TOML", help="any flags by name; these ones win")
    reading: dict[type, dict[str, Any]] = {
        int: {"type": count, "metavar": "N"},
        float: {"type": float, "metavar": "X"},
        bool: {"action": argparse.BooleanOptionalAction},
    }
    for field in FIELDS.values():
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=describe(field).replace("%", "%%"),
            **reading.get(type_of(field), {}),
        )
    add_permissions(parser)
    add_rules(parser, several=True)
    parser.set_defaults(run=functools.partial(run, parser))


def count(text: str) -> int:
    """A whole number, which may be written as 2e6 or 2,000,000."""
    number = float(re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text))
    if not number.is_integer():
        raise ValueError(text)
    return int(number)


def seeds(text: str) -> list[int]:
    """People also put commas between seeds, so here a comma never groups digits."""
    return [count(seed) for seed in text.split(",") if seed.strip()]


def _all_rules(options: dict[str, Any]) -> list[Rules]:
    mixes = itertools.product(options.get("skills", ["sets"]), options.get("players", [2]))
    return [Rules(**options | {"skills": skills, "players": players}) for skills, players in mixes]


def _holds_runs(out: str) -> bool:
    folder = Path(out).expanduser()
    return (folder / "settings.json").exists() or bool(seed_folders(folder))


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if args.config:
        args = with_config(args, parser, rivals=[("minutes", "steps"), ("seed", "seeds")])
    settings = {name: value for name, value in vars(args).items() if name in FIELDS}
    out = args.resume or args.out or time.strftime(f"runs/%Y%m%d-%H%M%S-{os.getpid()}")
    if args.resume == "" and not args.out:
        raise ValueError("--resume needs the run's folder")
    if args.resume and args.out and Path(args.resume).resolve() != Path(args.out).resolve():
        raise ValueError("a run resumes in its own folder: to keep it as it is, resume a copy")
    if args.seeds and "seed" in settings:
        raise ValueError("give --seed or --seeds, not both")
    all_seeds = args.seeds and [*itertools.chain(*args.seeds)]
    given: dict[str, Any] = {
        **given_permissions(args),
        "seeds": all_seeds,
        "callback": args.callback,
    }
    try:
        if args.resume is None or not (args.resume or _holds_runs(out)):
            rules = _all_rules(given_rules(args)) if given_rules(args) else None
            training.train(out, Settings(**settings), rules, **given)
        else:
            training.resume(out, **given, **settings, **given_rules(args))
    except (KeyboardInterrupt, OSError, WorkersLost) as stop:
        refused = isinstance(stop, FileExistsError | FileNotFoundError)
        if not refused and _holds_runs(out):
            named = (split_settings(settings.get(name, ""))[0] for name in CODE)
            own_code = any(map(split_import, named))
            flags = " --allow-import" * (args.allow_import or own_code)
            flags += " --allow-pickle" * args.allow_pickle
            flags += f" --callback {shlex.quote(args.callback)}" if args.callback else ""
            command = f"potion train --resume {shlex.quote(out)}{flags}"
            stop.add_note(f"To go on from the last checkpoint: {command}")
        raise
