"""An algorithm is a function: what it is given, and what a run makes of its slips."""

import ast
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import potion_agents.training
from potion_agents import compare, load, report
from potion_agents.cli import main
from potion_agents.training import Muon, Settings, on_gpu, resume, train
from potion_agents.training.algorithms import ppo
from potion_env import Rules
from support import ROOT, TINY_RUN, logged

pytestmark = pytest.mark.usefixtures("project")
SHORT = Rules(max_rounds=2)


def run(algo, out="run", callback=None, **settings):
    settings = {"steps": 10, "rating_games": 1, "network": "mlp:width=2"} | settings
    return train(out, Settings(algo, **settings), SHORT, callback=callback, progress=False)


def tiny_ppo(algo="ppo", out="run", **settings):
    return run(algo, out, **TINY_RUN | {"steps": 512, "network": "scorer:width=32"} | settings)


def counting(run, gamma=0.5, each=10):
    state, total = run.keep("state", {"calls": 0}), run.keep("total", torch.zeros(()))
    while not run.is_done:
        state["calls"] += 1
        total += gamma
        run.log(np.int64(each), calls=state["calls"], total=total, done=np.float32(run.progress))


def test_a_function_is_logged_saved_and_resumed(capsys):
    run(counting, steps=20, snapshot_steps=10, gamma=0.25)
    resume("run", algo=counting, steps=40, progress=False)
    assert logged("steps") == [10, 20, 30, 40] and logged("calls") == [1, 2, 3, 4]
    assert logged("total") == [0.25, 0.5, 0.75, 1] and logged("done") == [0, 0.5, 0.5, 0.75]
    assert "was 100% done, and is now 50% done" in capsys.readouterr().err
    assert load("run")  # with no allow_import, since the network is ours
    with pytest.raises(ValueError, match="cannot be made shorter"):
        resume("run", algo=counting, steps=30)
    assert json.loads(Path("run/settings.json").read_text())["settings"]["steps"] == 40


def test_kept_tensors_go_on_learning_after_a_resume():
    def climbing(run, opponent=None):
        height, twice = torch.zeros((), requires_grad=True), [torch.zeros(())] * 2
        run.keep("parts", {"nested": [height], "twice": twice})
        optimizer = torch.optim.SGD([height], 1, maximize=True)
        while not run.is_done:
            height.grad = torch.ones(())
            optimizer.step()
            twice[1] = twice[1] + 1
            run.log(steps=10, height=height, gap=twice[1] - twice[0])

    run(climbing)
    resume("run", algo=climbing, steps=20, progress=False)
    assert logged("height") == logged("gap") == [1, 2]


def test_a_functions_default_reward_is_the_one_that_it_is_paid():
    def paid(run, reward="score", envs=4):
        games = run.collector().collect(20)
        run.log(10, paid=games.rewards.sum(), points=games.points.sum())

    run(paid)
    assert logged("paid") == logged("points") != [0]


def test_a_callback_stops_a_run_which_goes_on_along_its_schedule():
    rows = []
    run(counting, steps=50, snapshot_steps=10, callback=lambda x: rows.append(x) or len(rows) == 2)
    assert logged("steps") == [row["steps"] for row in rows] == [10, 20]
    assert all(logged(name) == [row[name] for row in rows] for name in ("calls", "seconds"))
    assert "win rate against greedy" in rows[0]
    resume("run", algo=counting, progress=False)
    assert logged("done") == pytest.approx([0, 0.2, 0.4, 0.6, 0.8])


def test_what_follows_the_loop_is_saved_and_an_endless_loop_ends():
    def averaging(run):
        while not run.is_done:
            run.log(5)
        torch.nn.init.constant_(run.network.values.bias, 7)

    def endless(run):
        while True:
            run.log(4)

    assert (load(run(averaging))._weights.tensors["values.bias"] == 7).all()
    run(endless, "other")
    assert logged("steps", "other") == [12]


@pytest.mark.parametrize(
    ("algo", "settings", "cause"),
    [
        (lambda run: None, {}, "returned without a call of run.log"),
        (lambda run: run.log(0), {}, "steps given to run.log must be a whole number of 1 or more"),
        (lambda run: run.log(1, seconds=3), {}, "the run logs that itself"),
        (lambda run: run.log(1, loss=torch.zeros(3)), {}, "'loss' in run.log must be one number"),
        (lambda run: run.keep("count", 0), {}, "must have a state_dict"),
        (lambda run: run.keep("seen", [np.zeros(2)]), {}, "may hold only tensors"),
        (lambda run: run.keep("network", {}), {}, "a name that nothing else has"),
        (lambda: None, {}, "must take the run"),
        (lambda run, rate: None, {}, "missing a required argument: 'rate'"),
        (lambda run, steps=32: None, {}, "has the parameter steps"),
        (lambda run: run.log(1), {"opponent": "greedy"}, "has no use for opponent"),
        (lambda run: run.log(run.settings.epochs), {"epochs": 2, "clip": 1}, "no use for clip:"),
        (lambda run: run.log(len(str(run.settings))), {"epochs": 2}, "has no use for epochs"),
        (lambda run, optimizer=torch.optim.SGD: None, {}, "change its default, or its name"),
        ("pop", {}, "did you mean 'ppo'"),
        ("ppo:clp=1", {}, "cannot take these settings"),
        ("ppo:clip=1", {"clip": 2}, "clip is given twice"),
        ("ppo", {"optimizer": "lion"}, "optimizer must be one of"),
        ("ppo", {"schedule": "steps"}, "schedule must be one of"),
        ("sb3", {"opponent": "self"}, "against one agent"),
    ],
)
def test_a_slip_is_named_and_leaves_no_folder(algo, settings, cause):
    with pytest.raises(ValueError, match=cause):
        run(algo, **settings)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    "given", [{"algo": "alphazero", "opponent": "greedy"}, {"algo": "value", "envs": 512}]
)
def test_a_setting_of_another_algorithm_is_refused_even_at_its_usual_value(given):
    with pytest.raises(ValueError, match="has no use for"):
        Settings(**given)


def test_a_copy_of_ppo_trains_the_same_agent():
    source = Path(shutil.copy(ppo.__file__, "mine.py")).read_text()
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom)]
    (ours,) = (node for node in imports if node.module.startswith("potion"))
    assert ours.module == "potion_agents.training"
    assert {alias.name for alias in ours.names} <= {*potion_agents.training.__all__}
    copy, own = tiny_ppo("mine:ppo:clip=0.01", "copy"), tiny_ppo(clip=0.01)
    assert copy.read_bytes() == own.read_bytes()
    stated = json.loads(Path("run/settings.json").read_text())["settings"]
    assert (stated["optimizer"], stated["value_weight"], stated["opponent"]) == ("muon", 1, "self")
    assert stated["games"] is None


@pytest.mark.slow
def test_each_of_ppos_settings_takes_effect():
    changes = {
        "clip": 1e-5, "value_weight": 0, "weight_decay": 1, "schedule": "constant", "epochs": 2,
        "entropy": 1, "gamma": 0.5, "trace": 0.1, "learning_rate": 0.01,
    }  # fmt: skip
    given = [{}, {"schedule": "cosine"}, *({name: value} for name, value in changes.items())]
    given += [{"optimizer": name} for name in ("adam", "adamw", "sgd")]
    agents = [tiny_ppo(out=str(n), steps=768, **each).read_bytes() for n, each in enumerate(given)]
    assert len(set(agents)) == len(given)


@pytest.mark.parametrize(
    "network", ["scorer:width=4", pytest.param("cells", marks=pytest.mark.slow)]
)
def test_the_baseline_is_maskable_ppo_against_greedy(network):
    first = tiny_ppo("sb3", network=network, steps=1).read_bytes()
    resume("run", steps=300, progress=False)
    assert Path("run/latest.safetensors").read_bytes() != first
    assert json.loads(Path("run/settings.json").read_text())["settings"]["opponent"] == "greedy"
    assert len(logged("explained_variance")) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--algo magnetic:descend:pull=0.05",
        "--algo central_critic:train --network central_critic:Net --players 3",
        "--algo sb3",
    ],
)
def test_an_example_learns(flags):
    for name in ("magnetic.py", "central_critic.py"):
        shutil.copy(ROOT / "examples" / name, name)
    sizes = "--out run --envs 64 --batch-size 256 --rating-games 2 --final-games 2 --steps 30000"
    assert main(["train", *flags.split(), *sizes.split()]) == 0
    resume("run", steps=40_000, allow_import=True, progress=False)
    players = 3 if "--players" in flags else 2
    results = compare(["run@latest", "random"], 60, players=players, workers=1, allow_import=True)
    assert results.win_rate().low > 0.7


@pytest.mark.slow
def test_a_function_gets_seeds_a_callback_and_a_report():
    shutil.copy(ROOT / "examples" / "magnetic.py", ".")
    Path("hooks.py").write_text("def stop(row, at):\n    return row['steps'] >= at\n")
    settings = Settings("magnetic:descend", steps=768, snapshot_steps=256, **TINY_RUN)
    train("out", settings, SHORT, seeds=[1, 2], callback="hooks:stop:at=512", progress=False)
    assert logged("steps", "out/seed-1") == logged("steps", "out/seed-2") == [256, 512]
    assert "from_magnet" in str(report("out", metrics=["from_magnet"]))


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_muon_moves_a_matrix_as_that_of_torch_does(shape):
    moved = []
    for kind in (Muon, torch.optim.Muon):
        torch.manual_seed(0)
        matrix = torch.nn.Parameter(torch.full(shape, 0.1))
        optimizer = kind([matrix], lr=0.1, momentum=0.9, weight_decay=0.5)
        for _ in range(3):
            matrix.grad = torch.randn(shape)
            optimizer.step()
        moved.append(matrix.detach() - 0.1)
    assert (moved[0] - moved[1]).norm() < 0.03 * moved[1].norm()


def test_a_command_says_why_it_stopped_without_a_traceback(capsys):
    shutil.copy(ROOT / "examples" / "magnetic.py", ".")
    Path("hooks.py").write_text("def stop(row):\n    return row['return'] != row['return']\n")
    flags = "train --algo magnetic:descend --envs 2 --rollout 2 --snapshot-steps 4 --max-rounds 2"
    flags += " --rating-games 1 --final-games 1 --out run"
    assert main([*flags.split(), "--gamma=0.9"]) == 1
    assert capsys.readouterr().err.startswith("potion: error: --algo magnetic:descend has no use")
    assert main([*flags.split(), "--callback=hooks:stop"]) == 0  # no game has ended, so it is NaN
    assert "The callback stopped the run at step 4;" in capsys.readouterr().out
    assert "return" not in str(report("run"))


def test_counts_may_be_written_as_on_the_command_line():
    assert repr(Settings(steps=3e5).steps) == "300000"
    assert repr(on_gpu(envs=8e3)(lambda run: None).on_gpu["envs"]) == "8000"
    with pytest.raises(ValueError, match="steps must be a whole number"):
        Settings(steps=2.5)
