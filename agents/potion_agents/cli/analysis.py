"""`potion analyse` and `potion review`"""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

from ..analysis.files import position_in
from ..analysis.layout import lines_text
from ..analysis.lines import TOP, analyse
from ..analysis.reviewing import review
from .options import add_command


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of the samples of what is hidden"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "analyse", "rank the best turns from a position")
    parser.add_argument("position", metavar="FILE", help="a position, or a record")
    parser.add_argument(
        "--move",
        type=int,
        metavar="N",
        help="of a record: take the position before this move, counted from 1 (default: its end)",
    )
    parser.add_argument(
        "--top", type=int, default=TOP, metavar="N", help=f"lines, at most (default: {TOP})"
    )
    _add_shared(parser)
    parser.set_defaults(run=run_analyse)

    parser = add_command(commands, "review", "find what each turn of recorded games lost")
    parser.add_argument(
        "records", nargs="+", metavar="RECORD", help="a record, a folder of them or an arena's"
    )
    _add_shared(parser)
    parser.add_argument("--workers", type=int, metavar="N", help="processes (default: all cores)")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    parser.set_defaults(run=run_review)


def run_analyse(args: argparse.Namespace) -> None:
    game = position_in(Path(args.position), args.move)
    lines = analyse(game, args.top, args.seed)
    if args.json:
        print(json.dumps([dataclasses.asdict(line) for line in lines], indent=1))
    else:
        print(f"{game}\n\n{lines_text(game, lines)}")


def run_review(args: argparse.Namespace) -> None:
    made = review(args.records, seed=args.seed, workers=args.workers, progress=not args.quiet)
    print(json.dumps(made.to_dict(), indent=1) if args.json else made)
