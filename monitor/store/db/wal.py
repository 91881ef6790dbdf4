"""Copies SQLite's write-ahead log into the store's file in the background, as Postgres does.

Left to itself, SQLite does that within a commit, and the writer waits for the disk twice more.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread

import sqlalchemy as sa

from monitor.store.db import deadlines


class Checkpointer:
    def __init__(self, url: sa.URL) -> None:
        self._file = Path(str(url.database)).absolute() if url.drivername == "sqlite" else None
        self._thread: Thread | None = None

    def start(self) -> None:
        if self._file:
            thread = Thread(target=_checkpoint, args=(self._file,), name="checkpoint")
            thread.start()
            self._thread = thread

    def wait(self) -> None:
        """Let it finish. Only then can a writer use the log afresh, and not make it longer."""
        if self._thread:
            self._thread.join(deadlines.current().lock)


def _checkpoint(file: Path) -> None:
    # After an error, as after one of SQLite's own checkpoints, the rows stay safe in the log.
    address = f"{file.as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
