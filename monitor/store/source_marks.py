"""How far each file of the configured sources has been read."""

from collections.abc import Collection

import msgspec
import sqlalchemy as sa

from monitor.records import Value
from monitor.store.bulk import chunks, insert
from monitor.store.columns import to_json
from monitor.store.schema import source_marks


class Place(Value, frozen=True):
    """Where a growing file can be continued."""

    format: str
    offset: int
    lines: int
    fingerprint: str  # of what lies before


class Mark(Value, frozen=True):
    signature: tuple[int, ...]  # the file's size and times
    place: Place | None = None
    problem: str | None = None


_decode = msgspec.json.Decoder(Mark).decode


def load(tx: sa.Connection, keys: Collection[str]) -> dict[str, Mark]:
    return {
        key: _decode(body)
        for part in chunks(list(keys))
        for key, body in tx.execute(sa.select(source_marks).where(source_marks.c.key.in_(part)))
    }


def save(tx: sa.Connection, key: str, mark: Mark) -> None:
    statement = insert(tx, source_marks).values(key=key, body=to_json(mark))
    tx.execute(
        statement.on_conflict_do_update(index_elements=["key"], set_={"body": to_json(mark)})
    )
