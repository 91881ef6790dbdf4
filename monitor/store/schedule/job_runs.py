"""A record of each time that a job ran.

A job that is killed cannot say so. It attends from before its start is recorded until after its
end is, so a run that is unfinished and unattended was cut short.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from monitor.model.results import Failure, JobRun
from monitor.store.db import locks
from monitor.store.db.columns import to_json
from monitor.store.db.conditions import between, equal
from monitor.store.db.schema import job_runs

_CUT_SHORT = "cut short: it was stopped, or lost the database; what it had finished is stored"

_table = job_runs.c


class _Outcome(msgspec.Struct, array_like=True):
    summary: str = ""
    failures: tuple[Failure, ...] = ()
    is_whole: bool = True  # not for one agent only, or by another method


_decode_outcome = msgspec.json.Decoder(_Outcome).decode
_IS_WHOLE = ~_table.outcome.endswith(",false]")  # so `is_whole` must stay the last field


def start(tx: sa.Connection, job: str, as_of: datetime, now: datetime) -> int:
    statement = sa.insert(job_runs).values(job=job, as_of=as_of, started_at=now, status="running")
    return int(tx.execute(statement.returning(_table.id)).scalar_one())


def finish(
    tx: sa.Connection,
    run_id: int,
    now: datetime,
    summary: str,
    failures: Sequence[Failure],
    *,
    failed: bool,
    is_whole: bool = True,
) -> None:
    values = {
        "finished_at": now,
        "status": "failed" if failed else "done",
        "outcome": to_json(_Outcome(summary, tuple(failures), is_whole)),
    }
    tx.execute(sa.update(job_runs).where(_table.id == run_id), values)


def remove(tx: sa.Connection, run_id: int) -> None:
    tx.execute(sa.delete(job_runs).where(_table.id == run_id))


def note_if_cut_short(tx: sa.Connection, job: str) -> None:
    """Store that the job's last run was killed, before a new one makes it look alive."""
    if (run := newest(tx, job)) and run.status == "failed" and not run.finished_at:
        values = {"status": run.status, "outcome": to_json(_Outcome(run.summary))}
        tx.execute(sa.update(job_runs).where(_table.id == run.id), values)


def newest_of_each(tx: sa.Connection) -> list[JobRun]:
    latest = sa.select(sa.func.max(_table.id)).group_by(_table.job)
    query = sa.select(job_runs).where(_table.id.in_(latest)).order_by(_table.job)
    return [_with_current_status(tx, row) for row in tx.execute(query).all()]


def newest(tx: sa.Connection, job: str) -> JobRun | None:
    return _newest(tx, _table.job == job)


def newest_as_of(tx: sa.Connection, job: str, as_of: datetime) -> JobRun | None:
    return _newest(tx, _table.job == job, _table.as_of == as_of)


def last_finished(tx: sa.Connection, job: str, *, only_done: bool = False) -> datetime | None:
    """Return when the job last ended a run over the whole fleet."""
    ended = _table.status == "done" if only_done else _table.finished_at.is_not(None)
    run = _newest(tx, _table.job == job, ended, _IS_WHOLE)
    return run.finished_at if run else None


def first_started(tx: sa.Connection) -> datetime | None:
    """Return when the first job on record, of any name, started."""
    return tx.scalars(sa.select(_table.started_at).order_by(_table.id).limit(1)).first()


def find(
    tx: sa.Connection,
    status: str | None,
    after: datetime | None,
    until: datetime | None,
    *,
    limit: int,
    offset: int,
) -> list[JobRun]:
    """List runs, newest first. One that was cut short counts as failed."""
    unfinished = tx.execute(sa.select(job_runs).where(_table.status == "running")).all()
    cut_short = [row.id for row in unfinished if _with_current_status(tx, row).status == "failed"]
    current = sa.case((_table.id.in_(cut_short), "failed"), else_=_table.status)
    where = *equal(current, status), *between(_table.started_at, after, until)
    query = sa.select(job_runs).where(*where).order_by(_table.id.desc())
    return [
        _with_current_status(tx, row) for row in tx.execute(query.limit(limit).offset(offset)).all()
    ]


def _newest(tx: sa.Connection, *where: sa.ColumnElement[bool]) -> JobRun | None:
    row = tx.execute(sa.select(job_runs).where(*where).order_by(_table.id.desc()).limit(1)).first()
    return _with_current_status(tx, row) if row else None


def _with_current_status(tx: sa.Connection, row: Any) -> JobRun:
    if row.status != "running" or locks.is_attended(tx, row.job):
        return _job_run(row)
    with tx.engine.connect() as afresh:  # it may have ended well since `tx` began
        run = _job_run(afresh.execute(sa.select(job_runs).where(_table.id == row.id)).one())
    return run if run.finished_at else replace(run, status="failed", summary=_CUT_SHORT)


def _job_run(row: Any) -> JobRun:
    outcome = _decode_outcome(row.outcome or "[]")
    times = row.as_of, row.started_at, row.finished_at
    return JobRun(row.id, row.job, *times, row.status, outcome.summary, outcome.failures)
