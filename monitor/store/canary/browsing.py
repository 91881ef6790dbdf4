"""Reports as the history pages ask for them. None of it reads more as the history grows."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.model.results import Report
from monitor.store.db.conditions import between
from monitor.store.db.schema import agents, reports
from monitor.store.runs.agents import AGENT_ID

_reports = reports.c
_decode = msgspec.json.Decoder(Report).decode


class WindowCounts(NamedTuple):
    """The reports of one window."""

    end: datetime
    agents: int
    drifting: int
    steady: int


def briefs(
    tx: sa.Connection, names: Collection[str], after: datetime, until: datetime
) -> list[Report]:
    """These agents' reports by their configured method, in no order."""
    chosen = _reports.agent_id.in_(sa.select(agents.c.id).where(agents.c.name.in_(names)))
    query = sa.select(_reports.brief).where(
        chosen, _reports.configured, *between(_reports.window_end, after, until)
    )
    return [_decode(body) for body in tx.scalars(query)]


def neighbour(tx: sa.Connection, agent: str, end: datetime, *, later: bool) -> Report | None:
    """In brief, the agent's report on the next window that ends after `end`, or before it."""
    time = _reports.window_end
    query = (
        sa.select(_reports.brief)
        .where(_reports.agent_id == AGENT_ID, _reports.configured)
        .where(time > end if later else time < end)
        .order_by(time if later else time.desc())
    )
    body = tx.scalar(query.limit(1), {"agent": agent})
    return None if body is None else _decode(body)


def recent_or_drifting(tx: sa.Connection, after: datetime) -> frozenset[str]:
    """Find the ids of such reports. This reads the whole history; the static site asks once."""
    wanted = sa.or_(_reports.window_end > after, _reports.status == "drift")
    return frozenset(tx.scalars(sa.select(_reports.id).where(wanted)))


def windows(
    tx: sa.Connection, after: datetime | None, until: datetime | None, *, limit: int, offset: int
) -> list[WindowCounts]:
    """Count the reports of each window, newest first."""
    end = _reports.window_end
    counts = (sa.func.count().filter(_reports.status == status) for status in ("drift", "ok"))
    query = (
        sa.select(end, sa.func.count(), *counts)
        .where(_reports.configured, *between(end, after, until))
        .group_by(end)
        .order_by(end.desc())
    )
    return [WindowCounts(*row) for row in tx.execute(query.limit(limit).offset(offset))]
