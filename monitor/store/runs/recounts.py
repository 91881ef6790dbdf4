"""The agents that had runs before the readers were corrected, and how far each is recounted."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.model.records import Experiment
from monitor.store.db.schema import agents, experiments, recounts, traces
from monitor.store.runs.agents import AGENT_ID

Stage = Literal["new", "assembled", "done"]

_table, _runs = recounts.c, experiments.c
_NEWEST_FIRST = (
    sa.select(_runs.id)
    .where(_runs.agent_id == AGENT_ID, _runs.traced == sa.true())
    .order_by(_runs.started_at.desc())
)
_decode = msgspec.json.Decoder(Experiment).decode


class Recount(NamedTuple):
    agent: str
    last_run_at: datetime  # before the upgrade
    stage: Stage


def every(tx: sa.Connection) -> list[Recount]:
    query = sa.select(agents.c.name, _table.last_run_at, _table.stage).join_from(recounts, agents)
    return [Recount(*row) for row in tx.execute(query.order_by(_table.agent_id))]


def last_old_run_at(tx: sa.Connection, agent: str) -> datetime | None:
    query = sa.select(_table.last_run_at).where(_table.agent_id == AGENT_ID)
    at: datetime | None = tx.scalar(query, {"agent": agent})
    return at


def save(tx: sa.Connection, recount: Recount) -> None:
    values = {"last_run_at": recount.last_run_at, "stage": recount.stage}
    agent = {"agent": recount.agent}
    if not tx.execute(
        sa.update(recounts).where(_table.agent_id == AGENT_ID).values(values), agent
    ).rowcount:
        tx.execute(sa.insert(recounts).values(agent_id=AGENT_ID, **values), agent)


def ids_with_spans(tx: sa.Connection, agent: str) -> list[str]:
    query = sa.select(_runs.key).join(traces, traces.c.key == _runs.key)
    return list(tx.scalars(query.where(_runs.agent_id == AGENT_ID), {"agent": agent}))


def newest(tx: sa.Connection, agent: str) -> Experiment | None:
    """Load an agent's last traced run, whatever its version and environment."""
    row = tx.scalar(_NEWEST_FIRST.limit(1), {"agent": agent})
    return None if row is None else _load(tx, row)


def newest_first(tx: sa.Connection, agent: str, until: datetime) -> Iterator[Experiment]:
    rows = tx.scalars(_NEWEST_FIRST.where(_runs.started_at <= until), {"agent": agent}).all()
    return (_load(tx, row) for row in rows)


def _load(tx: sa.Connection, row: int) -> Experiment:
    return _decode(tx.execute(sa.select(_runs.body).where(_runs.id == row)).scalar_one())
