"""`potion play` and `potion replay`"""

import argparse
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from potion_env import Game, Record, Rules

from ..analysis.decision import ADVISER
from ..analysis.files import position_or_record
from ..arena.chunk import single_threaded
from ..extras import needs_extra
from ..loading import also_valid, load
from ..outputs import claim_file
from ..play.seating import HUMAN, Players, with_person_at
from ..play.session import Session
from ..play.terminal import play_in_terminal
from ..tables import plain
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
        "--out",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where records are saved (default: here)",
    )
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
        "A lone agent plays against you, and the last name fills any further seats. "
        "Put a saved game or a position (FILE.json) first to go on from there",
    )
    parser.add_argument("--terminal", action="store_true", help="play here, by move names")
    parser.add_argument("--seed", type=int, metavar="N", help="of the first deal")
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


def _refuse_with(args: argparse.Namespace, flag: str, *for_the_page: str) -> None:
    for name in for_the_page:
        if getattr(args, flag) and getattr(args, name) not in (None, Path()):
            raise ValueError(f"--{name} is for the page, and --{flag} opens none")


def _filled(seats: list[str], count: int) -> list[str]:
    if len(seats) < 2:
        seats = [HUMAN, *(seat for seat in seats if seat != HUMAN), ADVISER][:2]
    return seats + seats[-1:] * (count - len(seats))


def _seats_to_go_on(opening: Record, given: list[str], players: Players) -> list[str]:
    """Those of the record, unless they are given. A lone agent takes the opponents' seats."""
    if len(given) > len(opening.names):
        raise ValueError(f"that game has {len(opening.names)} players, but {len(given)} are named")
    if len(given) > 1:
        return _filled(given, len(opening.names))
    seats = players.seats_in(opening)
    if HUMAN not in seats:
        seats = with_person_at(seats, opening.game.current_player)
    if given and given != [HUMAN]:
        if set(seats) == {HUMAN}:
            seats = with_person_at(given * len(seats), opening.game.current_player)
        return [seat if seat == HUMAN else given[0] for seat in seats]
    for seat, name in zip(seats, opening.names, strict=True):
        if seat != players.called(name):
            who = "You play" if seat == HUMAN else f"{seat} plays"
            print(plain(f"{who} for {name}."), file=sys.stderr)
    return seats


def _session(args: argparse.Namespace) -> Session:
    given = [HUMAN if seat.lower() == HUMAN else seat for seat in args.seats]
    options = given_rules(args)
    if given and given[0].lower().endswith(".json"):
        if refused := [*options, *["seed"] * (args.seed is not None)]:
            flag = refused[0].replace("_", "-")
            raise ValueError(f"{given[0]} has its own deal and rules, so --{flag} cannot apply")
        saved = position_or_record(Path(given.pop(0)).expanduser())
    else:
        options.setdefault("players", max(2, len(given)))
        saved = Game(Rules(**options), seed=args.seed)
    opening = Record(saved) if isinstance(saved, Game) else saved
    with also_valid(HUMAN):
        agents = [name for name in dict.fromkeys(given) if name != HUMAN]
        players = Players({name: load(name, **given_permissions(args)) for name in agents})
    if len(given) < len(args.seats):
        seats = _seats_to_go_on(opening, given, players)
    else:
        seats = _filled(given, len(opening.names))
    return Session(opening, seats, players, args.seed).seat_agents()


def _serve(session: Session, args: argparse.Namespace, reviewing: bool) -> None:
    server = _server()
    app = server.make_app(session, args.out, reviewing)
    with single_threaded():  # on a busy machine, more threads make a search ten times slower
        server.serve(app, args.port, not args.no_browser)


def run_play(args: argparse.Namespace) -> None:
    _refuse_with(args, "terminal", "port")
    if not args.terminal:
        _server()  # a missing extra is said before any agent is loaded
        return _serve(_session(args), args, reviewing=False)
    session = _session(args)
    with single_threaded():
        play_in_terminal(session, args.out)


def run_replay(args: argparse.Namespace) -> None:
    _refuse_with(args, "gif", "port", "out")
    record = Record.load(args.record)
    if args.gif:
        require_replaceable("--gif", args.gif, ".gif")
        if Path(args.gif).exists() and Path(args.gif).samefile(args.record):
            raise ValueError("--gif would overwrite the record: give it another name")
        with claim_file(args.gif):
            record.save_gif(args.gif)
        print(f"Wrote {args.gif}")
    else:
        players = Players({})
        session = Session(record, players.seats_in(record), players, names=record.names)
        _serve(session, args, reviewing=True)
