"""Finding the moves in a model's reply, however it is dressed up."""

import contextlib
import re
from unicodedata import normalize

from potion_env import COLOURS, IllegalAction
from potion_env.spaces.actions import NAMES, action_number
from potion_env.utils.checks import brief

_LABEL = r"(?<!legal )\bmoves?[ \t]*:"
_COLOUR = f"(?:{'|'.join(COLOURS)})"
_FILLERS = {"little", "pick", "mark", "take", "cell", "turn", "stack", "burner", "on", "the"}
_LONGEST_NAME = 6  # words, as in "drink potion of magnetical attraction"
_MOST_LETTERS = 4000  # after the label; the longest turn takes far fewer


def _bare(reply: str) -> str:
    """In lower case, without thoughts or Markdown."""
    text = normalize("NFKC", reply.rpartition("</think>")[2]).lower()
    text = re.sub(r"```[a-z]*[ \t]*(?=\r?\n)|\\(boxed|text)|</?[a-z]+>", "", text)
    return re.sub(r"[*`\"'“”‘’#$\\\[\]{}<]", "", text).replace("_", " ").strip()  # noqa: RUF001


def _answer(text: str) -> list[str]:
    """The lines that hold the moves: those after the last label, or else just the last line."""
    starts = [label.end() for label in re.finditer(_LABEL, text)]
    if not starts:
        return [line[:_MOST_LETTERS] for line in text.splitlines()[-1:]]
    # A later sentence may happen to say "move:", so a label that heads its line comes first.
    heads = [head.end() for head in re.finditer(rf"(?m)^[ >-]*(\w+ )?{_LABEL}", text)]
    first, *others = text[(heads or starts)[-1] :][:_MOST_LETTERS].splitlines() or [""]
    return [first] if first.strip() else "\n".join(others).strip().split("\n\n")[0].splitlines()


def _pieces(line: str) -> list[list[str]]:
    """The words between a line's separators, without its bullet or its remarks."""
    line = re.sub(r"^\s*(\d+[.)]|[-•])\s+", "", line)
    line = re.split(r"[.!](?:\s|$)|\s[-–]\s|—|:", re.sub(r"\([^()]*\)", "", line))[0]  # noqa: RUF001
    line = re.sub(
        rf"({_COLOUR})(?:,| and)+\s*(?={_COLOUR})", r"\1 ", line
    )  # keep red, red and blue
    pieces = (re.findall(r"\w+", piece) for piece in re.split(r"[,;>→]|\bthen\b|\band\b", line))
    return [kept for words in pieces if (kept := [w for w in words if w not in _FILLERS])]


def _first_move(words: list[str]) -> tuple[str | None, list[str]]:
    """The longest name that the words start with, and the words after it."""
    for length in range(min(len(words), _LONGEST_NAME), 0, -1):
        with contextlib.suppress(IllegalAction):
            return NAMES[action_number(" ".join(words[:length]), len(NAMES))], words[length:]
    return None, words


def _moves_of(words: list[str]) -> tuple[list[str], list[str]]:
    moves = []
    while (found := _first_move(words))[0]:
        moves.append(found[0])
        words = found[1]
    return moves, words


def moves_in(reply: str) -> list[str]:
    """The names of one or more actions, legal or not; or an `IllegalAction` that says why not."""
    text, moves = _bare(reply), []
    labelled = re.search(_LABEL, text)
    for words in (piece for line in _answer(text) for piece in _pieces(line)):
        found, rest = _moves_of(words)
        if not rest:
            moves += found
        elif moves:  # a remark, which may well begin with a word such as "help"
            break
        elif labelled and found and "or" not in rest[:1]:
            return found[:1]
        elif labelled:
            raise IllegalAction(f"{brief(' '.join(words))} is not the name of one move")
        else:
            break
    if not moves:
        raise IllegalAction('it does not end with a line of "Move:" and a move')
    return moves
