"""The spans of each trace, kept so that its run can be made again when more of them arrive."""

from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec
import sqlalchemy as sa

from monitor.model.findings import CallNote
from monitor.model.records import Value
from monitor.model.spans import Span
from monitor.model.summary import AnswerShape
from monitor.store.db.bulk import chunks, compress_quickly, stream_into, update_all
from monitor.store.db.columns import to_json, to_micros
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


Row = tuple[str, int, str]

_decode = msgspec.json.Decoder(KeptTrace).decode
_BY_KEY = sa.select(traces.c.key, traces.c.body).where(
    traces.c.key.in_(sa.bindparam("keys", expanding=True))
)
_COLUMNS = ("key", "at", "body")


def load(tx: sa.Connection, trace_ids: Collection[str]) -> dict[str, KeptTrace]:
    ids = {key_of(trace_id): trace_id for trace_id in trace_ids}
    return {
        ids[key]: _decode(body)
        for keys in chunks(list(ids))
        for key, body in tx.execute(_BY_KEY, {"keys": keys})
    }


def row_of(trace_id: str, trace: KeptTrace) -> Row:
    """Encode a trace for `save`, which is best done before the transaction."""
    return key_of(trace_id), to_micros(trace.at), to_json(trace)


def save(tx: sa.Connection, new: Sequence[Row], known: Sequence[Row]) -> None:
    if len(new) >= 20:
        compress_quickly(tx)
    if new:
        stream_into(tx, traces, _COLUMNS, new)
    update_all(tx, traces, _COLUMNS, known, keys=1)
