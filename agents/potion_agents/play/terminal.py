"""Playing by move names."""

from pathlib import Path

from potion_env.render.text import legal_names

from ..analysis.advice import Advice, hope
from ..analysis.decision import ADVISER
from ..analysis.lines import analyse
from ..tables import plain
from . import kept
from .session import Session, save_record

_COMMANDS = "or: hint, undo, redo, save, quit"


def _hint(session: Session) -> str:
    game = session.record.game
    (line,) = analyse(game, top=1)
    words = Advice(game, line.moves, line.sequel, session.record.names).text()
    advice = f"{ADVISER} would play {', '.join(line.moves)}, to win {line.win_chance:.0%}: {words}"
    return plain(advice) + f"\n{hope(line.gamble)}" * bool(line.gamble)


def _ask(session: Session, folder: Path, offered: kept.Entry | None) -> Session | None:
    """Read and carry out one line. It gives the game to go on with, or None to stop."""
    try:
        line = input("> ").strip()
    except EOFError:
        return None
    match line.lower():
        case "quit" | "exit":
            return None
        case _ if (latest := session.up_to_date()) is not session:
            print("This game has gone on elsewhere, so nothing was done.")
            return latest.seat_agents()
        case "resume" if offered:
            return Session.resume(offered.game, session.players).seat_agents()
        case "hint":
            print(_hint(session))
        case "undo":
            session.undo()
        case "redo":
            session.redo()
        case "save":
            print(f"Saved {save_record(session.record, folder)}")
        case _:
            session.play(line)
    return session


def play_in_terminal(session: Session, folder: Path) -> None:
    shown, offered = None, next((x for x in kept.latest(session.id)[:1] if x.can_go_on), None)
    while not (game := session.record.game).is_over:
        if session.agent_to_move:
            try:
                session.advance()
            except RuntimeError as error:
                saved = save_record(session.record, folder)
                error.add_note(f"\nThe game so far is saved in {saved}")
                raise
            move = session.record.moves[-1]
            print(f"player_{move.seat} ({session.record.names[move.seat]}): {move.name}")
            continue
        if shown != game.key():
            shown, moves = game.key(), ", ".join(legal_names(game))
            print(f"\n{game}\nMoves: {moves}; {_COMMANDS}")
            if session.warning:
                print(session.warning)
            if offered and not session.played:
                print(plain(f"Type resume to go on with your last game. {offered.title}"))
        try:
            if not (going_on := _ask(session, folder, offered)):
                return
            session = going_on
        except (ValueError, OSError) as error:
            print(error)
    saved = save_record(session.record, folder)
    print(f"\n{game}\nSaved {saved}, which potion review can explain")
