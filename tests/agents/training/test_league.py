"""The public league, and telling batched agents how their games ended."""

import gymnasium
import numpy as np
import pytest

from potion_agents import compare, load
from potion_agents.training import League, Standing
from potion_agents.training.league import hardest
from potion_env import BatchedAgent, PotionVectorEnv
from support import any_legal, first_move, position


class Listener(BatchedAgent):
    def __init__(self):
        super().__init__()
        self.greedy, self.sizes, self.wins, self.seats = load("greedy"), [], 0.0, 0

    def act_batch(self, batch, active=None):
        self.sizes.append(np.count_nonzero(active))
        return self.greedy.act_batch(batch, active)

    def games_ended(self, batch, seats):
        self.wins += batch.win_shares[seats].sum()
        self.seats += np.count_nonzero(seats)
        self.last = batch.take(seats.any(axis=1))

    def __deepcopy__(self, memo):
        return self


def play(env, games):
    """The learner plays at random. Returns its share of the win and its margin in each game."""
    rng, results = np.random.default_rng(0), []
    env.reset(seed=0)
    while len(results) < games:
        info = env.step(any_legal(env.action_masks(), rng))[4].get("final_info")
        if info:
            results += zip(info["win"][info["_win"]], info["margin"][info["_win"]], strict=True)
    return np.array(results)


@pytest.mark.parametrize("players", [2, 3])
def test_a_batched_opponent_is_told_of_each_end_once(players):
    env = PotionVectorEnv(8, opponents=(agent := Listener()), players=players, countdown=1)
    results = play(env, 20)
    assert agent.seats == (players - 1) * len(results)
    assert agent.wins == pytest.approx(len(results) - results[:, 0].sum())
    assert agent.last.is_over.all()
    env.reset(options={"reset_mask": np.arange(8) == 0})
    assert agent.last.is_over.tolist() == [False]


def test_the_arena_tells_of_ends_too():
    results = compare([agent := Listener(), "greedy"], 30, workers=1)
    assert agent.seats == 30
    assert agent.wins / 30 == pytest.approx(results.win_rate().value)


def test_the_results_are_the_learners_against_each_member():
    league = League({"weak": "random", "strong": (strong := Listener())})
    results = play(PotionVectorEnv(32, opponents=league, countdown=1, players=3), 80)
    weak, tough = league.results().values()
    assert weak.games + tough.games == len(results)
    assert strong.seats == 2 * tough.games
    assert max(strong.sizes) > 4  # in batches
    for column, figure in enumerate([lambda s: s.win_rate.value, lambda s: s.margin]):
        total = sum(figure(each) * each.games for each in (weak, tough))
        assert total == pytest.approx(results[:, column].sum())
    assert tough.win_rate.high < weak.win_rate.value
    assert tough.recent < 0.5


def test_one_member_plays_a_whole_game_and_is_reset_for_it():
    class Remembering:
        def __init__(self, name):
            self.name = name

        def reset(self, seat, seed):
            self.seat, self.moves = seat, 0

        def act(self, game):
            assert game.current_player == self.seat
            assert (self.moves < 2) == (game.phase == "draft")  # its first two moves
            self.moves += 1
            return first_move(game)

    league = League([Remembering("a"), Remembering("b")])
    play(PotionVectorEnv(4, opponents=league, max_rounds=2, players=3), 20)
    assert list(league.results()) == ["Remembering", "Remembering #2"]
    assert all(each.games for each in league.results().values())


def test_members_come_and_go_and_a_function_draws_them():
    league = League(["greedy"], draw=lambda results: {list(results)[-1]: 1})
    env = PotionVectorEnv(4, opponents=league, max_rounds=2)
    first = len(play(env, 8))
    league.add(first_move)
    second = len(play(env, 8))
    assert {n: each.games for n, each in league.results().items()} == {
        "greedy": first,
        "first_move": second,
    }
    league.remove("first_move")
    for _ in range(60):
        env.step(any_legal(env.action_masks(), np.random.default_rng(0)))
    assert league.results()["greedy"].games > first


def test_several_envs_share_a_league():
    league, ended = League(["greedy", "random"]), 0
    envs = [gymnasium.make("PotionExplosion-v0", opponents=league, max_rounds=2) for _ in "ab"]
    for env in envs:
        env.reset(seed=0)
    for env in envs * 60:
        if env.step(first_move(env.unwrapped.game))[3]:
            ended += 1
            env.reset()
    assert sum(each.games for each in league.results().values()) == ended > 4


def test_a_subclass_can_be_shared_too():
    league, rng = type("Mine", (League,), {})(["greedy"]), np.random.default_rng(0)
    envs, ended = [PotionVectorEnv(size, opponents=league, max_rounds=1) for size in (2, 3)], 0
    for env in envs:
        env.reset(seed=0)
    for env in envs * 20:
        ended += env.step(any_legal(env.action_masks(), rng))[3].sum()
    assert league.results()["greedy"].games == ended > 5


def test_a_game_counts_even_if_the_league_never_moved():
    league, last_turn = League(["greedy"]), position(["RB"], {"helps": 1}, {}, countdown=0)
    env = PotionVectorEnv(2, opponents=league, starts=[last_turn | {"current_player": 1}])
    assert len(play(env, 6)) == league.results()["greedy"].games


def test_a_league_refuses_other_opponents_at_its_table():
    with pytest.raises(ValueError, match="cannot tell the learner"):
        play(
            PotionVectorEnv(2, opponents=[League(["random"]), "greedy"], players=3, max_rounds=1), 1
        )


def test_the_hardest_are_drawn_most():
    weights = hardest({name: Standing(recent=name) for name in (0.4, 0.8, 1.0)})
    assert weights[0.4] > 5 * weights[0.8] > 25 * weights[1.0] > 0


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: League(["gredy"]), "did you mean 'greedy'"),
        (lambda: League(draw="hard"), "did you mean 'hardest'"),
        (lambda: League(["greedy"]).add("random", "greedy"), "a name that no other has"),
        (lambda: League(["greedy"]).remove("gredy"), "did you mean 'greedy'"),
        (lambda: League([5]), "an act"),
        (lambda: League(), "no members"),
        (lambda: League(["greedy"], draw=lambda _: {"greedy": 0}), "above 0"),
        (lambda: League(["greedy"], draw=lambda _: {"greedy": np.nan}), "weight of greedy"),
        (lambda: League(["greedy"], draw=lambda _: {"ppo": 1}), "unknown key 'ppo'"),
    ],
)
def test_a_mistake_is_named(use, cause):
    with pytest.raises(ValueError, match=cause):
        PotionVectorEnv(2, opponents=use(), seat=1).reset()


@pytest.mark.extras
def test_a_users_own_sb3_loop():
    from sb3_contrib import MaskablePPO  # noqa: PLC0415

    from potion_agents.training import PotionVecEnv  # noqa: PLC0415

    league = League(["greedy"], draw="hardest")
    env = PotionVecEnv(8, opponents=league, max_rounds=2, illegal="raise")
    model = MaskablePPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0)
    league.add(model.learn(128), "first")
    frozen = league._members["first"].agent._policy.action_net.weight.clone()
    model.learn(512, reset_num_timesteps=False)
    assert league.results()["first"].games > 0
    assert league._members["first"].agent._policy.action_net.weight.equal(frozen)
    assert not model.policy.action_net.weight.equal(frozen)
