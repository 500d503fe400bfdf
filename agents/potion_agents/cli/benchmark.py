"""`potion benchmark`"""

import argparse
import json
from typing import Any

from ..benchmarking.running import benchmark
from .options import AGENTS, add_command, add_permissions, add_reuse, add_workers, given_permissions


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "benchmark", "score an agent from 0 to 100 on a frozen suite")
    parser.add_argument("agent", metavar="AGENT", help=AGENTS)
    parser.add_argument("--quick", action="store_true", help="play a tenth of the games")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    parser.add_argument("--out", metavar="DIR", help="keep results here; the same command resumes")
    add_reuse(parser)
    add_workers(parser)
    add_permissions(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    scores = benchmark(
        args.agent,
        quick=args.quick,
        out=args.out,
        reuse_unverified=args.reuse_unverified,
        workers=args.workers,
        scheduler=args.scheduler,
        progress=not args.quiet,
        **given_permissions(args),
    )
    print(json.dumps(scores.to_dict(), indent=1) if args.json else scores)
