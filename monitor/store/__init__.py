"""The only place with SQL. It takes and returns values, never rows.

Each module holds the queries on one subject, as functions that take an open transaction. So a job
can record several things at once, or none of them.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

import sqlalchemy as sa

from monitor.config.settings import Config
from monitor.model.records import Counts, Record
from monitor.store.db import deadlines, engines, locks, upgrade, wal
from monitor.store.retention import wrong_clock

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Counts", "Store", "deadlines"]

Transaction = sa.Connection


class Store:
    """An open database. Threads may share one."""

    def __init__(self, location: str, config: Config | None = None) -> None:
        self._config = config or Config()
        self._engine = engines.create_engine(engines.parse_url(location))
        self._checkpointer = wal.Checkpointer(self._engine.url)
        self.location = engines.describe(self._engine.url)
        try:
            self.format_found = upgrade.upgrade(self._engine)
            with self.read() as tx:
                needs_repair = wrong_clock.is_horizon_ahead(tx, now := datetime.now(UTC))
            if needs_repair:
                with self.write() as tx:
                    wrong_clock.move_horizon_back(tx, self._config, now)
        except BaseException:
            self.close()
            raise

    def add(
        self,
        records: "Record | Mapping[str, Any] | Iterable[Record | Mapping[str, Any]] | DataFrame",
    ) -> Counts:
        """Store one native record, many, or a DataFrame's rows.

        If one is bad, `InputError` names it, and none is kept.
        """
        from monitor.intake import batches  # intake builds on the store

        return batches.write_records(self, records, self._config)

    def close(self) -> None:
        self._checkpointer.wait()
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self) -> AbstractContextManager[Transaction]:
        """For driftline's own jobs, like `write`."""
        return self._transaction(write=False)

    def write(self, *, durable: bool = True) -> AbstractContextManager[Transaction]:
        """Writers take turns, so keep it short. It commits unless the block raises.

        Unless `durable`, the commit does not wait for the disk: a power cut may undo it, as a
        whole, until a durable write has followed.
        """
        self._checkpointer.wait()
        return self._transaction(write=True, durable=durable)

    def start_checkpoint(self) -> None:
        """Let the disk catch up with a large write, while the caller prepares the next."""
        self._checkpointer.start()

    @contextmanager
    def turn(self, task: str) -> Iterator[bool]:
        """Whether this process is the one that does `task` now."""
        with engines.plain_errors(self._engine), locks.turn(self._engine, task) as is_ours:
            yield is_ours

    @contextmanager
    def attending(self, job: str) -> Iterator[None]:
        """Lets other processes tell a job that is running from one that was killed."""
        with engines.plain_errors(self._engine), locks.attending(self._engine, job):
            yield

    @contextmanager
    def _transaction(self, *, write: bool, durable: bool = True) -> Iterator[Transaction]:
        with engines.plain_errors(self._engine), engines.connect(self._engine) as connection:
            locks.confirm_turns()
            engines.begin(connection, write=write, durable=durable)
            yield connection
            connection.commit()
