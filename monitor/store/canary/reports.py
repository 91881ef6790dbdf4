"""Canary reports: for each agent and window, one by the configured method and one beside it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from monitor.model.records import Value
from monitor.model.results import Report
from monitor.store.db.bulk import chunks, insert, upsert
from monitor.store.db.columns import by_bytes, to_json
from monitor.store.db.conditions import Conditions, between, equal
from monitor.store.db.schema import agents as agent_table
from monitor.store.db.schema import early_reports, reports
from monitor.store.runs import agents
from monitor.text.times import TICK

_table = reports.c
_decode = msgspec.json.Decoder(Report).decode


class Filter(Value, frozen=True):
    agent: str | None = None
    status: str | None = None
    after: datetime | None = None  # windows that end later than this
    until: datetime | None = None  # windows that end at this time or earlier
    configured: bool | None = None


def save(tx: sa.Connection, judged: Sequence[Report]) -> None:
    """Store reports. A window that is judged again keeps its id, and so its link."""
    ids = agents.agent_ids(tx, {report.agent_name for report in judged})
    statement = insert(tx, reports)
    replacing = {name: statement.excluded[name] for name in ("status", "brief", "body")}
    for part in chunks(judged, 100):
        rows = [
            {
                "id": report.id,
                "agent_id": ids[report.agent_name],
                "window_end": report.window_end,
                "configured": report.configured,
                "status": "drift" if report.drifting else report.status,
                "brief": to_json(report.brief()),
                "body": to_json(report),
            }
            for report in part
        ]
        tx.execute(statement.on_conflict_do_update(index_elements=["id"], set_=replacing), rows)


def save_early(tx: sa.Connection, report: Report) -> None:
    """Keep the report of an early look, apart from the weekly ones."""
    row = {"id": report.id, "agent_id": agents.AGENT_ID, "window_end": report.window_end}
    upsert(tx, early_reports, {**row, "body": to_json(report)}, agent=report.agent_name)


def early(tx: sa.Connection, where: Filter) -> list[Report]:
    """Load the reports of early looks, newest first."""
    query = sa.select(early_reports.c.body).join_from(early_reports, agent_table)
    ends = between(early_reports.c.window_end, where.after, where.until)
    query = query.where(*equal(agent_table.c.name, where.agent), *ends)
    order = early_reports.c.window_end.desc(), early_reports.c.id
    found = map(_decode, tx.scalars(query.order_by(*order)))
    return [report for report in found if where.status in (None, report.status)]


def get(tx: sa.Connection, report_id: str) -> Report | None:
    """Load a weekly report or an early one."""
    for table in (_table, early_reports.c):
        if body := tx.scalar(sa.select(table.body).where(table.id == report_id)):
            return _decode(body)
    return None


def find(
    tx: sa.Connection,
    where: Filter,
    *,
    brief: bool = False,
    limit: int | None = None,
    offset: int = 0,
) -> list[Report]:
    """List reports: the newest window first, then by agent."""
    query = (
        sa.select(_table.brief if brief else _table.body)
        .join_from(reports, agent_table)
        .where(*_conditions(where))
        .order_by(
            _table.window_end.desc(), by_bytes(tx, agent_table.c.name), _table.configured.desc()
        )
    )
    return [_decode(body) for body in tx.scalars(query.limit(limit).offset(offset or None))]


def each(tx: sa.Connection, where: Filter, batch: int = 200) -> Iterator[Report]:
    """Stream what `find` lists. A newer window that is judged meanwhile shifts nothing."""
    seen = 0  # of the window that ends at `where.until`
    while found := find(tx, where, limit=batch, offset=seen):
        yield from found
        end = found[-1].window_end
        seen = (seen if end == where.until else 0) + sum(r.window_end == end for r in found)
        where = replace(where, until=end)


def newest(tx: sa.Connection, where: Filter) -> Report | None:
    found = find(tx, where, limit=1)
    return found[0] if found else None


def verdict_before(tx: sa.Connection, report: Report) -> Report | None:
    """The agent's last report before this one that has a verdict."""
    where = Filter(report.agent_name, until=report.window_end - TICK, configured=True)
    found = filter(None, (newest(tx, replace(where, status=each)) for each in ("ok", "drift")))
    return max(found, key=lambda each: each.window_end, default=None)


def of_window(tx: sa.Connection, end: datetime) -> list[Report]:
    """Load a window's reports by the configured method."""
    return find(tx, Filter(after=end - TICK, until=end, configured=True))


def newest_window_ends(tx: sa.Connection, until: datetime | None) -> dict[str, datetime]:
    """Find the end of the newest window that the configured method has judged, by agent."""
    query = sa.select(agent_table.c.name, _table.window_end).join_from(reports, agent_table)
    found = tx.execute(query.where(_is_newest(Filter(until=until, configured=True))))
    return {row.name: row.window_end for row in found}


def newest_of_each(tx: sa.Connection, until: datetime | None = None) -> list[Report]:
    """Each agent's newest report, in brief; of two on one window, the configured method's."""
    query = sa.select(_table.brief).where(_is_newest(Filter(until=until)))
    return sorted(map(_decode, tx.scalars(query)), key=lambda report: report.agent_name)


def newest_configured(tx: sa.Connection, until: datetime | None) -> dict[str, Report]:
    """Load each agent's newest by its configured method: whole with drift, else in brief."""
    body = sa.case((_table.status == "drift", _table.body), else_=_table.brief)
    query = sa.select(body).where(_is_newest(Filter(until=until, configured=True)))
    return {report.agent_name: report for report in map(_decode, tx.scalars(query))}


def _is_newest(where: Filter) -> sa.ColumnElement[bool]:
    own, owners = reports.alias().c, agent_table.alias()
    latest = (
        sa.select(own.id)
        .where(own.agent_id == owners.c.id, *equal(own.configured, where.configured))
        .where(*between(own.window_end, None, where.until))
        .order_by(own.window_end.desc(), own.configured.desc())
        .limit(1)
        .scalar_subquery()
    )
    return _table.id.in_(sa.select(latest).select_from(owners))


def _conditions(where: Filter) -> Conditions:
    return [
        *equal(agent_table.c.name, where.agent),
        *equal(_table.status, where.status),
        *between(_table.window_end, where.after, where.until),
        *equal(_table.configured, where.configured),
    ]
