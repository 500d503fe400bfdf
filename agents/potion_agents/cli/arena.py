"""`potion arena` and `potion dataset`"""

import argparse
import contextlib
import json
import warnings
from pathlib import Path
from typing import Any

from potion_env.utils.files import replace_together, replacing

from ..arena.dataset import dataset
from ..arena.results import Results
from ..arena.running import compare
from ..arena.scheduling import WorkersLost
from ..extras import MissingExtra, needs_extra
from ..figures import figure_files
from ..outputs import claim_file
from .options import (
    AGENTS,
    add_command,
    add_max_calls,
    add_permissions,
    add_reuse,
    add_rules,
    add_workers,
    given_permissions,
    given_rules,
    require_replaceable,
)


def _add_match(commands: Any, name: str, about: str) -> argparse.ArgumentParser:
    parser = add_command(commands, name, about)
    parser.add_argument("entrants", nargs="+", metavar="AGENT", help=AGENTS)
    parser.add_argument("--games", type=int, metavar="N", help="for each line-up (default: 1000)")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of the deals (default: 0)"
    )
    parser.add_argument(
        "--starts",
        metavar="POSITIONS",
        help="positions to play from: a JSON file, or a list or function as module:attribute",
    )
    add_reuse(parser)
    add_workers(parser)
    add_permissions(parser)
    add_rules(parser)
    return parser


def add_commands(commands: Any) -> None:
    parser = _add_match(commands, "arena", "compare agents on the same deals in every seat")
    parser.add_argument(
        "--until-significant",
        action="store_true",
        help="stop when it is settled which of two is better, or after --games (then 20000)",
    )
    parser.add_argument("--anchor", metavar="AGENT", help="the entrant that is rated 0")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--out", metavar="DIR", help="keep results here; the same command resumes")
    parser.add_argument(
        "--records", type=int, default=0, metavar="N", help="save N deals' games in --out"
    )
    parser.add_argument("--stats", metavar="PARQUET", help="write a row for each seat of each game")
    add_max_calls(parser)
    parser.set_defaults(run=run_arena)

    parser = _add_match(commands, "dataset", "write every decision of a match to Parquet")
    parser.add_argument("--out", required=True, metavar="PARQUET", help="the file to make")
    parser.set_defaults(run=run_dataset, games=1000)


def _shared(args: argparse.Namespace) -> dict[str, Any]:
    names = ("games", "seed", "starts", "workers", "scheduler", "out")
    return (
        {name: getattr(args, name) for name in names}
        | given_permissions(args)
        | {"progress": not args.quiet, "reuse_unverified": args.reuse_unverified}
        | given_rules(args)
    )


def run_arena(args: argparse.Namespace) -> None:
    if args.records and not args.out:
        raise ValueError("--records needs --out, the folder to save them in")
    with contextlib.ExitStack() as stack:
        if args.stats:
            require_replaceable("--stats", args.stats, ".parquet")
            with needs_extra("data"):
                import pandas  # noqa: F401, PLC0415 (to fail before the games, not after)
                import pyarrow  # noqa: F401, PLC0415
            stack.enter_context(claim_file(args.stats))
        try:
            results = compare(
                args.entrants,
                until_significant=args.until_significant,
                anchor=args.anchor,
                records=args.records,
                max_calls=args.max_calls,
                **_shared(args),
            )
        except WorkersLost as error:
            if not args.out:
                error.add_note("With --out, a run can resume.")
            raise
        print(json.dumps(results.to_dict(), indent=1) if args.json else results)
        if args.stats:
            with replacing(args.stats) as partial:  # pyarrow would take some paths for URIs
                partial.write_bytes(results.to_pandas().to_parquet())
    if args.out and (len(results.names) > 2 or args.anchor):
        _draw(results, Path(args.out).expanduser())


def _draw(results: Results, folder: Path) -> None:
    try:
        ratings = figure_files(results.plot_ratings(), "ratings")
        replace_together(folder, ratings | figure_files(results.plot_cross_play(), "cross-play"))
    except MissingExtra as error:  # the match itself has not failed
        warnings.warn(f"no figures were drawn: {error}", stacklevel=1)


def run_dataset(args: argparse.Namespace) -> None:
    print(f"Wrote {dataset(args.entrants, **_shared(args)):,} decisions to {args.out}")
