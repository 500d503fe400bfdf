"""Snapshots, CPU time, and several seeds side by side."""

import csv
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import Future

import psutil
import pytest

from potion_agents import load, report
from potion_agents.arena.workers import Inline, LocalWorkers, Workers
from potion_agents.cli import main
from potion_agents.cli.train import count
from potion_agents.training import Settings, resume, side_by_side, train
from potion_env import Rules
from support import ROOT, TINY_RUN, python

SHORT = Rules(max_rounds=6)
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in TINY_RUN.items()]


def log(folder):
    return list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))


def test_snapshots_are_kept_unless_that_is_turned_off(tmp_path):
    train(tmp_path, Settings(**TINY_RUN, steps=512, snapshot_steps=256), SHORT, progress=False)
    last = (tmp_path / "latest.safetensors").read_bytes()
    (tmp_path / "snapshots" / "600.safetensors").write_bytes(last)  # as after a kill
    resume(tmp_path, steps=768, keep_snapshots=False, progress=False)
    kept = {path.stem: path.read_bytes() for path in (tmp_path / "snapshots").iterdir()}
    assert kept.keys() == {"256", "512"} and kept["256"] != kept["512"] == last
    assert load(f"{tmp_path}@256")
    with pytest.raises(ValueError, match=r"is several agents: name one, such as .*@512"):
        train(tmp_path / "next", Settings(opponent=f"{tmp_path}@all"))

    rows = log(tmp_path)
    seconds = [float(row["cpu_seconds"]) for row in rows]
    assert 0 < seconds[0] < seconds[1] < seconds[2]
    low, rate, high = (float(rows[0][f"{x}win rate against greedy"]) for x in ("low ", "", "high "))
    assert low <= rate < high and rows[0]["games against greedy"] == "2"


def work(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def test_workers_count_the_cpu_time_that_this_process_does_not():
    with LocalWorkers(1) as process:
        there, here = Workers(process, 1), Workers(Inline(), 1)
        for workers in (there, here):
            workers.collect(workers.submit(work, 0.05))
    assert there.cpu_seconds >= 0.05 and here.cpu_seconds == 0


def test_the_log_adds_the_workers_cpu_time(tmp_path, monkeypatch):
    def collect(workers, future):
        workers.cpu_seconds += 10_000
        return future.result().result

    monkeypatch.setattr(Workers, "collect", collect)
    tiny = {"envs": 8, "rollout": 8, "rating_games": 1, "final_games": 1, "workers": 1}
    train(tmp_path, Settings("alphazero", steps=1, **tiny), SHORT, progress=False)
    assert 10_000 < float(log(tmp_path)[-1]["cpu_seconds"]) < 20_000  # not the ratings' too


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--seeds 1 2 --seed 0", "not both"),
        ("--seeds 1 2 1", "the seed 1 is given twice"),
        ("--seeds 1,200, 3 200", "the seed 200 is given twice"),
        ("--seeds -1", "each seed must be"),
        ("--seeds 1 2 --opponent gredy", "did you mean 'greedy'"),
    ],
)
def test_bad_seeds_leave_no_folder(flags, cause, tmp_path, capsys):
    assert main(["train", "--out", str(tmp_path / "run"), *flags.split()]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_every_seed_that_failed_is_named(tmp_path):
    futures = {tmp_path / f"seed-{seed}": Future() for seed in range(3)}
    first, second, third = futures.values()
    first.set_exception(ValueError("one cause"))
    second.set_result("")
    third.set_exception(OSError("another"))
    with pytest.raises(ValueError, match=r"(?s)one cause.*seed-0.*seed-2 stopped too: .*another"):
        side_by_side._results(futures)


def test_a_comma_in_a_number_only_groups_digits(capsys):
    assert count("2,000,000") == 2_000_000
    with pytest.raises(SystemExit):
        main(["train", "--seed", "1,2,3"])
    assert "invalid count value: '1,2,3'" in capsys.readouterr().err


@pytest.mark.slow
def test_a_seed_trains_as_it_would_alone_and_more_can_be_added(tmp_path, capsys):
    out = tmp_path / "group"
    flags = ["train", *FLAGS, "--steps=512", "--max-rounds=6", "--network=cells"]
    assert main([*flags, "--seed=2", f"--out={tmp_path / 'alone'}"]) == 0
    assert "not of the training seed" in capsys.readouterr().out
    assert main([*flags, "--seeds", "1", "2", f"--out={out}"]) == 0
    assert "The runs of group all tie" in capsys.readouterr().out
    runs = out / "seed-1", out / "seed-2", tmp_path / "alone"
    first, second, alone = ((run / "latest.safetensors").read_bytes() for run in runs)
    assert first != second == alone

    assert main([*flags, "--gamma=0.5", "--seeds", "1", f"--out={out}"]) == 1
    assert "pass --resume" in capsys.readouterr().err
    with pytest.raises(ValueError, match="keeps its gamma"):
        resume(out, gamma=0.5)
    resume(out, seeds=[2, 3], steps=768)
    with pytest.raises(ValueError, match="differ in steps"):
        report(out)
    groups = report({"short": out / "seed-1", "long": [out / "seed-2", out / "seed-3"]})
    runs = [run for group in groups.to_dict()["groups"] for run in group["runs"]]
    assert [(run["seed"], run["steps"]) for run in runs] == [(1, 512), (2, 768), (3, 768)]
    with pytest.raises(ValueError, match="differ in length"):
        resume(out, seeds=[4])


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopped_seeds_leave_no_process_and_all_resume(stop, tmp_path):
    flags = [*FLAGS, "--max-rounds=6", "--workers=1", "--snapshot-steps=256", "--seeds", "1", "2"]
    with subprocess.Popen([sys.executable, ROOT / "train.py", "--out", tmp_path, *flags]) as run:
        while run.poll() is None and not (tmp_path / "seed-1" / "progress.csv").exists():
            time.sleep(0.1)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
    _, alive = psutil.wait_procs(children, 10)
    assert children and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    assert "left out: seed-2" in str(report(tmp_path))
    # It trained on until the signal came, and its checkpoint may be a row ahead of its log.
    steps = int(log(tmp_path / "seed-1")[-1]["steps"]) + 512
    resume(tmp_path, steps=steps, workers=2, progress=False)
    assert {log(run)[-1]["steps"] for run in tmp_path.glob("seed-*")} == {str(steps)}
    assert log(tmp_path / "seed-2")
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
def test_a_scripts_own_network_and_reward_reach_the_seeds(project):
    (project / "mine.py").write_text(
        "import torch, potion_env\n"
        "from potion_agents.training import Settings, train\n"
        "print('ran')\n"
        "class Net(torch.nn.Module):\n"
        "    def __init__(self, rules):\n"
        "        super().__init__()\n"
        "        self.layer = torch.nn.Linear(952, 121)\n"
        "    def forward(self, observation, mask):\n"
        "        return self.layer(observation).split([119, 2], 1)\n"
        "def gain(before, after):\n"
        "    return after.scores - before.scores\n"
        f"settings = Settings(steps=1, network=Net, reward=gain, **{TINY_RUN})\n"
        "train('out', settings, potion_env.Rules(max_rounds=6), seeds=[5], progress=False)\n"
    )
    done = python("mine.py")
    assert (done.stdout, done.stderr) == ("ran\n", "")
    saved = json.loads((project / "out" / "seed-5" / "settings.json").read_text())
    assert (saved["network"], saved["settings"]["reward"]) == ("mine:Net", "mine:gain")
    assert log(project / "out" / "seed-5")
