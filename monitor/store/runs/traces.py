"""The spans of each trace, kept so that its run can be made again when more of them arrive."""

from collections.abc import Collection, Mapping
from datetime import datetime

import msgspec
import sqlalchemy as sa

from monitor.model.findings import CallNote
from monitor.model.records import Value
from monitor.model.spans import Span
from monitor.store.db.bulk import chunks, insert_new, update_all
from monitor.store.db.columns import to_json, to_micros
from monitor.store.db.schema import traces
from monitor.store.runs.runs import key_of


class KeptSpan(Value, frozen=True, array_like=True, gc=False):
    span: Span  # cut and masked, and without its tools
    toolset: str | None  # the digest of those
    notes: dict[int, CallNote]  # on its calls


class KeptTrace(Value, frozen=True, array_like=True):
    agent_name: str | None  # under which its run is stored, if it makes one yet
    at: datetime
    spans: dict[str, KeptSpan]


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


def save(tx: sa.Connection, changed: Mapping[str, KeptTrace], known: Collection[str]) -> None:
    rows = {i: (key_of(i), to_micros(trace.at), to_json(trace)) for i, trace in changed.items()}
    insert_new(tx, traces, _COLUMNS, [row for i, row in rows.items() if i not in known])
    update_all(tx, traces, _COLUMNS, [row for i, row in rows.items() if i in known], keys=1)
