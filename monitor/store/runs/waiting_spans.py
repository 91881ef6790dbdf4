"""Spans that are stored beside a large trace, until its run is made again."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.store.db.bulk import chunks, insert_new, upsert
from monitor.store.db.columns import to_json
from monitor.store.db.schema import large_traces, waiting_spans
from monitor.store.runs.runs import key_of
from monitor.store.runs.traces import KeptSpan, rows_by_trace
from monitor.text.hashing import digest_of

Parcel = dict[str, KeptSpan]  # spans that came together, by their ids

_decode = msgspec.json.Decoder(Parcel).decode
_waiting = waiting_spans.c
_LARGE = sa.select(large_traces)
_PARCELS = sa.select(_waiting.key, _waiting.digest, _waiting.body).order_by(
    _waiting.position, _waiting.digest
)


class LargeTrace(NamedTuple):
    agent_name: str
    at: datetime
    room: int  # how many more spans may wait


def large(tx: sa.Connection, trace_ids: Collection[str]) -> dict[str, LargeTrace]:
    return {trace_id: LargeTrace(*row) for trace_id, row in rows_by_trace(tx, _LARGE, trace_ids)}


def save_large(tx: sa.Connection, trace_id: str, trace: LargeTrace) -> None:
    upsert(tx, large_traces, {"key": key_of(trace_id), **trace._asdict()})


def add(tx: sa.Connection, trace_id: str, parcel: Parcel) -> None:
    key = key_of(trace_id)
    last = tx.scalar(sa.select(sa.func.max(_waiting.position)).where(_waiting.key == key)) or 0
    body = to_json(parcel)
    row = key, digest_of(body), last + 1, body
    if insert_new(tx, waiting_spans, ("key", "digest", "position", "body"), [row]):
        less = large_traces.c.room - len(parcel)
        tx.execute(sa.update(large_traces).where(large_traces.c.key == key).values(room=less))


def load(tx: sa.Connection, trace_ids: Collection[str]) -> dict[str, dict[str, Parcel]]:
    """Load each trace's parcels by their digests, in the order in which they came."""
    found: defaultdict[str, dict[str, Parcel]] = defaultdict(dict)
    for trace_id, (digest, body) in rows_by_trace(tx, _PARCELS, trace_ids):
        found[trace_id][digest] = _decode(body)
    return found


def remove(tx: sa.Connection, trace_id: str, digests: Collection[str]) -> None:
    for part in chunks(list(digests)):
        own = _waiting.key == key_of(trace_id), _waiting.digest.in_(part)
        tx.execute(sa.delete(waiting_spans).where(*own))


def trace_ids(tx: sa.Connection) -> list[str]:
    """List the traces that spans wait for."""
    bodies = tx.scalars(sa.select(sa.func.min(_waiting.body)).group_by(_waiting.key))
    return [next(iter(_decode(body).values())).span.trace_id for body in bodies]
