"""The PettingZoo and Gymnasium adapters."""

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

import potion_agents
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
from support import VARIANTS, any_legal, midgame, position

pytestmark = pytest.mark.filterwarnings(
    "ignore:Observation (is not|space for each)",
    "ignore:an illegal action",
)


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
def test_gymnasiums_checker(variant):
    check_env(gymnasium.make("PotionExplosion-v0", **VARIANTS[variant]).unwrapped)


@pytest.mark.parametrize("seat", [0, 1, 2])
@pytest.mark.parametrize("reward", ["win", "score", "margin"])
@pytest.mark.parametrize("wins", [True, False])
def test_the_learners_return_is_its_seats_outcome(seat, reward, wins):
    own, others = map(potion_agents.load, ["greedy", "random"] if wins else ["random", "greedy"])
    single = PotionGymEnv(players=3, seat=seat, reward=reward, opponents=others)
    own.reset(seat, 0)
    total, done = 0, False
    observation, info = single.reset(seed=seat)
    while not done:
        assert single.game.current_player == seat
        observation, gained, done, _, info = single.step(own.act(single.game))
        assert (observation == single.game.observe(seat)).all()
        total += gained
    scores = single.game.scores
    expected = {
        "win": 1 if wins else -0.5,
        "score": scores[seat],
        "margin": 1.5 * (scores[seat] - np.mean(scores)),
    }
    assert total == pytest.approx(expected[reward])
    assert (info["win"], info["margin"]) == (wins, pytest.approx(expected["margin"]))
    assert info["is_success"] is wins
    assert single.action_masks().any()


def test_forfeiting_warns_once():
    single = PotionGymEnv()
    with pytest.warns(UserWarning, match="forfeits") as caught:
        for _ in range(2):
            single.reset()
            assert single.step(0)[1:3] == (-1, True)
    assert len(caught) == 1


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


def test_a_position_does_not_replace_chosen_rules_silently():
    saved = Game(seed=0).to_dict()
    with pytest.raises(ValueError, match="own skills would replace"):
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


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_action_spaces_sample_from_the_masks_as_given(mode):
    single = gymnasium.make("PotionExplosion-v0", illegal="raise")
    many = gymnasium.make_vec("PotionExplosion-v0", 3, mode, illegal="raise")
    assert single.action_space == many.single_action_space == gymnasium.spaces.Discrete(119)
    assert many.action_space == gymnasium.spaces.MultiDiscrete([119] * 3)
    for each in (single, many):
        _, info = each.reset(seed=0)
        for _ in range(20):
            assert info["action_mask"].dtype == bool
            info = each.step(each.action_space.sample(mask=info["action_mask"]))[-1]
    masks = tuple(np.eye(119, dtype=np.int8)[[5, 6, 7]])
    assert many.action_space.sample(masks).tolist() == [5, 6, 7]
    assert fresh().action_space("player_0").sample(Game().action_mask()) in range(111, 115)


@pytest.mark.parametrize("dtype", ["float32", np.float32])
def test_observations_as_floats(dtype):
    aec = fresh(dtype=dtype)
    seen = aec.observe("player_0")
    assert aec.observation_space("player_0").contains(seen)
    assert seen["observation"].dtype == aec.state().dtype == aec.state_space.dtype == np.float32
    assert (seen["observation"] == aec.game.observe()).all()

    single = gymnasium.make("PotionExplosion-v0", dtype=dtype)
    rescaled = gymnasium.wrappers.RescaleObservation(single, np.float32(0), np.float32(1))
    observation, _ = rescaled.reset(seed=0)
    assert observation[observation_layout()["players"].slice] == pytest.approx(2 / 6)

    many = PotionVectorEnv(2, dtype=dtype)
    many.reset()
    observations, *_, info = many.step([0, 0])
    assert observations.dtype == info["final_obs"][0].dtype == np.float32
    with pytest.raises(ValueError, match="valid: int8, float32"):
        PotionGymEnv(dtype="uint8")


def test_gymnasiums_vector_wrappers_with_next_step():
    envs = gymnasium.make_vec(
        "PotionExplosion-v0", 4, autoreset_mode="NextStep", dtype="float32", max_rounds=2
    )
    wrappers = gymnasium.wrappers.vector
    envs = wrappers.RecordEpisodeStatistics(wrappers.NormalizeObservation(envs))
    (_, info), lengths, counted = envs.reset(seed=0), np.zeros(4), []
    for _ in range(60):
        seen, _, _, truncated, info = envs.step(info["action_mask"].argmax(axis=1))
        lengths += 1
        for row in truncated.nonzero()[0]:
            counted.append(info["episode"]["l"][row] == lengths[row])
            lengths[row] = -1  # the next step only restarts it
    assert len(counted) > 8 and all(counted)
    assert (seen != seen.round()).any()


def test_constant_info():
    single = PotionGymEnv(constant_info=True, max_rounds=2)
    infos, done = [single.reset(seed=0)[1]], False
    while not done:
        *_, done, info = single.step(infos[-1]["action_mask"].argmax())
        infos.append(info)
    shapes = [{key: (type(x), np.shape(x)) for key, x in info.items()} for info in infos]
    assert all(shape == shapes[0] for shape in shapes)
    assert set(shapes[0]) == {
        "action_mask",
        "seat",
        "win",
        "is_success",
        "score",
        "margin",
        "forfeit",
    }


def test_games_after_a_position_have_the_envs_own_rules():
    tiles = [tile.to_dict() | {"points": 77} for tile in Game().rules.table]
    start = Game(seed=0, max_rounds=1, tiles=tiles).to_dict()
    envs, layout = PotionVectorEnv(3), observation_layout()
    seen, info = envs.reset(seed=0, options={"position": start})
    restarted = np.zeros(3, bool)
    while not restarted.all():
        seen, _, _, truncated, info = envs.step(info["action_mask"].argmax(axis=1))
        restarted |= truncated
        fields = layout.split(seen)
        assert ((fields["rounds_left"][:, 0] == 127) == restarted).all()
        points = np.hstack([fields["offer_points"], fields["stack_points"]])
        assert ((points == 77).any(axis=1) != restarted).all()


def test_reset_ignores_no_option_silently():
    for each in (env(), PotionGymEnv(), PotionVectorEnv(2)):
        for key in ("postion", "players", "opponents", "difficulty", "tracks"):
            with pytest.raises(ValueError, match=f"no use for '{key}'"):
                each.reset(options={key: 3})


def test_a_setting_that_cannot_change_is_refused():
    single = gymnasium.make("PotionExplosion-v0")
    for name, value in [("reward", "score"), ("players", 3), ("opponent", "greedy"), ("rules", 0)]:
        with pytest.raises(AttributeError, match=f"'{name}' cannot be set"):
            single.set_wrapper_attr(name, value)
        with pytest.raises(AttributeError, match=f"'{name}' cannot be set"):
            setattr(PotionVectorEnv(2), name, value)

    class Mine(PotionGymEnv):
        def __init__(self):
            super().__init__()
            self.reward = 0.0

    assert Mine().reward == 0
    aec = env()
    for name in ("max_rounds", "illegal"):
        with pytest.raises(AttributeError, match=f"'{name}' cannot be set"):
            setattr(aec, name, 1)
    with pytest.raises(ValueError, match="does not fit"):
        aec.rules = Game(players=6).rules
    aec.rules = Game(max_rounds=7).rules
    aec.reset()
    assert aec.game.rules.max_rounds == 7


def test_a_vector_env_whose_settings_were_refused_still_closes():
    refused = PotionVectorEnv.__new__(PotionVectorEnv)
    with pytest.raises(ValueError, match="autoreset_mode"):
        refused.__init__(autoreset_mode="Disabled")
    refused.close()
    assert refused.closed


def test_a_wrapper_that_scales_observations_keeps_the_fractions():
    scaled = gymnasium.wrappers.RescaleObservation(PotionGymEnv(), np.float32(0), np.float32(1))
    plain, space = PotionGymEnv(dtype="int8").reset(seed=0)[0], scaled.env.observation_space
    assert (plain.dtype, PotionVectorEnv(2).reset()[0].dtype) == (np.int8, np.float32)
    expected = (plain.astype(float) - space.low) / (space.high.astype(float) - space.low)
    assert scaled.reset(seed=0)[0] == pytest.approx(expected, abs=1e-6)


def test_a_subclass_is_the_users_whatever_its_file_is_called():
    mine = type("Mine", (PotionGymEnv,), {"__module__": "potion_bot"})()
    mine.reward = 3
    assert mine.reward == 3
