"""`TensorBatch`."""

import numpy as np
import pytest
import torch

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
