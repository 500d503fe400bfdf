"""`potion compile`"""

import argparse
import time
from typing import Any

from potion_env.engine.api import require_writable

from ..compiling import parts
from .options import add_command


def add_commands(commands: Any) -> None:
    about = "compile all kernels into the cache now, as for a container image"
    command = add_command(commands, "compile", about)
    command.add_argument("--gpu", action="store_true", help="also those for a GPU; needs none")
    command.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    require_writable()
    for name, use in parts(args.gpu):
        started = time.perf_counter()
        use()
        require_writable()  # the disk may have filled up
        print(f"{name}: {time.perf_counter() - started:.1f} s", flush=True)
    print("All kernels are in the cache.")
