"""Which streams of facts wait for an audit, and the state that an audit left them in.

Whoever adds a fact marks its stream in the same transaction. A high-water mark would not do:
facts come late, and ids are not handed out in the order of their times.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from monitor.model.findings import StreamKind
from monitor.store.db.schema import agents, streams
from monitor.store.runs.agents import AGENT_ID

_table = streams.c
_OF_KIND = (_table.agent_id == AGENT_ID, _table.kind == sa.bindparam("wanted"))


class Stream(NamedTuple):
    id: int
    changed_from: datetime | None = None
    state_at: datetime | None = None
    state: str | None = None  # JSON, of the audit's own type


def mark_changed(tx: sa.Connection, earliest: Mapping[tuple[int, str, int], int]) -> None:
    """Mark streams, each by agent id, kind and id, as changed from a time in microseconds."""
    if not earliest:
        return
    rows = [(*key, time) for key, time in earliest.items()]
    statement = (
        "INSERT INTO streams (agent_id, kind, stream, changed_from) {} "
        "ON CONFLICT (agent_id, kind, stream) DO UPDATE SET changed_from = excluded.changed_from "
        "WHERE streams.changed_from IS NULL OR streams.changed_from > excluded.changed_from"
    )
    if tx.dialect.name == "sqlite":
        tx.exec_driver_sql(statement.format("VALUES (?, ?, ?, ?)"), rows)
    else:  # in one statement, not in one for each row
        columns = "SELECT * FROM unnest(%s::int[], %s::text[], %s::bigint[], %s::bigint[])"
        arrays = tuple(f"{{{','.join(map(str, each))}}}" for each in zip(*rows, strict=True))
        tx.exec_driver_sql(statement.format(columns), [arrays])


def agents_to_audit(tx: sa.Connection, before: datetime) -> list[str]:
    """List the agents with a changed stream, or with contracts, which are checked every time."""
    waits = sa.or_(_table.changed_from < before, _table.kind == "contracts")
    query = sa.select(agents.c.name).where(sa.exists().where(_table.agent_id == agents.c.id, waits))
    return sorted(tx.scalars(query))


def changed(
    tx: sa.Connection, agent: str, kind: StreamKind, before: datetime, *, after: int, limit: int
) -> list[Stream]:
    query = (
        sa.select(_table.stream, _table.changed_from, _table.state_at, _table.state)
        .where(*_OF_KIND, _table.stream > after, _table.changed_from < before)
        .order_by(_table.stream)
        .limit(limit)
    )
    return [Stream(*row) for row in tx.execute(query, {"agent": agent, "wanted": kind})]


def ids(tx: sa.Connection, agent: str, kind: StreamKind) -> list[int]:
    query = sa.select(_table.stream).where(*_OF_KIND).order_by(_table.stream)
    return list(tx.scalars(query, {"agent": agent, "wanted": kind}))


def states(tx: sa.Connection, agent: str, kind: StreamKind) -> list[str]:
    query = sa.select(_table.state).where(*_OF_KIND, _table.state.is_not(None))
    return list(tx.scalars(query.order_by(_table.stream), {"agent": agent, "wanted": kind}))


def save(tx: sa.Connection, agent: str, kind: StreamKind, audited: Sequence[Stream]) -> None:
    where = {"agent": agent, "wanted": kind}
    if done := [each.id for each in audited if not (each.changed_from or each.state)]:
        tx.execute(sa.delete(streams).where(*_OF_KIND, _table.stream.in_(done)), where)
    for each in audited:
        if each.changed_from or each.state:
            values = {
                "changed_from": each.changed_from,
                "state_at": each.state_at,
                "state": each.state,
            }
            statement = sa.update(streams).where(*_OF_KIND, _table.stream == each.id)
            tx.execute(statement.values(values), where)
