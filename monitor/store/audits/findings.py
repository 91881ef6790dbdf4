"""Findings, and how much each audit saw on each night."""

from collections.abc import Collection
from datetime import datetime

import msgspec
import sqlalchemy as sa

from monitor.model.findings import Coverage, Finding
from monitor.model.records import Value
from monitor.store.db.bulk import insert, upsert
from monitor.store.db.columns import to_json
from monitor.store.db.conditions import Conditions, between
from monitor.store.db.schema import agents as agent_table
from monitor.store.db.schema import coverage, findings
from monitor.store.runs import agents
from monitor.store.runs.agents import AGENT_ID

_table = findings.c
_decode = msgspec.json.Decoder(Finding).decode
_decode_coverage = msgspec.json.Decoder(Coverage).decode


class Filter(Value, frozen=True):
    agent: str | None = None
    status: str | None = None
    after: datetime | None = None  # last seen later than this
    until: datetime | None = None


def mark_stale(tx: sa.Connection, agent: str, ids: Collection[str]) -> None:
    if ids:
        agent_id = agents.agent_ids(tx, [agent])[agent]
        statement = insert(tx, findings).on_conflict_do_update(
            index_elements=["id"], set_={"stale": True}
        )
        tx.execute(statement, [{"id": each, "agent_id": agent_id, "stale": True} for each in ids])


def agents_to_review(tx: sa.Connection) -> list[str]:
    waits = sa.or_(_table.stale, _table.status == "open")
    own = sa.exists().where(_table.agent_id == agent_table.c.id, waits)
    return sorted(tx.scalars(sa.select(agent_table.c.name).where(own)))


def stale(tx: sa.Connection, agent: str, limit: int) -> dict[str, Finding | None]:
    """Load findings whose sightings changed, as they were before."""
    query = sa.select(_table.id, _table.body).where(_table.agent_id == AGENT_ID, _table.stale)
    found = tx.execute(query.limit(limit), {"agent": agent})
    return {row.id: _decode(row.body) if row.body else None for row in found}


_SAVE = sa.update(findings).where(_table.id == sa.bindparam("finding"))


def save(tx: sa.Connection, finding: Finding) -> None:
    values = {"status": finding.status, "last_seen": finding.last_seen, "body": to_json(finding)}
    tx.execute(_SAVE, {"finding": finding.id, "stale": False, **values})


def discard(tx: sa.Connection, finding_id: str) -> None:
    tx.execute(sa.delete(findings).where(_table.id == finding_id))


def get(tx: sa.Connection, finding_id: str) -> Finding | None:
    body = tx.scalar(sa.select(_table.body).where(_table.id == finding_id))
    return _decode(body) if body else None


def find(
    tx: sa.Connection, where: Filter, *, limit: int | None = None, offset: int = 0
) -> list[Finding]:
    """List findings: open ones first, then the most recently seen."""
    query = (
        sa.select(_table.body)
        .where(*_conditions(where))
        .order_by(_table.status.desc(), _table.last_seen.desc(), _table.id)
        .limit(limit)
        .offset(offset or None)
    )
    return [_decode(body) for body in tx.scalars(query, {"agent": where.agent})]


def count(tx: sa.Connection, where: Filter) -> int:
    query = sa.select(sa.func.count()).where(*_conditions(where))
    return tx.scalar(query, {"agent": where.agent}) or 0


def open_by_agent(tx: sa.Connection) -> dict[str, int]:
    """Count the open findings of every agent."""
    own = (_table.agent_id == agent_table.c.id, _table.status == "open")
    query = sa.select(agent_table.c.name, sa.select(sa.func.count()).where(*own).scalar_subquery())
    return {row.name: row[1] for row in tx.execute(query.order_by(agent_table.c.name))}


def _conditions(where: Filter) -> Conditions:
    return [
        _table.status.is_not(None) if where.status is None else _table.status == where.status,
        *([] if where.agent is None else [_table.agent_id == AGENT_ID]),
        *between(_table.last_seen, where.after, where.until),
    ]


def add_coverage(tx: sa.Connection, as_of: datetime, seen: Coverage) -> None:
    stored = tx.scalar(sa.select(coverage.c.body).where(coverage.c.as_of == as_of))
    body = to_json(_decode_coverage(stored) + seen if stored else seen)
    upsert(tx, coverage, {"as_of": as_of, "body": body})


def coverage_since(tx: sa.Connection, after: datetime, until: datetime) -> Coverage | None:
    """Sum the coverage of the nights in between; `None` if no audit ran then."""
    query = sa.select(coverage.c.body).where(*between(coverage.c.as_of, after, until))
    nights = [_decode_coverage(body) for body in tx.scalars(query)]
    return sum(nights, Coverage()) if nights else None
