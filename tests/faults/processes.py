"""Runs the command line in a real process, and strikes at a chosen step of its work.

A step is a SQL statement, a commit, or the opening of a digest file. Counting steps, not seconds,
puts the fault inside the work on a machine of any speed. The processes are forked from one that
has rehearsed, so a test can afford dozens.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from signal import SIGINT, default_int_handler
from signal import signal as handle_signal
from tempfile import TemporaryDirectory
from threading import Timer
from unittest.mock import patch

import sqlalchemy as sa

from monitor.intake import batches
from monitor.jobs import cli
from monitor.store import deadlines
from tests.parts import ROOT

PATIENCE = 120  # seconds; only a failing test waits that long
_SMALL_BATCH = 150_000

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pytest", "tests.faults.rehearsal"])


@dataclass(frozen=True)
class Moment:
    """`delay` seconds after a step began, so also within a statement, but by step `latest`."""

    step: int
    latest: int
    delay: float = 0


@dataclass
class Ended:
    code: int
    out: str
    err: str
    steps: list[str]

    def says_only(self, code, words):
        said = [line for line in self.err.splitlines() if not line.startswith("note: made a new")]
        assert (self.code, len(said)) == (code, 1), self.err
        assert words in self.err


class Process:
    """At the moment `at` it gets `signal`. `largest_file` is a limit in bytes.

    It has the deadlines of the thread that starts it.
    """

    def __init__(self, *arguments, at=None, signal=None, largest_file=None):
        self._scratch = TemporaryDirectory()
        self._folder = Path(self._scratch.name)
        for name in ("out", "err", "steps"):
            (self._folder / name).touch()
        setting = (dict(os.environ), self._folder, at, signal, largest_file, deadlines.current())
        self._process = _context.Process(target=_main, args=([*map(str, arguments)], *setting))
        with patch.dict(os.environ, PYTHONPATH=str(ROOT)):  # for the fork server to find `tests`
            self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._scratch.cleanup()

    def text(self, name):
        return (self._folder / name).read_text()

    def is_alive(self):
        return self._process.is_alive()

    def await_pause(self):
        state = ["ps", "-o", "state=", "-p", str(self.pid)]
        until(lambda: subprocess.check_output(state).startswith(b"T"))

    def end(self):
        self._process.join(PATIENCE)
        assert not self.is_alive(), "it hangs"
        steps = self.text("steps").splitlines()
        return Ended(self._process.exitcode, self.text("out"), self.text("err"), steps)


def run(*arguments, **fault):
    with Process(*arguments, **fault) as process:
        return process.end()


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def _main(arguments, environment, folder, at, signal, largest_file, limits):
    deadlines.DEFAULT = limits
    handle_signal(SIGINT, default_int_handler)  # a shell starts its background jobs ignoring it
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(folder / name, os.O_WRONLY), descriptor)
    assert batches.BATCH_WEIGHT > _SMALL_BATCH
    batches.BATCH_WEIGHT = _SMALL_BATCH
    if largest_file:
        sys.dont_write_bytecode = True  # Python would keep a file that the limit cut short
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    else:
        _watch(os.open(folder / "steps", os.O_WRONLY), at, signal)
    sys.argv[1:] = arguments
    cli.main()


def _watch(log, at, signal):
    taken, timer = -1, Timer(at.delay if at else 0, os.kill, (os.getpid(), signal))

    def step(name):
        nonlocal taken
        taken += 1
        os.write(log, f"{name}\n".encode())
        if at and taken == at.step:
            timer.start()
        if at and taken == at.latest:
            timer.join()

    def statement(_connection, _cursor, text, *_):
        step(" ".join(text.split()[:3]))

    def audit(event, details):
        if event == "open" and ".digest-" in str(details[0]):
            step("digest")

    sa.event.listen(sa.Engine, "before_cursor_execute", statement)
    sa.event.listen(sa.Engine, "commit", lambda _: step("COMMIT"))
    sys.addaudithook(audit)
