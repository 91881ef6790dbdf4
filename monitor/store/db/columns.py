"""How times, ids and values are spelled in columns."""

from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.text.times import EPOCH, TICK


def to_micros(time: datetime) -> int:
    return (time - EPOCH) // TICK


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


class Time(sa.TypeDecorator[datetime]):
    """Microseconds since 1970 in UTC: SQLite has no time type, and would drop a zone."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else to_micros(value)

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else EPOCH + value * TICK


# SQLite counts up only a key that is declared INTEGER, which there has 64 bits.
BigId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def in_micros(column: sa.ColumnElement[Any]) -> sa.ColumnElement[int]:
    """A time column as it is stored, for bulk work that needs no `datetime`."""
    return sa.type_coerce(column, sa.BigInteger)


def by_bytes(tx: sa.Connection, column: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    """A text column that sorts alike on both databases; Postgres would follow its locale."""
    return column.collate("C") if tx.dialect.name == "postgresql" else column
