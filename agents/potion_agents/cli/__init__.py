"""The `potion` command."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

import potion_env

from ..extras import MissingExtra
from . import arena, play, train

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="potion", description=potion_env.__doc__)
    top.add_argument("--version", action="version", version=f"potion-env {potion_env.__version__}")
    commands = top.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (train, arena, play):
        module.add_commands(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `potion arena ... | head`: nothing is wrong, so say nothing
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, OSError, RuntimeError, MissingExtra) as error:
        print("potion: error:", error, *getattr(error, "__notes__", ()), file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print("\nStopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        return _INTERRUPTED
    return 0
