"""Copies a whole store that may be in use: into a file, or into another database."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from monitor.errors import InputError, StoreError
from monitor.store import Store
from monitor.store.db import engines
from monitor.store.db.bulk import stream_into
from monitor.store.db.schema import metadata
from monitor.store.db.upgrade import copy_sqlite

_FETCHED_AT_ONCE = 200  # few, as a frozen baseline can be megabytes
_WRITTEN_AT_ONCE = 10_000  # one endless COPY would look like a writer that has stalled


def file_of(location: str) -> Path | None:
    """Return the file of a SQLite store, or `None` for Postgres."""
    url = engines.parse_url(location)
    return Path(str(url.database)) if url.drivername == "sqlite" else None


def backup(store: Store, target: Path, *, overwrite: bool = False) -> None:
    """Write a SQLite store. It has its name only once it is whole and on the disk."""
    source = file_of(store.location)
    try:
        _check_target(source, target, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            whole = Path(folder, target.name)
            if source:
                copy_sqlite(source, whole)
            else:
                whole.touch(0o600)
                copy(store, str(whole))
            with whole.open("rb+") as file:
                os.fsync(file.fileno())
            _check_target(source, target, overwrite)  # that may have taken hours
            whole.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}; name another file") from None


def _check_target(source: Path | None, target: Path, overwrite: bool) -> None:
    if source and target.exists() and target.samefile(source):
        raise InputError(f"{target} is the store itself; name another file")
    if target.is_dir():
        raise InputError(f"{target} is a folder; name a file in it")
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists already; name another file, or add --force")
    if Path(f"{target}-wal").exists():  # SQLite would apply that log to the new file
        raise InputError(f"{target} is in use, as {target.name}-wal shows; name another file")


def copy(store: Store, location: str) -> dict[str, int]:
    """Fill an empty database from one snapshot, wholly or not at all. Counts each table's rows."""
    _look_before_migrating(location)
    with Store(location) as target, target.write() as into, closing(_snapshot(store)) as tables:
        _require_empty(into)
        counts = {}
        for table, count, rows in tables:
            _fill(into, table, rows)
            counts[table.name] = count
            if (arrived := _count(into, table)) != count:
                raise StoreError(
                    f"{arrived:,} of the {count:,} rows of {table.name} reached {target.location}, "
                    "so nothing was copied; check both databases"
                )
        return counts


def _look_before_migrating(location: str) -> None:
    engine = engines.create_engine(engines.parse_url(location))
    try:
        with engines.plain_errors(engine), engine.connect() as connection:
            _require_empty(connection)
    finally:
        engine.dispose()


def _require_empty(tx: sa.Connection) -> None:
    for name in metadata.tables.keys() & sa.inspect(tx).get_table_names():
        if tx.scalar(sa.select(sa.literal(1)).select_from(sa.table(name)).limit(1)):
            raise InputError(
                f"{engines.describe(tx.engine.url)} is not empty and was left untouched; "
                "name a new file, or an empty database"
            )


def _snapshot(store: Store) -> Generator[tuple[sa.Table, int, Iterator[Any]], None, None]:
    """Yield the tables, parents first. Being a generator, its errors name the source database."""
    with store.read() as tx:
        if tx.dialect.name == "postgresql":
            tx.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        for table in metadata.sorted_tables:
            yield table, _count(tx, table), _rows(tx, table)


def _rows(tx: sa.Connection, table: sa.Table) -> Iterator[tuple[Any, ...]]:
    untyped = sa.select(sa.table(table.name, *map(sa.column, table.columns.keys())))
    with engines.plain_errors(tx.engine):
        yield from map(tuple, tx.execute(untyped.execution_options(yield_per=_FETCHED_AT_ONCE)))


def _count(tx: sa.Connection, table: sa.Table) -> int:
    return tx.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


def _fill(tx: sa.Connection, table: sa.Table, rows: Iterable[tuple[Any, ...]]) -> None:
    for first in (rest := iter(rows)):
        part = chain([first], islice(rest, _WRITTEN_AT_ONCE))
        stream_into(tx, table, table.columns.keys(), part)
    if tx.dialect.name == "sqlite":
        return
    if (counted := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, counted.name)
        tx.execute(sa.select(sa.func.setval(sequence, sa.func.max(counted))))
    tx.exec_driver_sql(f"ANALYZE {table.name}")
