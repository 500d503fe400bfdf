"""The `potion` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence

import potion_env

from ..extras import MissingExtra
from . import arena, play, train

_INTERRUPTED = 130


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
    except (ValueError, OSError, RuntimeError, MissingExtra) as error:
        print("potion: error:", error, *getattr(error, "__notes__", ()), file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print("\nStopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        return _INTERRUPTED
    return 0
