"""`TextAgent`, with functions that stand in for a model."""

import copy
import dataclasses
import io
import json
import sys
import threading

import pytest

from potion_agents import EntrantError, TextAgent, benchmark, compare
from potion_agents.benchmarking import suite
from potion_agents.cli import main
from potion_agents.text.replies import moves_in
from potion_env import Game, GameBatch, IllegalAction
from potion_env.utils import checks
from support import VARIANTS, played, position

FULL = ["RBKYRBKYRBKY", "BKYRBKYRBKYR"]  # no pick explodes, and each brings a marble into view
DESK = {"brewing": ["wisdom-7", None], "completed": ["magnetism-4", "love-4"]}
FEW_TASKS = {task.part: task for task in reversed(suite.TASKS)}.values()
MODULE = """
from potion_agents import TextAgent
agent = TextAgent(lambda prompt: "Move: " + prompt.splitlines()[-1].split(", ")[-1])
"""


def last_legal(prompt):
    return f"Hmm.\nMove: {prompt.splitlines()[-1].split(', ')[-1]}"


class Script:
    def __init__(self, *replies):
        self.replies, self.prompts = iter(replies), []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return next(self.replies)


def moves_by(agent, game, count):
    moves = []
    for _ in range(count):
        moves.append(game.action_names[agent.act(game)])
        game.play(moves[-1])
    return moves


@pytest.mark.parametrize(
    "reply",
    [
        "Move: c4",
        "a1 is tempting, and help is dear.\n\nMOVE: C4.\n",
        "**Move:** `c4`",
        "**Move**: **c4**!",
        "### Final move: *c4*",
        "Move:\n\n```text\nc4\n```\nGood luck",
        "Move: a1\nOn second thought,\r\nMove: c4\r\nI like this move: help can wait.",
        "<think>Move: a1</think>So my move: pick c4",
        'Move: "c4" (it takes a3, b2)',
        "Move: c4 because b2 is worse",
        "Move: c4, help is not needed",
        "Move: c4. Help, then, can wait.",
        "Move: c4 - a1, b2 take less",
        '{"reason": "good", "move": "c4"}',
        "Move\uff1a\u00a0\\boxed{c4}",
        "Of the legal moves: a1, a2, I choose\n`c4`.",
        "c4",
        "After some thought I go with Move: c4",
        "Move: c4\n\nAlternative move: d4",
        '{\n "move": "c4",\n "alternative_move": "a1"\n}',
        "Available moves: a1, a2\n\nI choose c4.",
        "Candidate moves:\n- a1: takes 1\n- c4: takes 5\n\nFinal answer: c4",
        "**Reasoning for the move:** a1 is weak.\n\n**Answer:** c4",
        "Move: a1\n\nWait, that is poor.\n\n**My final move:** c4",
        "[THINK]Move: a1, no, c4 is better[/THINK]Move: c4",
        "<thinking>Move: a1, no, c4 is better</thinking>Move: c4",
        "<reasoning>\nMove: a1\n</reasoning>\n<answer>c4</answer>",
        "Move: a1 is my first idea.</think>c4",
        "<|begin_of_thought|>\nMove: a1<|end_of_thought|><|begin_of_solution|>c4",
        "<|channel|>analysis<|message|>Hm. Move: a1<|end|><|start|>assistant"
        "<|channel|>final<|message|>Move: c4<|return|>",
        "analysisWe pick. Move: a1 is poor.assistantfinalMove: c4",
        "<|channel>thought\nMove: a1<channel|>c4<turn|>",
        "The final answer is \\boxed{c4}",
        "a1 takes little.\nSo we have\n\\[\n\\boxed{\\text{c4}}\n\\]",
        "\\boxed{\\text{Move: c4}}",
        "Move: c4\nIf my move is a1, nothing explodes.\nMy move is legal.",
        "Move: c4\nExpected marbles: \\boxed{4}",
        "Move: c4<|endoftext|>Move: a1",
        "Move: c4\nDoes it cost points? No, it is free. Actually, it also fills a tile.",
        "Move: c4\n<reasoning>Move: a1 is worse</reasoning>",
        "```thinking\nMove: a1\n```\nc4",
        "- a1 gives 2\n- c4 gives 5\nc4",
        "My move is c4.",
        "Move: c4<end_of_turn>",
        "Move: c4<|end|>",
        "Move: c4</s><pad><pad>",
        "Move: c4<\uff5cend\u2581of\u2581sentence\uff5c>",
        "Move: c4 (no explosion, but no cost)",
        "Move: a1\nNo.\n\u2705 Move: I pick c4\nAction: takes three",
    ],
)
def test_one_move_however_it_is_written(reply):
    assert moves_in(reply) == ["c4"]


@pytest.mark.parametrize(
    "reply",
    [
        "Move: help, c4, drink sands, place red 2, keep red red blue, draw 1",
        "**Moves:** `Little Help`, `C4`; `drink Sands of Time` then `place red 2` -> "
        "`keep blue, red and red` → `draw 1`.",
        "Move: use Little Help (c4), drink sands, place R 2, keep RRB, draw from stack 1",
        "Move 1: help\nMove 2: c4\nMove 3: drink sands, place red 2\nMove 4: keep R, B, R, draw 1",
        "Move: help c4 drink sands place red 2 keep red red blue draw 1",
        "Move:\n1. help\n2. c4: a red\n3) drink sands\n4. place red on burner 2\n"
        "5. keep red red blue\n6. Draw stack 1.\n\nend of plan",
        'Move: ["help", "c4", "drink_sands", "place red 2", "keep red red blue", "draw 1"]',
    ],
)
def test_a_whole_turn_however_it_is_written(reply):
    turn = ["help", "c4", "drink sands", "place red 2", "keep red red blue", "draw 1"]
    assert moves_in(reply) == turn


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Move:",
        "Move: z9",
        "Move: c4 or a1",
        "Move: not c4",
        "Move: draw 12",
        "<think>\nMove: a1\nno, let me",
        "Help me choose c4",
        "[THINK]\nMove: a1 takes three, and",
        "<thinking>\nMove: a1",
        "<|channel|>analysis<|message|>So. Move: a1",
        "analysisWe pick.\nMove: a1",
        "<think>Move: a1</think>",
        "Move: a1, no, b3 is better",
        "Move: a1\n\nWait, that leaves",
        "Move: a1\nActually b3 is better.",
        "Move: a1\nCorrection: b3",
        "Move: a1 takes little.\nSo \\boxed{c4}",
        "<extended_thinking>Move: a1",
        "<think type='x'>Move: a1",
        "<thinking><reflection>Hm</reflection>Move: a1",
        "Legal moves:\na1, a2, a3",
        "I could play\n- a1\n- a2",
        "Either \\boxed{a1} or \\boxed{c4}",
    ],
)
def test_no_move_is_guessed(reply):
    with pytest.raises(IllegalAction):
        moves_in(reply)


def test_a_range_of_cells_has_all_of_them():
    assert moves_in("Move: drink balm, c6-c8, done") == ["drink balm", "c6", "c7", "c8", "done"]


def test_a_very_long_reply():
    assert moves_in("." * 200_000 + " so" * 100_000 + "\nMove: c4") == ["c4"]


def test_accents_are_normalised_a_few_at_a_time(monkeypatch):
    """Sorting a long run of them takes quadratic time."""
    sizes = []
    monkeypatch.setattr(checks, "normalize", lambda _, text: sizes.append(len(text)) or text)
    assert moves_in("a" + "\u0301\u0316" * 25_000 + "\nMove: c4") == ["c4"]
    assert sum(sizes) > 50_000 and max(sizes) <= 500


@pytest.mark.parametrize(
    "shape",
    [
        "{}draft 3",
        "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\nMove: draft 3<|im_end|>",
        "user\n{}\nassistant\nDraft 3",
    ],
)
def test_a_reply_that_begins_with_the_prompt(shape):
    assert moves_by(TextAgent(shape.format, retries=0), Game(seed=0), 1) == ["draft 3"]


@pytest.mark.parametrize(
    "complete", [str, lambda p: p[:-9], lambda p: " ".join(p.split()), lambda _: None]
)
def test_only_an_echo_or_nothing_is_a_bad_reply(complete):
    agent = TextAgent(complete, "random")
    agent.act(Game(seed=0))
    assert agent.counts == {"calls": 3, "bad_replies": 3, "random_moves": 1}


def test_an_echo_of_the_prompt_is_no_move():
    with pytest.raises(IllegalAction):
        moves_in(Game(seed=0).prompt() + "\nWhat now?")


def test_a_turn_takes_one_call_while_nothing_comes_into_view():
    game = played(position(["RBKY", "BKYR"], DESK, {"held": "Y"}))
    script = Script("Move: drink love, drink magnetism, a3, a4, b1, end, draw 2")
    assert moves_by(TextAgent(script), game, 6) == [
        "drink love", "opponent 1", "drink magnetism", "a3", "a4", "b1"
    ]  # fmt: skip
    assert script.prompts == [played(position(["RBKY", "BKYR"], DESK, {"held": "Y"})).prompt()]


def test_new_marbles_and_tiles_are_asked_about_while_they_matter():
    script = Script("Move: a1, help, b1", "Move: help, b2, end, draw 1, draw 2", "Move: draw 3")
    game = played(
        position(FULL, stacks=[["love-5", "love-6", "love-7"], ["sands-5"], ["balm-6"], [], []])
    )
    assert moves_by(TextAgent(script), game, 6) == ["a1", "help", "b2", "end", "draw 1", "draw 3"]
    assert len(script.prompts) == 3


@pytest.mark.parametrize(("hidden", "kept"), [("B", "black black yellow"), ("R", "red red black")])
def test_an_explosion_that_takes_hidden_marbles_is_asked_about(hidden, kept):
    script = Script("Move: help, b1, a8, keep black black yellow", "Move: keep red red black")
    game = played(position([f"BKYBYRKYK{hidden}", "B"]))
    assert moves_by(TextAgent(script), game, 4)[-1] == f"keep {kept}"


def test_after_the_pick_a_new_marble_matters_once_it_is_in_reach():
    script = Script("Move: c1, help, a1, drink wisdom, a1, end", "Move: end")
    game, agent = played(position([*FULL, "K"], {"completed": ["wisdom-4"] * 2})), TextAgent(script)
    assert (moves_by(agent, game, 5)[-1], len(script.prompts)) == ("a1", 1)
    assert (moves_by(agent, game, 1), len(script.prompts)) == (["end"], 2)


def test_a_forced_move_costs_no_call():
    game = played(position(FULL), "help", "a1", "b1")
    assert moves_by(TextAgent(Script()), game, 1) == ["end"]


def test_a_bad_reply_is_answered_with_the_reason():
    script = Script("I resign", "Move: draw 1", "Move: help, end", "Move: a1")
    agent = TextAgent(script, rules=False)
    assert moves_by(agent, played(position(FULL)), 2) == ["help", "a1"]
    assert "'I resign'" in script.prompts[1] and "does not end with" in script.prompts[1]
    assert "'draw 1' is not legal now" in script.prompts[2]
    assert "it went on with 'end', which is not legal now" in script.prompts[3]
    assert all(p.split("## ")[-1].startswith("Legal moves") for p in script.prompts)
    assert not any("## Rules" in prompt for prompt in script.prompts)
    assert agent.counts == {"calls": 4, "bad_replies": 3, "random_moves": 0}


def test_a_random_move_is_played_only_if_chosen():
    with pytest.raises(IllegalAction, match=r"no legal move in 3 replies.*'z9' is not the name"):
        TextAgent(lambda _: "Move: z9").act(Game(seed=0))
    agent, game = TextAgent(lambda _: "Move: z9", "random", retries=0, seed=0), Game(seed=0)
    assert {agent.act(game) for _ in range(40)} == set(game.legal_actions())
    assert set(agent.counts.values()) == {40}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: TextAgent("gpt"), "complete must be a function"),
        (lambda: TextAgent(str, "skip"), "on_illegal: unknown value"),
        (lambda: TextAgent(str, concurrency=0), "concurrency must be"),
        (lambda: TextAgent(lambda _: [{}]).act(Game()), "complete must return text, not"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_the_calls_of_several_games_are_in_flight_at_once():
    together, threads = threading.Barrier(4, timeout=30), set()

    def waiting(prompt):
        together.wait()
        return last_legal(prompt)

    def noting(prompt):
        threads.add(threading.get_ident())
        return last_legal(prompt)

    batch = GameBatch.from_deals(range(8), seed=0)
    assert TextAgent(waiting).act_batch(batch).tolist() == [114] * 8
    assert TextAgent(noting, concurrency=1).act_batch(batch).tolist() == [114] * 8
    assert threads == {threading.get_ident()}


def test_copies_share_the_function_and_nothing_else():
    script = Script("Move: draft 1")
    script.lock = threading.Lock()
    agent = TextAgent(script)
    copy.deepcopy(agent).act(Game(seed=0))
    assert (len(script.prompts), agent.counts["calls"]) == (1, 0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_arena_counts_every_call(variant):
    replies = []

    def moody(prompt):
        replies.append("pass" if len(replies) % 5 < 2 else last_legal(prompt))
        return replies[-1]

    agent = TextAgent(moody, "random", retries=1, concurrency=1)
    results = compare([agent, "greedy"], 2, max_rounds=3, workers=1, **VARIANTS[variant])
    text, greedy = results.to_dict()["entrants"]
    assert (text["calls"], text["bad_replies"]) == (len(replies), replies.count("pass"))
    assert 0 < text["random_moves"] < text["bad_replies"] and "calls" not in greedy
    assert f"TextAgent: {len(replies):,} calls, " in str(results)


def test_a_failure_names_its_game_and_costs_no_further_call(tmp_path):
    fourth, calls = GameBatch.from_deals([3], seed=0)[0].prompt(), []

    def failing(prompt):
        calls.append(prompt)
        return 1 / 0 if prompt == fourth else last_legal(prompt)

    with pytest.raises(EntrantError, match=r"(?s)in game 6 failed.*ZeroDivisionError") as caught:
        compare(
            [TextAgent(failing, concurrency=1, attempts=1), "greedy"], 10, workers=1, out=tmp_path
        )
    assert len(calls) == 7
    assert Game.from_dict(caught.value.record.notes["shown"]).prompt() == fourth


def test_by_name_on_workers_and_resumed(project, capsys):
    (project / "talker.py").write_text(MODULE)
    command = [
        "arena",
        "talker:agent",
        "greedy",
        "--games=4",
        "--max-rounds=3",
        "--json",
        "--quiet",
    ]
    calls = []
    for flags in (["--workers=1"], ["--workers=2", "--out=match"], ["--workers=1", "--out=match"]):
        assert main([*command, *flags]) == 0
        calls.append(json.loads(capsys.readouterr().out)["entrants"][0]["calls"])
    assert calls[0] == calls[1] == calls[2] > 0


def test_in_potion_play(project, monkeypatch, capsys):
    (project / "talker.py").write_text(MODULE)
    monkeypatch.setattr(sys, "stdin", io.StringIO("draft 1\n"))
    assert main(["play", "talker:agent", "--terminal"]) == 0
    assert "(talker:agent): draft 4\nplayer_1 (talker:agent): draft 3" in capsys.readouterr().out


def test_in_the_benchmark(monkeypatch):
    monkeypatch.setattr(suite, "TASKS", [dataclasses.replace(task, games=20) for task in FEW_TASKS])
    monkeypatch.setattr(suite, "QUICK_PUZZLES", 2)
    scores = benchmark(TextAgent(last_legal, concurrency=1, rules=False), quick=True, workers=1)
    assert not scores.refused
    assert all(task["calls"] > 0 == task["bad_replies"] for task in scores.to_dict()["tasks"])
    assert "0 bad replies" in str(scores)
