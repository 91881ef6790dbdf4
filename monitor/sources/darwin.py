"""Reads a darwin-agents database, and never writes to it."""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from monitor.config.reading import ReadOptions
from monitor.config.settings import ReadingConfig, SourceConfig
from monitor.errors import DriftlineError, InputError, StoreError
from monitor.model.records import MAX_REJECTED_TEXT, Experiment, PromptVersion, Record, Rejected
from monitor.model.versions import Activation
from monitor.readers.parsing import parse_record
from monitor.sources.protocol import Diagnosis, Found, Part, Request, UnreachableError
from monitor.store.db import engines
from monitor.text.hashing import digest_of
from monitor.text.times import TICK

SQLITE_MARK = b"SQLite format 3\0"

_IN_WAL_MODE = b"\2"  # the 19th byte
_METRICS = {
    "quality_score": "qualityScore",
    "duration_ms": "durationMs",
    "source_count": "sourceCount",
    "output_length": "outputLength",
    "error_count": "errorCount",
}
_RUNS = (
    *("id", "agent_name", "prompt_version", "task", "task_type"),
    *("started_at", "completed_at", "success", "trajectory", *_METRICS),
)
_VERSIONS = (
    *("agent_name", "version", "prompt_text", "created_at"),
    *("parent_version", "change_reason", "active"),
)
_PASSWORD = re.compile(r":[^/@]*(?=@)|password=[^&]*")


class Darwin:
    """A database named by its URL: a source, and its one log."""

    name = "the database"  # its URL may hold a password
    time: datetime | None = None
    is_repeatable, is_side, is_local = True, False, False

    def __init__(self, config: SourceConfig) -> None:
        self.location, self.address = config.path, _PASSWORD.sub("", config.path)
        self.settings: ReadingConfig = config

    def find(self) -> Found:
        return Found([self])

    def probe(self, options: ReadOptions) -> Diagnosis:
        next(read(self.location, options.zone), None)
        return "ok", "a darwin-agents database"

    def signature(self) -> tuple[int, ...]:
        figures: list[int] = []
        with suppress(DriftlineError), _snapshot(self.location) as connection:
            if connection.dialect.name == "postgresql":
                # `xmin` is the transaction that last wrote a row. A view has none, and so fails.
                database = _Database(connection, "", UTC)
                for name, columns in database.columns.items():
                    table = database.prefix + name
                    figures.append(int(digest_of(sorted(columns), size=4), 16))
                    query = f"SELECT count(*), sum(xmin::text::bigint), max(tableoid) FROM {table}"
                    figures += (int(each or 0) for each in connection.exec_driver_sql(query).one())
            return tuple(figures)
        return ()

    def read(self, request: Request) -> Iterator[Part]:
        yield Part("darwin", self._records(request.options.zone, request.activations()))

    def _records(
        self, zone: tzinfo, activated: Mapping[str, Activation]
    ) -> Iterator[Record | Rejected]:
        try:
            yield from read(self.location, zone, activated)
        except StoreError as error:  # of another program's database, not of our store
            raise UnreachableError(str(error)) from None


def read(
    location: str, zone: tzinfo = UTC, activated: Mapping[str, Activation] | None = None
) -> Iterator[Record | Rejected]:
    """Prompt versions, runs, and then which version of each agent is active.

    darwin does not record when a version became active. That is taken to be just after the last
    sign of any other, so an unchanged database always gives the same time. `activated`, each
    agent's newest known activation, also dates a switch that no run has followed yet.
    """
    with _snapshot(location) as connection:
        source = engines.describe(connection.engine.url)
        yield from _Database(connection, source, zone).records(activated or {})


@contextmanager
def _snapshot(location: str) -> Iterator[sa.Connection]:
    url = engines.parse_url(location)
    with ExitStack() as stack:
        engine = _read_only(url, stack)
        stack.callback(engine.dispose)
        with engines.plain_errors(engine), engine.connect() as connection:
            if url.drivername == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql(
                    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
                )
            yield connection


def _read_only(url: sa.URL, stack: ExitStack) -> sa.Engine:
    if url.drivername != "sqlite":
        return engines.create_engine(url)
    path = Path(str(url.database))
    head = b""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(19)
    if not head.startswith(SQLITE_MARK):
        raise InputError(f"{path} is not a SQLite file; name darwin's, usually .darwin/darwin.db")
    if head.endswith(_IN_WAL_MODE) and _lacks_its_index(path):
        folder = stack.enter_context(TemporaryDirectory())
        for each in filter(Path.exists, (path, Path(f"{path}-wal"))):
            shutil.copyfile(each, Path(folder, each.name))
        path = Path(folder, path.name)

    def connect() -> sqlite3.Connection:
        uri = f"{path.resolve().as_uri()}?mode=ro"
        connection = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        return connection

    return sa.create_engine(url, creator=connect)


def _lacks_its_index(path: Path) -> bool:
    """In WAL mode even a reader must make an index file, unless a writer has one open."""
    return not Path(f"{path}-shm").exists() and not os.access(path.parent, os.W_OK)


class _Database:
    def __init__(self, connection: sa.Connection, source: str, zone: tzinfo) -> None:
        self.connection = connection
        self.source = source
        self.zone = zone
        inspector = sa.inspect(connection)
        self.prefix = "darwin_" if inspector.has_table("darwin_experiments") else ""
        self.columns = {  # of the tables that are there
            table: {column["name"] for column in inspector.get_columns(self.prefix + table)}
            for table in ("experiments", "prompt_versions", "state")
            if inspector.has_table(self.prefix + table)
        }
        # The first and last sign of each version of each agent.
        self.seen: dict[str, dict[str, tuple[datetime, datetime]]] = {}

    def records(self, activated: Mapping[str, Activation]) -> Iterator[Record | Rejected]:
        if not {"agent_name", "started_at"} <= self.columns.get("experiments", set()):
            raise InputError(
                f"{self.source} is not a darwin-agents database: it has no table of its experiments"
            )
        active = {}
        for number, row in enumerate(self._rows("prompt_versions", _VERSIONS), 1):
            record = self._parsed("prompt_versions", number, row | {"type": "promptVersion"})
            if isinstance(record, PromptVersion):
                self._see(record.agent_name, record.version, record.created_at)
                if record.active:
                    active[record.agent_name] = record.version
                    record = replace(record, active=False)
            yield record
        for number, row in enumerate(self._rows("experiments", _RUNS), 1):
            metrics = {name: row.pop(key) for key, name in _METRICS.items() if key in row}
            record = self._parsed("experiments", number, row | {"metrics": metrics})
            if isinstance(record, Experiment):
                self._see(record.agent_name, record.prompt_version, record.started_at)
            yield record
        for agent, version in (active | self._active_versions()).items():
            if at := self._activated_at(agent, version, activated.get(agent)):
                row = {"agent_name": agent, "version": version, "created_at": at, "active": True}
                yield self._parsed("state", 1, row | {"type": "promptVersion"})

    def _rows(self, table: str, wanted: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        if columns := [name for name in wanted if name in self.columns.get(table, ())]:
            query = sa.table(self.prefix + table, *map(sa.column, columns)).select()
            rows = self.connection.execute(query.execution_options(yield_per=500)).mappings()
            yield from map(dict, rows)

    def _parsed(self, table: str, number: int, row: dict[str, Any]) -> Record | Rejected:
        try:
            return parse_record(
                row | {"trajectory": _json(row.get("trajectory"))}, timezone=self.zone
            )
        except InputError as error:
            cause = str(error)
        except (ValueError, RecursionError):
            cause = "trajectory: not valid JSON"
        text = json.dumps(row, default=str)[:MAX_REJECTED_TEXT]
        return Rejected(f"{self.source} ({self.prefix}{table})", number, cause, text)

    def _see(self, agent: str, version: str, at: datetime) -> None:
        versions = self.seen.setdefault(agent, {})
        earliest, latest = versions.get(version, (at, at))
        versions[version] = min(earliest, at), max(latest, at)

    def _active_versions(self) -> dict[str, str]:
        for row in list(self._rows("state", ("key", "value"))):
            if row.get("key") == "darwin_state":
                try:
                    stated = _json(row.get("value"))["activeVersions"].items()
                except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
                    break  # the versions' own flags still say
                return {agent: version for agent, version in stated if isinstance(version, str)}
        return {}

    def _activated_at(self, agent: str, version: str, known: Activation | None) -> datetime | None:
        if known is not None and known.version == version:
            return known.at
        times = [
            earliest if each == version else latest + TICK
            for each, (earliest, latest) in self.seen.get(agent, {}).items()
        ]
        return max([*times, known.at + TICK] if known else times, default=None)


def _json(value: Any) -> Any:
    """Text in SQLite; Postgres has parsed it already."""
    return json.loads(value or "null") if isinstance(value, str | bytes) else value
