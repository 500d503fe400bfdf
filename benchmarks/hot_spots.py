"""Say where a workload of `speed.py` spends its time, routine by routine. It needs Linux's `perf`.

Run `python benchmarks/hot_spots.py SECTION [ROW]`, such as `batch` or `vector 2`.
"""

import argparse
import gc
import itertools
import os
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from numba.core.registry import cpu_target
from speed import SECTIONS, rates

from potion_env.engine.jit import _Entry

LONGEST = 30_000  # bytes of machine code in a routine


def loaded_code():
    """The names of the entries and routines in this process, by address."""
    address_of = cpu_target.target_context.codegen()._engine.get_function_address
    names = {}
    for entry in gc.get_objects():
        if type(entry) is _Entry:
            for compiled in entry.overloads.values():
                names[address_of(compiled.fndesc.mangled_name)] = entry.__name__
                for symbol in compiled.library.routines:
                    names[address_of(symbol)] = symbol.partition(".")[0]
    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=SECTIONS)
    parser.add_argument("row", type=int, nargs="?", default=1, help="counted from 1")
    args = parser.parse_args()
    name, set_up = list(SECTIONS[args.section].items())[args.row - 1]
    run = set_up()
    rates(run, 1)
    names = loaded_code()
    symbols = Path(f"/tmp/perf-{os.getpid()}.map")  # where perf looks for compiled code
    spans = itertools.pairwise([*sorted(names), max(names) + LONGEST])
    symbols.write_text("".join(f"{a:x} {min(b - a, LONGEST):x} {names[a]}\n" for a, b in spans))
    with tempfile.TemporaryDirectory() as folder:
        record = ["perf", "record", "-q", "-o", "perf.data", "-p", str(os.getpid())]
        with subprocess.Popen(record, cwd=folder) as perf:
            nanoseconds = 1e9 / rates(run, 5)[1]
            perf.send_signal(signal.SIGINT)
        samples = subprocess.check_output(["perf", "script", "-F", "ip,sym"], cwd=folder, text=True)
    symbols.unlink()
    ours, found = set(names.values()), (line.split()[-1] for line in samples.splitlines())
    counts = Counter(each if each in ours else "Python, NumPy and the system" for each in found)
    print(f"{name}: {nanoseconds:.0f} ns for a step")
    for where, count in counts.most_common(15):
        print(f"{nanoseconds * count / counts.total():7.1f}  {where}")


if __name__ == "__main__":
    main()
