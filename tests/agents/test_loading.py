"""The registry, and loading agents by name."""

import shutil

import pytest

from potion_agents import load
from potion_agents.loading import PRETRAINED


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
