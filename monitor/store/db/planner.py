"""Keeps Postgres's statistics fit for the audits, where autovacuum has not got to them yet."""

import sqlalchemy as sa

from monitor.store.db.schema import events, streams

_SMALL_BYTES = 2**20  # up to here, any plan is quick
_HAS_DOUBLED = sa.text(
    "SELECT pg_relation_size(oid) > "
    "greatest(:small, 2 * current_setting('block_size')::bigint * relpages) "
    "FROM pg_class WHERE oid = to_regclass(:name)"
)


def catch_up(tx: sa.Connection) -> None:
    """Analyse the tables that have doubled, or finding a stream's events would scan them all."""
    if tx.dialect.name == "sqlite":
        return
    for table in (events, streams):
        if tx.scalar(_HAS_DOUBLED, {"name": table.name, "small": _SMALL_BYTES}):
            # A role that does not own the table gets a warning from this, and no error.
            tx.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {table.name}")
