"""The `potion` command."""

import _thread
import argparse
import contextlib
import faulthandler
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence

import potion_env

from ..extras import MissingExtra
from ..user_code.names import noting_users_tracebacks
from . import analysis, arena, benchmark, compile, play, report, train

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="potion", description=potion_env.__doc__)
    top.add_argument("--version", action="version", version=f"potion-env {potion_env.__version__}")
    commands = top.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (train, report, arena, benchmark, analysis, play, compile):
        module.add_commands(commands)
    return top


@contextlib.contextmanager
def _stopping_as_for_ctrl_c() -> Iterator[None]:
    """`kill`, a job scheduler or a closed terminal then get the same clean-up as Ctrl-C."""
    with contextlib.ExitStack() as stack:
        may_handle = threading.current_thread() is threading.main_thread()
        for name in ("SIGTERM", "SIGHUP") if may_handle else ():
            number = getattr(signal, name, None)  # Windows has no SIGHUP
            if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` ignores it
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextlib.contextmanager
def _repeating_lost_stops() -> Iterator[None]:
    """Python drops a Ctrl-C that comes within a `__del__` or the callback of a weak reference."""
    usual = sys.unraisablehook

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:  # later, or this hook would get it and drop it too
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            usual(lost)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = usual


def _prepare_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.__stderr__ and not faulthandler.is_enabled():  # shows whose code a segfault was in
        faulthandler.enable(sys.__stderr__)


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    _prepare_output()
    try:
        with (
            _stopping_as_for_ctrl_c(),
            _repeating_lost_stops(),
            warnings.catch_warnings(),
            noting_users_tracebacks(),
        ):
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `potion arena ... | head`: nothing is wrong, so say nothing
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, OSError, RuntimeError, MemoryError, MissingExtra) as error:
        print(getattr(error, "users_traceback", ""), end="", file=sys.stderr)
        cause = f"out of memory. {error}" if isinstance(error, MemoryError) else error
        print("potion: error:", cause, *getattr(error, "__notes__", ()), file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print("\nStopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        return _INTERRUPTED
    return 0
