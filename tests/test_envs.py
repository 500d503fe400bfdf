"""The PettingZoo, Gymnasium and Stable-Baselines3 adapters."""

import copy
import pickle
import random
from functools import partial

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, render_test, seed_test
from pettingzoo.test.state_test import test_state as check_state
from pettingzoo.test.state_test import test_state_space as check_state_space
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import potion_agents
from potion_agents.training import PotionVecEnv
from potion_env import (
    Game,
    GameBatch,
    IllegalAction,
    PotionGymEnv,
    PotionVectorEnv,
    Record,
    env,
    observation_layout,
)
from support import VARIANTS, midgame, position

pytestmark = pytest.mark.filterwarnings(
    "ignore:Observation (is not|space for each)", "ignore:an illegal action"
)


def any_legal(masks, rng):
    assert masks.any(axis=-1).all()
    return np.where(masks, rng.random(masks.shape), -1).argmax(axis=-1)


def play_aec(aec, steps=10**6, seed=0):
    """The trace, and each agent's return by `rewards` and by `last`."""
    rng, trace = random.Random(seed), []
    by_rewards, by_last = dict.fromkeys(aec.agents, 0), dict.fromkeys(aec.agents, 0)
    for agent in aec.agent_iter(steps):
        seen, reward, terminated, truncated, _ = aec.last()
        trace.append((agent, seen["observation"].tobytes(), reward, terminated, truncated))
        by_last[agent] += reward
        aec.step(None if terminated or truncated else rng.choice(seen["action_mask"].nonzero()[0]))
        for other, reward in aec.rewards.items():
            by_rewards[other] += reward
    return trace, by_rewards, by_last


def fresh(seed=0, **settings):
    aec = env(**settings)
    aec.reset(seed=seed)
    return aec


@pytest.mark.parametrize("variant", VARIANTS)
def test_pettingzoos_own_tests(variant):
    make = partial(env, **VARIANTS[variant])
    api_test(make(), num_cycles=1000)
    seed_test(make)
    render_test(make)
    check_state_space(make())
    check_state(make(illegal="forfeit"), 10)


def test_it_is_registered():
    assert pettingzoo.make("aec", "potion_explosion-v0", players=3).max_num_agents == 3
    assert isinstance(gymnasium.make_vec("PotionExplosion-v0", 2), PotionVectorEnv)


@pytest.mark.parametrize("reward", ["win", "score", "margin"])
def test_rewards_and_last_sum_to_the_same_return(reward):
    aec = fresh(players=3, reward=reward)
    _, by_rewards, by_last = play_aec(aec)
    scores, (winner,) = np.array(aec.game.scores), aec.game.winners
    expected = {
        "win": 1.5 * (np.arange(3) == winner) - 0.5,
        "score": scores,
        "margin": 1.5 * (scores - scores.mean()),
    }
    assert list(by_rewards.values()) == list(by_last.values()) == pytest.approx(expected[reward])


def test_the_round_limit_only_truncates():
    trace, returns, _ = play_aec(fresh(max_rounds=1))
    assert [step[3:] for step in trace[-3:]] == [(False, False), (False, True), (False, True)]
    assert set(returns.values()) == {0}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))])
def test_copied_envs_play_on_identically(duplicate):
    aec = fresh(reward="margin")
    play_aec(aec, 33)
    twin = duplicate(aec)
    assert play_aec(aec) == play_aec(twin)

    single = PotionGymEnv(players=3)
    single.reset(seed=0)
    twin = duplicate(single)
    for _ in range(60):
        action = single.action_masks().argmax()
        assert (single.step(action)[0] == twin.step(action)[0]).all()


def test_seeds_fix_a_reused_env():
    aec = fresh()
    first = play_aec(aec)
    aec.reset()
    second = play_aec(aec)
    aec.reset(seed=0)
    assert play_aec(aec) == first != second
    aec.reset()
    assert play_aec(aec) == second


def test_an_illegal_move_changes_nothing():
    aec = fresh()
    for action in (0, 119, 1.5, None):
        with pytest.raises(IllegalAction, match="draft 1, draft 2"):
            aec.step(action)
    assert play_aec(aec) == play_aec(fresh())


def test_an_illegal_move_can_forfeit():
    aec = fresh(illegal="forfeit")
    with pytest.raises(IllegalAction, match="out of range"):
        aec.step(500)
    aec.step(0)
    assert aec.rewards == {"player_0": -1, "player_1": 1}
    assert all(aec.terminations.values())
    aec.reset(seed=0)
    assert play_aec(aec) == play_aec(fresh())


def test_steps_out_of_order():
    aec, single = env(), PotionGymEnv()
    for call in (
        lambda: aec.step(111),
        aec.last,
        aec.state,
        lambda: aec.observe("player_0"),
        lambda: single.step(111),
    ):
        with pytest.raises(RuntimeError, match="reset"):
            call()
    aec.reset()
    play_aec(aec)
    single.reset()
    assert single.step(0)[2]
    for call in (lambda: aec.step(None), lambda: single.step(82)):
        with pytest.raises(RuntimeError, match="over"):
            call()


def test_only_the_player_to_move_has_a_mask():
    masks = [fresh().observe(agent)["action_mask"] for agent in ("player_0", "player_1")]
    assert [(mask.dtype, mask.sum()) for mask in masks] == [(np.int8, 4), (np.int8, 0)]


def test_starting_from_a_position():
    aec, single, saved = fresh(), PotionGymEnv(), midgame().to_dict()
    aec.reset(options={"position": saved})
    single.reset(options={"position": saved})
    assert aec.unwrapped.game.to_dict() == single.game.to_dict() == saved
    with pytest.raises(ValueError, match="players 3 and 2"):
        aec.reset(options={"position": position([], rules={"players": 3})})
    assert aec.game.to_dict() == saved


@pytest.mark.parametrize("variant", ["base", "everything"])
def test_gymnasiums_and_sb3s_checkers(variant):
    check_env(gymnasium.make("PotionExplosion-v0", **VARIANTS[variant]).unwrapped)
    check_env_for_sb3(PotionGymEnv(**VARIANTS[variant]))


@pytest.mark.parametrize("seat", [0, 1, 2])
@pytest.mark.parametrize("reward", ["win", "score", "margin"])
def test_the_learners_return_is_its_seats_outcome(seat, reward):
    single = PotionGymEnv(
        players=3, seat=seat, reward=reward, opponents=potion_agents.load("greedy")
    )
    rng, total, done = np.random.default_rng(0), 0, False
    observation, info = single.reset(seed=seat)
    while not done:
        assert single.game.current_player == seat
        observation, gained, done, _, info = single.step(any_legal(info["action_mask"], rng))
        assert (observation == single.game.observe(seat)).all()
        total += gained
    scores = single.game.scores
    expected = {
        "win": -0.5,
        "score": scores[seat],
        "margin": 1.5 * (scores[seat] - np.mean(scores)),
    }
    assert total == pytest.approx(expected[reward])
    assert (info["win"], info["margin"]) == (0, pytest.approx(expected["margin"]))
    assert single.action_masks().any()


def test_forfeiting_warns_once():
    single = PotionGymEnv()
    with pytest.warns(UserWarning, match="forfeits") as caught:
        for _ in range(2):
            single.reset()
            assert single.step(0)[1:3] == (-1, True)
    assert len(caught) == 1


def test_opponents_are_reset_and_see_only_determinized_games():
    class Spy:
        def reset(self, seat, seed):
            self.seat = seat

        def act(self, game):
            assert game.current_player == self.seat
            seen.append(game.to_dict()["stacks"])
            return game.legal_actions()[0]

    seen = []
    single = PotionGymEnv(players=3, seat=2, opponents=Spy())
    single.reset(seed=0)
    assert len(seen) == 2
    assert single.game.to_dict()["stacks"] not in seen


def test_bad_opponents():
    class Cheat:
        def act(self, game):
            return 0

    with pytest.raises(TypeError, match=r"act\(game\)"):
        PotionGymEnv(opponents="greedy")
    with pytest.raises(IllegalAction, match="an opponent"):
        PotionGymEnv(opponents=Cheat(), seat=1).reset()


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
@pytest.mark.parametrize("variant", ["base", "everything"])
def test_gymnasiums_vector_env(mode, variant):
    envs = PotionVectorEnv(
        8, reward="score", autoreset_mode=mode, max_rounds=6, **VARIANTS[variant]
    )
    recorded = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    rng, totals, ended = np.random.default_rng(0), np.zeros(8), 0
    _, info = recorded.reset(seed=0)
    for _ in range(100):
        observations, rewards, terminated, truncated, info = recorded.step(
            any_legal(info["action_mask"], rng)
        )
        assert envs.observation_space.contains(observations)
        assert not terminated.any()
        totals += rewards
        for row in truncated.nonzero()[0]:
            assert totals[row] == info.get("final_info", info)["score"][row]
            if mode == "SameStep":
                assert (info["final_obs"][row] != observations[row]).any()
            totals[row], ended = 0, ended + 1
    assert ended > 8


def test_a_bad_action_moves_no_game_of_a_vector_env():
    envs, twin = PotionVectorEnv(2, seat=0), PotionVectorEnv(2, seat=0)
    envs.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(IllegalAction, match="out of range"):
        envs.step([0, 300])
    assert (envs.step([111, 111])[0] == twin.step([111, 111])[0]).all()


@pytest.mark.parametrize(("max_rounds", "truncated"), [(200, False), (2, True)])
def test_sb3s_vector_env(max_rounds, truncated):
    envs, rng = (
        PotionVecEnv(6, opponents="greedy", players=3, max_rounds=max_rounds),
        np.random.default_rng(0),
    )
    assert is_masking_supported(envs)
    assert not envs.has_attr("nothing")
    envs.seed(0)
    envs.reset()
    ends = []
    for _ in range(150):
        observations, rewards, dones, infos = envs.step(any_legal(get_action_masks(envs), rng))
        ends += [(infos[row], rewards[row], observations[row]) for row in dones.nonzero()[0]]
    assert len(ends) >= 6
    for info, reward, observation in ends:
        assert (info["TimeLimit.truncated"], reward) == (truncated, 0 if truncated else -0.5)
        assert (info["terminal_observation"] != observation).any()


def test_masks_survive_subprocesses():
    masks = []
    for kind in (DummyVecEnv, SubprocVecEnv):
        envs = kind([PotionGymEnv])
        envs.seed(0)
        envs.reset()
        for _ in range(20):
            envs.step(get_action_masks(envs).argmax(axis=1))
        masks.append(get_action_masks(envs))
        envs.close()
    assert (masks[0] == masks[1]).all()


def test_copies_of_one_game_restart_as_different_games():
    start = position(["RB"], {"brewing": ["wisdom-4"]}, countdown=0)
    envs = PotionVectorEnv(64)
    _, info = envs.reset(seed=0, options={"position": start})
    batch = GameBatch.from_games([Game(seed=0, max_rounds=1)] * 64)
    for _ in range(30):
        seen, *_, info = envs.step(info["action_mask"].argmax(axis=1))
        batch.step(batch.action_mask().argmax(axis=1))
    assert len({row[:180].tobytes() for row in seen}) == len(set(batch.keys())) == 64


def test_the_vector_env_resets_only_the_masked_games():
    envs = PotionVectorEnv(2)
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    before, _ = envs.reset(seed=0)
    after, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    assert (before == after).all(axis=1).tolist() == [False, True]


def test_an_updated_opponent_plays_in_every_seat_from_the_next_game():
    class Versioned:
        version = 0

        def reset(self, seat, seed):
            self.seat = seat

        def act(self, game):
            played.add((self.seat, self.version))
            return game.legal_actions()[0]

    opponent = Versioned()
    single = PotionGymEnv(players=3, seat=2, opponents=opponent)
    for opponent.version in (1, 2):
        played = set()
        single.reset()
        assert played == {(0, opponent.version), (1, opponent.version)}


def test_a_position_does_not_replace_chosen_rules_silently():
    saved = Game(seed=0).to_dict()
    with pytest.warns(UserWarning, match="own skills replaces"):
        env(skills="achievements").reset(options={"position": saved})
    assert Game.from_dict(saved, skills="achievements").rules.skills == "achievements"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: env(rewards="win"), "did you mean 'reward'"),
        (lambda: PotionGymEnv(opponent=None), "did you mean 'opponents'"),
        (lambda: GameBatch(4, thread=2), "did you mean 'threads'"),
        (lambda: potion_agents.load("greedy").act(env()), "takes a Game"),
        (lambda: Record(env()), "starts from a Game"),
        (lambda: observation_layout()["fit"], "did you mean 'fits'"),
    ],
)
def test_common_mistakes_are_explained(mistake, cause):
    with pytest.raises((TypeError, KeyError), match=cause):
        mistake()
