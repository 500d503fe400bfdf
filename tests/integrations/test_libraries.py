"""Other libraries' own wrappers. `make test-integrations` runs these in their own environment."""

import runpy

import gymnasium
import minari
import pytest
import ray
from moviepy import VideoFileClip

from potion_env import Game
from support import ROOT


def run(name):
    return runpy.run_path(str(ROOT / "examples" / "integrations" / f"with_{name}.py"))


def test_torchrl():
    example = run("torchrl")
    assert example["network"].weight.abs().sum() > 0
    assert example["loss"].isfinite()


def test_tianshou():
    example = run("tianshou")
    assert len(example["buffer"]) == 1200
    assert 0 < example["losses"]["player_0/loss"] < float("inf")


def test_rllib():
    assert sorted(run("rllib")["returns"].values()) == pytest.approx([-0.5, -0.5, 1])
    assert not ray.is_initialized()


def test_gymnasium_records_a_video(tmp_path):
    env = gymnasium.make("PotionExplosion-v0", render_mode="rgb_array", max_rounds=1)
    with gymnasium.wrappers.RecordVideo(env, str(tmp_path)) as recording:
        _, info = recording.reset(seed=0)
        for _ in range(3):
            info = recording.step(info["action_mask"].argmax())[-1]
    with VideoFileClip(str(next(tmp_path.glob("*.mp4")))) as clip:
        assert clip.get_frame(0).shape == Game().image().shape


def test_minari_records_infos(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gymnasium.make("PotionExplosion-v0", opponents="greedy", constant_info=True)
    env = minari.DataCollector(env, record_infos=True)
    for seed in range(2):
        (_, info), done = env.reset(seed=seed), False
        while not done:
            *_, done, _, info = env.step(env.action_space.sample(info["action_mask"]))
    episode = env.create_dataset("potion/random-v0", algorithm_name="random")[1]
    assert episode.infos["action_mask"].shape == (len(episode) + 1, 119)
    assert episode.infos["score"][-1] == info["score"]
