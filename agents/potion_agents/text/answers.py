"""The final answer in a reply: what is left without an echo of the prompt, thoughts and tokens."""

import re

from potion_env import IllegalAction
from potion_env.utils.checks import normalised

_QUOTED = 70  # letters in a row that a model would not repeat by chance

# Each family of models has its own marks: <think>, [THINK], <|begin_of_thought|> and so on.
_THOUGHT = "think|thought|reason|scratch|analysis|reflect|monologue|inner"
_THOUGHT_MARKS = re.compile(
    rf"[<\u25c1][|/]{{0,2}}[\w:-]{{0,20}}(?:{_THOUGHT})[\w-]{{0,20}}"
    r"(?: \w+=[^<>\n]{1,80})?\|?[>\u25b7]"
    r"|\[/?(?:think|thinking|thought)\]"
    r"|<\|channel\|?> ?(?:analysis|commentary|thought|final)|<channel\|>"
    r"|\A\s*(?:assistant)?analysis(?=\w)|assistantfinal"  # channels without their special tokens
    r"|\A\s*thinking\.\.\.\n|\.\.\.done thinking\."
)
_CLOSES = re.compile(r"^.\|?/|[|_<]end[_|>]|suffix|final|done|<channel")
_FENCED_THOUGHT = re.compile(rf"```(?:{_THOUGHT}).*?(?:```|\Z)", re.DOTALL)
_END_OF_TURN = re.compile(
    r"<\|(?:im_end|endoftext|eot_id|return|end.of.sentence)\|>|<end_of_turn>|</s>"
)
# <|im_start|>, <start_of_turn> and their like. Plain tags, such as <pad>, are left for later.
_SPECIAL_TOKENS = re.compile(r"<\|[^<>\s]{1,40}>|<[a-z_]{1,40}\|>|<[a-z]+_of_[a-z]+>")


def _loosely(text: str) -> str:
    """A pattern for a text with any spacing, which a tokenizer may have changed."""
    return r"\s*".join(map(re.escape, "".join(text.split())))


def without_echo(reply: str, prompt: str) -> str:
    """`transformers` returns the prompt, and then the model's own words."""
    if "#" not in reply:  # a prompt has headings
        return reply
    ending = prompt[prompt.rindex("## ") :]  # the legal moves, with which all our prompts end
    reply = re.split(_loosely(ending), reply)[-1]
    if re.search(_loosely(prompt[:_QUOTED]), reply):
        raise IllegalAction("it repeats the prompt")
    return reply


def _own_turn(text: str) -> str:
    """An echo leaves the end of the user's turn before it, and a model may go on to invent more."""
    for turn in _END_OF_TURN.split(text):
        if _SPECIAL_TOKENS.sub("", turn).strip():
            return turn
    return ""


def _without_thoughts(text: str) -> str:
    kept, start, depth = [], 0, 0
    for mark in _THOUGHT_MARKS.finditer(text):
        if not _CLOSES.search(mark[0]):
            kept += [text[start : mark.start()]] * (depth == 0)
            depth += 1
        elif depth == 0 or "final" in mark[0]:  # all so far; a chat template may have opened it
            kept, depth = [], 0
        else:
            depth -= 1
        start = mark.end()
    if depth:
        raise IllegalAction("it stopped in the middle of a thought")
    return _FENCED_THOUGHT.sub("", "\n".join([*kept, text[start:]]))


def final_answer(reply: str) -> str:
    """In lower case."""
    return _SPECIAL_TOKENS.sub("\n", _without_thoughts(_own_turn(normalised(reply).lower())))
