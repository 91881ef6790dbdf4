"""How long driftline waits for its database, and for other processes that use it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Deadlines:
    """In seconds. Only `lock` applies to SQLite."""

    lock: float = 120  # for the turn to write
    stall: float = 60  # a process that holds a lock and is silent for this long loses it
    reach: float = 10  # for a host to take a connection, or to show that an old one is alive
    answer: float = 600  # for a statement


DEFAULT = Deadlines()
_changed: ContextVar[Deadlines] = ContextVar("deadlines")


def current() -> Deadlines:
    return _changed.get(DEFAULT)


@contextmanager
def changed(**seconds: float) -> Iterator[None]:
    """Change some deadlines within the block, for this thread."""
    token = _changed.set(replace(current(), **seconds))
    try:
        yield
    finally:
        _changed.reset(token)
