"""How far each file of the configured sources has been read, and any file with which settings."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.config.settings import ReadingConfig
from monitor.model.records import Value
from monitor.store.db.bulk import chunks, upsert
from monitor.store.db.columns import to_json
from monitor.store.db.schema import source_marks
from monitor.text.hashing import digest_of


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


def load(tx: sa.Connection, keys: Collection[str]) -> dict[str, Mark]:
    return {key: msgspec.json.decode(body, type=Mark) for key, body in _bodies(tx, keys)}


def save(tx: sa.Connection, key: str, mark: Mark) -> None:
    upsert(tx, source_marks, {"key": key, "body": to_json(mark)})


def settings_of(tx: sa.Connection, paths: Iterable[str]) -> dict[str, ReadingConfig]:
    """Those with which each was last read, if it has been."""
    by_key = {_settings_key(path): path for path in paths}
    found = _bodies(tx, by_key)
    return {by_key[key]: msgspec.json.decode(body, type=ReadingConfig) for key, body in found}


def save_settings(tx: sa.Connection, path: str, settings: ReadingConfig) -> None:
    upsert(tx, source_marks, {"key": _settings_key(path), "body": to_json(settings)})


def _settings_key(path: str) -> str:
    return digest_of("settings", ascii(path))


def _bodies(tx: sa.Connection, keys: Collection[str]) -> Iterator[Any]:
    for part in chunks(list(keys)):
        yield from tx.execute(sa.select(source_marks).where(source_marks.c.key.in_(part)))
