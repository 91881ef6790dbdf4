"""Connections to SQLite and Postgres that behave alike, and their failures in plain words."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from monitor.errors import ConfigError, StoreError
from monitor.store.db import deadlines

LEAST_SQLITE = (3, 35)  # for RETURNING
_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^@]*@)?)([^@/?]*,[^@/?]*)([/?][^@]*)?")
_BUSY = "another process has been writing for too long; try again"
_FORMS = "use a file's path, sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
_CURES = {
    "not a database": "it is not a driftline database and was left untouched; name another file",
    "unable to open": "check that its folder exists and can be written to",
    "readonly": "check the permissions of the file and its folder",
    "locked": _BUSY,
    "lock timeout": _BUSY,
    "idle-in-transaction": "this process stalled and lost its turn to write; run it again",
    "did not answer": "check the server, and the network to it",
    "full": "free some disk space and run this again",
    "space left": "free some disk space and run this again",
    "disk i/o": "check the disk and its free space, and run this again",
    "malformed": "restore it from a backup",
    "password": "check the user and password in the database URL",
    "does not exist": "create it, or correct the database URL",
    "database system is": "run this again when the server is up",
    "connect": "check that the server is running and that the database URL is right",
}


def parse_url(location: str) -> sa.URL:
    """Read a database URL, or the path of a SQLite file."""
    if "://" not in location:
        if not location or re.search(r"(?i)password=|^(postgres\w*|sqlite):", location):
            raise ConfigError(f"the database URL cannot be read; {_FORMS}")
        return sa.URL.create("sqlite", database=str(Path(location).expanduser()))
    try:
        url = _make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(f"the database URL cannot be read; {_FORMS}") from None
    if "@" in (url.host or "") + (url.database or "") and url.password is not None:
        raise ConfigError("the database URL cannot be read; write @ in a password as %40")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise ConfigError(f"{url.get_backend_name()} databases are not supported; {_FORMS}")
    if url.database in (None, "", ":memory:"):
        raise ConfigError(f"a SQLite store needs a file; {_FORMS}")
    return url.set(drivername="sqlite")


def _make_url(text: str) -> sa.URL:
    """Also read libpq's `HOST:PORT,HOST:PORT`, which SQLAlchemy takes only as a query."""
    if not (found := _SEVERAL_HOSTS.fullmatch(text)):
        return sa.make_url(text)
    start, servers, rest = found.groups("")
    each = [urlsplit(f"//{server}") for server in servers.split(",")]
    query = {
        "host": ",".join(server.hostname or "" for server in each),
        "port": ",".join(str(server.port or 5432) for server in each),
    }
    return sa.make_url(start + rest).update_query_dict(query)


def describe(url: sa.URL) -> str:
    """Say where the store is, without any secret."""
    if url.drivername == "sqlite":
        return str(url.database)
    where = {key: url.query[key] for key in ("host", "port") if key in url.query}
    text = url.set(drivername="postgresql", query=where).render_as_string(hide_password=True)
    return text.replace("%2C", ",")


def create_engine(url: sa.URL) -> sa.Engine:
    if url.drivername == "sqlite":
        if sqlite3.sqlite_version_info < LEAST_SQLITE:
            least = ".".join(map(str, LEAST_SQLITE))
            raise ConfigError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and driftline needs {least}; "
                "use a newer Python, or Postgres"
            )
        engine = sa.create_engine(
            url, connect_args={"timeout": deadlines.DEFAULT.lock}, max_overflow=-1
        )
        sa.event.listen(engine, "connect", _set_up_sqlite)
        return engine
    try:
        from monitor.store.db import postgres
    except ImportError:
        raise ConfigError("Postgres needs a package: pip install 'driftline[postgres]'") from None
    try:
        return postgres.create_engine(url)
    except sa.exc.ArgumentError:
        raise ConfigError(f"the hosts in the database URL cannot be read; {_FORMS}") from None


def connect(engine: sa.Engine) -> sa.Connection:
    """Take a connection from the pool, which first checks that it is alive."""
    with deadlines.changed(answer=deadlines.current().reach):
        return engine.connect()


def _set_up_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # `begin` opens transactions, so that DDL is inside them too
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA page_size = 16384")  # for a new file; a run is about 500 bytes
    connection.execute("PRAGMA cache_size = -8192")  # more would only double the system's own


def begin(connection: sa.Connection, *, write: bool, durable: bool = True) -> None:
    """Start a transaction. Writers take turns, so what one has read stays true until it commits.

    On SQLite this also avoids the instant failure of a reader that later tries to write.
    """
    if connection.dialect.name != "sqlite":
        if write:
            from monitor.store.db import postgres  # its driver is an extra

            postgres.take_writers_lock(connection)
            if not durable:
                connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
    elif write:
        connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        execute_when_unlocked(connection, "BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("BEGIN")


def execute_when_unlocked(connection: sa.Connection, statement: str) -> None:
    """Poll for SQLite's lock. Its own wait is deaf to Ctrl-C, and soon looks so seldom that it
    misses the gaps between another writer's transactions."""
    driver: Any = connection.connection.dbapi_connection
    deadline = time.monotonic() + deadlines.current().lock
    driver.execute("PRAGMA busy_timeout = 0")
    try:
        while True:
            try:
                connection.exec_driver_sql(statement)
                return
            except sa.exc.OperationalError as error:
                if "locked" not in str(error.orig) or time.monotonic() > deadline:
                    raise
            time.sleep(0.005)
    finally:
        if not connection.invalidated:
            driver.execute(f"PRAGMA busy_timeout = {deadlines.DEFAULT.lock * 1000:.0f}")


@contextmanager
def plain_errors(engine: sa.Engine) -> Iterator[None]:
    """Turn a driver's error into a `StoreError` of one line."""
    try:
        yield
    except (sa.exc.DBAPIError, engine.dialect.loaded_dbapi.Error) as error:
        lines = str(getattr(error, "orig", error)).strip().splitlines()
        cause = " ".join(lines[0].split()) if lines else type(error).__name__
        cause = cause.rpartition("failed: ")[2] if cause.startswith("connection") else cause
        cure = next((f"; {text}" for sign, text in _CURES.items() if sign in cause.lower()), "")
        raise StoreError(f"cannot use the database {describe(engine.url)}: {cause}{cure}") from None
