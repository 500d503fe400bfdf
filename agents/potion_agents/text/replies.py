"""Finding the moves in a model's reply, however it is dressed up."""

import contextlib
import re

from potion_env import COLOURS, Game, IllegalAction
from potion_env.render.text import letters
from potion_env.spaces.actions import NAMES, action_number
from potion_env.utils.checks import brief

from .answers import final_answer, without_echo

# A label starts a line or a clause. "Alternative move:" and "Legal moves:" are none.
_LEAD = r"(?:^ *|[.!?,;])[^\w\n]{0,9}(?:(?:so|thus|therefore|my|the|final|best|chosen) ){0,4}"
_BOX = "\u25a3"  # stands for \boxed
_LABELS = [
    re.compile(rf"{_LEAD}(?:moves? *:|final answer(?: *:| is\b:?))", re.MULTILINE),
    re.compile(rf"{_LEAD}(?:answer|action) *:", re.MULTILINE),  # each only if none above is there
    re.compile(r"\bmove *:(?=[^\n]{0,400}\Z)"),  # in the middle of the last line
    re.compile(rf"^[^{_BOX}\n]*{_BOX}(?=[^{_BOX}\n]*$)", re.MULTILINE),  # alone in its line
    re.compile(rf"{_LEAD}(?:my|final) move is\b:?(?=[^\n]{{0,400}}\Z)", re.MULTILINE),
]
_CLAUSE = r"[.,;!?(\n\u2014-] {0,9}(?:(?:but|or|oh) )?"
_DOUBT = re.compile(rf"{_CLAUSE}(?:wait\b(?! for)|hmm|oops|on second thought|scratch that)")
# These go back on a move only if they lead to another.
_OTHER_MOVE = re.compile(
    rf"(?:{_CLAUSE}(?:no[,.!]|actually|correction|instead)|\n[^\n{_BOX}]{{0,200}}{_BOX})"
    r"[^.\n]{0,40}?\b([a-e][1-8]|(?:draft|draw) \d+|help)\b"
)
_BULLET = r"^\s*(\d+[.)]|[-•])\s+"
_COLOUR = f"(?:{'|'.join(COLOURS)})"
_BY_LETTER = dict(zip(letters([1] * len(COLOURS)).lower(), COLOURS, strict=True))
_FILLERS = {
    "i", "will", "choose", "play", "use", "little", "pick", "mark", "take", "cell", "turn", "stack",
    "burner", "tile", "starter", "on", "from", "for", "the",
}  # fmt: skip
_LONGEST_NAME = 6  # words, as in "drink potion of magnetical attraction"
_MOST_LETTERS = 4000  # after the label; the longest turn takes far fewer


def _bare(text: str) -> str:
    """Without Markdown or LaTeX, and with numbered moves as a list."""
    text = text.replace("\\boxed", _BOX)
    text = re.sub(r"```[a-z]*[ \t]*(?=\r?\n)|\\(text(bf|tt)?|mathrm|[()])|</?[a-z]+>", "", text)
    text = re.sub(r"[*`\"'\u201c\u201d\u2018\u2019#$\\\[\]{}<]", "", text).replace("_", " ")
    text = re.sub(r"(?m)^move 1 *:", "move:\n", text)
    return re.sub(r"(?m)^move \d+ *:", "", text).strip()


def _after_label(text: str) -> str | None:
    for label in _LABELS:
        if ends := [found.end() for found in label.finditer(text)]:
            return text[ends[-1] :][:_MOST_LETTERS]
    return None


def _first_line_or_list(text: str) -> list[str]:
    first, *others = text.splitlines() or [""]
    return [first] if first.strip() else "\n".join(others).strip().split("\n\n")[0].splitlines()


def _last_line(text: str) -> str:
    """With no label it may be the answer, unless it is part of a list of what could be played."""
    *_, before, last = ["", "", *text[-_MOST_LETTERS:].splitlines()]
    is_item = re.match(_BULLET, before) and re.match(_BULLET, last)
    return "" if is_item or re.search(r"(moves|options|candidates)\W{0,9}$", before) else last


def _cells_between(ends: re.Match[str]) -> str:
    track, first, last = ends[1], *sorted(map(int, ends.group(2, 3)))
    return " ".join(f"{track}{row}" for row in range(first, last + 1))


def _pieces(line: str) -> list[str]:
    """What is between a line's separators, without its bullet or its remarks."""
    line = re.sub(_BULLET, "", line)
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


def _moves_at_start(lines: list[str], labelled: bool) -> list[str]:
    moves: list[str] = []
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
    return moves


def moves_in(reply: str) -> list[str]:
    """The names of one or more actions, legal or not; or an `IllegalAction` that says why not."""
    text = _bare(final_answer(reply))
    labelled = _after_label(text)
    answer = _last_line(text) if labelled is None else labelled
    if not (moves := _moves_at_start(_first_line_or_list(answer), labelled is not None)):
        raise IllegalAction('it does not end with a line of "Move:" and a move')
    if _DOUBT.search(answer) or set(_OTHER_MOVE.findall(answer)) - set(moves):
        raise IllegalAction("it has second thoughts after its move")
    return moves


def as_reply(reply: object, source: str = "a reply must be") -> str:
    if not isinstance(reply, str | None):  # APIs give None for a refusal, or for only thoughts
        raise TypeError(f"{source} text, not {brief(reply)}")
    return reply or ""


def read_moves(reply: str | None, game: Game) -> list[str]:
    """The names of the moves in a model's reply, as `TextAgent` reads them.

    They need not be legal. If the reply names none, an `IllegalAction` says why.

    Case, Markdown, quotes, JSON and a remark after the moves make no difference. The last label
    such as "Move:" counts; without one, LaTeX's box will do, or a last line that is only a move. An
    echo of the prompt, thoughts in marks such as `<think>`, and all after an end-of-turn token are
    dropped first. A reply is bad if it stops within a thought, or goes back on its move.

    Args:
        reply: it may begin with the prompt, and hold thoughts.
        game: the one that the model was asked about.
    """
    if not isinstance(game, Game):
        raise TypeError(f"read_moves needs a Game, not {brief(game)}")
    return moves_in(without_echo(as_reply(reply), game.prompt()))
