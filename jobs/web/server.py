"""Runs the application on waitress."""

import errno
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from threading import Event, Thread
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from monitor.config.settings import ServeConfig
from monitor.errors import ConfigError

from .routes import MAX_UPLOAD_BYTES, upload_paths

_THREADS = 8  # for pages, and as many for uploads


def listen(settings: ServeConfig) -> socket.socket:
    """A name is judged by the address that it stands for, and that address is the one bound."""
    host, port = settings.host.strip("[]"), settings.port
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ConfigError(f"cannot find the host {host!r}; give one such as 127.0.0.1") from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if not (ip_address(address[0]).is_loopback or settings.token.strip()):
        raise ConfigError(
            f"on {host} other machines could read and change the history; "
            "set DRIFTLINE_TOKEN, or token under [serve]"
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        flag = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise ConfigError(f"cannot listen on {host}:{port}: {cause}; try another {flag}") from None


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(app: Flask, listener: socket.socket) -> Iterator[None]:
    """Serve in threads. Leaving the block gives running requests a few seconds to finish."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is no trouble
    channels: dict[int, Any] = {}
    server: Any = create_server(
        app,
        channels,
        sockets=[listener],
        threads=_THREADS,
        ident="driftline",
        max_request_body_size=MAX_UPLOAD_BYTES + 1,  # the first size that it refuses
    )
    server.channel_class = _Channel
    # Uploads that wait for their turn to write must not hold up the pages, or /healthz.
    pages, uploads = server.task_dispatcher, ThreadedTaskDispatcher()
    uploads.set_thread_count(_THREADS)
    paths = upload_paths(app)
    server.add_task = lambda channel: (uploads if channel.is_for(paths) else pages).add_task(
        channel
    )
    stopped = Event()

    def run() -> None:
        while not stopped.is_set():
            wasyncore.loop(timeout=1, use_poll=True, map=channels, count=1)

    thread = Thread(target=run, name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.accepting = False
        uploads.shutdown()
        pages.shutdown()
        stopped.set()
        server.pull_trigger()
        thread.join()
        wasyncore.close_all(channels)


class _Channel(HTTPChannel):
    def is_for(self, paths: tuple[str, ...]) -> bool:
        return getattr(self.requests[0], "path", "").rstrip("/").endswith(paths)

    def send_continue(self) -> None:
        """Waitress would ask for a body that it has already refused, and read it all."""
        if not (self.request and self.request.completed):
            super().send_continue()
