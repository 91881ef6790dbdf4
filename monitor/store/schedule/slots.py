"""Which slots of the schedule are done, and which agents got runs too late for them."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from monitor.store.db.bulk import insert
from monitor.store.db.schema import agents, late_agents, slots
from monitor.store.schedule import job_runs


class Slot(NamedTuple):
    job: str
    due_at: datetime
    as_of: datetime


def claim(tx: sa.Connection, slot: Slot) -> bool:
    """Mark a slot as done; false if it was. Claimed with the job's results, it is done once."""
    statement = insert(tx, slots).values(job=slot.job, slot=slot.due_at, as_of=slot.as_of)
    return tx.scalar(statement.on_conflict_do_nothing().returning(slots.c.job)) is not None


def newest(tx: sa.Connection, job: str) -> Slot | None:
    query = sa.select(slots).where(slots.c.job == job).order_by(slots.c.slot.desc()).limit(1)
    row = tx.execute(query).first()
    return Slot(*row) if row else None


def forget_after(tx: sa.Connection, time: datetime) -> None:
    """Free the slots after `time`, which a tick that was run as of the future has used up."""
    tx.execute(sa.delete(slots).where(slots.c.slot > time))


def judged_until(tx: sa.Connection) -> datetime | None:
    """The end of the schedule's newest window, or of the one that is being judged right now."""
    job, slot = job_runs.newest(tx, "weekly"), newest(tx, "weekly")
    ends = (slot and slot.as_of, job.as_of if job and job.status == "running" else None)
    return max(filter(None, ends), default=None)


def mark_late(tx: sa.Connection, agent_ids: Collection[int]) -> None:
    if agent_ids:
        more = {"arrivals": late_agents.c.arrivals + 1}
        statement = insert(tx, late_agents).on_conflict_do_update(
            index_elements=["agent_id"], set_=more
        )
        tx.execute(statement, [{"agent_id": each, "arrivals": 1} for each in agent_ids])


def late(tx: sa.Connection) -> dict[str, int]:
    """The agents that got runs after their window was judged, each with a mark for `clear_late`."""
    query = sa.select(agents.c.name, late_agents.c.arrivals).join_from(late_agents, agents)
    return {row.name: row.arrivals for row in tx.execute(query)}


def clear_late(tx: sa.Connection, marks: Mapping[str, int]) -> None:
    """Unmark these agents, but not one for which more has arrived meanwhile."""
    for agent, arrivals in marks.items():
        agent_id = sa.select(agents.c.id).where(agents.c.name == agent).scalar_subquery()
        same = (late_agents.c.agent_id == agent_id, late_agents.c.arrivals == arrivals)
        tx.execute(sa.delete(late_agents).where(*same))
