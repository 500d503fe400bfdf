"""`TextEnv`, with built-in agents that stand in for a model."""

import json
import re

import pytest

from potion_agents import TextAgent, TextEnv, load, read_moves, review
from potion_agents.benchmarking.costs import reply_like
from potion_env import Game, IllegalAction, Record
from potion_env.render.prompt import _facts
from support import SLOW_VARIANTS, VARIANTS, midgame, played, position, with_other_secrets

FULL = ["RBKYRBKYRBKY", "BKYRBKYRBKYR"]


def episode(env, seed=0, adviser="greedy", **reset):
    """Each step's results, with `reset`'s first."""
    agent = load(adviser, seed=0)
    yield env.reset(seed=seed, **reset)
    while not env.game.is_over:
        yield env.step(reply_like(agent, env.game))


def by_subject(lines):
    """A later line on the same track, stack or part of a desk replaces an earlier one."""
    return {re.match(r"(other dispenser: )?[^:=]*", line)[0]: line for line in lines}


def at(start, **settings):
    env = TextEnv(**{"opponents": "greedy"} | settings)
    env.reset(seed=0, options={"position": start})
    return env


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_the_prompts_of_a_game_add_up_to_its_position(variant):
    env = TextEnv(opponents="greedy", reward="margin", countdown=2, **VARIANTS[variant])
    steps, told = [], {}
    for step in episode(env):
        lines = step[0].splitlines()
        told |= by_subject(lines if steps else _facts(env.game))  # the first has headings
        steps.append(step)
        assert by_subject(_facts(env.game)).items() <= told.items()
        assert lines[-1] == (", ".join(step[-1]["legal_moves"]) or "none")
    assert sum("## Rules" in step[0] for step in steps) == 1
    assert [step[2] for step in steps[1:]] == [False] * (len(steps) - 2) + [True]
    penalties = 100 * sum(bool(step[-1]["bad_reply"]) for step in steps)
    assert sum(step[1] for step in steps[1:]) + penalties == pytest.approx(steps[-1][-1]["margin"])


def test_only_what_has_changed_is_told():
    env = at(position(["RBKY", "BKYR"], {"completed": ["love-4"]}, {"held": "Y"}))
    prompt = env.step("Move: a1")[0]
    assert "a1=B a2=K a3=Y\n" in prompt and "b1=" not in prompt and "held R" in prompt
    assert "player_1" not in prompt and "stack" not in prompt


def test_a_prompt_says_what_the_others_did():
    env = TextEnv(opponents=["greedy", "random"], players=3, seat=0)
    env.reset(seed=0)
    lines = env.step("Move: draft 1")[0].splitlines()
    assert [line.split(" played: ")[0] for line in lines[:4]] == [
        "You", "player_1", "player_2", "player_1"
    ]  # fmt: skip
    assert lines[2].count("draft") == 2


@pytest.mark.parametrize("opponent", ["random", "planner"])
def test_a_seed_gives_the_same_game_in_any_env_at_any_time(opponent):
    agent = load(opponent)
    one, other = (TextEnv(opponents=agent, max_rounds=3) for _ in range(2))
    side_by_side = list(zip(episode(one, 7), episode(other, 7), strict=True))
    assert all(first == second for first, second in side_by_side)
    assert list(episode(one, 8)) != list(episode(one, 7)) == [step for step, _ in side_by_side]
    assert side_by_side[-1][0][2:4] == (False, True)


def test_nothing_hidden_is_shown():
    game, seed = midgame(), 987654321

    def shown(start):
        env = TextEnv(reward="turn")
        first = env.reset(seed=seed, options={"position": start.to_dict()})
        return json.dumps([first, env.step("Move: z9")])

    assert shown(game) == shown(with_other_secrets(game))
    assert str(seed) not in json.dumps(list(episode(TextEnv(max_rounds=2), seed)))


def test_it_asks_when_a_text_agent_would():
    adviser, replies = load("greedy"), []
    game = Game(seed=3, max_rounds=6)

    def complete(prompt):
        replies.append((game.key(), reply_like(adviser, game)))
        return replies[-1][1]

    env, agent = at(game.to_dict()), TextAgent(complete)
    game = env.game
    while not game.is_over:
        game.play((adviser if game.current_player else agent).act(game))
    for key, reply in replies:
        assert env.game.key() == key
        env.step(reply)
    assert env.game.key() == game.key()


def test_a_bad_reply_gets_its_reason_and_costs_the_stated_penalty():
    env = TextEnv(penalty=0.25, opponents="greedy")
    assert "takes 0.25 from it" in env.reset(options={"position": position(FULL)})[0]
    key = env.game.key()
    for reply, reason in ((None, "does not end with"), ("Move: draw 1", "'draw 1' is not legal")):
        prompt, reward, terminated, _, info = env.step(reply)
        assert (reward, terminated, env.game.key()) == (-0.25, False, key)
        assert reason in prompt and reason in info["bad_reply"]
    prompt, reward, terminated, _, _ = env.step("Move: help, end")
    assert (reward, terminated) == (-0.25, False) and "You played: help." in prompt
    assert [env.step("")[2] for _ in range(3)] == [False, False, True]


def test_a_move_that_counted_on_a_hidden_marble_is_no_bad_reply():
    def paid(track):
        return at(position([track, "BKYR"])).step("Move: a2, help, a7")[1]

    assert (paid("RBRKYBKYB"), paid("RBRKYBKY")) == (0, -1)  # the second had no ninth row


@pytest.mark.parametrize("reward", ["win", "margin", "turn"])
def test_giving_up_pays_less_than_the_worst_play(reward):
    env = TextEnv(reward=reward, penalty=1e-6, retries=0, countdown=1)
    worst = sum(step[1] for step in list(episode(env, adviser="random"))[1:])
    env.reset(seed=0)
    _, paid, terminated, _, info = env.step("I resign")
    assert paid < worst < 0 or (reward == "win" and paid < -1 <= worst)
    assert (terminated, info["forfeit"], info["win"]) == (True, True, 0)
    with pytest.raises(RuntimeError, match="call reset"):
        env.step("Move: a1")


def test_the_turn_reward_is_what_the_review_says():
    start = next(game for n in range(60, 99) if (game := midgame(moves=n)).phase == "turn")
    env, random = at(start.to_dict(), reward="turn"), load("random", seed=1)
    record, rewards = Record(env.game), []
    while record.game.current_player == env.seat:
        move = env.game.action_names[random.act(env.game)]
        prompt, reward, *_ = env.step(move)
        for each in prompt.splitlines()[0].removeprefix("You played: ")[:-1].split(", "):
            record.play(each)
        rewards.append(reward)
    [turn] = review(record, workers=1).turns
    assert rewards == [0] * (len(rewards) - 1) + [-turn.points_lost] and turn.points_lost > 0


def test_a_reply_may_begin_with_the_whole_conversation():
    env = TextEnv(opponents="greedy", max_rounds=3)
    chat, info = env.reset(seed=0)
    while info["legal_moves"]:
        chat += f"\nMove: {info['legal_moves'][0]}\n"
        prompt, *_, info = env.step(chat)
        assert not info["bad_reply"]
        chat += prompt


def test_an_episode_is_short():
    assert sum(len(step[0]) for step in episode(TextEnv(), adviser="planner")) < 40_000


def test_read_moves():
    game = played(position(FULL))
    assert read_moves(f"{game.prompt()}\n<think>Move: a1</think>Move: B2, end", game) == [
        "b2",
        "end",
    ]
    for reply in (None, game.prompt()):
        with pytest.raises(IllegalAction, match="does not end with"):
            read_moves(reply, game)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: TextEnv(reward="score"), "reward: unknown value"),
        (lambda: TextEnv(penalty=0), "penalty must be"),
        (lambda: TextEnv(oponents="greedy"), "did you mean 'opponents'"),
        (lambda: TextEnv().step("Move: a1"), "call reset"),
        (lambda: at(position(FULL)).step([{"content": "a1"}]), "a reply must be text"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=cause):
        make()
