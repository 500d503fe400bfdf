"""`turn_tasks` and `score_turn`"""

import functools
import hashlib
import json

import numpy as np
import pytest

from potion_agents import analyse, load, score_turn, turn_tasks
from potion_agents.benchmarking import suite
from potion_agents.benchmarking.costs import reply_like
from potion_agents.text_training import scoring
from potion_env import Game, GameBatch
from support import SLOW_VARIANTS, VARIANTS, played, position, walk, with_other_secrets

tasks = functools.cache(turn_tasks)


def game_of(task):
    return Game.from_dict(json.loads(task["position"]))


def scores(name, some):
    agent = load(name, seed=0)
    return [score_turn(task["position"], reply_like(agent, game_of(task))) for task in some]


def test_tasks_are_seeded_starts_of_turns():
    found = tasks(70)
    assert turn_tasks(5) == found[:5] != turn_tasks(5, seed=1)
    assert len({task["prompt"] for task in found}) == 70
    assert GameBatch.from_games(map(game_of, found)).is_turn_start.all()
    for task in found[:5]:
        assert set(task) == {"prompt", "position"}
        start, _, end = game_of(task).prompt().partition("## How to reply")
        assert task["prompt"].startswith(start) and task["prompt"].endswith(end.splitlines()[-1])


def test_no_seed_deals_the_benchmarks_games():
    """In the first round, some of a deal's tracks are still as they were dealt."""
    firsts = [game_of(task) for task in turn_tasks(4, suite.SEED, max_rounds=1)]
    dealt = GameBatch.from_deals(range(200), seed=suite.SEED)
    assert all(game.round == 1 for game in firsts)
    seen = {tracks[track].tobytes() for tracks in dealt.visible_tracks for track in range(5)}
    shared = [sum(track.tobytes() in seen for track in game.visible_tracks) for game in firsts]
    assert max(shared) < 2


def test_the_tasks_and_the_judge_stay_as_they_are():
    """Published scores rest on both."""
    digest = hashlib.sha256("".join(task["position"] for task in tasks(70)).encode()).hexdigest()
    assert (scoring.JUDGE, digest[:16]) == ("champion-v3", "74024455bc2caa5c")
    assert scores("greedy-v1", tasks(70)[:6]) == pytest.approx(
        [0.7517, 0.392, 0.7206, 0.5, 0.3805, 0.2678], abs=0.002
    )


def test_better_players_score_higher_and_harder_tasks_lower():
    names = "random", "greedy", "planner", "champion"
    means = [np.mean(scores(name, tasks(70)[:30])) for name in names]
    assert means == sorted(means) and means[0] < 0.4 and means[-1] > 0.7
    easy, hard = (tasks(20, difficulty=level) for level in ("easy", "hard"))
    assert np.mean(scores("greedy", easy)) > np.mean(scores("greedy", hard))


def test_the_best_line_of_the_analysis_scores_about_1():
    lines = [(task, analyse(game_of(task))[0]) for task in tasks(70)[:5]]
    found = [score_turn(task["position"], ", ".join(x.moves + x.sequel)) for task, x in lines]
    assert np.median(found) > 0.9 and max(found) <= 1


def test_a_reply_that_leaves_the_turn_to_others_earns_little():
    some = tasks(70)[:30]
    idle = np.mean([score_turn(task["position"], "Move: help") for task in some])
    assert idle < np.mean(scores("greedy", some)) - 0.15


def test_a_score_depends_on_nothing_hidden_and_on_no_earlier_call():
    for task in tasks(70)[:3]:
        game = game_of(task)
        reply = reply_like(load("planner", seed=0), game)
        score = score_turn(task["position"], reply)
        scoring._position.cache_clear()
        others = with_other_secrets(game), game.determinize(5).to_dict(), task["position"]
        assert [score_turn(other, reply) for other in others] == [score] * 3


def test_a_reply_counts_up_to_its_first_move_that_cannot_be_played():
    desk = {"brewing": ["wisdom-4", "love-4"], "completed": ["magnetism-4"]}
    score = functools.partial(score_turn, played(position(["RBKYRBKY", "YRBRYKBK"], desk)))
    assert score("Move: b3") != score("Move: b3, help, a1") > 0
    for wrong in ("draw 1", "b1", "exchange red white"):
        assert score(f"Move: b3, {wrong}, help, a1") == score("Move: b3")
    assert [score(reply) for reply in (None, "", "Move: end", "Move: place green 1 red")] == [0] * 4


def test_a_reply_may_begin_with_its_prompt():
    task = tasks(70)[0]
    score = functools.partial(score_turn, task["position"])
    assert score(f"{task['prompt']}\nMove: c4") == score("Move: c4") > score(task["prompt"]) == 0


def test_a_forced_move_need_not_be_named():
    score = functools.partial(
        score_turn, position(["RBKYRBKY"], {"completed": ["love-4"]}, {"held": "YY"})
    )
    assert score("Move: drink love, a3") == score("Move: drink love, opponent 1, a3")
    assert score("Move: drink love, a3") != score("Move: drink love")


@pytest.mark.parametrize("variant", SLOW_VARIANTS)
def test_any_decision_of_any_variant_is_scored(variant):
    game, phases = Game(seed=2, countdown=2, **VARIANTS[variant]), set()
    for move in walk(game, greedy=0.5):
        if game.phase not in phases:
            phases.add(game.phase)
            assert 0 < score_turn(game, game.action_names[move]) <= 1
    assert {"draft", "turn", "marks", "draw"} <= phases
    [task] = turn_tasks(1, max_rounds=2, **VARIANTS[variant])
    assert game_of(task).rules.players == game.rules.players
    with pytest.raises(ValueError, match="the game is over"):
        score_turn(game, "Move: a1")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: turn_tasks(-1), "count must be"),
        (lambda: turn_tasks(10**9), "GB of memory"),
        (lambda: turn_tasks(1, difficulty="hardest"), "did you mean 'hard'"),
        (lambda: turn_tasks(1, difficulty="hard", max_rounds=1), "had no hard turn"),
        (lambda: score_turn("Move: a1", "{}"), "the position"),
        (lambda: score_turn(None, "Move: a1"), "position must be JSON text"),
        (lambda: score_turn(tasks(70)[0]["position"], [{}]), "a reply must be text"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()
