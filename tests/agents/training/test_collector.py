"""What an algorithm is given to learn from: `Collector`, `Rollout` and `gae`."""

import dataclasses

import pytest
import torch

from potion_agents.models.torch_networks import ScorerV2
from potion_agents.training import Collector, League, Rollout, gae
from potion_env import ACTIONS, Rules, observation_layout
from potion_env.torch import TensorBatch
from support import midgame


def by_hand(*steps, then):
    """One game. A step is the mover, its values from the mover on or None for an opponent, the
    rewards by seat, and whether the game ends. `then` is the next mover, with its values."""
    seats, values, rewards, done = zip(*steps, strict=True)
    fields = {
        "seat": seats,
        "learning": [each is not None for each in values],
        "values": [each or [0.0] * 3 for each in (*values, then[1])],
        "rewards": rewards,
        "done": done,
    }
    given = {name: torch.tensor(column)[:, None] for name, column in fields.items()}
    unread = dict.fromkeys(field.name for field in dataclasses.fields(Rollout))
    return Rollout(**unread | given | {"next_seat": torch.tensor([then[0]])})


def test_gae_in_self_play_with_three_seats():
    rollout = by_hand(
        (0, [1.0, 2, 3], [1.0, 0, 0], False),
        (1, [4.0, 8, 12], [0.0, 2, 4], False),  # by seat, its values are 12, 4 and 8
        then=(2, [10.0, 20, 30]),  # and these 20, 30 and 10
    )
    advantages, returns = gae(rollout, gamma=0.5, trace=0.25, shared=True)
    second = [0 + 10, 2 + 15, 4 + 5]
    first = [1 + 0.5 * (9 + 2.5), 0.5 * (3 + 4.25), 0.5 * (6 + 2.25)]
    assert returns[:, 0].tolist() == [first, [second[1], second[2], second[0]]]
    assert advantages[:, 0].tolist() == [6.75 - 1, 17 - 4]


def test_with_three_seats_each_goes_by_the_values_at_its_own_decisions():
    rollout = by_hand(
        (0, [1.0, 50, 60], [1.0, 0, 0], False),
        (1, [4.0, 70, 80], [2.0, 3, 0], False),
        (2, [5.0, 70, 80], [0.0, 0, 4], False),
        (0, [8.0, 50, 60], [6.0, 0, 0], False),
        then=(1, [10.0, 70, 80]),
    )
    advantages, returns = gae(rollout, gamma=0.5, trace=0.25)
    # Seats 2 and 0 do not move again in the rollout, so their last values stand.
    assert returns[:, 0, 0].tolist() == [1 + 2 + 0.5 * 8, 3 + 0.5 * 10, 5, 8]
    assert advantages[:, 0].tolist() == [7 - 1, 8 - 4, 0, 0]


def test_with_two_seats_the_other_movers_estimate_is_not_used_either():
    rollout = by_hand(
        (0, [1.0, 50], [1.0, 0], False),
        (1, [4.0, 70], [2.0, 3], False),
        then=(0, [8.0, 60]),
    )
    assert gae(rollout, gamma=0.5, trace=0.25)[0][:, 0].tolist() == [1 + 2 + 0.5 * 8 - 1, 0]


def test_gae_passes_over_opponents_and_stops_at_an_end_in_their_move():
    rollout = by_hand(
        (2, [1.0, 0, 0], [0.0, 0, 1], False),
        (0, None, [3.0, 0, -2], False),
        (2, [6.0, 2, 4], [0.0, 0, 4], False),  # by seat 2, 4 and 6
        (0, None, [0.0, 0, 0], False),
        (1, None, [-8.0, 16, -8], True),
        (1, [5.0, 0, 0], [0.0, 1, 0], False),  # in the next game it has another seat
        then=(1, [100.0, 0, 0]),
    )
    advantages, returns = gae(rollout, gamma=0.5, trace=0.5, shared=True)
    # Its second decision returns -8, 16 and -4 by seat, undiscounted by the opponents' moves.
    assert returns[2, 0].tolist() == [-4, -8, 16]
    first = [3 + 0.5 * (1 - 4), 0.5 * (2 + 8), 1 - 2 + 0.5 * (3 - 2)]
    assert returns[0, 0].tolist() == [first[2], first[0], first[1]]
    assert advantages[:, 0].tolist() == [-0.5 - 1, 0, -4 - 6, 0, 0, 51 - 5]
    own, returns = gae(rollout, gamma=0.5, trace=0.5)
    assert own.equal(advantages) and returns[0, 0].tolist() == [first[2], 3 - 8, 16]
    with pytest.raises(ValueError, match=r"values must have shape \(7, 1, 3\), not \(6, 1, 3\)"):
        gae(rollout, values=returns)


RULES = Rules(3, max_rounds=3)
LAYOUT = observation_layout(RULES)


def potential(before, after):
    """Points are paid, more to later seats, and all taken back at the end."""
    return (after.scores * ~after.is_over[:, None] - before.scores) * [1, 2, 3]


class Knowing(torch.nn.Module):
    """Its values are exact for `potential`."""

    def forward(self, observation, mask):
        digits = [observation[:, LAYOUT[f"desk{place}_score"].slice] for place in range(3)]
        scores = torch.stack(digits, 1) @ torch.tensor([16.0, 1])
        seats = (observation[:, LAYOUT["seat"].slice.start, None] + torch.arange(3)) % 3
        return torch.zeros(mask.shape), -scores * (seats + 1)


@pytest.mark.parametrize("opponent", [None, "greedy", "league"])
def test_a_critic_that_is_never_wrong_has_no_advantages(opponent):
    league = League(["greedy", "random"])
    given = (
        {"opponent": league, "self_play": 0.4} if opponent == "league" else {"opponent": opponent}
    )
    collector = Collector(TensorBatch(6, RULES, seed=0, reward=potential), Knowing(), **given)
    rollouts = [collector.collect(steps) for steps in [1, 2, 3, 5] * 10 + [200]]
    for rollout in rollouts:
        assert rollout.learning.any()
        for shared in (True, False):
            assert gae(rollout, trace=0.7, shared=shared)[0].abs().max() < 1e-4
        assert rollout.action_mask.gather(2, rollout.action[..., None]).all()
    assert rollout.values.abs().max() > 4
    assert rollout.learning.all() == (opponent is None)
    modes = {None: {1}, "greedy": {0}, "league": {0, 1}}[opponent]
    assert set(rollout.self_play.flatten().tolist()) == modes
    assert (rollout.action_mask[rollout.learning].sum(1) > 1).all()  # forced moves are skipped
    assert rollout.win_shares.sum(2).allclose(rollout.done.float())
    against_others = sum((each.done & ~each.self_play).sum() for each in rollouts)
    if opponent == "league":
        assert sum(each.games for each in league.results().values()) == against_others > 0


def test_the_last_decision_of_a_turn_is_learned_from_however_short_the_rollouts():
    games = TensorBatch(1, players=3, seed=0)
    collector, verbs = Collector(games, Knowing(), "random"), []
    for _ in range(100):
        rollout = collector.collect(1)
        verbs += [ACTIONS[action].verb for action in rollout.action[rollout.learning]]
    assert len(verbs) == 100 and games.batch.round[0] > 8


def test_the_default_reward_does_not_pay_to_drag_a_game_out():
    """Here the network loses points to `greedy` in every round, and is paid none of that."""
    collector = Collector(TensorBatch(64, players=3, seed=0), Knowing(), "greedy", shaped=True)
    rollouts = [collector.collect(64) for _ in range(8)][2:]
    mine = [each.from_mover(each.gains)[each.learning][:, 0].sum() for each in rollouts]
    alone = Collector(TensorBatch(64, RULES, seed=0), Knowing(), shaped=True).collect(64)
    assert alone.rewards.sum(2).abs().max() < 1e-5 < alone.rewards.abs().max()
    lost = -sum(each.points.sum() for each in rollouts) / 2 / 10
    assert lost < -100 and sum(mine) > 100  # the handicap comes with its own moves
    assert abs(collector.mean_return + 2 / 3) < 1.5  # a loss, and next to nothing for 60 points


@pytest.mark.parametrize("opponent", [None, "random"])
def test_scorer_makes_its_features_once(opponent, monkeypatch):
    network = ScorerV2(Rules(), width=8)
    rollout = Collector(TensorBatch(3, seed=0), network, opponent, shaped=True).collect(40)
    batches = list(rollout.minibatches(25))
    assert sum(len(steps) for steps, _ in batches) == rollout.learning.sum()
    assert max(len(steps) for steps, _ in batches) <= 25
    for rows in batches:
        expected = network(rollout.observation[rows].float(), rollout.action_mask[rows])
        with monkeypatch.context() as patch:
            patch.delattr(ScorerV2, "features")
            outputs = rollout.evaluate(network, rows)
        assert outputs.logits.allclose(expected[0], atol=1e-5)
        assert outputs.values.allclose(rollout.values[rows], atol=1e-5)
        chosen = outputs.logits.log_softmax(1).gather(1, rollout.action[rows][:, None])
        assert chosen[:, 0].allclose(rollout.log_prob[rows], atol=1e-5)
    assert network.training


def test_from_a_start_it_moves_first_and_the_state_comes_only_if_asked_for():
    start = midgame(moves=25, players=3)
    games = TensorBatch(8, players=3, starts=[start])
    rollout = Collector(games, Knowing(), "greedy", state=True).collect(2)
    assert rollout.learning[0].all() and (rollout.seat[0] == start.current_player).all()
    assert rollout.state.shape == (2, 8, len(start.state()))
    assert rollout.next_state.equal(games.state())
    assert (rollout.next_action_mask.numpy() == games.batch.action_mask()).all()
    assert Collector(games, Knowing()).collect(2).state is None
