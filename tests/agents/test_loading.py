"""The registry, and loading agents by name."""

import inspect
import re
import shutil

import pytest

from potion_agents import Planner, load
from potion_agents.loading import PRETRAINED
from potion_agents.registry import AGENTS, find
from support import move, played, position


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("gredy", "did you mean 'greedy'.*random, greedy, planner"),
        ("planner:sample=3", "did you mean 'samples'"),
        ("planner:samples=0", "samples must be"),
        ("planner:8", "name=value"),
        ("planner:samples=2,samples=4", "samples is given twice"),
        ("planner:samples=2,wide", "write settings as name=value"),
        ("greedy:depth=2", "takes none"),
        ("missing.safetensors", "no file"),
        ("model.zip", "--allow-pickle"),
        ("no_such_module:Bot", "no module"),
        ("json:Bot", "no attribute"),
        ("math:pi", "act"),
    ],
)
def test_a_bad_name_is_explained(spec, cause):
    with pytest.raises((ValueError, FileNotFoundError), match=cause):
        load(spec)


@pytest.mark.parametrize(
    ("written", "settings"),
    [
        ("explore=False,best=None,on=true", {"explore": False, "best": None, "on": True}),
        ("layers=(64, 32), rate=1e-3,n=007", {"layers": (64, 32), "rate": 0.001, "n": 7}),
        ("by={'a': [1, 2]},text='1,2',", {"by": {"a": [1, 2]}, "text": "1,2"}),
        (r"file=C:\nets\a.pt,mode=none", {"file": r"C:\nets\a.pt", "mode": "none"}),
    ],
)
def test_settings_are_read_as_pythons_literals(written, settings, project):
    (project / "mine.py").write_text(
        "class Bot:\n"
        "    def __init__(self, seed=None, **given): self.seed, self.given = seed, given\n"
        "    def act(self, game): return 0\n"
        "made = Bot()\n"
    )
    agent = load(f"mine:Bot:{written}", seed=3)
    assert (agent.seed, repr(agent.given)) == (3, repr(settings))
    with pytest.raises(ValueError, match="already made"):
        load(f"mine:made:{written}")


def test_a_folder_whose_name_looks_like_an_import_or_a_setting(project):
    for name in ("12:30", "run:lr=3"):
        (project / name).mkdir()
        shutil.copy(PRETRAINED / "ppo-v1.safetensors", project / name / "agent.safetensors")
        assert hasattr(load(name), "logits") and hasattr(load(f"{name}:temperature=1"), "logits")


@pytest.mark.parametrize("name", AGENTS)
def test_a_versioned_agent_states_all_its_settings(name):
    entry = AGENTS[name]
    parameters = inspect.signature(find(entry.code)).parameters
    assert re.fullmatch(r"[a-z][a-z0-9-]*-v[0-9]+", name)
    assert set(parameters) - {"seed", "weights", "value", "evaluator"} == set(entry.settings)
    with pytest.raises(TypeError):
        entry.settings["samples"] = 1


def test_a_changed_default_does_not_reach_a_versioned_agent(monkeypatch):
    monkeypatch.setitem(Planner.__init__.__kwdefaults__, "help", "never")
    game = played(position(["KKYYRBYKK"], {"brewing": ["lavamancing-7", "sands-4"]}))
    assert move(Planner(0), game) != "help"
    assert move("planner-v1", game) == "help"
