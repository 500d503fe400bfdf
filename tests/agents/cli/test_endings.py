"""Commands that are stopped, killed, crashed by an agent, or given more than memory holds."""

import contextlib
import http.client
import json
import os
import resource
import signal
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import psutil
import pytest

from support import potion

pytestmark = pytest.mark.slow

AGENTS = """
import ctypes, pathlib, signal, time

def hangs(game):
    pathlib.Path("called").touch()
    time.sleep(600)

def crashes(game):
    ctypes.string_at(0)

def dawdles(game):
    time.sleep(0.01)
    return game.legal_actions()[0]

class Litter:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def litters(game):
    if not pathlib.Path("called").exists():
        pathlib.Path("called").touch()
        Litter()
    return dawdles(game)

import potion_agents
silent = potion_agents.TextAgent(hangs)
"""


@pytest.fixture(autouse=True)
def agents(project):
    Path("mine.py").write_text(AGENTS)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)


@contextlib.contextmanager
def started(command, **settings):
    arguments = [sys.executable, "-m", "potion_agents", *command.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, start_new_session=True, **pipes, **settings) as run:
        try:
            yield run
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.base_install
def test_workers_end_with_the_command(stop):
    with started("arena mine:hangs greedy --workers 2 --out run --quiet") as run:
        wait_for(Path("called").exists)
        workers = psutil.Process(run.pid).children()
        run.send_signal(stop)
        wait_for(lambda: not any(map(is_alive, workers)), 30)
        errors = run.communicate()[1]
    assert len(workers) >= 2
    if stop != signal.SIGKILL:
        assert run.returncode == 130
        assert "Stopped." in errors and "Repeat the command" in errors


@pytest.mark.parametrize(
    "command",
    [
        "arena mine:hangs mine:dawdles --workers 1 --games 2",
        "arena mine:hangs greedy --workers 2",
        "play mine:hangs human --terminal",
        pytest.param(
            "train --opponent mine:hangs --envs 8 --rollout 128", marks=pytest.mark.extras
        ),
    ],
)
def test_ctrl_c_names_an_agent_that_hangs(command):
    with started(command) as run:
        wait_for(Path("called").exists)
        os.killpg(run.pid, signal.SIGINT)
        errors = run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert "The agent 'mine:hangs' has been busy" in errors
    assert "dawdles" not in errors


@pytest.mark.parametrize("command", ["arena mine:silent greedy", "benchmark mine:silent --quick"])
def test_ctrl_c_ends_a_command_whose_calls_hang(command):
    with started(f"{command} --out run") as run:
        wait_for(Path("called").exists)
        run.send_signal(signal.SIGINT)
        errors = run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert "--reuse-unverified" in errors and "Traceback" not in errors


def test_ctrl_c_is_not_lost_in_a_finalizer():
    with started("arena mine:litters greedy --workers 1 --games 20 --quiet") as run:
        errors = run.communicate(timeout=240)[1]
    assert run.returncode == 130
    assert "Stopped." in errors and "Exception ignored" not in errors


@pytest.mark.extras
def test_the_server_stops_though_an_agent_hangs():
    with started("play mine:hangs human --port 0 --no-browser") as run:
        address = urllib.parse.urlsplit(run.stdout.readline().split()[1])
        with contextlib.closing(http.client.HTTPConnection(address.netloc)) as page:
            page.request("GET", "/api/state")
            shown = {"game": json.load(page.getresponse())["game"], "moves": []}
            page.request(
                "POST", "/api/move", json.dumps(shown), {"Content-Type": "application/json"}
            )
            wait_for(Path("called").exists)
            run.terminate()
            errors = run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert "The agent 'mine:hangs' has been busy" in errors


def test_an_agent_that_crashes_is_named():
    command = "arena", "mine:dawdles", "mine:crashes", "--quiet"
    last = potion(*command, "--workers=2", check=False).stderr.splitlines()[-1]
    assert "a worker was lost while it ran entrant 'mine:crashes'. With --out" in last
    assert 'mine.py", line 9 in crashes' in potion(*command, "--workers=1", check=False).stderr


@pytest.mark.base_install
def test_the_arena_exits_without_pgrep():
    """In a base install, this shows that the dependencies suffice."""
    with started(
        "arena greedy random --games 64 --workers 2", env=os.environ | {"PATH": ""}
    ) as run:
        assert "64 games" in run.communicate(timeout=240)[0]
    assert run.returncode == 0


@pytest.mark.extras
def test_a_killed_dataset_resumes_and_leaves_nothing_behind(project):
    command = "dataset greedy --games 2000 --workers 1 --out d.parquet"
    with started(command) as run:
        wait_for(lambda: list(project.glob(".*.partial")) and len(list(project.rglob("*.npz"))) > 1)
        run.kill()
    assert "Reused" in potion(*command.split()).stderr
    assert {path.name for path in project.iterdir()} == {"mine.py", "d.parquet"}


def test_thirty_entrants_fit_in_memory():
    command = f"arena {'greedy ' * 30} --players 4 --games 1 --max-rounds 1 --workers 1 --quiet"
    with started(command, preexec_fn=cap_memory) as run:
        assert run.communicate(timeout=600)[0].startswith("109,620 games")


@pytest.mark.extras
def test_a_huge_dataset_starts_in_bounded_memory(project):
    command = "dataset greedy --games 1000000000 --workers 1 --out d.parquet --quiet"
    with started(command, preexec_fn=cap_memory) as run:
        wait_for(lambda: list(project.rglob("*.npz")) or run.poll() is not None)
        assert psutil.Process(run.pid).memory_info().rss < 10**9
        assert run.poll() is None


@pytest.mark.parametrize(
    "command",
    [
        "arena greedy random --games 20000000",
        pytest.param(f"dataset {'greedy ' * 30} --players 4 --out d", marks=pytest.mark.extras),
        pytest.param("train --envs 1000000 --out run", marks=pytest.mark.extras),
        pytest.param("train --rollout 10000 --out run", marks=pytest.mark.extras),
        pytest.param("train --algo value --games 1000000 --out run", marks=pytest.mark.extras),
    ],
    ids=lambda command: command[:30],
)
def test_what_cannot_fit_is_refused_in_one_line(command):
    with started(command, preexec_fn=cap_memory) as run:
        (line,) = run.communicate(timeout=120)[1].splitlines()
    assert "GB of memory, and the limit here is" in line
    assert not Path("run").exists()
