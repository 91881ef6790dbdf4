"""Which rows are old enough to go, and their removal a batch at a time."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.model.findings import RUNS_ARGUMENTS
from monitor.model.records import Value
from monitor.store import Store
from monitor.store.db import schema
from monitor.store.db.bulk import chunks
from monitor.store.db.schema import (
    events,
    experiments,
    job_runs,
    messages,
    outbox,
    rejected,
    traces,
)
from monitor.store.retention import horizon
from monitor.store.runs.agents import AGENT_ID, VERSION_ID

BATCH = 2000


class Selection(NamedTuple):
    """Rows of one table."""

    order: sa.Column[Any]  # in which an index gives them
    conditions: Sequence[Any]
    names: Mapping[str, str] = {}


def count(tx: sa.Connection, chosen: Selection) -> int:
    query = sa.select(sa.func.count()).select_from(chosen.order.table).where(*chosen.conditions)
    return tx.execute(query, chosen.names).scalar_one()


def drop(store: Store, chosen: Selection) -> int:
    """Delete the rows in batches and count them. The search for them holds no write lock."""
    table = chosen.order.table
    (key,) = table.primary_key
    query = sa.select(key, chosen.order).where(*chosen.conditions).order_by(chosen.order)
    dropped, rest = 0, query
    while True:
        with store.read() as tx:
            batch = tx.execute(rest.limit(BATCH), chosen.names).all()
        if not batch:
            return dropped
        with store.write() as tx:
            still = (key.in_([row[0] for row in batch]), *chosen.conditions)
            dropped += _delete(tx, table, still, chosen.names)
        rest = query.where(chosen.order >= batch[-1][1])


def _delete(
    tx: sa.Connection, table: sa.Table, conditions: Sequence[Any], names: Mapping[str, str]
) -> int:
    statement = sa.delete(table).where(*conditions)
    if table is messages:
        own = outbox.c.message_id.in_(sa.select(messages.c.id).where(*conditions))
        tx.execute(sa.delete(outbox).where(own))
    if table is not experiments:
        return tx.execute(statement, names).rowcount
    left = (table.c.key, table.c.version_id, table.c.traced, table.c.started_at)
    gone = [(*row,) for row in tx.execute(statement.returning(*left), names)]
    horizon.remember(tx, gone)
    if gone:
        is_as_old = traces.c.at <= max(row[-1] for row in gone)
        tx.execute(sa.delete(traces).where(traces.c.key.in_([row[0] for row in gone]), is_as_old))
    return len(gone)


def runs(
    agent: str, version: str, *, traced: bool, before: datetime, settled: datetime | None = None
) -> Selection:
    """Select old runs, but not those after `settled` whose arguments await validation."""
    table = experiments.c
    conditions = [
        table.version_id == VERSION_ID,
        table.traced == (sa.true() if traced else sa.false()),
        table.started_at < before,
    ]
    if settled is not None and settled < before:
        own = (events.c.agent_id == table.agent_id, events.c.origin == table.key)
        waits = (events.c.position == RUNS_ARGUMENTS, events.c.ts >= settled)
        conditions.append(~sa.exists().where(*own, *waits))
    return Selection(table.started_at, conditions, {"agent": agent, "version": version})


def facts(agent: str, before: datetime, listings_from: datetime, *, planned: bool) -> Selection:
    """Select the facts that no replay needs: of streams that are over, or have a checkpoint.

    Contracts stay, and so do the listings that applied from `listings_from` on. `planned` counts on
    the checkpoints that long streams have yet to get.
    """
    table, other = events.c, events.alias("other").c
    same = (other.agent_id == table.agent_id, other.stream == table.stream)
    saved = (schema.streams if planned else schema.checkpoints).c
    has_checkpoint = sa.exists().where(
        saved.agent_id == table.agent_id,
        saved.stream == table.stream,
        saved.state.is_not(None) if planned else saved.state_at >= table.ts,
    )
    is_over = ~sa.exists().where(*same, other.ts >= before)
    is_replaced = sa.exists().where(*same, other.ts > table.ts, other.ts < listings_from)
    conditions = (
        table.agent_id == AGENT_ID,
        table.ts < before,
        sa.or_(is_over, has_checkpoint),
        table.kind != "contracts",
        sa.or_(table.kind != "tools", is_replaced),
    )
    return Selection(table.stream, conditions, {"agent": agent})


def forget_empty_streams(tx: sa.Connection, agent: str, before: datetime) -> None:
    """Clear the marks of pruned streams, for an agent that no audit will come to."""
    table = schema.streams.c
    own = (events.c.agent_id == table.agent_id, events.c.stream == table.stream)
    marks = (table.agent_id == AGENT_ID, table.changed_from < before, table.state.is_(None))
    tx.execute(sa.delete(schema.streams).where(*marks, ~sa.exists().where(*own)), {"agent": agent})


def stray_traces(before: datetime) -> Selection:
    """Select old traces that never made a run, and so name no agent."""
    return Selection(traces.c.at, (traces.c.at < before, traces.c.body.startswith("[null,")))


def rejected_lines(before: datetime) -> Selection:
    return Selection(rejected.c.id, (rejected.c.at < before,))


def date_rejected_lines(tx: sa.Connection, now: datetime) -> None:
    """Give rejected lines without a time that of the first prune to see them."""
    tx.execute(sa.update(rejected).where(rejected.c.at.is_(None)).values(at=now))


def job_records(before: datetime) -> Selection:
    """Select old job records, but not the newest of each job and status, which health reads."""
    other = job_runs.alias("other").c
    newest = sa.select(sa.func.max(other.id)).group_by(other.job, other.status)
    return Selection(job_runs.c.id, (job_runs.c.started_at < before, job_runs.c.id.not_in(newest)))


class _Dated(Value, frozen=True):
    created_at: datetime


def sent_messages(tx: sa.Connection, before: datetime) -> list[Selection]:
    """Select old messages of which no delivery waits."""
    table = messages.c
    is_sent = table.id.not_in(sa.select(outbox.c.message_id).where(outbox.c.status == "waiting"))
    found = tx.execute(sa.select(table.id, table.body).execution_options(yield_per=100))
    old = [key for key, body in found if msgspec.json.decode(body, type=_Dated).created_at < before]
    return [Selection(table.id, (table.id.in_(part), is_sent)) for part in chunks(old, 100)]
