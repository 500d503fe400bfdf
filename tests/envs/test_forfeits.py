"""An illegal move never pays better than playing on."""

import numpy as np
import pytest

from potion_agents import load
from potion_env import IllegalAction, PotionGymEnv, PotionVectorEnv, env
from support import any_legal

pytestmark = pytest.mark.filterwarnings("ignore:an illegal action")


def own_reward(before, after):
    return after.scores - before.scores


@pytest.mark.parametrize("reward", ["margin", "score", own_reward])
def test_it_raises_unless_the_reward_is_the_win(reward):
    single = PotionGymEnv(reward=reward)
    single.reset(seed=0)
    with pytest.raises(IllegalAction):
        single.step("a1")


@pytest.mark.parametrize("make", [env, PotionGymEnv, PotionVectorEnv])
def test_a_reward_function_has_no_forfeits(make):
    with pytest.raises(ValueError, match="needs a built-in reward"):
        make(reward=own_reward, illegal="forfeit")


@pytest.mark.parametrize("reward", ["win", "margin", "score"])
@pytest.mark.parametrize("rules", [{}, {"max_rounds": 3}, {"players": 6, "ectoplasm": True}])
def test_it_is_paid_less_than_the_worst_play(reward, rules):
    envs = PotionVectorEnv(32, opponents=load("greedy"), reward=reward, illegal="forfeit", **rules)
    envs.reset(seed=0)
    _, quitting, terminated, _, info = envs.step(np.zeros(32, int))
    assert terminated.all() and info["final_info"]["forfeit"].all()

    rng, returns, playing = np.random.default_rng(0), np.zeros(32), np.ones(32, bool)
    while playing.any():
        masks = envs.action_masks()
        helps = np.where(masks[:, 40], 40, any_legal(masks, rng))  # as often as it may
        _, rewards, terminated, truncated, info = envs.step(helps)
        returns += rewards * playing
        playing &= ~(terminated | truncated)
        assert not np.any(info.get("final_info", {}).get("forfeit"))
    assert quitting.max() <= returns.min()


def test_in_pettingzoo_the_margins_still_add_up_to_zero():
    aec = env(players=3, reward="margin", illegal="forfeit", max_rounds=5)
    aec.reset(seed=0)
    aec.step("a1")
    _, reward, terminated, _, info = aec.last()
    assert (terminated, info) == (True, {"forfeit": True})
    assert reward < -100 and sum(aec.rewards.values()) == pytest.approx(0)
