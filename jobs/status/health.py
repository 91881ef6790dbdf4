"""Whether driftline itself is keeping up. A monitor that has stopped looks like a calm fleet."""

from datetime import datetime, timedelta

from monitor.config.schedule import slots_after
from monitor.config.settings import Config
from monitor.model.messages import Delivery
from monitor.model.records import Value
from monitor.store import Transaction
from monitor.store.alerts import outbox
from monitor.store.runs import agents
from monitor.store.schedule import job_runs
from monitor.text.wording import minute, plural

GRACE = timedelta(hours=2)  # an hourly cron may start a job an hour late, and it takes a while


class Overdue(Value, frozen=True):
    job: str
    due_at: datetime | None  # the first slot that it missed; none if it has never run


class Health(Value, frozen=True):
    overdue: tuple[Overdue, ...]
    waiting: int
    stuck: tuple[Delivery, ...]  # those of the waiting that have failed, or have waited long


def health(tx: Transaction, config: Config, now: datetime) -> Health:
    waiting = outbox.waiting(tx)
    stuck = tuple(each for each in waiting if each.error or now - each.created_at > GRACE)
    return Health(() if config.simulated else _overdue(tx, config, now), len(waiting), stuck)


def problems(tx: Transaction, config: Config, now: datetime) -> list[str]:
    """Word what is wrong, each with its cause and cure. Commands are in backticks."""
    state = health(tx, config, now)
    found = []
    for late in state.overdue:
        due = late.due_at and minute(late.due_at, config.zone)
        what = f"was due at {due} and has not run since" if due else "has never run"
        found.append(
            f"The {late.job} job {what}. "
            "Run `driftline tick` from cron, or `driftline serve --with-scheduler`."
        )
    if state.stuck:
        since = minute(min(each.created_at for each in state.stuck), config.zone)
        error = next((each.error for each in reversed(state.stuck) if each.error), None)
        cause = f": {error.rstrip('.')}" if error else ""
        found.append(
            f"{plural(len(state.stuck), 'message')} not sent since {since}{cause}. "
            "`driftline tick` tries again."
        )
    return found


def next_due(config: Config, now: datetime) -> dict[str, datetime]:
    """Return each job's next slot."""
    crons = config.crons
    return {job: next(slots_after(cron, config.zone, now)) for job, cron in crons.items()}


def _overdue(tx: Transaction, config: Config, now: datetime) -> tuple[Overdue, ...]:
    """List the jobs that missed a slot. A failed run counts: its incident says the rest."""
    found = []
    has_work = agents.any_exists(tx)
    for job, cron in config.crons.items():
        if finished := job_runs.last_finished(tx, job):
            due_at = next(slots_after(cron, config.zone, finished))
            if now - due_at > GRACE:
                found.append(Overdue(job, due_at))
        elif has_work:
            found.append(Overdue(job, None))
    return tuple(found)
