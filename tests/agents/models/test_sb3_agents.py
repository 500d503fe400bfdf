"""Stable-Baselines3's zips as agents."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from gymnasium.wrappers import RescaleObservation
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from potion_agents import load
from potion_agents.training import PotionVecEnv, SharedScorerPolicy
from potion_env import PotionGymEnv
from support import DATA, global_generators, midgame, potion, python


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


@pytest.mark.parametrize("dtype", [{}, {"dtype": "int8"}])
def test_a_model_of_normalised_observations_is_refused(dtype, tmp_path):
    path = trained(tmp_path / "model.zip", VecNormalize(PotionVecEnv(2, **dtype)))
    with pytest.raises(ValueError, match="as from VecNormalize"):
        load(path, allow_pickle=True)
    MaskablePPO.load(path, PotionVecEnv(2, **dtype)).save(path)
    with pytest.raises(ValueError, match="as from VecNormalize"):
        load(path, allow_pickle=True)
    trained(path, VecNormalize(PotionVecEnv(2, **dtype), norm_obs=False))
    assert load(path, allow_pickle=True).act(midgame()) in midgame().legal_actions()


@pytest.mark.parametrize("dtype", [{}, {"dtype": "int8"}])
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


def test_a_released_zip_plays_as_it_did():
    """0.2.0 trained it, with int8 observations and `SharedScorerPolicy`, under Mandragora."""
    agent = load(DATA / "sb3-0.2.0.zip", allow_pickle=True)
    games = [midgame(seed, 10 * seed, mandragora=True) for seed in range(8)]
    assert [agent.act(game) for game in games] == [114, 82, 8, 82, 160, 33, 8, 16]
    with pytest.raises(ValueError, match="trained for mandragora, not for ectoplasm"):
        agent.act(midgame(ectoplasm=True))


def test_a_model_knows_its_expansions_even_when_saved_again(tmp_path):
    path = trained(tmp_path / "model.zip", PotionVecEnv(2, mandragora=True))
    MaskablePPO.load(path, PotionVecEnv(2, mandragora=True)).save(path)
    agent, game = load(path, allow_pickle=True), midgame(mandragora=True)
    assert agent.act(game) in game.legal_actions()
    with pytest.raises(ValueError, match="trained for mandragora, not for ectoplasm"):
        agent.act(midgame(ectoplasm=True))


def test_a_model_of_rescaled_observations_is_refused_even_when_saved_again(tmp_path):
    scaled = RescaleObservation(PotionGymEnv(dtype="float32"), np.float32(0), np.float32(1))
    path = trained(tmp_path / "model.zip", scaled)
    MaskablePPO.load(path, scaled).save(path)
    with pytest.raises(ValueError, match="changed observations"):
        load(path, allow_pickle=True)


def test_normalised_observations_keep_their_fractions():
    envs = VecNormalize(PotionVecEnv(16))
    model = MaskablePPO("MlpPolicy", envs, n_steps=8, n_epochs=1).learn(128)
    assert (model.rollout_buffer.observations % 1).astype(bool).mean() > 0.5


def test_our_policys_values_need_no_mask():
    envs = PotionVecEnv(8)
    policy, observations = MaskablePPO(SharedScorerPolicy, envs).policy, envs.reset()
    for _ in range(20):
        observations = envs.step(envs.action_masks().argmax(axis=1))[0]
    observations = torch.from_numpy(observations)
    values = policy(observations, action_masks=envs.action_masks())[1]
    assert values.allclose(policy.predict_values(observations))
    assert values.allclose(policy(observations)[1])
