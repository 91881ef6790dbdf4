"""Locks on a whole task, across processes and hosts.

The database holds them for a connection, so they end with their process: one that dies is taken
over at once, with no lease to wait out and no clocks to agree on.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from monitor.store.db.engines import LOCK_WAIT_SECONDS
from monitor.text.hashing import digest_of


@contextmanager
def turn(engine: sa.Engine, task: str) -> Iterator[bool]:
    """Take the task's lock without waiting, and yield whether that succeeded."""
    if engine.dialect.name == "sqlite":
        with _lock_file(engine, task) as file:
            yield _try_file_lock(file, "IMMEDIATE")
    else:
        with _lock_connection(engine) as holder:
            yield _try_advisory_lock(holder, task)


@contextmanager
def attending(engine: sa.Engine, task: str) -> Iterator[None]:
    """Hold a shared lock, by which `is_attended` knows that a live process is at the task."""
    if engine.dialect.name == "sqlite":
        with _lock_file(engine, task, wait=LOCK_WAIT_SECONDS) as file:
            file.executescript("BEGIN; SELECT * FROM sqlite_master")  # a reader's lock
            yield
    else:
        with _lock_connection(engine) as holder:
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
    file = f"{Path(str(engine.url.database)).resolve()}-{task}"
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
def _lock_connection(engine: sa.Engine) -> Iterator[sa.Connection]:
    connection = engine.connect()
    try:
        # Lets the server notice within two minutes that a host has vanished.
        connection.exec_driver_sql(
            "SET LOCAL tcp_keepalives_idle = 60; SET LOCAL tcp_keepalives_interval = 10; "
            "SET LOCAL tcp_keepalives_count = 6; SET LOCAL idle_in_transaction_session_timeout = 0"
        )
        yield connection
    finally:
        with suppress(sa.exc.DBAPIError):  # if the server went away, so did the lock
            connection.close()


def _try_advisory_lock(connection: sa.Connection, task: str) -> bool:
    lock = sa.func.pg_try_advisory_xact_lock(_key(connection, task))
    return bool(connection.scalar(sa.select(lock)))


def _key(connection: sa.Connection, task: str) -> int:
    return int(digest_of(connection.scalar(sa.select(sa.func.current_schema())), task, size=7), 16)
