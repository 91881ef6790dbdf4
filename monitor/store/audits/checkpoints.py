"""Where a replay starts once a stream's earliest facts are pruned.

Before an agent's *settled* time, what the audits noticed is final. A checkpoint holds the state of
one long stream at about that time.
"""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from monitor.config.schedule import Window
from monitor.model.findings import StreamKind
from monitor.store.audits.streams import Stream
from monitor.store.db.bulk import upsert
from monitor.store.db.schema import checkpoints, events, settled_audits, streams
from monitor.store.runs.agents import AGENT_ID
from monitor.text.times import EPOCH, TICK

_table = checkpoints.c


def settled(tx: sa.Connection, agent: str) -> datetime:
    query = sa.select(settled_audits.c.until).where(settled_audits.c.agent_id == AGENT_ID)
    return tx.scalar(query, {"agent": agent}) or EPOCH


def settle(tx: sa.Connection, agent: str, until: datetime) -> None:
    upsert(tx, settled_audits, {"agent_id": AGENT_ID, "until": until}, agent=agent)


def first_unaudited(tx: sa.Connection, agent: str) -> datetime | None:
    query = sa.select(sa.func.min(streams.c.changed_from)).where(streams.c.agent_id == AGENT_ID)
    at: datetime | None = tx.scalar(query, {"agent": agent})
    return at


def behind(tx: sa.Connection, agent: str, until: datetime) -> list[tuple[StreamKind, int]]:
    """The long streams that have facts before a time."""
    own = (events.c.agent_id == streams.c.agent_id, events.c.stream == streams.c.stream)
    query = sa.select(streams.c.kind, streams.c.stream).where(
        streams.c.agent_id == AGENT_ID,
        streams.c.state.is_not(None),
        sa.exists().where(*own, events.c.ts < until),
    )
    return [(kind, stream) for kind, stream in tx.execute(query, {"agent": agent})]


def next_stop(tx: sa.Connection, agent: str, stream: int, span: Window, facts: int) -> datetime:
    """Where a stream has had about so many facts in a span; at the latest, at its end."""
    query = sa.select(events.c.ts).where(
        events.c.agent_id == AGENT_ID, events.c.stream == stream, events.c.ts >= span.start
    )
    last = tx.scalar(query.order_by(events.c.ts).offset(facts).limit(1), {"agent": agent})
    return min(span.end, last + TICK) if last else span.end


def load(tx: sa.Connection, agent: str, wanted: Collection[int]) -> dict[int, Stream]:
    query = sa.select(_table.stream, _table.state_at, _table.state).where(
        _table.agent_id == AGENT_ID, _table.stream.in_(wanted)
    )
    found = tx.execute(query, {"agent": agent})
    return {stream: Stream(stream, None, state_at, state) for stream, state_at, state in found}


def save(tx: sa.Connection, agent: str, stream: Stream) -> None:
    values = {"state_at": stream.state_at, "state": stream.state}
    upsert(tx, checkpoints, {"agent_id": AGENT_ID, "stream": stream.id, **values}, agent=agent)
