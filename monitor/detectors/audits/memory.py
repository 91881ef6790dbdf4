"""The anchoring audit: a session's recalls, replayed through a ring of its own."""

from collections.abc import Iterable

from monitor.config.audits import MemoryConfig
from monitor.detectors.anchoring import (
    AnchoringHint,
    RecallEntry,
    RingBuffer,
    append_recall,
    detect_anchoring,
    hash_query_text,
)
from monitor.model.findings import Recalled, Sighting
from monitor.model.records import Recall, Value


class State(Value, frozen=True):
    ring: tuple[RecallEntry, ...] = ()


def fact_of(recall: Recall) -> Recalled:
    return Recalled(
        ts=recall.ts,
        session_id=recall.session_id,
        query_hash=hash_query_text(recall.query),
        memory_id=recall.top_memory_id or None,
        query=recall.query,
    )


def replay(
    facts: Iterable[Recalled], state: State | None, config: MemoryConfig
) -> tuple[list[Sighting], State]:
    """Go on from `state` with one session's next facts, which come in time order."""
    ring = RingBuffer(state.ring if state else ())
    sightings = []
    for fact in facts:
        hint = detect_anchoring(
            ring.snapshot(),
            fact.query_hash,
            fact.memory_id,
            min_dominance=config.min_dominance,
            recent_repeat_window=config.recent_repeat_window,
            cooldown=config.cooldown,
        )
        append_recall(ring, fact.query_hash, fact.memory_id, hint.memory_id if hint else None)
        if hint:
            sightings.append(_sighting(fact, hint))
    return sightings, State(ring.snapshot())


def _sighting(fact: Recalled, hint: AnchoringHint) -> Sighting:
    dominates = hint.reason == "memory_dominance"
    if dominates:
        detail = f"came first for {hint.query_count} different queries"
    else:
        detail = "came first again for a repeated query"
    return Sighting(
        kind="anchoring",
        subject=hint.memory_id,
        at=fact.ts,
        detail=f"{detail} (asked: `{fact.query}`)" if fact.query else detail,
        session_id=fact.session_id,
        run_id=fact.run_id,
        alerts=dominates,
    )
