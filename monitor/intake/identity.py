"""Decides whether a run is one that the store has already, and which form of it to keep.

A run is known by its agent and id. Where the log gives no id, a reader derives one from how the
conversation opens (`place_of` separates two that open alike), or else `ContentKeys` makes one.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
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
from monitor.model.spans import FORMERLY, INVALID
from monitor.model.summary import AnswerShape, CallShape
from monitor.store import Transaction
from monitor.store.runs import runs
from monitor.text.hashing import digest_of
from monitor.text.times import rounded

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
        self._claimed: Counter[str] = Counter()
        self._overflow: sqlite3.Connection | None = None

    @property
    def is_used(self) -> bool:
        return bool(self._counts)

    def key(self, record: Record) -> str:
        if type(record) is Tools:  # saying it twice is no second listing
            return digest_of(listing_entry(record, OWN_RECORD).fact)
        content = _content(record)
        if content in self._counts or len(self._counts) < _IN_MEMORY:
            count = self._counts[content] = self._counts.get(content, 0) + 1
        else:
            count = self._count_on_disk(content)
        return _nth_key(content, count)

    def claim(self, former_key: str) -> str:
        """Return the next of the keys that equal runs had under a former key."""
        self._claimed[former_key] += 1
        return _nth_key(former_key, self._claimed[former_key])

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


class Arrival(msgspec.Struct, gc=False):
    """A run on its way in, and how far its id and its time can be trusted."""

    run: Experiment
    is_untimed: bool  # it was given its file's time
    has_derived_id: bool
    former_key: str | None  # under which the first release may have stored it
    keys: ContentKeys  # of its file

    @property
    def is_doubtful(self) -> bool:
        """Whether its id or its time depends on what the store holds."""
        return self.is_untimed or self.has_derived_id or self.former_key is not None


def former_key(run: Experiment) -> str | None:
    """Key a run without an id as the first release did, if that was otherwise.

    It rounded times up, and did not read a flat row's calls.
    """
    start, end = rounded(run.started_at), run.completed_at and rounded(run.completed_at)
    is_flat = run.trajectory is not None and run.trajectory.reader_version
    if (start, end) == (run.started_at, run.completed_at) and not is_flat:
        return None
    trace = None if is_flat else run.trajectory
    return _content(replace(run, started_at=start, completed_at=end, trajectory=trace))


def _content(record: Record) -> str:
    return digest_of(replace(record, **_NOT_KEYED) if type(record) is Experiment else record)


def _nth_key(content: str, count: int) -> str:
    return content if count == 1 else f"{content}-{count}"


def recognise(tx: Transaction, arrivals: Sequence[Arrival]) -> None:
    """Correct the ids and times that had to be made up, by what the store holds."""
    doubtful = [each for each in arrivals if each.is_doubtful]
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for each in doubtful:
        ids[each.run.agent_name] += filter(None, (each.run.id, each.former_key))
    known = {(agent, run.id): run for agent in ids for run in runs.each_of(tx, agent, ids[agent])}
    for each in doubtful:
        run, agent = each.run, each.run.agent_name
        held = known.get((agent, run.id))
        if held and each.has_derived_id and not _calls_agree(held, run):
            run = replace(run, id=place_of(tx, run, known))
            held = known.get((agent, run.id)) or runs.get(tx, agent, run.id)
        elif not held and each.former_key and (agent, each.former_key) in known:
            key = each.keys.claim(each.former_key)
            if key == each.former_key or runs.get(tx, agent, key):
                run, held = replace(run, id=key), known[agent, each.former_key]
        if held and each.is_untimed:  # a file's time moves while it grows
            run = replace(run, started_at=held.started_at)
        each.run = run
        if not held or len(_tools(run)) > len(_tools(held)):  # for the next file in this batch
            known[agent, run.id] = run


def place_of(
    tx: Transaction, run: Experiment, unwritten: Mapping[tuple[str, str], Experiment] = {}
) -> str:
    """Find the id under which a run with a derived id is stored, or else a free one.

    Each candidate takes in one more of its calls.
    """
    agent, mark = run.agent_name, ""
    own_id, _, former = run.id.partition(FORMERLY)
    if former and runs.get(tx, agent, former):
        return former
    ids = [own_id]
    for tool in _tools(run):
        mark = digest_of(mark, tool, size=4)
        ids.append(f"{own_id}~{mark}")
    stored = {each.id: each for each in runs.each_of(tx, agent, ids)}
    stored |= {each: unwritten[agent, each] for each in ids if (agent, each) in unwritten}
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
    if run.task and run.request_shape is None:
        unsaid.remove("request_shape")  # it may be that of another task
    return replace(run, **{name: getattr(held, name) for name in unsaid})


def _completeness(run: Experiment) -> tuple[int, int, int]:
    """Rank a run's forms: by the reader's version, its calls, and then all else that it says."""

    def count(value: Any) -> int:
        if isinstance(value, CallShape | AnswerShape):
            return 1
        if isinstance(value, msgspec.Struct):
            return 1 + sum(map(count, astuple(value)))
        if isinstance(value, tuple):
            return sum(map(count, value))
        return value not in (None, "unknown", UNVERSIONED)

    trace = run.trajectory
    reader, calls = (trace.reader_version or 0, len(trace.tool_calls)) if trace else (0, -1)
    return reader, calls, count(replace(run, request_shape=None)) + len(run.metrics or ())


def _calls_agree(held: Experiment, run: Experiment) -> bool:
    """Whether one's calls begin the other's. The first release left out a tool's namespace."""
    pairs = zip(_tools(held), _tools(run), strict=False)
    return all(new == old or new.endswith(f".{old}") for old, new in pairs)


def _tools(run: Experiment) -> list[str]:
    """Name a run's calls, but for the invalid ones, which the first release did not store."""
    calls = run.trajectory.tool_calls if run.trajectory else ()
    return [call.tool for call in calls if call.error_class != INVALID]
