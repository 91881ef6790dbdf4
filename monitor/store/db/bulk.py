"""Ways to write and find many rows that are quick, and alike on both databases."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from monitor.store.db.columns import to_json

T = TypeVar("T")

_FEW = 10  # rows; COPY takes longer to set up than to insert these one by one
# Several times as quick as Postgres's default, while other writers wait. Not every server has it.
_PREFER_LZ4 = (
    "SELECT set_config(name, 'lz4', true) FROM pg_settings "
    "WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY(enumvals)"
)


def insert(tx: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if tx.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(
    tx: sa.Connection, table: sa.Table, row: Mapping[str, Any], **parameters: object
) -> None:
    """Insert the row, or replace the one with its primary key."""
    keys = table.primary_key.columns.keys()
    rest = {name: value for name, value in row.items() if name not in keys}
    statement = insert(tx, table).values(row)
    tx.execute(statement.on_conflict_do_update(index_elements=keys, set_=rest), parameters)


def insert_new(
    tx: sa.Connection,
    table: sa.Table,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    *,
    likely_new: bool = False,
) -> int:
    """Insert rows of driver-ready values the fastest way there is, and count the new ones.

    On Postgres `likely_new` halves the time, unless a row is known after all.
    """
    if not rows:
        return 0
    names = _listed(columns)
    into = f"INSERT INTO {table.name} ({names})"
    if tx.dialect.name == "sqlite" or len(rows) < _FEW:
        statement = f"{into} {_values(tx, table, columns)} ON CONFLICT DO NOTHING"
        return tx.exec_driver_sql(statement, list(rows)).rowcount
    if likely_new:
        with suppress(tx.dialect.loaded_dbapi.IntegrityError), tx.begin_nested():
            stream_into(tx, table, columns, rows)
            return len(rows)
    # COPY cannot skip a duplicate, so it goes through a table of its own.
    tx.exec_driver_sql(f"CREATE TEMP TABLE staged AS SELECT {names} FROM {table.name} LIMIT 0")
    _copy(tx, "staged", [table.c[name] for name in columns], rows)
    added = tx.exec_driver_sql(f"{into} SELECT * FROM staged ON CONFLICT DO NOTHING").rowcount
    tx.exec_driver_sql("DROP TABLE staged")
    return added


def update_all(
    tx: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Sequence[Any], *, keys: int
) -> None:
    """Update rows from driver-ready values, of which the first `keys` find the row."""
    each = [f'"{name}" = {_placeholder(tx, table.c[name])}' for name in columns]
    statement = (
        f"UPDATE {table.name} SET {', '.join(each[keys:])} WHERE {' AND '.join(each[:keys])}"
    )
    if rows:
        tx.exec_driver_sql(statement, [row[keys:] + row[:keys] for row in rows])


def stream_into(
    tx: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]
) -> None:
    """Insert rows of driver-ready values, none of which may be there yet."""
    if tx.dialect.name == "sqlite":
        statement = f"INSERT INTO {table.name} ({_listed(columns)}) {_values(tx, table, columns)}"
        driver: Any = tx.connection.driver_connection
        driver.executemany(statement, rows)
    else:
        _copy(tx, table.name, [table.c[name] for name in columns], rows)


def _copy(
    tx: sa.Connection, into: str, columns: Sequence[sa.Column[Any]], rows: Iterable[tuple[Any, ...]]
) -> None:
    """Send rows in binary form: as text, JSON is escaped here and unescaped by the server."""
    statement = f"COPY {into} ({_listed([each.name for each in columns])}) FROM STDIN BINARY"
    driver: Any = tx.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types([each.type.compile(tx.dialect).lower() for each in columns])
        for row in rows:
            copy.write_row(row)


def as_text(tx: sa.Connection, utf8: bytes) -> bytes | str:
    """Make a driver-ready text. SQLite is spared decoding it, only to encode it again."""
    return utf8 if tx.dialect.name == "sqlite" else utf8.decode()


def compress_quickly(tx: sa.Connection) -> None:
    """Prepare a transaction that writes many long values."""
    if tx.dialect.name != "sqlite":
        tx.exec_driver_sql(_PREFER_LZ4)


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _values(tx: sa.Connection, table: sa.Table, columns: Sequence[str]) -> str:
    return f"VALUES ({', '.join(_placeholder(tx, table.c[name]) for name in columns)})"


def _placeholder(tx: sa.Connection, column: sa.Column[Any]) -> str:
    if tx.dialect.name != "sqlite":
        return "%s"
    return "CAST(? AS TEXT)" if isinstance(column.type, sa.Text) else "?"  # see `as_text`


def rows_among(
    tx: sa.Connection, query: sa.Select[Any], column: sa.ColumnElement[str], keys: Sequence[str]
) -> Iterator[sa.Row[Any]]:
    """Run a query for the rows that have one of many keys."""
    if tx.dialect.name == "sqlite":
        for part in chunks(keys):
            yield from tx.execute(query.where(column.in_(part)))
    elif keys:  # as one parameter, since sending one takes longer than finding a row
        listed = sa.func.json_array_elements_text(sa.cast(sa.literal(to_json(keys)), sa.JSON))
        array = sa.func.array(sa.select(listed).scalar_subquery())
        yield from tx.execute(query.where(column == sa.any_(array)))


def last_id(tx: sa.Connection, table: sa.Table) -> int:
    """Return the highest id. Writers take turns, so any above it later are this writer's."""
    return tx.scalar(sa.select(sa.func.max(table.c.id))) or 0


def chunks(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Split into pieces that are small enough for an IN list."""
    return (items[at : at + size] for at in range(0, len(items), size))
