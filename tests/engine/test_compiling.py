"""The compile cache, and bounds checks. Each of these compiles from cold."""

import re

import pytest

from potion_agents.compiling import PER_GAME
from support import ROOT, copy_source, python

pytestmark = pytest.mark.slow

PLAY = "import potion_env; game = potion_env.Game(seed=0); print(game.countdown, game.round)"
# Compiles one small kernel, through the engine's `scramble` and `_STRIDE`.
DICE = "from potion_env.engine.cpu.calls import new_dice; print(new_dice(1, 0)['rng'][0])"


def test_no_stale_kernel_runs_after_an_edit_in_another_file(tmp_path):
    copy_source(tmp_path)
    # An agent's kernel, through the engine's `next_legal`, in a file that it does not live in.
    code = (
        "import numpy as np, potion_agents.heuristics.greedy as g, potion_env.engine.state as s\n"
        "games, actions = np.zeros(1, s.GAME), np.zeros(1, int)\n"
        "games['legal'][0, 2] = 1\n"
        "g.greedy_actions(games, np.ones(1, bool), actions); print(actions[0])"
    )
    first, second = (python("-c", code, cwd=tmp_path) for _ in range(2))
    assert (first.stdout, first.stderr.count("compiling")) == ("112\n", 1)
    assert (second.stdout, second.stderr) == ("112\n", "")
    source = tmp_path / "potion_env" / "engine" / "legal.py"
    source.write_text(source.read_text().replace("WORD = 56", "WORD = 57"))
    assert python("-c", code, cwd=tmp_path).stdout == "114\n"


def test_the_cache_follows_imports_between_the_agents_folders(tmp_path):
    copy_source(tmp_path)
    agents = tmp_path / "potion_agents"
    (agents / "heuristics" / "constant.py").write_text("ANSWER = 1\n")
    (agents / "models" / "inner.py").write_text(
        "from potion_env.engine.api import kernel\n"
        "from ..heuristics.constant import ANSWER\n"
        "@kernel\ndef answer(): return ANSWER\n"
    )
    (agents / "search" / "outer.py").write_text(
        "from potion_env.engine.api import entry\n"
        "from ..models import inner\n"
        "@entry\ndef ask(): return inner.answer()\n"
    )

    def ask():
        done = python(
            "-Bc", "from potion_agents.search.outer import ask; print(ask())", cwd=tmp_path
        )
        return int(done.stdout), "compiling" in done.stderr

    assert ask() == (1, True)
    (agents / "search" / "unrelated.py").touch()
    assert ask() == (1, False)
    (agents / "heuristics" / "constant.py").write_text("ANSWER = 2\n")
    assert ask() == (2, True)


def test_it_plays_with_nowhere_to_cache(tmp_path):
    copy_source(tmp_path)
    # Files in the way of the folders stop even root, whom permissions do not.
    (tmp_path / "potion_env" / "engine" / "cpu" / "__pycache__").touch()
    (tmp_path / "blocked").touch()
    nowhere = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], tmp_path / "blocked" / "home"
    )
    assert python("-c", PLAY, cwd=tmp_path, **nowhere).stdout == "4 1\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_mangled_input_and_every_agent_stay_in_bounds():
    tests = (
        "tests/formats/test_fuzzing.py",
        "tests/agents/test_agents.py",
        "tests/agents/models/test_scorer.py",
        "tests/agents/search/test_champion.py",
        "tests/agents/search/test_gumbel.py",
        "-k",
        "fuzzing or every_variant or know_these or has_a_row or any_mask",
    )
    assert " passed" in python("-m", "pytest", "-q", *tests, cwd=ROOT, NUMBA_BOUNDSCHECK=1).stdout
    beyond = "import numpy as np, potion_env.engine.cpu.calls as c, potion_env as p\n"
    beyond += "c.deal_games(p.Game()._structs, np.array([1]))"
    assert "IndexError" in python("-c", beyond, check=False, NUMBA_BOUNDSCHECK=1).stderr


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["truncated", "flipped"])
def test_a_damaged_cache_is_compiled_again(suffix, damage, tmp_path):
    right = python("-c", DICE, NUMBA_CACHE_DIR=tmp_path).stdout
    (path,) = tmp_path.rglob(f"*.{suffix}")
    data = bytearray(path.read_bytes())
    half = len(data) // 2
    data[half:] = b"" if damage == "truncated" else bytes(255 - byte for byte in data[half:])
    path.write_bytes(data)
    runs = [python("-c", DICE, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)]
    assert [(run.stdout, "compiling" in run.stderr) for run in runs] == [(right, 1), (right, 0)]


def test_an_upgrade_on_a_full_disk_leaves_no_stale_code(tmp_path):
    copy_source(tmp_path)
    old = python("-c", DICE, cwd=tmp_path).stdout
    source = tmp_path / "potion_env" / "engine" / "chance.py"
    source.write_text(source.read_text().replace("0x9E3779B97F4A7C15", "0x9E37"))
    # Room for numba's index, but not for the machine code.
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))\n"
    new = python("-B", "-c", full + DICE, cwd=tmp_path).stdout
    assert python("-c", DICE, cwd=tmp_path).stdout == new != old


def test_kernels_run_when_numba_is_switched_off(tmp_path):
    own = "; import numba; print(type(numba.njit(lambda: 0)).__name__)"
    done = python("-c", PLAY + own, NUMBA_DISABLE_JIT=1, NUMBA_CACHE_DIR=tmp_path)
    assert done.stdout == "4 1\nfunction\n"


def test_a_processor_without_the_newer_instructions_plays_the_same(tmp_path):
    code = (
        "import hashlib, potion_env\n"
        "batch = potion_env.GameBatch(32, seed=0, players=6, ectoplasm=True); batch.reset()\n"
        "steps = [batch.step(batch.random_actions()) for _ in range(900)]\n"
        "seen = b''.join(s.observation.tobytes() + s.action_mask.tobytes() for s in steps)\n"
        "print(hashlib.sha256(seen).hexdigest())"
    )
    plain = python("-c", code, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=tmp_path)
    assert "compiling" in plain.stderr
    assert plain.stdout == python("-c", code).stdout


def test_after_potion_compile_nothing_is_compiled_even_if_the_cache_is_read_only(tmp_path):
    assert (
        "champion-v2: " in python("-m", "potion_agents", "compile", NUMBA_CACHE_DIR=tmp_path).stdout
    )
    sources = [*ROOT.glob("potion_env/**/*.py"), *ROOT.glob("agents/**/*.py")]
    entries = {
        f"{source.stem}.{name}"
        for source in sources
        for name in re.findall(r"^@entry\ndef (\w+)", source.read_text(), re.MULTILINE)
    }
    per_game = {f"rows.{work.function.__name__}" for work in PER_GAME}
    assert {path.name.split("-")[0] for path in tmp_path.rglob("*.nbi")} == entries | per_game
    # numba tries a folder with a temporary file. Permissions would not stop root.
    code = (
        "import tempfile\n"
        "def refuse(**_): raise PermissionError\n"
        "tempfile.TemporaryFile = refuse\n"
        "import gymnasium, potion_agents\n"
        "potion_agents.compare(['champion', 'ppo'], 2, records=1, players=3)\n"
        "envs = gymnasium.make_vec('PotionExplosion-v0', 4)\n"
        "envs.step(envs.reset()[1]['action_mask'].argmax(axis=1))\n"
    )
    assert "compiling" not in python("-c", code, NUMBA_CACHE_DIR=tmp_path).stderr


def test_potion_compile_refuses_a_cache_that_it_cannot_write(tmp_path):
    (tmp_path / "file").touch()
    done = python("-m", "potion_agents", "compile", check=False, NUMBA_CACHE_DIR=tmp_path / "file")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"cannot write to {tmp_path / 'file'}" in done.stderr


def test_potion_compile_fails_when_the_disk_fills_up(tmp_path):
    code = (
        "import resource, sys, potion_agents.cli as cli, potion_agents.cli.compile as command\n"
        "from potion_env.engine.cpu.calls import new_dice\n"
        "command.parts = lambda gpu: [('dice', lambda: new_dice(1, 0))]\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))\n"
        "sys.exit(cli.main(['compile']))"
    )
    done = python("-Bc", code, check=False, NUMBA_CACHE_DIR=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "File too large" in done.stderr


def test_ctrl_c_inside_llvm_is_not_lost(tmp_path):
    code = (
        "import signal\n"
        "from numba.core.codegen import CPUCodeLibrary as Library\n"
        "hook = Library._object_compiled_hook\n"
        "def interrupted(module, code):\n"
        "    if '_seed_dice' in module.name: signal.raise_signal(signal.SIGINT)\n"
        "    hook(module, code)\n"
        "Library._object_compiled_hook = staticmethod(interrupted)\n"
        f"try: {DICE}\n"
        "except KeyboardInterrupt: print(signal.getsignal(signal.SIGINT).__name__)"
    )
    done = python("-c", code, NUMBA_CACHE_DIR=tmp_path)
    assert done.stdout == "default_int_handler\n"
    assert "Traceback" not in done.stderr


def test_the_arena_compiles_before_its_workers_start(tmp_path):
    code = (
        "import pathlib, sys, potion_agents\n"
        "from potion_agents.arena.workers import LocalWorkers\n"
        "def cached(): return {path.name for path in pathlib.Path(sys.argv[1]).rglob('*.nbi')}\n"
        "start, before = LocalWorkers.submit, []\n"
        "LocalWorkers.submit = lambda *args: before.append(cached()) or start(*args)\n"
        "potion_agents.compare(['greedy', 'random'], 100, workers=2)\n"
        "print(*(name.split('-')[0] for name in cached() - before[0]))\n"
    )
    assert python("-c", code, tmp_path, NUMBA_CACHE_DIR=tmp_path).stdout == "\n"
