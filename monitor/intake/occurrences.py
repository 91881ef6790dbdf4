"""Keys for records that have no id."""

import sqlite3

from monitor.detectors.audits.entries import OWN_RECORD, listing_entry
from monitor.errors import StoreError
from monitor.model.records import Record, Tools
from monitor.text.hashing import digest_of

_IN_MEMORY = 100_000


class Occurrences:
    """Keys a record by its content and by how often that content has come up in its file.

    So two equal lines are two records, and the same file again is none. The counts of a large
    file go to a temporary file, to keep memory flat.
    """

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._overflow: sqlite3.Connection | None = None

    @property
    def is_used(self) -> bool:
        return bool(self._counts)

    def key(self, record: Record) -> str:
        if type(record) is Tools:  # saying it twice is no second listing
            return digest_of(listing_entry(record, OWN_RECORD).fact)
        content = digest_of(record)
        if content in self._counts or len(self._counts) < _IN_MEMORY:
            count = self._counts[content] = self._counts.get(content, 0) + 1
        else:
            count = self._count_on_disk(content)
        return content if count == 1 else f"{content}-{count}"

    def close(self) -> None:
        if self._overflow is not None:
            self._overflow.close()

    def _count_on_disk(self, content: str) -> int:
        try:
            if self._overflow is None:
                self._overflow = sqlite3.connect("")
                self._overflow.executescript(
                    "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384;"
                    "CREATE TABLE seen (content TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID"
                )
            execute = self._overflow.execute
            if execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", (content,)).rowcount:
                return 1
            execute("UPDATE seen SET count = count + 1 WHERE content = ?", (content,))
            return int(
                execute("SELECT count FROM seen WHERE content = ?", (content,)).fetchone()[0]
            )
        except sqlite3.Error as error:
            raise StoreError(f"cannot write a temporary file: {error}; check TMPDIR") from None
