"""The spans of each trace, kept so that its run can be made again when more of them arrive."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.model.findings import CallNote
from monitor.model.records import Value
from monitor.model.spans import Span
from monitor.model.summary import AnswerShape
from monitor.store.db.bulk import as_text, compress_quickly, rows_among, stream_into, update_all
from monitor.store.db.columns import to_micros
from monitor.store.db.schema import traces
from monitor.store.runs.runs import key_of


class KeptSpan(Value, frozen=True, array_like=True, omit_defaults=True, gc=False):
    span: Span  # cut and masked, and without its tools
    toolset: str | None  # the digest of those
    notes: dict[int, CallNote]  # on its calls
    # Of what it has lost. Of the spans that share a task, one has its shape.
    output_shape: AnswerShape | None = None
    request_shape: tuple[int, ...] | None = None


class KeptTrace(Value, frozen=True, array_like=True):
    agent_name: str | None  # under which its run is stored, if it makes one yet
    at: datetime
    spans: dict[str, KeptSpan]


Row = tuple[str, int, bytes]

_decode, _encode = msgspec.json.Decoder(KeptTrace).decode, msgspec.json.Encoder().encode
_COLUMNS = ("key", "at", "body")


def load(tx: sa.Connection, trace_ids: Collection[str]) -> dict[str, KeptTrace]:
    found = rows_by_trace(tx, sa.select(traces.c.key, traces.c.body), trace_ids)
    return {trace_id: _decode(body) for trace_id, (body,) in found}


def rows_by_trace(
    tx: sa.Connection, query: sa.Select[Any], trace_ids: Collection[str]
) -> Iterator[tuple[str, Sequence[Any]]]:
    """Run a query whose first column is a trace's key, and give the trace's id for that."""
    ids = {key_of(trace_id): trace_id for trace_id in trace_ids}
    for row in rows_among(tx, query, query.selected_columns[0], list(ids)):
        yield ids[row[0]], row[1:]


def row_of(trace_id: str, trace: KeptTrace) -> Row:
    """Encode a trace for `save`, which is best done before the transaction."""
    return key_of(trace_id), to_micros(trace.at), _encode(trace)


def save(tx: sa.Connection, new: Sequence[Row], known: Sequence[Row]) -> None:
    if len(new) >= 20:
        compress_quickly(tx)
    if new:
        stream_into(tx, traces, _COLUMNS, ((key, at, as_text(tx, body)) for key, at, body in new))
    changed = [(key, at, as_text(tx, body)) for key, at, body in known]
    update_all(tx, traces, _COLUMNS, changed, keys=1)
