"""Installing the package."""

import os
import shutil
import site
import subprocess
import sys

import pytest

from support import ROOT, python

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_plays_and_trains_from_another_folder(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")  # so that Python starts as it does for a user
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        python("-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
        (target,) = tmp_path.glob("*.whl")
    python("-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv" / "bin"
    subprocess.run([tools / "pip", "install", "--no-deps", target], check=True)
    # Borrow the dependencies from this environment. Its editable potion-env does not come along.
    packages = tmp_path / "venv" / os.path.relpath(site.getsitepackages()[0], sys.prefix)
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    if source == "git":  # the wheel has shown that the same files compile from cold
        for root in (ROOT, ROOT / "agents"):
            for kernel in root.glob("potion_*/**/*.nb[ic]"):
                (copy := packages / kernel.relative_to(root)).parent.mkdir(exist_ok=True)
                shutil.copy(kernel, copy)

    def run(*command):
        return subprocess.check_output([tools / command[0], *command[1:]], cwd=tmp_path, text=True)

    assert str(packages) in run(
        "python", "-c", "import potion_agents; print(potion_agents.__file__)"
    )
    assert "greedy" in run(
        "potion",
        "train",
        "--out=run",
        "--steps=1",
        "--envs=32",
        "--rating-games=2",
        "--final-games=2",
    )
    assert "2 games" in run("potion", "arena", "run", "ppo", "--games=2", "--workers=1")
    assert (packages / "potion_agents" / "play" / "static" / "index.html").exists()
