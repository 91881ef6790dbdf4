"""Incidents, and who has been told of each."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.model.incidents import Incident
from monitor.model.messages import Recipient
from monitor.model.records import Value
from monitor.store.db.columns import to_json
from monitor.store.db.conditions import Conditions, between, equal
from monitor.store.db.schema import incidents
from monitor.store.runs.agents import AGENT_ID

_table = incidents.c
_decode = msgspec.json.Decoder(Incident).decode
_decode_alerts = msgspec.json.Decoder(list[tuple[Recipient, str]]).decode


class Filter(Value, frozen=True):
    agent: str | None = None
    status: str | None = None
    after: datetime | None = None  # opened later than this
    until: datetime | None = None


class News(NamedTuple):
    incident: Incident
    alerts: Mapping[Recipient, str]  # the message that told each recipient that it opened
    is_news: bool  # someone may still have to be told


def add(tx: sa.Connection, incident: Incident) -> None:
    statement = sa.insert(incidents).values(
        id=incident.id,
        agent_id=AGENT_ID,
        status=incident.status,
        opened_at=incident.opened_at,
        is_news=True,
        alerts="[]",
        body=to_json(incident),
    )
    tx.execute(statement, {"agent": incident.agent_name})


def update(tx: sa.Connection, incident: Incident) -> None:
    """Store an incident anew, and mark it as news if its status has changed."""
    is_past = sa.and_(_table.status == "closed", _table.is_news == sa.false())
    statement = (
        sa.update(incidents)
        .where(_table.id == incident.id)
        .values(
            status=incident.status,
            is_news=sa.or_(_table.is_news, _table.status != incident.status),
            alerts=sa.case((is_past, "[]"), else_=_table.alerts),  # if it reopens, it alerts anew
            body=to_json(incident),
        )
    )
    tx.execute(statement)


def news(tx: sa.Connection) -> list[News]:
    """List the incidents that are open or are news, oldest first."""
    query = (
        sa.select(_table.body, _table.alerts, _table.is_news)
        .where(sa.or_(_table.is_news == sa.true(), _table.status == "open"))
        .order_by(_table.opened_at, _table.id)
    )
    return [
        News(_decode(body), dict(_decode_alerts(alerts)), is_news)
        for body, alerts, is_news in tx.execute(query)
    ]


def set_news(tx: sa.Connection, news: News) -> None:
    statement = sa.update(incidents).where(_table.id == news.incident.id)
    tx.execute(statement.values(is_news=news.is_news, alerts=to_json(list(news.alerts.items()))))


def get(tx: sa.Connection, incident_id: str) -> Incident | None:
    body = tx.scalar(sa.select(_table.body).where(_table.id == incident_id))
    return None if body is None else _decode(body)


def of_agent(tx: sa.Connection, agent: str | None) -> Sequence[Incident]:
    """List an agent's incidents, open and closed. `None` gives those of the jobs."""
    owner = _table.agent_id.is_(None) if agent is None else _table.agent_id == AGENT_ID
    return [_decode(b) for b in tx.scalars(sa.select(_table.body).where(owner), {"agent": agent})]


def find(
    tx: sa.Connection, where: Filter, *, limit: int | None = None, offset: int = 0
) -> list[Incident]:
    """List incidents: open ones first, then the newest."""
    query = (
        sa.select(_table.body)
        .where(*_conditions(where))
        .order_by(_table.status.desc(), _table.opened_at.desc(), _table.id)
        .limit(limit)
        .offset(offset or None)
    )
    return [_decode(body) for body in tx.scalars(query, {"agent": where.agent})]


def _conditions(where: Filter) -> Conditions:
    return [
        *([] if where.agent is None else [_table.agent_id == AGENT_ID]),
        *equal(_table.status, where.status),
        *between(_table.opened_at, where.after, where.until),
    ]
