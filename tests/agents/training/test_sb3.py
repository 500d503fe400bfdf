"""Stable-Baselines3: `PotionVecEnv`, and the single env inside SB3's own vector envs."""

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from potion_agents.training import PotionVecEnv
from potion_env import Game, PotionGymEnv, observation_layout
from support import VARIANTS, any_legal, first_move, midgame, python

pytestmark = pytest.mark.filterwarnings("ignore:an illegal action")


def step(envs):
    return envs.step(get_action_masks(envs).argmax(axis=1))


@pytest.mark.parametrize("variant", ["base", "everything"])
def test_sb3s_checker(variant):
    check_env(PotionGymEnv(**VARIANTS[variant]))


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


class Watched:
    """Notes the games in which it moves."""

    def __init__(self):
        self.rows = set()

    def act(self, game):
        return first_move(game)

    def act_batch(self, batch, active):
        self.rows |= set(active.nonzero()[0].tolist())
        return batch.action_mask().argmax(axis=1)


def test_new_opponents_play_from_each_games_next_start():
    old, new = Watched(), Watched()
    envs, restarted = PotionVecEnv(6, opponents=old, seat=1, max_rounds=3), set()
    envs.seed(0)
    envs.reset()
    for agent in (*(Watched() for _ in range(50)), new):
        envs.set_attr("opponents", agent)
    assert envs.get_attr("opponents") == [new] * 6
    assert len(envs._games.opposition.players) == 2
    while len(restarted) < 6:
        old.rows.clear()
        dones = step(envs)[2]
        assert not old.rows & restarted
        restarted |= set(dones.nonzero()[0].tolist())
        assert new.rows == restarted


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("reward", "score", "'reward' cannot be set"),
        ("seat", 1, "'seat' cannot be set"),
        ("max_rounds", 1, "'max_rounds' cannot be set"),
        ("rules", Game(players=3).rules, "'rules' cannot be set"),
        ("num_envs", 9, "'num_envs' cannot be set"),
        ("opponent", "greedy", "did you mean 'opponents'"),
        ("opponents", ["greedy"] * 2, "one agent or 1"),
        ("opponents", "gredy", "did you mean 'greedy'"),
        ("render_mode", "svg", "unknown value"),
    ],
)
def test_set_attr_refuses_what_would_have_no_effect(name, value, cause):
    envs = PotionVecEnv(2, opponents="greedy")
    with pytest.raises((AttributeError, ValueError), match=cause):
        envs.set_attr(name, value)
    envs.set_attr("note", 3)
    assert (envs.get_attr("opponents"), envs.get_attr("note")) == (["greedy"] * 2, [3, 3])


def test_each_env_gets_its_own_position():
    class Checking:
        def act(self, game):
            assert (game.rules.max_rounds == 9) == (game.observe()[rounds_left] < 9)
            limits.add(game.rules.max_rounds)
            return first_move(game)

    limits, rounds_left = set(), observation_layout()["rounds_left"].slice
    games = [midgame(1, 20), midgame(2, 30, max_rounds=9)]
    options = [*({"position": game.to_dict()} for game in games), {}]
    envs = PotionVecEnv(3, opponents=Checking())
    envs.set_options(options)
    seen = envs.reset()
    assert (seen[:2] == [game.observe() for game in games]).all()
    assert observation_layout().split(seen[2])["phase"][0] == 1  # a new game's draft
    for _ in range(15):
        step(envs)
    assert limits == {9, 200}
    envs.set_options(options[:2])
    with pytest.raises(ValueError, match="options for 2 games, but there are 3"):
        envs.reset()


def test_sb3_logs_the_success_rate_and_normalises_floats(tmp_path):
    envs = VecNormalize(PotionVecEnv(8, dtype="float32", countdown=1, opponents="greedy"))
    model = MaskablePPO("MlpPolicy", envs, n_steps=96, batch_size=768, n_epochs=1, seed=0)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(768)
    assert "rollout/success_rate" in (tmp_path / "progress.csv").read_text()
    stored = model.rollout_buffer.observations
    assert (stored != stored.round()).any()


@pytest.mark.slow
def test_subprocesses_find_the_env_by_its_full_id():
    """As in a notebook, no file of the user's imports potion_env in the workers."""
    code = (
        "from stable_baselines3.common.env_util import make_vec_env\n"
        "from stable_baselines3.common.vec_env import SubprocVecEnv\n"
        "envs = make_vec_env('potion_env:PotionExplosion-v0', 2, vec_env_cls=SubprocVecEnv,\n"
        "                    env_kwargs={'opponents': 'greedy'})\n"
        "envs.env_method('set_wrapper_attr', 'opponents', 'random')\n"
        "print(envs.reset().shape, envs.get_attr('opponents')); envs.close()"
    )
    assert python("-c", code).stdout == "(2, 952) ['random', 'random']\n"
