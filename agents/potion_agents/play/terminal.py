"""Playing by move names."""

from pathlib import Path

from potion_env import IllegalAction

from .session import Sitting

_COMMANDS = "or: hint, undo, save, quit"


def _ask(sitting: Sitting, folder: Path) -> bool:
    """Read and carry out one line. False to stop."""
    try:
        line = input("> ").strip()
    except EOFError:
        return False
    match line.lower():
        case "quit" | "exit":
            return False
        case "hint":
            print("{} would play {}".format(*sitting.hint()))
        case "undo":
            sitting.undo()
        case "save":
            print(f"Saved {sitting.save(folder)}")
        case _:
            sitting.play(line)
    return True


def play_in_terminal(sitting: Sitting, folder: Path) -> None:
    shown = None
    while not (game := sitting.record.game).is_over:
        if sitting.agent_to_move:
            try:
                sitting.advance()
            except RuntimeError as error:
                error.add_note(f"\nThe game so far is saved in {sitting.save(folder)}")
                raise
            move = sitting.record.moves[-1]
            print(f"player_{move.seat} ({sitting.record.names[move.seat]}): {move.name}")
            continue
        if shown != game.key():
            shown, moves = game.key(), ", ".join(game.action_names[a] for a in game.legal_actions())
            print(f"\n{game}\nMoves: {moves}; {_COMMANDS}")
        try:
            if not _ask(sitting, folder):
                return
        except (IllegalAction, OSError) as error:
            print(error)
    print(f"\n{game}\nSaved {sitting.save(folder)}")
