"""Keeps a wrong clock from costing data: by what the records say of the time."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.config.schedule import window_end
from monitor.config.settings import Config
from monitor.model.records import Value
from monitor.store.db import schema
from monitor.store.db.bulk import upsert
from monitor.store.db.columns import to_json
from monitor.store.db.schema import horizons, source_marks
from monitor.store.retention import horizon
from monitor.store.schedule import slots

_CLOCKS_DIFFER = timedelta(hours=1)  # at most, between two hosts
_LEAP, _BELIEVED_AFTER = timedelta(weeks=2), timedelta(weeks=1)
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_LOSS = "lost to the horizon"  # the key of its row among the source marks


class Loss(Value, frozen=True):
    """Runs that were passed over as too old, though the store holds none as new."""

    runs: int
    stored_until: datetime | None  # the store's newest run at the time


def time_reached(tx: sa.Connection, *, with_events: bool = False) -> datetime | None:
    """Return the time of the newest run, pruned or not.

    After a leap in time, runs count only once they span a week: a wrong clock may have dated them.
    """
    newest = _newest(tx, with_events=with_events)
    before = newest and _newest(tx, newest - _BELIEVED_AFTER, with_events=with_events)
    return before if newest and before and newest - before > _LEAP else newest


def _newest(
    tx: sa.Connection, before: datetime = _END_OF_TIME, *, with_events: bool = False
) -> datetime | None:
    def of_version(runs: Any, traced: Any) -> Any:
        own = (runs.version_id == schema.prompt_versions.c.id, runs.traced == traced)
        latest = sa.select(sa.func.max(runs.started_at)).where(*own, runs.started_at < before)
        return latest.scalar_subquery()

    tables = (schema.experiments.c, schema.pruned_runs.c)
    each = [of_version(runs, traced) for runs in tables for traced in (sa.true(), sa.false())]
    rows = tx.execute(sa.select(*each).select_from(schema.prompt_versions))
    times = [time for row in rows for time in row]
    if with_events:
        ts = schema.events.c.ts
        times.append(tx.scalar(sa.select(sa.func.max(ts)).where(ts < before)))
    return max(filter(None, times), default=None)


def is_horizon_ahead(tx: sa.Connection, now: datetime) -> bool:
    """Whether the last prune took a time for past that has not come yet."""
    pruned = horizon.get(tx)
    return pruned is not None and pruned.newest_window_end > now + _CLOCKS_DIFFER


def move_horizon_back(tx: sa.Connection, config: Config, now: datetime) -> None:
    """Put a horizon that is ahead where a right clock would have.

    The sources are then read anew, and the slots since the newest run are done again.
    """
    if not is_horizon_ahead(tx, now):
        return
    reached = min(now, time_reached(tx) or now)
    kept = max(config.database.retention or timedelta(), 3 * config.canary.window)
    cut = min(tx.scalars(sa.select(horizons.c.cut)).one(), window_end(reached - kept, UTC))
    tx.execute(sa.update(horizons).values(cut=cut, newest_window_end=reached))
    for audited in (schema.settled_audits.c.until, schema.checkpoints.c.state_at):
        tx.execute(sa.update(audited.table).where(audited > reached).values({audited: reached}))
    tx.execute(sa.delete(source_marks))
    slots.forget_after(tx, reached)


def note_loss(tx: sa.Connection, passed_over: list[datetime]) -> int:
    """Record and count the fresh ones among the start times of runs that were passed over."""
    reached = time_reached(tx) if passed_over else None
    fresh = sum(time > reached for time in passed_over) if reached else 0
    if fresh:
        loss = Loss(lost_runs(tx) + fresh, _newest(tx))
        upsert(tx, source_marks, {"key": _LOSS, "body": to_json(loss)})
    return fresh


def lost_runs(tx: sa.Connection) -> int:
    """Count the fresh runs passed over, until a newer run is stored or the horizon moves back."""
    body = tx.scalar(sa.select(source_marks.c.body).where(source_marks.c.key == _LOSS))
    loss = msgspec.json.decode(body, type=Loss) if body else None
    return loss.runs if loss and loss.stored_until == _newest(tx) else 0
