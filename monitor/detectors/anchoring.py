"""Anchoring: an agent's memory keeps handing back the same item, whatever is asked."""

from collections import deque
from collections.abc import Iterable, MutableMapping, Sequence
from datetime import datetime
from struct import iter_unpack
from typing import Literal

from monitor.detectors.options import require_positive
from monitor.detectors.tokens import utf16, words
from monitor.model.records import Value

__all__ = [
    "AnchoringHint",
    "RecallEntry",
    "RingBuffer",
    "append_recall",
    "build_session_key",
    "detect_anchoring",
    "get_or_create_ring",
    "hash_query_text",
    "snapshot_ring",
]

_RING_SIZE = 10
_FNV_OFFSET, _FNV_PRIME = 0x811C9DC5, 0x01000193


class RecallEntry(Value, frozen=True, omit_defaults=True):
    query_hash: int
    top_memory_id: str | None
    ts: datetime | None = None
    anchored_on: str | None = None  # the memory of the hint that this recall was given


class AnchoringHint(Value, frozen=True):
    reason: Literal["memory_dominance", "query_repeat"]
    memory_id: str
    query_count: int | None
    summary: str
    source: str = "j1-recurrence"


class RingBuffer:
    """A session's last 10 recalls."""

    def __init__(self, entries: Iterable[RecallEntry] = ()) -> None:
        self._entries = deque(entries, maxlen=_RING_SIZE)

    def __len__(self) -> int:
        return len(self._entries)

    def append(self, entry: RecallEntry) -> None:
        self._entries.append(entry)

    def snapshot(self) -> tuple[RecallEntry, ...]:
        """Oldest first."""
        return tuple(self._entries)


def hash_query_text(query: str) -> int:
    """A 32-bit hash that ignores case, punctuation, word order, repeats and short words."""
    if not query:
        return 0
    tokens = {utf16(word) for word in words(query)}
    long_tokens = {token for token in tokens if len(token) // 2 >= 3}
    hashed = _FNV_OFFSET
    for (unit,) in iter_unpack(">H", utf16(" ").join(sorted(long_tokens or tokens))):
        hashed = (hashed ^ unit) * _FNV_PRIME & 0xFFFFFFFF
    return hashed


def detect_anchoring(
    history: Sequence[RecallEntry],
    query_hash: int,
    top_memory_id: str | None,
    *,
    min_dominance: int = 3,
    recent_repeat_window: int = 5,
    cooldown: int = 3,
) -> AnchoringHint | None:
    """Judge one recall against the earlier ones, which come oldest first."""
    require_positive(
        min_dominance=min_dominance, recent_repeat_window=recent_repeat_window, cooldown=cooldown
    )
    memory = top_memory_id
    if memory is None or any(entry.anchored_on == memory for entry in history[-cooldown:]):
        return None
    count = len(_queries_won(history, memory) | {query_hash})
    if count >= min_dominance:
        summary = (
            f"Memory {memory} came first for {count} different queries. "
            "Check that it bears on this one, and look further down the results."
        )
        return AnchoringHint("memory_dominance", memory, count, summary)
    if query_hash in _queries_won(history[-recent_repeat_window:], memory):
        summary = (
            f"This query was just asked, and memory {memory} came first again. "
            "Use that answer, or ask something else."
        )
        return AnchoringHint("query_repeat", memory, None, summary)
    return None


def _queries_won(entries: Iterable[RecallEntry], memory: str) -> set[int]:
    return {entry.query_hash for entry in entries if entry.top_memory_id == memory}


def append_recall(
    ring: RingBuffer,
    query_hash: int,
    top_memory_id: str | None,
    anchored_on: str | None = None,
    ts: datetime | None = None,
) -> None:
    """Call this for every recall, with or without a result: cooldowns are counted in recalls."""
    ring.append(RecallEntry(query_hash, top_memory_id, ts, anchored_on))


def snapshot_ring(ring: RingBuffer) -> tuple[RecallEntry, ...]:
    return ring.snapshot()


def build_session_key(tenant_id: str, session_id: str) -> str:
    if "\0" in tenant_id or "\0" in session_id:
        raise ValueError("a tenant or session id must not hold NUL, which separates the two")
    return f"{tenant_id}\0{session_id}"


def get_or_create_ring(
    rings: MutableMapping[str, RingBuffer], key: str, max_sessions: int = 1000
) -> RingBuffer:
    """The session's ring. `rings` is kept in order of use, and the least recent ones go."""
    require_positive(max_sessions=max_sessions)
    ring = rings[key] = rings.pop(key) if key in rings else RingBuffer()
    while len(rings) > max_sessions:
        del rings[next(iter(rings))]
    return ring
