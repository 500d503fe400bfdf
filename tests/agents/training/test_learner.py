"""What a run makes of a new algorithm's slips."""

import csv

import numpy as np
import pytest
import torch

from potion_agents.models.torch_networks import Scorer
from potion_agents.training import Settings, resume, train
from potion_agents.training.learner import Learner
from potion_env import Rules


@pytest.fixture
def toy(monkeypatch):
    class Toy(Learner):
        anchors = ("greedy",)

        def __init__(self, setup):
            self.rules, self.network = setup.rules, Scorer()
            self.optimizer = torch.optim.Adam(self.network.parameters())

        def learn(self, progress):
            return 10, {"loss": 0.5}

        def weights(self):
            return self.network.weights(self.rules)

    monkeypatch.setattr("potion_agents.training.request.find", lambda _: Toy)
    return Toy


def run(out):
    train(out, Settings(steps=10, rating_games=2), Rules(max_rounds=3), progress=False)


def logged(out, column):
    return [row[column] for row in csv.DictReader((out / "progress.csv").read_text().splitlines())]


@pytest.mark.parametrize("loss", [np.float32(0.25), torch.tensor(0.25, requires_grad=True)])
def test_numpy_and_torch_numbers_are_logged(loss, toy, tmp_path):
    toy.learn = lambda *_: (np.int64(10), {"loss": loss})
    run(tmp_path)
    assert logged(tmp_path, "steps") == ["10"]
    assert logged(tmp_path, "loss") == ["0.25"]


def test_a_run_resumes_with_other_figures_and_anchors(toy, tmp_path):
    run(tmp_path)
    toy.learn = lambda *_: (10, {"error": 2.0})
    toy.anchors, toy.target = (), "random"
    resume(tmp_path, steps=30, progress=False)
    assert logged(tmp_path, "loss") == ["0.5", ""]
    assert logged(tmp_path, "error") == ["", "2.0"]
    assert [bool(rate) for rate in logged(tmp_path, "win rate against random")] == [False, True]


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ((0, {}), "steps from Toy.learn must be a whole number of 1 or more"),
        ({"loss": 1.0, "error": 2.0}, "Toy.learn must return steps and a dict"),
        ((10, {"seconds": 3.0}), "Toy.learn cannot log 'steps' or 'seconds'"),
        (None, "Toy.learn must return steps and a dict"),
        ((10, {"loss": torch.zeros(3)}), "'loss' from Toy.learn must be one number"),
    ],
)
def test_a_bad_result_of_learn_is_named(result, cause, toy, tmp_path):
    toy.learn = lambda *_: result
    with pytest.raises((TypeError, ValueError), match=cause):
        run(tmp_path)


@pytest.mark.parametrize(
    ("method", "code", "cause"),
    [
        ("start", lambda self, _: delattr(self, "optimizer"), "Toy must set self.optimizer"),
        ("weights", lambda self: self.network.state_dict(), "Toy.weights must return Weights"),
    ],
)
def test_a_learner_that_could_not_be_saved_leaves_no_folder(method, code, cause, toy, tmp_path):
    setattr(toy, method, code)
    with pytest.raises(TypeError, match=cause):
        run(tmp_path / "run")
    assert not (tmp_path / "run").exists()
