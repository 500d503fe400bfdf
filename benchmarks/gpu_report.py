"""Run the tests that need a GPU, and its benchmark. Then print a report to paste.

Run `make test-gpu`, or `python benchmarks/gpu_report.py` with the `test` and `peers` extras.

The aims for an H100 are 100 million steps a second with observations and masks, and a million in
training.
"""

import importlib.metadata
import platform
import subprocess
import sys
from pathlib import Path

import gpu_workloads
import torch

from potion_env.engine.cuda.driver import driver_version

ROOT = Path(__file__).parents[1]


def run(*arguments):
    """Whether Python succeeds, and what it prints. That is also shown as it comes."""
    command, lines = [sys.executable, "-u", *arguments], []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        for line in process.stdout:
            print(line, end="", file=sys.stderr)
            lines.append(line)
    return process.returncode == 0, "".join(lines).strip()


def main():
    if not torch.cuda.is_available():
        sys.exit(f"There is nothing to report: torch {torch.__version__} finds no GPU.")
    passed, tests = run("-m", "pytest", "-m", "gpu", "-q", "--tb=short", "--disable-warnings")
    measured, speed = run("benchmarks/speed.py", "gpu", "gpu-training")
    versions = (f"{x} {importlib.metadata.version(x)}" for x in ("potion-env", "torch", "numba"))
    print(f"\n## {torch.cuda.get_device_name()}\n")
    print(f"{', '.join(versions)}, Python {platform.python_version()}, {platform.platform()};")
    print(f"a driver for CUDA {driver_version() / 1000:.0f}.\n")
    print(f"The tests {'passed' if passed else 'FAILED'}:\n\n```\n{tests}\n```\n\n{speed}\n")
    for players in (2, 6) if measured else ():
        size = gpu_workloads.bytes_for_each_game(players=players)
        print(f"- Memory with {players} players: {size:,.0f} bytes for each game.")
    sys.exit(not (passed and measured))


if __name__ == "__main__":
    main()
