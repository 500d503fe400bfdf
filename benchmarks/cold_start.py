"""Time the first `potion arena` after installing, which compiles, beside that of earlier commits.

Run `python benchmarks/cold_start.py [COMMIT ...]` in a clone, on Linux or macOS.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "potion_agents", "arena", "champion", "greedy", "--games", "10"]


def cpu_seconds(source):
    """Of the command and its workers, with an empty cache."""
    with tempfile.TemporaryDirectory() as empty:
        paths = {"NUMBA_CACHE_DIR": empty, "PYTHONPATH": f"{source}{os.pathsep}{source}/agents"}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(COMMAND, env=os.environ | paths, cwd=empty, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sources = {"this tree": ROOT}
        for commit in args.commits:
            sources[commit] = tempfile.mkdtemp(dir=folder)
            archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
            subprocess.run(["tar", "x"], input=archive, cwd=sources[commit], check=True)
        rounds = [
            {name: cpu_seconds(source) for name, source in sources.items()}
            for _ in range(args.rounds)
        ]
    for name in sources:
        ratios = [each["this tree"] / each[name] for each in rounds]
        print(
            f"{name}: {statistics.median(each[name] for each in rounds):.1f} CPU s; this tree over "
            f"it: {statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
