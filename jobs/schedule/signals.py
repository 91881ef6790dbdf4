"""Lets a job end the processes that it started, before a signal ends this one."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread


@contextmanager
def stopping_first(stop: Event) -> Iterator[None]:
    """Within the block, SIGTERM, SIGHUP and Ctrl-C only set `stop`. They take effect after it.

    Outside the main thread this does nothing: whoever started the thread handles signals.
    """
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        received.append(number)
        stop.set()

    former = {
        number: signal.signal(number, handle)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
        if current_thread() is main_thread() and signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
