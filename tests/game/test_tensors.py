"""`TensorBatch`."""

import numpy as np
import pytest
import torch

from potion_agents import load
from potion_env import GameBatch, IllegalAction, Rules
from potion_env.torch import TensorBatch
from support import VARIANTS, midgame


@pytest.mark.parametrize("variant", ["base", "everything"])
def test_its_games_are_those_of_a_game_batch(variant):
    rules = Rules(**VARIANTS[variant], countdown=1, max_rounds=30)
    plain, games = (kind(16, rules, seed=3, reward="margin") for kind in (GameBatch, TensorBatch))
    expected, step, ends = plain.reset(), games.reset(), 0
    points = np.zeros((16, rules.players))
    while ends < 16:
        actions = plain.random_actions()
        expected, step = plain.step(actions), games.step(torch.from_numpy(actions))
        for name in ("observation", "action_mask", "current_player", "rewards", "terminated"):
            assert np.array_equal(getattr(step, name), getattr(expected, name))
        rows, points = expected.final_indices, points + step.points.numpy()
        assert step.win_shares[rows].numpy() == pytest.approx(expected.final.win_shares)
        assert step.scores[rows].tolist() == expected.final.scores.tolist() == points[rows].tolist()
        assert not np.delete(step.scores.numpy(), rows, axis=0).any()
        assert games.before_restart().is_over.nonzero()[0].tolist() == rows.tolist()
        points[rows], ends = 0, ends + len(rows)
    assert np.array_equal(games.state(), plain.state())


def test_forced_moves_are_skipped_for_the_seats_that_ask():
    games, forced = TensorBatch(32, seed=0, reward="score"), torch.zeros(2)
    games.reset()
    for _ in range(150):
        actions = torch.from_numpy(games.batch.random_actions())
        step = games.step(actions, skip_forced=torch.tensor([True, False]).expand(32, 2))
        forced.index_add_(0, step.current_player, (step.action_mask.sum(1) == 1).float())
        assert step.rewards.equal(step.points)
    assert forced[0] == 0 < forced[1]


def test_it_starts_from_positions_and_refuses_what_it_cannot_do():
    games = TensorBatch(2, starts=[start := midgame()])
    assert games.reset().observation[1].tolist() == start.observe().tolist()
    with pytest.raises(IllegalAction, match="no game has moved"):
        games.step(torch.from_numpy(start.action_mask()).int().argmin().expand(2))
    with pytest.raises(ValueError, match="device 'cuda:99' cannot be used"):
        TensorBatch(2, device="cuda:99")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"actions": torch.zeros(3, dtype=torch.int64)}, r"shape \(2,\), not \(3,\)"),
        ({"actions": None}, "must be integers, not None"),
        ({"actions": torch.zeros(2)}, "must be integers, not torch.float32"),
        ({"actions": torch.tensor([2**40, -1])}, "in game 0, .* out of range"),
        ({"active": torch.ones(2, dtype=torch.int64)}, "active must be booleans"),
        ({"skip_forced": torch.ones(2, 3, dtype=torch.bool)}, "skip_forced must have shape"),
    ],
)
def test_bad_input_reaches_no_kernel(given, message):
    games = TensorBatch(2, seed=0)
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        games.step([111, 111])
    games.reset()
    before = games.state()
    with pytest.raises(ValueError, match=message):
        games.step(**{"actions": [111, 111]} | given)
    assert games.state().equal(before)
    assert games.step(
        torch.tensor([[111, 0], [112, 0]], dtype=torch.int16)[:, 0]
    ).current_player.all()


def test_a_reset_forgets_illegal_actions():
    games = TensorBatch(1, seed=0)
    games.reset(), games.step([999], check=False), games.reset()
    assert games.step([111]).current_player == 1


def scores_gained(before, after):
    return after.scores - before.scores


@pytest.mark.parametrize("task", [{}, {"threads": 2}, {"reward": scores_gained}])
def test_threads_and_reward_functions_play_as_the_kernel_does(task):
    rules, start = Rules(3, max_rounds=3), [midgame(moves=9, players=3, max_rounds=3)]
    plain = TensorBatch(9, rules, seed=1, starts=start, reward="score")
    games = TensorBatch(9, rules, seed=1, starts=start, **{"reward": "score"} | task)
    plain.reset(), games.reset()
    rows = torch.arange(9)
    for turn in range(80):
        actions = plain.choose(load("random")) + 500 * (rows == turn)
        given = {"skip_forced": (rows[:, None] + rows[:3]) % 2 > 0, "check": False}
        steps = [each.step(actions, rows != turn % 11, **given) for each in (plain, games)]
        assert all(map(torch.equal, *steps))
    assert plain.batch.round.max() <= 3 and plain.state().equal(games.state())


def test_a_function_of_starts_is_followed_and_its_failure_moves_no_game():
    failing = []

    def starts(rng):
        if failing:
            raise KeyError("none left")
        return midgame(int(rng.integers(4)), 5, max_rounds=2)

    plain, games = (
        kind(4, seed=0, starts=starts, max_rounds=2) for kind in (GameBatch, TensorBatch)
    )
    plain.reset(), games.reset()
    for _ in range(60):
        actions = plain.random_actions()
        if len((expected := plain.step(actions)).final):
            failing.append(True)
            with pytest.raises(KeyError):
                games.step(actions)
            failing.clear()
        step = games.step(actions)
        for name in ("observation", "action_mask", "current_player", "truncated"):
            assert np.array_equal(getattr(step, name), getattr(expected, name))


def test_only_greedy_and_random_choose_in_it():
    with pytest.raises(ValueError, match="give any other agent to a Collector"):
        TensorBatch(2).choose(load("ppo"))
