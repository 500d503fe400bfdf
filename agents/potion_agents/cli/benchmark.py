"""`potion benchmark`"""

import argparse
import json
from typing import Any

from ..benchmarking.costs import benchmark_costs
from ..benchmarking.running import benchmark
from .options import (
    AGENTS,
    add_command,
    add_max_calls,
    add_permissions,
    add_reuse,
    add_workers,
    given_permissions,
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "benchmark", "score an agent from 0 to 100 on a frozen suite")
    parser.add_argument("agent", metavar="AGENT", help=AGENTS)
    parser.add_argument("--quick", action="store_true", help="play a tenth of the games")
    parser.add_argument(
        "--tasks",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="play only these, for a partial score: play, generalisation, puzzles, or a task such "
        "as 2-players-against-greedy-v1",
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="only estimate a text agent's calls and characters",
    )
    add_max_calls(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    parser.add_argument("--out", metavar="DIR", help="keep results here; the same command resumes")
    add_reuse(parser)
    add_workers(parser)
    add_permissions(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.dry_run:
        costs = benchmark_costs(args.agent, quick=args.quick, tasks=args.tasks)
        print(json.dumps(costs.to_dict(), indent=1) if args.json else costs)
        return
    scores = benchmark(
        args.agent,
        quick=args.quick,
        tasks=args.tasks,
        max_calls=args.max_calls,
        out=args.out,
        reuse_unverified=args.reuse_unverified,
        workers=args.workers,
        scheduler=args.scheduler,
        progress=not args.quiet,
        **given_permissions(args),
    )
    print(json.dumps(scores.to_dict(), indent=1) if args.json else scores)
