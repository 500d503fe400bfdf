"""A run holds on to what it was started with."""

import errno
import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from potion_agents import compare, load, report
from potion_agents.arena.workers import LocalWorkers
from potion_agents.cli import main
from potion_agents.loading import PRETRAINED
from potion_agents.training import Settings, resume, snapshots, train
from potion_agents.training.folder import RunFolder
from potion_env import Rules
from support import DATA, ROOT, TINY_RUN, games_of, logged, potion, python

MINE = """
import pathlib
import numpy as np, torch

TABLE = int(pathlib.Path(__file__).with_name("table.txt").read_text())

def pay(before, after):
    from helper import EACH
    return EACH * TABLE * np.ones_like(after.scores) * after.is_over[:, None]

class Net(torch.nn.Linear):
    def __init__(self, rules):
        super().__init__(952, 121)

    def forward(self, observation, mask):
        import helper
        return (helper.EACH * super().forward(observation)).split([119, 2], 1)
"""
SHORT = Rules(max_rounds=1)
FLAGS = [f"--{name.replace('_', '-')}={x}" for name, x in TINY_RUN.items()] + ["--max-rounds=1"]


@pytest.fixture(autouse=True)
def mine(project):
    sys.path.insert(0, str(project))
    for name, text in {"mine.py": MINE, "helper.py": "EACH = 1", "table.txt": "1"}.items():
        Path(name).write_text(text)


def edit():
    Path("helper.py").write_text("EACH = -1")


def tiny(out="run", seeds=None, callback=None, **settings):
    settings = Settings(**TINY_RUN | {"steps": 256, "snapshot_steps": 256} | settings)
    return train(out, settings, SHORT, seeds=seeds, callback=callback, progress=False)


def test_a_resumed_run_keeps_its_code_or_stops(capsys):
    tiny(reward="mine:pay")
    resume("run", reward="mine:pay", steps=512, progress=False)
    edit()
    with pytest.raises(ValueError, match=r"its copy of helper\.py.*--allow-import"):
        resume("run", reward="mine:pay")
    resume("run", steps=768, allow_import=True, progress=False)
    assert logged("return") == [1, 1, 1]
    assert "keeps to its copy" in capsys.readouterr().err

    Path("table.txt").write_text("2")
    with pytest.raises(ValueError, match=r"the file table\.txt has changed"):
        resume("run", steps=1024, allow_import=True)
    Path("run/code/helper.py").write_text("EACH = 2")
    with pytest.raises(ValueError, match="is not the code that the run was trained with"):
        resume("run", steps=1024, allow_import=True)

    tiny("other", reward="mine:pay", steps=768, seed=1)
    assert logged("return", "other") == [-2, -2, -2]
    with pytest.raises(ValueError, match="differ in code"):
        report({"both": ["run", "other"]})


@pytest.mark.slow
def test_all_seeds_train_the_code_of_the_launch():
    tiny(seeds=[1, 2], reward="mine:pay", workers=1, callback=lambda row: edit())
    resume("run", seeds=[3], allow_import=True, progress=False)
    assert [logged("return", f"run/seed-{seed}") for seed in (1, 2, 3)] == [[1]] * 3


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["init", "opponent"])
def test_a_seed_stops_if_a_file_is_no_longer_that_of_the_launch(setting):
    def replace(row):
        shutil.copy("run/seed-1/latest.safetensors", "given.safetensors")

    shutil.copy(PRETRAINED / "ppo-v2.safetensors", "given.safetensors")
    with pytest.raises(ValueError, match=f"(?s){setting} has changed since.*seed-2"):
        tiny(seeds=[1, 2], workers=1, callback=replace, **{setting: "given.safetensors"})


def test_an_object_that_differs_from_its_file_is_not_resumed_from_that():
    load("mine:pay")  # imports it
    sys.modules["mine"].TABLE = 5
    tiny(reward=sys.modules["mine"].pay)
    resume("run", reward=sys.modules["mine"].pay, steps=512, progress=False)
    assert logged("return") == [5, 5]
    with pytest.raises(ValueError, match=r"the reward .* has changed"):
        resume("run", steps=768, allow_import=True)


def test_an_object_is_resumed_from_its_copy_unless_its_settings_differ():
    Path("mine.py").write_text(
        MINE.replace("EACH * TABLE", "CONFIG['pay']") + "CONFIG = {'pay': 3}"
    )
    mine = importlib.import_module("mine")
    tiny(reward=mine.pay, network=mine.Net)
    mine.CONFIG["pay"] = 4
    with pytest.raises(ValueError, match="CONFIG, which the reward reads, has changed"):
        resume("run", reward=mine.pay, network=mine.Net, steps=512)
    del sys.modules["mine"]
    resume("run", steps=512, allow_import=True, progress=False)
    assert logged("return") == [3, 3]


def test_an_object_whose_file_was_edited_after_its_import_is_refused():
    mine = importlib.import_module("mine")
    Path("mine.py").write_text("# a comment makes no difference" + MINE)
    tiny("first", network=mine.Net)
    Path("mine.py").write_text(MINE.replace("(helper.EACH", "(-helper.EACH"))
    with pytest.raises(ValueError, match=r"mine\.py has been edited since it was imported"):
        tiny(network=mine.Net)


def test_runs_within_a_package_are_no_part_of_its_code():
    Path("lab").mkdir()
    Path("lab/task.py").write_text("def pay(before, after): return after.scores - before.scores")
    for name in "aba":
        tiny(f"lab/runs/{name}", reward="lab.task:pay")
    assert {each.name for each in Path("lab/runs/b/code/lab").iterdir()} == {
        "__init__.py",
        "task.py",
    }


def play(agent, workers=1):
    results = compare(
        {"me": agent, "other": "greedy"}, 4, rules=SHORT, workers=workers, allow_import=True
    )
    return results.to_dict()["entrants"][0]["identity"], games_of(results)["score"]


def test_a_run_plays_its_own_code_and_loose_weights_are_known_by_theirs():
    shutil.copy(tiny(network="mine:Net"), "loose.safetensors")
    identity, scores = play("run")
    assert play("loose.safetensors") == (identity, scores)
    edit()
    assert play("run") == play("run@256") == (identity, scores)
    other_identity, other_scores = play("loose.safetensors")
    assert other_identity != identity and other_scores != scores
    both = [load(name, allow_import=True) for name in ("run", "loose.safetensors")]
    seen = torch.ones(1, 952), torch.ones(1, 119, dtype=torch.bool)
    own, edited = (
        each._network.outputs(*(x.numpy() for x in seen), SHORT, False)[0] for each in both
    )
    assert (own == -edited).all()


@pytest.mark.slow
def test_a_run_folder_is_all_that_a_colleague_needs(project):
    shutil.copy(ROOT / "examples" / "magnetic.py", "method.py")
    Path("mine.py").write_text(
        MINE.replace("TABLE = int", "TABLE = 1 #") + "act = lambda game: game.legal_actions()[0]"
    )
    tiny(algo="method:descend", network="mine:Net", reward="mine:pay", opponent="mine:act")
    shutil.copytree("run", (other := project / "colleague") / "run")
    for command in (
        "arena run greedy --games 4 --max-rounds 1 --workers 2",
        f"train --resume run --steps {logged('steps')[-1] + 1:.0f}",
    ):
        assert "--allow-import" in potion(*command.split(), cwd=other, check=False).stderr
        potion(*command.split(), "--allow-import", cwd=other)
    potion("train", "--init=run", "--out=next", "--steps=1", "--allow-import", *FLAGS, cwd=other)
    assert logged("return", other / "run") == [1] * (len(logged("steps")) + 1)
    assert (other / "next" / "code" / "helper.py").exists()


@pytest.mark.slow
def test_a_class_from_a_notebook_plays_there_and_says_so_elsewhere():
    python(
        "-c",
        MINE.replace("__file__", "'mine.py'")
        + "import potion_agents as agents, potion_env\n"
        + "from potion_agents.training import Settings, train\n"
        + f"train('run', Settings(network=Net, steps=1, **{TINY_RUN}), progress=False)\n"
        + "agents.compare(['run', 'greedy'], 2, max_rounds=1, workers=2, allow_import=True)\n",
    )
    refusal = potion("arena", "run", "greedy", "--allow-import", check=False).stderr
    assert "Net was defined in a notebook" in refusal


@pytest.mark.parametrize("again", [[], ["--resume"]])
def test_a_repeated_command_starts_or_goes_on(again, capsys):
    Path("hooks.py").write_text("def stop(row): return True")
    flags = [
        "train",
        "--out=run",
        "--reward=mine:pay",
        "--steps=512",
        "--snapshot-steps=256",
        *FLAGS,
        *again,
    ]
    assert main([*flags, "--callback=hooks:stop"]) == 0 and logged("steps") == [256]
    assert main(flags) == 0 and logged("steps") == [256, 512]
    assert main([*flags, "--epochs=3"]) == 1
    edit()
    assert main(flags) == 1
    errors = capsys.readouterr().err
    assert ("keeps its epochs" if again else "may differ in epochs") in errors
    assert ("copy of helper.py" if again else "may differ in code") in errors
    assert "--allow-import" in errors


@pytest.mark.slow
def test_seeds_that_a_full_disk_left_without_a_folder_are_resumed(monkeypatch):
    def fsync(file):
        if len(list(Path("run").glob("*/settings.json"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        tiny(seeds=[1, 2, 3], reward="mine:pay")
    resume("run", allow_import=True, progress=False)
    assert [logged("steps", f"run/seed-{seed}") for seed in (1, 2, 3)] == [[256]] * 3


@pytest.mark.parametrize(("sample", "meant"), [("ppo-v1", "ppo-v1"), ("ppo-v2", "ppo-v2")])
def test_an_old_run_keeps_the_opponent_that_its_bare_name_meant(sample, meant):
    file = shutil.copytree(DATA / f"run-{sample}", Path("run")) / "settings.json"
    file.write_text(file.read_text().replace('"league"', '"ppo"'))
    resume("run", steps=257, progress=False)
    assert json.loads(file.read_text())["inputs"]["the opponent"] == meant


@pytest.mark.slow
def test_where_the_ratings_are_played_makes_no_difference(monkeypatch):
    tiny("cells", network="cells:width=8")
    here = tiny("here", opponent="cells/latest.safetensors", steps=1500).with_name(
        "latest.safetensors"
    )
    submit, sent = LocalWorkers.submit, []
    monkeypatch.setattr(LocalWorkers, "submit", lambda *args: sent.append(1) or submit(*args))
    monkeypatch.setattr(snapshots, "_WORKER_START_SECONDS", 0)
    monkeypatch.setattr(snapshots.loky, "cpu_count", lambda: 2)
    tiny("there", opponent="cells/latest.safetensors", steps=1500)
    assert sent and RunFolder("there").latest.read_bytes() == here.read_bytes()
