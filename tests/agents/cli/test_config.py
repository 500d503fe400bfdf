"""`potion train --config`."""

from pathlib import Path

import pytest

from potion_agents import training
from potion_agents.cli import main
from potion_agents.training import Settings
from potion_env import Rules

CONFIG = """
out = "runs/été"
algo = "ppo"
steps = 1e6
learning-rate = 3e-4
batch_size = 256
keep_snapshots = false
seeds = [1, 2]
players = [2, 3]
auto_place = false
allow_import = true
"""


@pytest.fixture
def launch(project, monkeypatch):
    def launch(text, *flags, encoding="utf-8"):
        Path("run.toml").write_text(text, encoding)
        return calls.pop() if main(["train", "--config=run.toml", *flags]) == 0 else None

    calls = []
    monkeypatch.setattr(training, "train", lambda *args, **more: calls.append((*args, more)))
    return launch


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_holds_any_flags(encoding, launch):
    out, settings, rules, more = launch(CONFIG, encoding=encoding)
    assert settings == Settings(
        steps=10**6, learning_rate=3e-4, batch_size=256, keep_snapshots=False
    )
    assert rules == [Rules(players, auto_place=False) for players in (2, 3)]
    assert (out, more["seeds"], more["allow_import"]) == ("runs/été", [1, 2], True)


def test_the_command_line_wins(launch):
    flags = (
        "--minutes=2",
        "--seed=0",
        "--batch-size=8",
        "--keep-snapshots",
        "--players=4",
        "--out=x",
    )
    out, settings, rules, more = launch(CONFIG, *flags)
    assert settings == Settings(minutes=2, learning_rate=3e-4, batch_size=8)
    assert (out, rules, more["seeds"]) == ("x", [Rules(4, auto_place=False)], None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning_rat = 1", "did you mean 'learning-rate'"),
        ("steps = 1.5", "steps cannot be 1.5"),
        ("steps = [1, 2]", "it takes one value"),
        ("ectoplasm = 'no'", "it takes true or false"),
        ("skills = 'set'", "it takes sets or achievements"),
        ("batch_size = 8\nbatch-size = 9", "batch-size is given twice"),
        ("[train]\nsteps = 1", "unknown flag 'train'"),
        ("algo = ppo", "run.toml is not valid TOML"),
        ("gamma = 2", "gamma must be"),
    ],
)
def test_a_mistake_is_named(text, cause, launch, capsys):
    assert launch(text) is None
    assert cause in capsys.readouterr().err
