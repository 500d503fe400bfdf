"""What PPO is given to learn from, and rating in the background."""

import contextlib
import os
import threading

import numpy as np
import pytest
import torch

from potion_agents.arena.workers import Inline, Workers
from potion_agents.training import background
from potion_agents.training.model import Model
from potion_agents.training.opponents import Opponents
from potion_agents.training.rollouts import TrainingGames, lambda_returns
from potion_agents.training.task import Task
from potion_env import ACTIONS, Rules, observation_layout


def test_lambda_returns():
    following = np.array([2, 3, 4, -2, -1])  # 0, 2 and 4 are one seat's; 3 ends a game
    rewards, estimates = np.array([1.0, 2, 3, 4, 5]), np.array([10.0, 20, 30, 40, 50])
    spans = [slice(0, 2), slice(2, 4), slice(4, 5)]
    returns = lambda_returns(rewards, estimates, following, spans, gamma=0.5, trace=0.25)
    second = 3 + 0.5 * 50
    assert returns[:4] == pytest.approx(
        [1 + 0.5 * (0.75 * 30 + 0.25 * second), 2 + 0.5 * (0.75 * 40 + 0.25 * 4), second, 4]
    )


@pytest.mark.parametrize("opponent", ["greedy", "self", "league"])
def test_a_return_is_all_that_the_seat_earns_from_then_on(opponent):
    """Points are paid, and taken back at the end. A critic that knows so is never wrong."""

    def potential(before, after):
        return (after.scores - before.scores) * np.arange(1, 4) - after.is_over[:, None] * (
            after.scores * np.arange(1, 4)
        )

    class Knowing(torch.nn.Module):
        def forward(self, observation, mask):
            score = observation[:, layout["desk0_score"].slice] @ torch.tensor([16.0, 1])
            value = -score * (observation[:, layout["seat"].slice.start] + 1)
            return torch.zeros(mask.shape), value[:, None].expand(-1, 3)

    rules = Rules(3, max_rounds=3)
    layout, model = observation_layout(rules), Model("mlp:width=1", [rules], "cpu", None)
    model.module, opponents = Knowing(), Opponents(opponent, False, False)
    opponents.draw_lineup(np.random.default_rng(0))
    games = TrainingGames(6, rules, Task(potential), opponents, 0)
    for _ in range(20):  # so that decisions are carried over, with what they have earned
        assert games.rollout(model, 12, 1.0, 0.7).advantages == pytest.approx(0, abs=1e-4)
    before = sum(each.games for each in opponents.league.results().values())
    rollout = games.rollout(model, 900, gamma=1.0, trace=0.7)
    assert len(rollout.actions) == 900
    assert rollout.inputs.masks[rollout.chosen, rollout.actions].all()
    assert np.abs(rollout.values).max() > 4
    assert rollout.advantages == pytest.approx(0, abs=1e-4)
    assert set(rollout.self_play) == {"greedy": {0}, "self": {1}, "league": {0, 1}}[opponent]
    against_others = sum(each.games for each in opponents.league.results().values()) - before
    assert (against_others == len(games.returns)) == (opponent == "greedy")
    assert (against_others == 0) == (opponent == "self")


def test_the_last_decision_of_a_turn_is_learned_from_however_short_the_rollouts():
    rules = Rules(4)
    model, opponents = Model("mlp:width=1", [rules], "cpu", None), Opponents("self", False, False)
    games = TrainingGames(1, rules, Task(), opponents, 0)
    verbs = [ACTIONS[a].verb for _ in range(60) for a in games.rollout(model, 2, 1, 1).actions]
    turns = 4 * (games._batch.round[0] - 2)  # or more, whose seats have moved again
    assert verbs.count("end") + verbs.count("keep") >= turns > 8


def test_slow_ratings_move_to_a_worker(monkeypatch):
    def play(workers):
        assert go.wait(60)
        return workers.executor.submit(os.getpid).result()

    monkeypatch.setattr(background, "_WORKER_START_SECONDS", 0)
    monkeypatch.setattr(background.loky, "cpu_count", lambda: 2)
    (go := threading.Event()).set()
    with contextlib.ExitStack() as stack:
        rater = background.Background(Workers(Inline(), 1), stack)
        assert rater.submit(play).result() == os.getpid()
        go.clear()
        waiting = rater.submit(play)
        assert not waiting.done()
        go.set()
        assert waiting.result() != os.getpid()
