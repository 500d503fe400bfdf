"""Training: the policy's two forms, run folders, resuming, and the league."""

import collections
import csv
import errno
import io
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy

from potion_agents import compare, load, report
from potion_agents.cli import main
from potion_agents.loading import PRETRAINED
from potion_agents.models.policy import Policy
from potion_agents.models.weights import Weights, read_tensors
from potion_agents.training import PotionVecEnv, Settings, SharedScorerPolicy, model, resume, train
from potion_agents.training.algorithms.value import td_targets
from potion_agents.training.folder import RunFolder
from potion_agents.training.opponents import Pool
from potion_agents.training.plan import Plan
from potion_agents.user_code.code import Code
from potion_env import GameBatch, Rules
from potion_env.engine import progress
from support import DATA, ROOT, TINY_RUN, VARIANTS, global_generators, midgame, python, tiny_run

SHORT = Rules(max_rounds=12)


def tiny(out, rules=SHORT, **settings):
    return train(out, Settings(**tiny_run(**settings) | settings), rules, progress=False)


def log(folder):
    return list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))


def checkpoint(folder):
    """What the run has kept, by name; and its rows."""
    tensors, about = read_tensors(folder / "checkpoint.safetensors", 3)
    return {name: torch.load(io.BytesIO(x.tobytes())) for name, x in tensors.items()}, about


@pytest.mark.parametrize("variant", ["base", "everything"])
def test_the_weights_file_gives_torchs_outputs(variant, tmp_path):
    rules = Rules(**VARIANTS[variant])
    model = MaskablePPO(
        SharedScorerPolicy, PotionVecEnv(8, rules, illegal="raise"), n_steps=32, seed=0
    )
    model.learn(512)
    model.policy.export(tmp_path / "agent.safetensors", rules)
    batch, agent = GameBatch(200, rules, seed=0), load(tmp_path / "agent.safetensors")
    batch.reset()
    for stop in range(200):
        step = batch.step(batch.random_actions(), np.arange(200) > stop)
    with torch.no_grad():
        expected = model.policy.get_distribution(
            torch.tensor(step.observation), step.action_mask
        ).distribution.probs
    logits = agent.logits(step.observation, step.action_mask)
    assert torch.tensor(logits).softmax(1).numpy() == pytest.approx(expected.numpy(), abs=1e-5)
    assert (agent.act_batch(batch) == logits.argmax(axis=1)).all()
    with pytest.raises(ValueError, match="outside the observation space"):
        agent.logits(step.observation + 50, step.action_mask)


@pytest.mark.parametrize("policy", [SharedScorerPolicy, "MlpPolicy"])
def test_train_save_load_and_evaluate_make_no_illegal_move(policy, tmp_path):
    envs = PotionVecEnv(4, SHORT, illegal="raise")
    MaskablePPO(policy, envs, n_steps=32, seed=0).learn(128).save(tmp_path / "model.zip")
    returns, _ = evaluate_policy(
        MaskablePPO.load(tmp_path / "model.zip"), envs, 4, return_episode_rewards=True, warn=False
    )
    assert len(returns) == 4
    assert (
        compare(
            [tmp_path / "model.zip", "greedy"], 2, rules=SHORT, allow_pickle=True, workers=1
        ).games
        == 2
    )


@pytest.mark.slow
def test_the_command_learns_and_reports(tmp_path, capsys):
    flags = "--steps 16384 --envs 64 --batch-size 256 --rating-games 2 --final-games 40 --players 3"
    assert main(["train", "--out", str(tmp_path), *flags.split()]) == 0
    against, players, games, rate = capsys.readouterr().out.splitlines()[-3].split()[:4]
    assert (against, players, games) == ("random", "3", "42")
    assert float(rate.rstrip("%")) > 90
    assert {path.name for path in tmp_path.iterdir()} - {".lock"} == {
        "agent.safetensors", "latest.safetensors", "checkpoint.safetensors", "settings.json",
        "progress.csv", "curve.png", "snapshots", "tensorboard",
    }  # fmt: skip
    assert main(["train", "--out", str(tmp_path)]) == 1
    assert "pass --resume" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"opponent": "league", "steps": 1024},
        {"algo": "value", "steps": 300, "games": 6, "workers": 1},
        {"algo": "alphazero", "steps": 300, "simulations": 4, "workers": 1},
    ],
    ids=str,
)
def test_the_same_seed_gives_the_same_agent(settings, tmp_path):
    rules = [SHORT, Rules(3, skills="achievements", max_rounds=12)]
    runs = [
        tiny(tmp_path / str(n), rules, seed=seed, **settings).read_bytes()
        for n, seed in enumerate([1, 1, 2])
    ]
    assert runs[0] == runs[1] != runs[2]
    assert Weights.load(tmp_path / "0" / "agent.safetensors").trained_on == tuple(rules)


@pytest.mark.slow
def test_a_full_disk_loses_only_the_latest_steps(tmp_path, monkeypatch):
    tiny(tmp_path, steps=512, opponent="league", snapshot_steps=256)
    tensors, about = checkpoint(tmp_path)

    def fill_disk(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", fill_disk)
        resume(tmp_path, steps=1024, progress=False)
    assert checkpoint(tmp_path)[1] == about
    assert {path.name for path in tmp_path.glob(".*")} <= {".lock"}

    resume(tmp_path, progress=False)
    later, _ = checkpoint(tmp_path)
    assert [int(row["steps"]) for row in log(tmp_path)][-1] >= 1024
    steps = [each["optimizer"]["state"][0]["step"] for each in (tensors, later)]
    assert steps[1] > steps[0] + 1
    before, after = (each["league"]["snapshots"] for each in (tensors, later))
    assert list(after) == [f"step {row['steps']}" for row in log(tmp_path)]
    assert all(after[name]["score.weight"].equal(x["score.weight"]) for name, x in before.items())
    with pytest.raises(ValueError, match="keeps its opponent"):
        resume(tmp_path, opponent="greedy")


def test_stored_weights_of_cells_give_the_same_outputs():
    """They depend on the layers and the inputs of `cells`: to change those, add a new network."""
    agent, totals = load(DATA / "weights-v2-cells.safetensors"), []
    for moves in (4, 12, 30, 61):
        game = midgame(moves=moves)
        mask = game.action_mask()[None]
        totals.append(agent.logits(game.observe()[None], mask)[mask].sum())
    assert totals == pytest.approx([-0.634, 2.917, -32.996, -33.083], abs=2e-3)


@pytest.mark.parametrize("sample", ["ppo-v1", "value-v1", "ppo-v2", "alphazero-v2", "own-v3"])
def test_released_run_folders_resume(sample, tmp_path):
    folder = shutil.copytree(DATA / f"run-{sample}", tmp_path / "run")
    before, optimizer = log(folder), RunFolder(folder).read_plan()
    optimizer = RunFolder(folder).read_checkpoint(optimizer.settings).kept["optimizer"]
    assert report(folder).to_dict()["groups"][0]["runs"][0]["finished"]
    if (folder / "agent.safetensors").exists():  # the sample of format 3 of weights
        assert load(folder, allow_import=True).act(game := midgame()) in game.legal_actions()
    resume(folder, steps=int(before[-1]["steps"]) + 1, allow_import=True, progress=False)
    assert [{name: x for name, x in row.items() if x} for row in log(folder)[:-1]] == before
    states = torch.load(io.BytesIO(optimizer)), checkpoint(folder)[0]["optimizer"]
    assert states[1]["state"][0]["step"] > states[0]["state"][0]["step"] > 0
    assert load(folder, allow_import=True).act(game := midgame()) in game.legal_actions()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--minutes 1 --steps 5", "not both"),
        ("--device cuda:99", "device 'cuda:99' cannot be used"),
        ("--opponent gredy", "did you mean 'greedy'"),
        ("--opponent ppo-v2 --mandragora --envs 8", "trained for the base game"),
        ("--players 2 5 --network cells", "cells trains for one variant"),
        ("--players 2 5 --algo alphazero", "cannot mix variants"),
        ("--algo value --teacher nobody", "unknown agent"),
        ("--algo value:replayed=-1", "replayed must be"),
        ("--algo value --network value-mlp --ectoplasm --workers 1", "base game"),
        ("--algo value --network mlp", "or value-mlp, not mlp"),
        ("--algo value --init ppo", "value-mlp, not hybrid"),
        ("--algo alphazero --network scorer-v1 --workers 1", "no chances of winning"),
        ("--algo alphazero --reward score", "--algo alphazero has no use for reward"),
        ("--algo alphazero --replay 1000 --workers 1", "cannot hold the 16,384 decisions"),
        ("--algo alphazero --replay 1e10 --workers 1", "lower --replay"),
        ("--opponent leage", "did you mean 'league'"),
        ("--algo value --opponent self", "--algo value has no use for opponent"),
        ("--resume elsewhere", "its own folder"),
        ("--final-games 1e12", "final_games must be"),
        ("--gamma 2", "gamma must be"),
        ("--algo imitate", "needs --data"),
        ("--callback stop", "callback must be a function"),
    ],
)
def test_a_bad_start_is_explained_and_leaves_no_folder(flags, cause, tmp_path, capsys):
    assert main(["train", "--out", str(tmp_path / "run"), *flags.split()]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_league_favours_those_that_still_win():
    weights = Weights.load(PRETRAINED / "ppo-v1.safetensors")
    pool, drawn = Pool(lambda: weights, np.random.default_rng(0)), collections.Counter()
    pool.add("old", weights)
    results = pool.league.results
    for name, recent in {"greedy": 0.8, "random": 1.0, "old": 0.4}.items():
        results()[name].recent = recent
    for _ in range(300):
        results()["old"].games += 1000
        drawn += pool._draw(results())
    assert drawn["old"] > 5 * drawn["greedy"] > 25 * drawn["random"]

    for step in range(12):
        pool.add(f"step {step}", weights)
        results()[f"step {step}"].recent = 0.9 if step == 3 else 0.6
    kept = [f"step {step}" for step in range(12) if step != 3]
    assert list(results()) == ["greedy", "random", "old", *kept]


def test_temporal_difference_targets():
    turns = {
        "to_go": np.array([2, 1, 0, 0]),
        "win": np.eye(2)[[0, 0, 0, 1]],
        "final": np.zeros((4, 2)),
    }
    estimates = np.array([[0.5, 0.5], [0.2, 0.8], [0.6, 0.4], [0.9, 0.1]])
    assert td_targets(turns, estimates, np.zeros((4, 2)), 0.5)[0][:, 0] == pytest.approx(
        [0.5, 0.8, 1, 0]
    )


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_run_resumes(stop, tmp_path):
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name, value in (TINY_RUN | {"snapshot_steps": 256}).items()
    ]
    with subprocess.Popen([sys.executable, ROOT / "train.py", "--out", tmp_path, *flags]) as run:
        while run.poll() is None and not (tmp_path / "progress.csv").exists():
            time.sleep(0.1)
        time.sleep(1)
        run.send_signal(stop)
    assert run.returncode in (130, -signal.SIGKILL)
    steps = checkpoint(tmp_path)[1]["rows"][-1]["steps"]
    assert main(["train", "--resume", str(tmp_path), "--steps", str(steps + 256)]) == 0
    assert [int(row["steps"]) for row in log(tmp_path)] == list(range(256, steps + 257, 256))


@pytest.mark.slow
@pytest.mark.parametrize("variant", list(VARIANTS)[1:])
def test_a_short_run_beats_random_in_every_variant(variant, tmp_path):
    rules = Rules(**VARIANTS[variant])
    agent = tiny(tmp_path, rules, steps=32768, envs=64, rollout=32, batch_size=256)
    assert compare([agent, "random"], 120, rules=rules, workers=1).win_rate().low > 0.75


def test_two_runs_cannot_share_a_folder(tmp_path):
    with RunFolder(tmp_path).claimed(), pytest.raises(FileExistsError, match="another run"):
        tiny(tmp_path, steps=1)
    assert tiny(tmp_path, steps=1).exists()


def test_resuming_checks_the_rules_and_needs_the_checkpoint(tmp_path):
    agent = tiny(tmp_path, Rules(players=3, mandragora=True, max_rounds=5), steps=1).read_bytes()
    assert main(["train", "--resume", str(tmp_path), "--players", "3"]) == 0
    with pytest.raises(FileNotFoundError, match="no run to resume"):
        resume(tmp_path / "misspelt")
    with pytest.raises(ValueError, match="keeps its players"):
        resume(tmp_path, players=4)
    with pytest.raises(ValueError, match="did you mean 'minutes'"):
        resume(tmp_path, minute=3)
    (tmp_path / "checkpoint.safetensors").unlink()
    with pytest.raises(FileNotFoundError, match=r"checkpoint\.safetensors is missing"):
        resume(tmp_path)
    assert (tmp_path / "agent.safetensors").read_bytes() == agent


def test_a_variants_policy_is_not_exported_as_the_base_games(tmp_path):
    model = MaskablePPO(SharedScorerPolicy, PotionVecEnv(2, ectoplasm=True))
    with pytest.raises(ValueError, match=r"env\.rules"):
        model.policy.export(tmp_path / "agent.safetensors")


def test_numpy_numbers_work_as_settings(tmp_path):
    tiny(tmp_path, steps=np.int64(1), seed=np.uint8(3), gamma=np.float32(0.5))
    resume(tmp_path, steps=np.int32(300), progress=False)
    saved = json.loads((tmp_path / "settings.json").read_text())["settings"]
    assert (saved["steps"], saved["seed"], saved["gamma"]) == (300, 3, 0.5)


def test_no_setting_is_ignored_silently(tmp_path):
    with pytest.raises(ValueError, match="--algo ppo has no use for games"):
        tiny(tmp_path / "a", steps=1, games=7)
    with pytest.raises(ValueError, match="--algo value has no use for gamma"):
        tiny(tmp_path / "b", algo="value", steps=1, games=2, workers=1, gamma=0.5)
    with pytest.raises(ValueError, match="100,000 workers"):
        tiny(tmp_path / "c", steps=1, workers=100_000)


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
def test_a_last_minibatch_of_one(tmp_path):
    agent = tiny(tmp_path, steps=1, envs=41, rollout=25, batch_size=1024)
    assert all(np.isfinite(tensor).all() for tensor in Weights.load(agent).tensors.values())


def test_training_leaves_the_global_generators_alone(tmp_path):
    before = global_generators()
    tiny(tmp_path, steps=1, seed=8)
    assert global_generators() == before


@pytest.mark.slow
def test_the_opponent_stays_as_it_was_when_the_run_began(tmp_path, monkeypatch):
    opponent = shutil.copy(PRETRAINED / "ppo-v1.safetensors", tmp_path / "opponent.safetensors")
    write_logs = RunFolder.write_logs

    def spoil_and_write(*args):
        Path(opponent).write_bytes(b"replaced")
        write_logs(*args)

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "write_logs", spoil_and_write)
        agent = tiny(tmp_path / "run", steps=512, snapshot_steps=256, opponent=str(opponent))
    assert len(log(tmp_path / "run")) >= 2
    shutil.copy(agent, opponent)
    with pytest.raises(ValueError, match="the opponent has changed since"):
        resume(tmp_path / "run", steps=1000, progress=False)


def test_a_log_that_is_open_in_excel_does_not_end_the_run(tmp_path, monkeypatch):
    replace = Path.replace

    def as_on_windows(path, target):
        if target.name in ("progress.csv", "curve.png"):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="is not up to date"):
        patch.setattr(Path, "replace", as_on_windows)
        tiny(tmp_path, steps=512, snapshot_steps=256)
    (tmp_path / ".checkpoint.safetensors.4242.partial").touch()  # as after a kill
    resume(tmp_path, progress=False)
    assert [row["steps"] for row in log(tmp_path)] == ["256", "512"]
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
def test_no_file_depends_on_the_systems_encoding(project):
    code = (
        "import warnings; from potion_agents.training import Settings, train\n"
        "warnings.filterwarnings('error', category=EncodingWarning, module='potion_')\n"
        f"train('at-12:30/run', Settings(steps=1, **{TINY_RUN}), progress=False)"
    )
    python("-X", "warn_default_encoding", "-c", code)
    assert list(project.glob("at-12:30/run/tensorboard/events*"))


@pytest.mark.slow
def test_the_value_algorithm_learns(tmp_path):
    def search_with(**settings):
        folder = tmp_path / str(settings["steps"])
        path = tiny(folder, Rules(), algo="value", workers=1, games=100, **settings)
        return f"{path}:samples=1,width=4,plans=12"

    untrained = search_with(steps=1, learning_rate=1e-9)
    trained = search_with(steps=15_000)
    for opponent in (untrained, "greedy"):
        assert compare([trained, opponent], 100, seed=77, workers=1).win_rate().low > 0.75


@pytest.mark.parametrize("network", ["scorer", "scorer-v1", "cells"])
def test_the_saved_agent_gives_the_outputs_of_the_network_in_training(network):
    rules = Rules(**VARIANTS["mandragora"])
    games = GameBatch.from_games(midgame(n, 5 * n, **VARIANTS["mandragora"]) for n in range(20))
    observations, masks = games.observe(), games.action_mask()
    module = model.build(network, [rules], Code())
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(0, 0.2)
        expected, values, *_ = module(torch.tensor(observations).float(), torch.tensor(masks))
    agent = Policy(model.weights_of(module, Plan(Settings(), [rules], Code(), network), True))
    assert agent.logits(observations, masks)[masks] == pytest.approx(expected[masks], abs=1e-3)
    if network != "scorer-v1":
        played = agent._network.outputs(observations, masks, rules, values=True)[1]
        assert played == pytest.approx(values.numpy(), abs=1e-3)


def test_a_run_may_be_named_after_its_opponent(project):
    tiny("greedy", steps=1, opponent="greedy")
    resume("greedy", steps=300, progress=False)
    with pytest.raises(ValueError, match=r"write \./greedy for yours"):
        tiny("other", steps=1, opponent="greedy")


def test_compiling_is_not_counted_as_learning(tmp_path, monkeypatch):
    def compile_and_learn(run):
        with progress.compiling("a kernel"):
            for clock in (time.process_time, time.thread_time):
                monkeypatch.setattr(time, clock.__name__, lambda clock=clock: clock() + 1000)
        run.log(1)

    train(tmp_path, Settings(compile_and_learn, steps=1, rating_games=1), SHORT, progress=False)
    assert 0 < float(log(tmp_path)[0]["cpu_seconds"]) < 500
