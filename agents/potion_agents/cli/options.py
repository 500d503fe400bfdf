"""Flags that several commands share."""

import argparse
from pathlib import Path
from typing import Any

from potion_env.rules import OPTIONS, PROFESSORS, SKILL_RULES

from ..loading import BUILT_IN

AGENTS = (
    f"a built-in name ({', '.join(BUILT_IN)}), with any settings as in planner:samples=4; "
    "a weights file, a run folder, or its snapshot as RUN@STEP; "
    "or module:attribute from the current folder"
)


def add_command(commands: Any, name: str, about: str) -> argparse.ArgumentParser:
    description = f"{about[0].upper()}{about[1:]}."
    return commands.add_parser(name, help=about, description=description)  # type: ignore[no-any-return]


def add_rules(parser: argparse.ArgumentParser, several: bool = False) -> None:
    group = parser.add_argument_group("rules", argument_default=argparse.SUPPRESS)
    many: dict[str, Any] = {"nargs": "+"} if several else {}
    mixed = "; several take turns" if several else ""
    group.add_argument(
        "--players", type=int, metavar="N", help=f"2 (the default) to 6{mixed}", **many
    )
    group.add_argument(
        "--skills", choices=SKILL_RULES, help=f"the Skill rule (default: sets){mixed}", **many
    )
    group.add_argument(
        "--kinds", help="beginner, six names with commas, or a pool of more (default: random)"
    )
    group.add_argument("--countdown", type=int, metavar="N", help="Skill tokens that end the game")
    group.add_argument("--max-rounds", type=int, metavar="N", help="round limit (default: 200)")
    group.add_argument(
        "--no-auto-place",
        dest="auto_place",
        action="store_false",
        help="place every marble by hand",
    )
    group.add_argument("--tiles", metavar="CSV", help="your own tile table")
    group.add_argument(
        "--ectoplasm", action="store_true", help="add white marbles and the Cauldron"
    )
    group.add_argument(
        "--professors", choices=(*PROFESSORS, "both"), help="with --ectoplasm (default: both)"
    )
    group.add_argument("--mandragora", action="store_true", help="add green marbles")
    group.add_argument(
        "--help-cost", type=int, metavar="N", help="points that Little Help costs (default: 2)"
    )
    group.add_argument(
        "--skill-points", type=int, metavar="N", help="points for a Skill token (default: 4)"
    )


def given_rules(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in OPTIONS}


def require_replaceable(flag: str, path: str, suffix: str) -> None:
    """An output may replace an earlier one of its kind, but nothing else."""
    target = Path(path).expanduser()
    if target.is_dir() or (target.exists() and target.suffix.lower() != suffix):
        raise FileExistsError(f"{flag} would overwrite {path}: give it a name ending in {suffix}")


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="processes (default: all cores, or one for a text agent)",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="play on this Dask cluster")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")


def add_reuse(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reuse-unverified",
        action="store_true",
        help="take the saved games and replies of your own agents on trust, and repeat none",
    )


def add_max_calls(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-calls",
        type=int,
        metavar="N",
        help="stop when text agents have made N calls in this run; go on with --reuse-unverified",
    )


def add_permissions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-pickle",
        action="store_true",
        help="load Stable-Baselines3 zips, which can run code",
    )
    parser.add_argument(
        "--allow-import",
        action="store_true",
        help="import the modules that weights files and run folders name, which runs them",
    )


def given_permissions(args: argparse.Namespace) -> dict[str, Any]:
    return {"allow_pickle": args.allow_pickle, "allow_import": args.allow_import}
