"""How far each log has been read and with which settings, and the state of each source."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.config.settings import ReadingConfig
from monitor.model.records import Value
from monitor.store.db.bulk import chunks, stream_into
from monitor.store.db.columns import to_json
from monitor.store.db.schema import source_marks
from monitor.text.hashing import digest_of

_STATES, _JOBS = "sources", "jobs"  # keys


class Place(Value, frozen=True):
    """Where a growing file can be continued."""

    format: str
    offset: int
    lines: int
    fingerprint: str  # of what lies before


class Bookmark(Value, frozen=True):
    """Where a pull from a platform stands. `monitor.sources.paging` moves it."""

    since: datetime  # how far back the first sweep went
    start: datetime  # of the window in hand
    began: datetime  # when the latest sweep did
    is_first: bool = True
    is_sweeping: bool = True
    days: int = 7  # the width of the next window
    end: datetime | None = None  # of a window that has more pages
    token: str | None = None  # the platform's own cursor
    last_seen: str | None = None  # the id of the span that the token points at
    rows: int = 0  # fetched in the latest sweep
    unfinished: datetime | None = None  # the earliest start of those that had no end
    not_before: datetime | None = None
    failures: int = 0  # in a row
    problem: str | None = None


Cursor = Place | Bookmark


class Mark(Value, frozen=True):
    signature: tuple[int, ...]  # the file's size and times
    place: Place | None = None
    problem: str | None = None
    skipped: str | None = None  # why a side file was
    bookmark: Bookmark | None = None


class Host(Value, frozen=True):
    """A machine and its config, as last seen."""

    machine: str
    config_file: str
    seen_at: datetime


class HostJobs(Host, frozen=True):
    jobs: frozenset[str]  # those that only some configs have


class SourceState(Host, frozen=True):
    """How a source was when a host last looked at it."""

    problem: str | None = None
    is_behind: bool = False  # it holds more than there was time to read
    outages: int = 0  # readings in a row that met an error which may pass
    agents: frozenset[str] = frozenset()  # those that it has named


def load(tx: sa.Connection, keys: Collection[str]) -> dict[str, Mark]:
    return {key: msgspec.json.decode(body, type=Mark) for key, body in _bodies(tx, keys)}


def save(tx: sa.Connection, key: str, mark: Mark) -> None:
    save_all(tx, {key: mark})


def save_all(tx: sa.Connection, marks: Mapping[str, object]) -> None:
    for part in chunks(list(marks)):
        tx.execute(sa.delete(source_marks).where(source_marks.c.key.in_(part)))
        stream_into(tx, source_marks, ("key", "body"), ((key, to_json(marks[key])) for key in part))


def settings_of(tx: sa.Connection, paths: Iterable[str]) -> dict[str, ReadingConfig]:
    """Load the settings with which each path was last read, if it has been."""
    by_key = {_settings_key(path): path for path in paths}
    found = _bodies(tx, by_key)
    return {by_key[key]: msgspec.json.decode(body, type=ReadingConfig) for key, body in found}


def save_settings(tx: sa.Connection, by_path: Mapping[str, ReadingConfig]) -> None:
    save_all(tx, {_settings_key(path): settings for path, settings in by_path.items()})


def states(tx: sa.Connection) -> dict[str, SourceState]:
    """Load the states of every host's sources."""
    body = next((body for _, body in _bodies(tx, [_STATES])), "{}")
    return msgspec.json.decode(body, type=dict[str, SourceState])


def save_states(tx: sa.Connection, by_key: Mapping[str, SourceState]) -> None:
    save_all(tx, {_STATES: by_key})


def jobs_of_hosts(tx: sa.Connection) -> set[HostJobs]:
    body = next((body for _, body in _bodies(tx, [_JOBS])), "[]")
    return msgspec.json.decode(body, type=set[HostJobs])


def save_jobs_of_hosts(tx: sa.Connection, hosts: set[HostJobs]) -> None:
    save_all(tx, {_JOBS: hosts})


def awaited_agents(tx: sa.Connection) -> set[str]:
    """Find the agents whose runs may only not have arrived: a source fails, or is behind."""
    stuck = (state for state in states(tx).values() if state.problem or state.is_behind)
    return {agent for state in stuck for agent in state.agents}


def _settings_key(path: str) -> str:
    return digest_of("settings", ascii(path))


def _bodies(tx: sa.Connection, keys: Collection[str]) -> Iterator[Any]:
    for part in chunks(list(keys)):
        yield from tx.execute(sa.select(source_marks).where(source_marks.c.key.in_(part)))
