"""Playing by move names."""

from pathlib import Path

from potion_env import IllegalAction

from ..analysis.advice import Advice
from ..analysis.decision import ADVISER
from ..analysis.lines import analyse
from ..tables import plain
from .session import Session

_COMMANDS = "or: hint, undo, save, quit"


def _hint(session: Session) -> str:
    game = session.record.game
    (line,) = analyse(game, top=1)
    words = Advice(game, line.moves, line.sequel, session.record.names).text()
    return plain(
        f"{ADVISER} would play {', '.join(line.moves)}, to win {line.win_chance:.0%}: {words}"
    )


def _ask(session: Session, folder: Path) -> bool:
    """Read and carry out one line. False to stop."""
    try:
        line = input("> ").strip()
    except EOFError:
        return False
    match line.lower():
        case "quit" | "exit":
            return False
        case "hint":
            print(_hint(session))
        case "undo":
            session.undo()
        case "save":
            print(f"Saved {session.save(folder)}")
        case _:
            session.play(line)
    return True


def play_in_terminal(session: Session, folder: Path) -> None:
    shown = None
    while not (game := session.record.game).is_over:
        if session.agent_to_move:
            try:
                session.advance()
            except RuntimeError as error:
                error.add_note(f"\nThe game so far is saved in {session.save(folder)}")
                raise
            move = session.record.moves[-1]
            print(f"player_{move.seat} ({session.record.names[move.seat]}): {move.name}")
            continue
        if shown != game.key():
            shown, moves = game.key(), ", ".join(game.action_names[a] for a in game.legal_actions())
            print(f"\n{game}\nMoves: {moves}; {_COMMANDS}")
        try:
            if not _ask(session, folder):
                return
        except (IllegalAction, OSError) as error:
            print(error)
    print(f"\n{game}\nSaved {session.save(folder)}, which potion review can explain")
