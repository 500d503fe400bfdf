"""Finding the moves in a model's reply, however it is dressed up."""

import contextlib
import re
from unicodedata import normalize

from potion_env import COLOURS, IllegalAction
from potion_env.render.text import letters
from potion_env.spaces.actions import NAMES, action_number
from potion_env.utils.checks import brief

# A label starts a line or a clause. "Alternative move:" and "Legal moves:" are none.
_LEAD = r"(?:^ *|[.!?,;])[^\w\n]{0,9}(?:(?:so|thus|therefore|my|the|final|best|chosen) ){0,4}"
_LABELS = [
    re.compile(rf"{_LEAD}(?:moves?|final answer) *:", re.MULTILINE),
    re.compile(rf"{_LEAD}(?:answer|action) *:", re.MULTILINE),  # each only if none above is there
    re.compile(r"\bmove *:(?=[^\n]{0,400}\Z)"),  # in the middle of the last line
]
_COLOUR = f"(?:{'|'.join(COLOURS)})"
_BY_LETTER = dict(zip(letters([1] * len(COLOURS)).lower(), COLOURS, strict=True))
_FILLERS = {
    "i", "will", "choose", "play", "use", "little", "pick", "mark", "take", "cell", "turn", "stack",
    "burner", "tile", "starter", "on", "from", "for", "the",
}  # fmt: skip
_LONGEST_NAME = 6  # words, as in "drink potion of magnetical attraction"
_MOST_LETTERS = 4000  # after the label; the longest turn takes far fewer


def _bare(reply: str) -> str:
    """In lower case, without thoughts or Markdown, and with numbered moves as a list."""
    text = normalize("NFKC", reply).lower().rpartition("</think>")[2]
    if "<think>" in text:
        raise IllegalAction("it stopped in the middle of a thought")
    text = re.sub(r"```[a-z]*[ \t]*(?=\r?\n)|\\(boxed|text)|</?[a-z]+>", "", text)
    text = re.sub(r"[*`\"'\u201c\u201d\u2018\u2019#$\\\[\]{}<]", "", text).replace("_", " ")
    text = re.sub(r"(?m)^move 1 *:", "move:\n", text)
    return re.sub(r"(?m)^move \d+ *:", "", text).strip()


def _after_label(text: str) -> list[str] | None:
    """The rest of the last label's line or, if that is empty, the list that it heads."""
    for label in _LABELS:
        if ends := [found.end() for found in label.finditer(text)]:
            first, *others = text[ends[-1] :][:_MOST_LETTERS].splitlines() or [""]
            listed = "\n".join(others).strip().split("\n\n")[0].splitlines()
            return [first] if first.strip() else listed
    return None


def _cells_between(ends: re.Match[str]) -> str:
    track, first, last = ends[1], *sorted(map(int, ends.group(2, 3)))
    return " ".join(f"{track}{row}" for row in range(first, last + 1))


def _pieces(line: str) -> list[str]:
    """What is between a line's separators, without its bullet or its remarks."""
    line = re.sub(r"^\s*(\d+[.)]|[-•])\s+", "", line)
    line = re.sub(r"\b([a-e])([1-8])[-\u2013]\1([1-8])\b", _cells_between, line)  # c6-c8
    line = re.sub(r"(?<=[a-z]) *\(((?:[a-e][1-8][ ,]*)+)\)", r" \1", line)  # help (c3)
    line = re.split(r"[.!](?:\s|$)|\s[-\u2013]\s|\u2014|:", re.sub(r"\([^()]*\)", "", line))[0]
    line = re.sub(
        r"\b[rbkywg]{1,3}\b", lambda run: " ".join(map(_BY_LETTER.__getitem__, run[0])), line
    )
    line = re.sub(rf"({_COLOUR})(?:,| and)+\s*(?={_COLOUR})", r"\1 ", line)  # red, red and blue
    return [piece.strip() for piece in re.split(r"[,;>→]|\bthen\b|\band\b", line)]


def _first_move(words: list[str]) -> tuple[str | None, list[str]]:
    """The longest name that the words start with, and the words after it."""
    for length in range(min(len(words), _LONGEST_NAME), 0, -1):
        with contextlib.suppress(IllegalAction):
            return NAMES[action_number(" ".join(words[:length]), len(NAMES))], words[length:]
    return None, words


def _moves_of(piece: str) -> tuple[list[str], list[str]]:
    """Those that it starts with, and the words that are left."""
    moves, words = [], [word for word in re.findall(r"\w+", piece) if word not in _FILLERS]
    while (found := _first_move(words))[0]:
        moves.append(found[0])
        words = found[1]
    return moves, words


def moves_in(reply: str) -> list[str]:
    """The names of one or more actions, legal or not; or an `IllegalAction` that says why not."""
    text, moves = _bare(reply), []
    labelled = _after_label(text)
    lines = text[-_MOST_LETTERS:].splitlines()[-1:] if labelled is None else labelled
    for piece in (piece for line in lines for piece in _pieces(line)):
        found, rest = _moves_of(piece)
        if not rest:
            moves += found
        elif moves:  # a remark, which may well begin with a word such as "help"
            break
        elif labelled and found and "or" not in rest[:1]:
            return found[:1]
        elif labelled:
            raise IllegalAction(f"{brief(piece)} is not the name of one move")
        else:
            break
    if not moves:
        raise IllegalAction('it does not end with a line of "Move:" and a move')
    return moves
