"""Locks on a whole task, across processes and hosts.

The database holds them for a connection, so they end with their process: one that dies is taken
over at once, with no lease to wait out and no clocks to agree on. On Postgres a process
that stalls loses them too: the server ends a lock's connection unless a thread keeps it busy.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from threading import Event, Thread
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from monitor.errors import StoreError
from monitor.store.db import deadlines, engines
from monitor.text.hashing import digest_of

_confirmations: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("turns", default=())


@contextmanager
def turn(engine: sa.Engine, task: str) -> Iterator[bool]:
    """Take the task's lock without waiting, and yield whether that succeeded."""
    if engine.dialect.name == "sqlite":
        with _lock_file(engine, task) as file:
            yield _try_file_lock(file, "IMMEDIATE")
    else:
        with _lock_connection(engine) as (holder, confirm):
            token = _confirmations.set((*_confirmations.get(), confirm))
            try:
                yield _try_advisory_lock(holder, task)
            finally:
                _confirmations.reset(token)


def confirm_turns() -> None:
    """Raise if this thread has lost a turn, so that it stops before it repeats another's work."""
    for confirm in _confirmations.get():
        confirm()


@contextmanager
def attending(engine: sa.Engine, task: str) -> Iterator[None]:
    """Hold a shared lock, by which `is_attended` knows that a live process is at the task."""
    if engine.dialect.name == "sqlite":
        with _lock_file(engine, task, wait=deadlines.current().lock) as file:
            file.executescript("BEGIN; SELECT * FROM sqlite_master")  # a reader's lock
            yield
    else:
        with _lock_connection(engine) as (holder, _):
            holder.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(_key(holder, task))))
            yield


def is_attended(tx: sa.Connection, task: str) -> bool:
    if tx.dialect.name == "sqlite":
        try:
            with _lock_file(tx.engine, task) as file:
                return not _try_file_lock(file, "EXCLUSIVE")
        except sqlite3.OperationalError:  # another user's file, or a full disk: no telling
            return True
    with tx.begin_nested() as trial:
        is_free = _try_advisory_lock(tx, task)
        trial.rollback()  # gives the lock back
    return not is_free


def _lock_file(engine: sa.Engine, task: str, wait: float = 0) -> closing[sqlite3.Connection]:
    """Open the task's own lock file, as a lock on the store would stop every other writer."""
    file = f"{Path(str(engine.url.database)).resolve()}-{quote(task, safe='')}"
    return closing(sqlite3.connect(file, timeout=wait, isolation_level=None))


def _try_file_lock(file: sqlite3.Connection, lock: str) -> bool:
    try:
        file.execute(f"BEGIN {lock}")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


@contextmanager
def _lock_connection(engine: sa.Engine) -> Iterator[tuple[sa.Connection, Callable[[], None]]]:
    """Yield an open transaction that is kept alive, and a function that raises if it has ended."""
    stall, connection = deadlines.current().stall, engines.connect(engine)
    driver: Any = connection.connection.driver_connection  # threads may share this one
    alive_at, over = time.monotonic(), Event()

    def ping() -> None:
        nonlocal alive_at
        sent_at = time.monotonic()
        try:
            with deadlines.changed(answer=stall):
                driver.execute("SELECT 1")
        except engine.dialect.loaded_dbapi.Error:
            raise StoreError(
                f"cannot use the database {engines.describe(engine.url)}: this process stalled "
                "or was cut off, and lost its turn; the next one goes on from here"
            ) from None
        alive_at = sent_at

    def confirm() -> None:
        if time.monotonic() - alive_at > stall / 2:
            ping()

    def keep_alive() -> None:
        with suppress(StoreError):
            while not over.wait(stall / 4):
                ping()

    thread = Thread(target=keep_alive, name="lock", daemon=True)
    thread.start()
    try:
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{stall:f}s'")
        yield connection, confirm
    finally:
        over.set()
        thread.join()
        with suppress(sa.exc.DBAPIError):  # if the server went away, so did the lock
            connection.close()


def _try_advisory_lock(connection: sa.Connection, task: str) -> bool:
    lock = sa.func.pg_try_advisory_xact_lock(_key(connection, task))
    return bool(connection.scalar(sa.select(lock)))


def _key(connection: sa.Connection, task: str) -> int:
    return int(digest_of(connection.scalar(sa.select(sa.func.current_schema())), task, size=7), 16)
