"""Input that could not be read."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
import sqlalchemy as sa

from monitor.model.records import Rejected
from monitor.store.db.bulk import insert_new
from monitor.store.db.columns import to_json, to_micros
from monitor.store.db.schema import rejected
from monitor.text.hashing import digest_of


def add(tx: sa.Connection, lines: Sequence[Rejected], at: datetime | None) -> None:
    rows = [(digest_of(line), to_json(line), at and to_micros(at)) for line in lines]
    insert_new(tx, rejected, ("key", "body", "at"), rows)


def count(tx: sa.Connection) -> int:
    return tx.scalar(sa.select(sa.func.count()).select_from(rejected)) or 0


def newest(tx: sa.Connection, limit: int) -> list[Rejected]:
    query = sa.select(rejected.c.body).order_by(rejected.c.id.desc()).limit(limit)
    return [msgspec.json.decode(body, type=Rejected) for body in tx.scalars(query)]
