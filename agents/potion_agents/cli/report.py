"""`potion report`"""

import argparse
import json
from typing import Any

from ..experiments.report import report
from .options import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "report", "compare groups of training runs across their seeds")
    parser.add_argument("groups", nargs="+", metavar="DIR", help="a run, or a folder of runs")
    parser.add_argument("--out", metavar="DIR", help="save the curves and the tables here")
    parser.add_argument(
        "--metric",
        action="append",
        metavar="COLUMN",
        help="of progress.csv; may be repeated (default: the win rates against the anchors)",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    made = report(args.groups, out=args.out, metrics=args.metric)
    print(json.dumps(made.to_dict(), indent=1) if args.json else made)
