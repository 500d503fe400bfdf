"""Start-up time and memory, each measured in a process of its own."""

import os
import statistics
import subprocess
import sys
import tempfile

FIRST_STEP = """
import time
started = time.perf_counter()
import potion_env
env = potion_env.env()
env.reset()
env.step(env.last()[0]["action_mask"].argmax())
print(time.perf_counter() - started)
"""

MEMORY = """
import os, potion_env
from potion_env.engine.state import GAME

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

def play(batch, steps):
    for _ in range(steps // len(batch)):
        batch.step(batch.random_actions())
    return resident()

print(f"state: {GAME.itemsize} bytes per game")
batch = potion_env.GameBatch(1024, seed=0)
batch.reset()
before, after = play(batch, 5_000_000), play(batch, 100_000_000)
print(f"resident: {before:.1f} MB, and {after:.1f} MB 100M steps later")
batch = potion_env.GameBatch(1_000_000, seed=0, reuse_buffers=True)
batch.reset()
print(f"a million games in one batch, stepped ten times: {play(batch, 10_000_000):,.0f} MB")
"""


def _run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


def report():
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (float(_run(FIRST_STEP, NUMBA_CACHE_DIR=cache)) for _ in range(6))
    print(f"import to first step: {cold:.1f} s cold, {statistics.median(warm):.2f} s warm")
    print(_run(MEMORY) if sys.platform == "linux" else "memory is measured only on Linux")
