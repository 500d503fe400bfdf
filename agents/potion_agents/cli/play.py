"""`potion play` and `potion replay`"""

import argparse
from pathlib import Path
from types import ModuleType
from typing import Any

from potion_env import Record, Rules

from ..analysis.decision import ADVISER
from ..extras import needs_extra
from ..loading import also_valid, load
from ..outputs import claim_file
from ..play.session import HUMAN, Session
from ..play.terminal import play_in_terminal
from .options import (
    AGENTS,
    add_command,
    add_permissions,
    add_rules,
    given_permissions,
    given_rules,
    require_replaceable,
)


def _add_serving(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, metavar="N", help="on 127.0.0.1 (default: 8642, or any free one)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "play", "play in a browser, against agents or each other")
    parser.add_argument(
        "seats",
        nargs="*",
        metavar="PLAYER",
        help=f"who sits in each seat (default: human champion): human; {AGENTS}. "
        "A lone agent plays against you, and the last name fills any further seats",
    )
    parser.add_argument("--terminal", action="store_true", help="play here, by move names")
    parser.add_argument("--seed", type=int, metavar="N", help="of the first deal")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where records are saved (default: here)",
    )
    _add_serving(parser)
    add_permissions(parser)
    add_rules(parser)
    parser.set_defaults(run=run_play)

    parser = add_command(
        commands, "replay", "step through a recorded game, with a review of each turn"
    )
    parser.add_argument(
        "record", metavar="RECORD", help="a file saved by `potion play` or `potion arena`"
    )
    parser.add_argument(
        "--gif", metavar="FILE", help="write an animation instead of opening the page"
    )
    _add_serving(parser)
    parser.set_defaults(run=run_replay)


def _server() -> ModuleType:
    with needs_extra("web"):
        from ..play import server  # noqa: PLC0415
    return server


def _refuse_port(args: argparse.Namespace, flag: str) -> None:
    if getattr(args, flag) and args.port is not None:
        raise ValueError(f"--port is for the page, and --{flag} opens none")


def run_play(args: argparse.Namespace) -> None:
    _refuse_port(args, "terminal")
    seats = [HUMAN if seat.lower() == HUMAN else seat for seat in args.seats]
    options = given_rules(args)
    options.setdefault("players", max(2, len(seats)))
    rules = Rules(**options)
    if len(seats) < 2:
        seats = [HUMAN, *(seat for seat in seats if seat != HUMAN), ADVISER][:2]
    seats += seats[-1:] * (rules.players - len(seats))
    server = None if args.terminal else _server()
    with also_valid(HUMAN):
        given = [name for name in args.seats if name.lower() != HUMAN]
        named = {name: load(name, **given_permissions(args)) for name in dict.fromkeys(given)}
    session = Session(seats, rules, args.seed, named)
    if server:
        server.serve(server.play_app(session, args.out), args.port, not args.no_browser)
    else:
        play_in_terminal(session, args.out)


def run_replay(args: argparse.Namespace) -> None:
    _refuse_port(args, "gif")
    record = Record.load(args.record)
    if args.gif:
        require_replaceable("--gif", args.gif, ".gif")
        if Path(args.gif).exists() and Path(args.gif).samefile(args.record):
            raise ValueError("--gif would overwrite the record: give it another name")
        with claim_file(args.gif):
            record.save_gif(args.gif)
        print(f"Wrote {args.gif}")
    else:
        server = _server()
        server.serve(server.replay_app(record), args.port, not args.no_browser)
