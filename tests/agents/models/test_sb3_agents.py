"""Stable-Baselines3's zips as agents."""

import pkgutil
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from potion_agents import load
from potion_agents.training import PotionVecEnv, SharedScorerPolicy
from support import global_generators, midgame, potion, python


def trained(path, envs):
    MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1, seed=0).learn(64).save(path)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("zip") / "model.zip", PotionVecEnv(2))


def test_loading_leaves_the_global_generators_alone(model):
    random.seed(5), np.random.seed(5), torch.manual_seed(5)  # noqa: NPY002
    before = global_generators()
    load(model, allow_pickle=True).act(midgame())
    assert global_generators() == before


def test_threads_can_share_it(model):
    agent, games = load(model, allow_pickle=True), [midgame(0, moves) for moves in range(8)] * 60
    alone, interval = [agent.act(game) for game in games], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(agent.act, games)) == alone
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("dtype", [{}, {"dtype": "float32"}])
def test_a_model_of_normalised_observations_is_refused(dtype, tmp_path):
    path = trained(tmp_path / "model.zip", VecNormalize(PotionVecEnv(2, **dtype)))
    with pytest.raises(ValueError, match="as from VecNormalize"):
        load(path, allow_pickle=True)
    MaskablePPO.load(path, PotionVecEnv(2, **dtype)).save(path)
    with pytest.warns(UserWarning, match="trained under VecNormalize"):
        load(path, allow_pickle=True)
    trained(path, VecNormalize(PotionVecEnv(2, **dtype), norm_obs=False))
    assert load(path, allow_pickle=True).act(midgame()) in midgame().legal_actions()


@pytest.mark.parametrize("dtype", [{}, {"dtype": "float32"}])
def test_our_policy_refuses_normalised_observations(dtype):
    def learn(**settings):
        envs = VecNormalize(PotionVecEnv(2, **dtype), **settings)
        return MaskablePPO(SharedScorerPolicy, envs, n_steps=32, n_epochs=1).learn(64)

    with pytest.raises(ValueError, match="use no VecNormalize"):
        learn()
    assert learn(norm_obs=False).num_timesteps == 64


@pytest.mark.slow
def test_a_models_own_module_is_found_in_the_current_folder(project):
    (project / "mynet.py").write_text(
        "from stable_baselines3.common.torch_layers import FlattenExtractor\n"
        "class Mine(FlattenExtractor): pass\n"
    )
    python(
        "-c",
        "import mynet, sb3_contrib, potion_env\n"
        "extractor = {'features_extractor_class': mynet.Mine}\n"
        "env = potion_env.PotionGymEnv()\n"
        "sb3_contrib.MaskablePPO('MlpPolicy', env, policy_kwargs=extractor).save('model.zip')",
    )
    command = "arena", "model.zip", "greedy", "--allow-pickle", "--games=2", "--workers=2"
    # As with the `potion` script, Python itself does not look in the current folder.
    assert "2 games" in potion(*command, PYTHONSAFEPATH=1).stdout
    (project / "mynet.py").unlink()
    assert "needs the module 'mynet'" in potion(*command, check=False).stderr


def test_what_released_zips_have_pickled_keeps_its_name():
    assert (
        pkgutil.resolve_name("potion_agents.training.network:SharedScorerPolicy")
        is SharedScorerPolicy
    )
    assert pkgutil.resolve_name("potion_env.envs.spaces:ActionSpace") is type(
        PotionVecEnv(1).action_space
    )
