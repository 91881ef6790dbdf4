"""Postgres: connections that never wait for ever, and the writers' lock.

Nothing here outlives a transaction, so a pooler such as PgBouncer may stand in between.
"""

import math
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import psycopg
import sqlalchemy as sa

from monitor.store.db import deadlines

_POLL_SECONDS = 0.1
# One lock a schema. In `public` it is the one that earlier releases take.
_WRITERS_KEY = (
    f"CASE current_schema() WHEN 'public' THEN {int.from_bytes(b'driftlin')} "
    "ELSE hashtextextended(current_schema(), 0) END"
)
# The server's own time-out ends a writer that stalls between statements, but not within a COPY.
_END_STALLED_WRITER = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
    "WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND datname = current_database() "
    f"AND ((classid::bigint << 32) | objid::bigint) = {_WRITERS_KEY} "
    "AND wait_event_type = 'Client' AND state_change < now() - make_interval(secs => :stall)"
)


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. One that is suspended fires no time-out, nor does TCP."""

    def wait(self, gen: Any, *_: Any, **__: Any) -> Any:
        return super().wait(self._until_silent(gen), _POLL_SECONDS)

    def _until_silent(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Relay one of psycopg's exchanges, to which it sends 0 after each idle poll."""
        limit, silence = deadlines.current().answer, 0.0
        try:
            wanted = next(exchange)
            while silence < limit:
                ready = yield wanted
                silence = 0 if ready else silence + _POLL_SECONDS
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value
        self.close()
        raise psycopg.OperationalError(f"it did not answer in {limit:g} s")


def create_engine(url: sa.URL) -> sa.Engine:
    url = url.set(query={"application_name": "driftline", **url.query})
    # No limit to the pool: the threads are one already, and waiting for it could deadlock.
    engine = sa.create_engine(
        url, pool_pre_ping=True, max_overflow=-1, client_encoding="utf8", hide_parameters=True
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, given: dict[str, Any]) -> _Connection:
        options: dict[str, Any] = {"connect_timeout": math.ceil(deadlines.current().reach)}
        if "," in given.get("host", ""):
            options["target_session_attrs"] = "read-write"  # pass over a standby
        options |= given | {"prepare_threshold": None}
        return _Connection.connect(*arguments, **options)

    return engine


def take_writers_lock(connection: sa.Connection) -> None:
    """Begin a transaction that holds the lock, ending a writer that has stalled with it."""
    limits = deadlines.current()
    give_up_at = time.monotonic() + limits.lock
    while True:
        try:
            connection.exec_driver_sql(
                f"SET LOCAL lock_timeout = '{min(limits.lock, limits.stall) / 4:f}s'; "
                f"SELECT pg_advisory_xact_lock({_WRITERS_KEY}); "
                f"SET LOCAL lock_timeout = '{limits.lock:f}s'; "
                f"SET LOCAL idle_in_transaction_session_timeout = '{limits.stall:f}s'"
            )
            return
        except sa.exc.OperationalError as error:
            is_held = isinstance(error.orig, psycopg.errors.LockNotAvailable)
            if not is_held or time.monotonic() > give_up_at:
                raise
        connection.rollback()
        with suppress(sa.exc.ProgrammingError):  # the writer is another role's
            connection.execute(_END_STALLED_WRITER, {"stall": limits.stall})
        connection.rollback()
