"""Hands one task to the agent, as a command or over HTTP, within limits of time and size."""

import os
import selectors
import signal
import time
from contextlib import suppress
from subprocess import PIPE, Popen, TimeoutExpired
from tempfile import TemporaryFile
from threading import Event
from typing import NamedTuple

from monitor import network
from monitor.config.probes import ProbeConfig
from monitor.model.records import TurnError

MAX_ANSWER_BYTES = 16 * 2**20
NOT_STARTED = "NotStarted"  # the class of an error that kept the task from the agent

_BEAT = 0.02  # seconds between looks at the deadline and at `stop`
_GRACE = 2.0  # seconds between SIGTERM and SIGKILL
_KEPT_STDERR = 2000
_WRONG_ADDRESS = (401, 403, 404, 405, *range(300, 400))


class Answer(NamedTuple):
    body: bytes = b""
    error: TurnError | None = None


class Stopped(Exception):
    """The probe was told to stop before the task had ended."""


def call(probe: ProbeConfig, request: bytes, traceparent: str, stop: Event) -> Answer:
    """Send a task and wait for its answer. Whatever the agent does wrong is the answer's error."""
    return (_run_command if probe.command else _post)(probe, request, traceparent, stop)


def _run_command(probe: ProbeConfig, request: bytes, traceparent: str, stop: Event) -> Answer:
    with TemporaryFile() as stdin:  # a pipe would block on an agent that does not read it
        stdin.write(request)
        stdin.seek(0)
        try:
            process = Popen(
                probe.command,
                stdin=stdin,
                stdout=PIPE,
                stderr=PIPE,
                cwd=probe.cwd,
                env=os.environ | {"TRACEPARENT": traceparent},
                start_new_session=True,
            )
        except OSError as error:
            program = str(error.filename or probe.command[0])
            return _failed(NOT_STARTED, why_not_started(program, str(error.strerror)))
    with process:
        try:
            return _collect(process, probe.timeout_seconds, stop)
        finally:
            _end_group(process)


def why_not_started(program: str, cause: str) -> str:
    """Word why a program cannot be run. Only its first word is shown: others may be secret."""
    first, *rest = program.split() or [""]
    if not rest:
        return f"{first}: {cause}"
    return f'{first} …: {cause}; write the command as a list, like ["python", "agent.py"]'


def _collect(process: Popen[bytes], seconds: float, stop: Event) -> Answer:
    """Read until the command exits. A child that it leaves behind may keep the pipes open."""
    assert process.stdout and process.stderr
    deadline = time.monotonic() + seconds
    out, err = bytearray(), bytearray()
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, out)
        pipes.register(process.stderr, selectors.EVENT_READ, err)
        while True:
            code = process.poll()
            ready = pipes.select(_BEAT if code is None else 0)
            if code is not None and not ready:
                return Answer(bytes(out), _crash(code, err) if code else None)
            for pipe, _ in ready:
                if chunk := os.read(pipe.fd, 2**16):
                    pipe.data.extend(chunk)
                else:
                    pipes.unregister(pipe.fd)
            del err[:-_KEPT_STDERR]
            if len(out) > MAX_ANSWER_BYTES:
                return _failed("TooMuchOutput", f"it wrote more than {MAX_ANSWER_BYTES:,} bytes")
            if time.monotonic() > deadline:
                return _failed("Timeout", f"it did not finish in {seconds:g} s")
            if stop.is_set():
                raise Stopped


def _end_group(process: Popen[bytes]) -> None:
    """SIGTERM comes first, as a wrapper such as `docker run` can pass on only that."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(TimeoutExpired):
            process.wait(_GRACE)
        os.killpg(process.pid, signal.SIGKILL)


def _crash(code: int, stderr: bytearray) -> TurnError:
    how = f"it exited with {code}" if code > 0 else f"it was ended by signal {-code}"
    last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return TurnError("Crash", f"{how}: {last_line}" if last_line else how)


def _post(probe: ProbeConfig, request: bytes, traceparent: str, stop: Event) -> Answer:
    answer = network.in_background(lambda: _request(probe, request, traceparent))
    while not stop.is_set():
        with suppress(TimeoutError):
            return answer.result(_BEAT)
    raise Stopped


def _request(probe: ProbeConfig, request: bytes, traceparent: str) -> Answer:
    import httpx  # slow to load, and every tick loads this module

    from monitor import http

    own = {name.lower(): value.strip() for name, value in probe.headers.items()}
    try:
        reply = http.request(
            "POST",
            probe.url,
            name="the probe's url",
            seconds=probe.timeout_seconds,
            max_bytes=MAX_ANSWER_BYTES,
            content=request,
            headers={"content-type": "application/json"} | own | {"traceparent": traceparent},
        )
    except http.NoReply as error:
        unsent = (httpx.ConnectError, httpx.ConnectTimeout)
        is_unsent = any(network.was_caused_by(error, kind) for kind in unsent)
        return _failed(NOT_STARTED if is_unsent else "NoReply", str(error))
    if reply.ok:
        return Answer(reply.body)
    kind = NOT_STARTED if reply.status in _WRONG_ADDRESS else "HTTPError"
    return _failed(kind, f"the probe's url answered {reply.status_line}")


def _failed(kind: str, message: str) -> Answer:
    return Answer(error=TurnError(kind, message))
