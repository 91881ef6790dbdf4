"""What all network clients share: deadlines, and failures in plain words."""

import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def deadline(seconds: float) -> Iterator[Callable[[socket.socket], None]]:
    """Limit the block to `seconds`, then raise `TimeoutError`.

    A socket's own time-out starts again with every byte, so a server that drips never meets it.
    Pass each new socket, before TLS, to the function that this yields: it is cut when time is up.
    """
    passed = threading.Event()
    watched: list[socket.socket] = []

    def cut() -> None:
        passed.set()
        for each in watched:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def watch(connection: socket.socket) -> None:
        watched.append(copies.enter_context(connection.dup()))  # TLS takes over the original
        if passed.is_set():
            cut()

    timer = threading.Timer(seconds, cut)
    timer.daemon = True
    with ExitStack() as copies:
        timer.start()
        try:
            yield watch
        except Exception:
            if not passed.is_set():
                raise
        finally:
            timer.cancel()
            timer.join()
    if passed.is_set():  # even without an error: a reply that was cut may look complete
        raise TimeoutError


def in_background(action: Callable[[], T]) -> Future[T]:
    """Start a call that cannot be interrupted, in a thread that can be left behind.

    An executor's thread would keep the process from ending.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(action())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def describe_failure(error: BaseException) -> str:
    """Word a network error without its own text, which may quote a secret URL."""
    for cause in _chain(error):
        match cause:
            case TimeoutError():
                return "it did not answer in time"
            case ssl.SSLCertVerificationError():
                # After a comma, the text names the host.
                return f"its certificate is not trusted ({cause.verify_message.partition(',')[0]})"
            case ssl.SSLError():
                return "TLS could not be set up"
            case socket.gaierror():
                return "its name was not found"
            case OSError(strerror=str(words)):
                return words.lower()
    return "it hung up, or speaks another protocol"


def was_caused_by(error: BaseException, kind: type[BaseException]) -> bool:
    return any(isinstance(cause, kind) for cause in _chain(error))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and those that led to it: httpx and smtplib wrap the system's."""
    while error:
        yield error
        error = error.__cause__ or error.__context__
