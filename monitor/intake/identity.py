"""Decides whether a run is one that the store has already, and which form of it to keep.

A run is known by its agent and id. Where the log gives no id, a reader derives one from how the
conversation opens (`place_of` separates two that open alike), or else `ContentKeys` makes one.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import asdict, astuple, replace

from monitor.detectors.audits.entries import listing_entry
from monitor.errors import StoreError
from monitor.model.findings import OWN_RECORD
from monitor.model.records import (
    ADDED_FIELDS,
    UNVERSIONED,
    Experiment,
    Record,
    ToolCall,
    Tools,
    Trace,
)
from monitor.store import Transaction
from monitor.store.runs import runs
from monitor.text.hashing import digest_of

FORMATS_WITH_DERIVED_IDS = ("openai-chat", "openai-responses", "anthropic")
_NOT_KEYED = dict.fromkeys(ADDED_FIELDS.intersection(Experiment.__struct_fields__))
_IN_MEMORY = 100_000
_COUNT = (
    "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
)


class ContentKeys:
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
        content = digest_of(replace(record, **_NOT_KEYED) if type(record) is Experiment else record)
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
            return int(self._overflow.execute(_COUNT, (content,)).fetchone()[0])
        except sqlite3.Error as error:
            raise StoreError(f"cannot write a temporary file: {error}; check TMPDIR") from None


def recognise(
    tx: Transaction, arrived: list[Experiment], assumed_time: datetime | None, *, derived_ids: bool
) -> None:
    """Correct, in place, the ids and times that a reader had to make up.

    A derived id that another conversation holds is changed. A known run that was given its file's
    time keeps the time that it has, as a file's time moves while it grows.
    """
    if derived_ids:
        stored = _stored(tx, arrived)
        for index, run in enumerate(arrived):
            if not _calls_agree(stored.get((run.agent_name, run.id), run), run):
                arrived[index] = replace(run, id=place_of(tx, run))
    if stored := _stored(tx, (run for run in arrived if run.started_at == assumed_time)):
        for index, run in enumerate(arrived):
            if run.started_at == assumed_time and (held := stored.get((run.agent_name, run.id))):
                arrived[index] = replace(run, started_at=held.started_at)


def place_of(tx: Transaction, run: Experiment) -> str:
    """Find the id under which a run with a derived id is stored, or else a free one.

    Each candidate takes in one more of its calls.
    """
    ids, mark = [run.id], ""
    for tool in _tools(run):
        mark = digest_of(mark, tool, size=4)
        ids.append(f"{run.id}~{mark}")
    stored = {each.id: each for each in runs.each_of(tx, run.agent_name, ids)}
    own = (each for each in ids if each in stored and _calls_agree(stored[each], run))
    return next(own, None) or next((each for each in ids if each not in stored), ids[-1])


def outline(run: Experiment) -> Experiment:
    """Reduce a run to what `place_of` needs."""
    trace = Trace(tool_calls=tuple(map(ToolCall, _tools(run))))
    return Experiment(
        id=run.id, agent_name=run.agent_name, started_at=run.started_at, trajectory=trace
    )


def merged(held: Experiment, run: Experiment) -> Experiment | None:
    """Merge a run into its stored form; `None` if it says less. What it leaves out still holds."""
    if _completeness(run) < _completeness(held):
        return None
    unsaid = [name for name, value in asdict(run).items() if value in (None, UNVERSIONED)]
    return replace(run, **{name: getattr(held, name) for name in unsaid})


def _completeness(run: Experiment) -> tuple[int, int, int]:
    """Rank a run's forms: by the reader's version, its calls, and then all else that it says."""

    def count(value: Any) -> int:
        if isinstance(value, msgspec.Struct):
            return 1 + sum(map(count, astuple(value)))
        if isinstance(value, tuple):
            return sum(map(count, value))
        return value not in (None, "unknown", UNVERSIONED)

    trace = run.trajectory
    reader, calls = (trace.reader_version or 0, len(trace.tool_calls)) if trace else (0, -1)
    return reader, calls, count(run) + len(run.metrics or ())


def _stored(tx: Transaction, wanted: Iterable[Experiment]) -> dict[tuple[str, str], Experiment]:
    ids = defaultdict(list)
    for run in wanted:
        ids[run.agent_name].append(run.id)
    return {(agent, run.id): run for agent in ids for run in runs.each_of(tx, agent, ids[agent])}


def _calls_agree(one: Experiment, other: Experiment) -> bool:
    return all(a == b for a, b in zip(_tools(one), _tools(other), strict=False))


def _tools(run: Experiment) -> list[str]:
    return [call.tool for call in run.trajectory.tool_calls] if run.trajectory else []
