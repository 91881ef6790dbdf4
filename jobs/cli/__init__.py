"""The command line. Heavy imports stand inside the commands, so that `--help` is quick."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from threading import Timer
from typing import Any

from monitor.errors import DriftlineError, InputError
from monitor.text.wording import one_line

from . import stdio

# What a shell shows for a program that the signal ended.
_INTERRUPTED, _READER_LEFT = 130, 141
_GLOBAL_OPTIONS = ("--config", "--db", "--log-format")


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code. An expected error is one line."""
    try:
        try:
            return _dispatch(arguments)
        finally:
            sys.stdout.flush()
    except DriftlineError as error:
        code, line = error.exit_code, f"error: {error}"
    except stdio.ReaderLeft:
        return _READER_LEFT
    except KeyboardInterrupt:
        code = _INTERRUPTED
        line = "interrupted; what was finished is stored, and running this again does the rest"
    print(one_line(line), file=sys.stderr)
    return code


def _dispatch(arguments: Sequence[str]) -> int:
    # Imported here, so that an early Ctrl-C is handled too.
    import typer

    from .app import command_line

    # Bytes that are not text arrive as lone surrogates, which no store or JSON takes.
    arguments = [
        each if os.path.lexists(each) else os.fsencode(each).decode(errors="replace")
        for each in arguments
    ]
    try:
        code = (
            command_line()(arguments or ["--help"], prog_name="driftline", standalone_mode=False)
            or 0
        )
    except typer.TyperException as error:
        context: Any = getattr(error, "ctx", None)
        command = getattr(context, "command_path", "driftline")
        cause = " ".join(error.format_message().split())
        option = getattr(error, "option_name", None)
        if option in _GLOBAL_OPTIONS and command != "driftline":
            cause = f"{option} goes before the command"
        if cause == "Missing command.":
            cause = f"Name a command: {', '.join(context.command.commands)}"
        stop = "" if cause.endswith((".", "?", ")")) else "."
        raise InputError(f"{cause}{stop} See `{command} --help`.") from None
    except typer.Abort:
        raise KeyboardInterrupt from None
    if code == _INTERRUPTED:  # Typer keeps it to itself
        raise KeyboardInterrupt
    return code


def main() -> None:
    # The matrices are small: more threads would only take turns, and cost time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    stdio.guard()
    sys.unraisablehook = _repeat_a_lost_interrupt
    for library in ("sqlalchemy", "psycopg"):  # they log what they also raise, with a traceback
        logging.getLogger(library).addHandler(logging.NullHandler())
    # Imports and batches make many objects and few cycles; the default looks for those every 700.
    gc.set_threshold(50_000)
    # Once it has freed a block this large, glibc reuses smaller ones, such as a verdict's arrays,
    # and no longer fetches each from the kernel. The block's pages are never touched.
    bytes(16 << 20)
    try:
        code = run(sys.argv[1:])
    except Exception:
        sys.excepthook(*sys.exc_info())
        code = 3  # Python's own 1 would read as "drift"
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # there is nothing left to interrupt
    gc.freeze()  # or Python would search them all once more on its way out
    sys.exit(code)


def _repeat_a_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python prints and drops a Ctrl-C that lands in a finalizer."""
    if lost.exc_type is KeyboardInterrupt:
        Timer(0.001, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)
