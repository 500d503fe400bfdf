"""`pytest --core` runs the tests that need no extra, for a base install."""

import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from potion_agents import HandMadeValue, analyse, load
from potion_env import Game, GameBatch

NEED_EXTRAS = (
    "algorithms", "alphazero", "clusters", "collector", "config", "datasets", "fixed_runs",
    "gpu", "hybrid", "imitation", "manual", "open_spiel", "own_parts", "page", "play", "sb3",
    "sb3_agents", "seeds", "tensors", "tokens", "training",
)  # fmt: skip


# Two workers share two cores, on which the threads of torch and BLAS only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--core", action="store_true", help="only the tests that need no extra")


def pytest_ignore_collect(collection_path, config):
    needs_extras = collection_path.stem.removeprefix("test_") in NEED_EXTRAS
    return True if config.getoption("--core") and needs_extras else None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--core"):
        items[:] = [item for item in items if not item.get_closest_marker("extras")]


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Two workers that need a kernel at once both compile it, so each first compiles a half."""
    own = SimpleNamespace(evaluate=HandMadeValue().evaluate)  # it needs other kernels
    halves = {
        "gw0": [load("champion")],
        "gw1": [load("gumbel"), load("planner"), load("mcts"), load("mcts", evaluator=own)],
    }
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    for agent in halves.get(worker, []):
        batch = GameBatch.from_deals([0], seed=0)
        batch.play(agent.act_batch(batch))
    if worker == "gw0":  # its kernel is quick to compile where the champion's just were
        analyse(Game(seed=0))


@pytest.fixture(scope="session", autouse=True)
def usual_signals():
    """A background job ignores Ctrl-C and `nohup` a hang-up. Commands under test would too."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):  # Windows has no SIGHUP
            signal.signal(getattr(signal, name), signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Or `potion play` would keep its games among those of whoever runs the tests."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def quicker_processes():
    paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder as the current one. Its modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
