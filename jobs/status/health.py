"""Whether driftline itself is keeping up. A monitor that has stopped looks like a calm fleet."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo

from msgspec.structs import replace

from monitor import notify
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
    due_at: datetime | None  # the first slot that it missed; none if no job has ever run

    def text(self, zone: tzinfo) -> str:
        due = self.due_at and minute(self.due_at, zone)
        what = f"was due at {due} and has not run since" if due else "has never run"
        return (
            f"The {self.job} job {what}. "
            "Run `driftline tick` from cron, or `driftline serve --with-scheduler`."
        )


class Health(Value, frozen=True):
    overdue: tuple[Overdue, ...]
    waiting: int
    stuck: tuple[Delivery, ...]  # those of the waiting that have failed or waited long, and why


def health(tx: Transaction, config: Config, now: datetime) -> Health:
    waiting = unsent(tx, config)
    stuck = tuple(
        replace(each, error=each.error or "no tick has tried it yet")
        for each in waiting
        if each.error or now - each.created_at > GRACE
    )
    return Health(overdue(tx, config, now), len(waiting), stuck)


def problems(tx: Transaction, config: Config, now: datetime) -> list[str]:
    """Word what is wrong, each with its cause and cure. Commands are in backticks."""
    state = health(tx, config, now)
    found = [late.text(config.zone) for late in state.overdue]
    if state.stuck:
        first, count = state.stuck[0], plural(len(state.stuck), "message")
        since = minute(first.created_at, config.zone)
        found.append(
            f"{count} not sent since {since}, the first to {first.to}: "
            f"{str(first.error).rstrip('.')}. {next_step(state.stuck)}"
        )
    return found


def unsent(tx: Transaction, config: Config) -> list[Delivery]:
    """List what is not sent, oldest first. Each `error` says why, if more than time is needed."""
    configured, waiting = notify.audience(config), outbox.waiting(tx)
    pausing = {each.channel: each.error for each in waiting if each.paused_until}
    errors: dict[tuple[str, str, str], str | None] = {}
    found = []
    for each in waiting:
        error = each.error or pausing.get(each.channel)
        if (each.channel, each.recipient) not in configured:
            drop = f"dropped after {minute(each.given_up_at, config.zone)}"
            error = f"{each.to} is no longer in the config; put it back, or this is {drop}"
        elif not error and any(errors.values()):
            thread = outbox.message(tx, each.message_id).follows
            if any(errors.get((alert, each.channel, each.recipient)) for alert in thread):
                error = "it waits for its alert, which is not sent yet"
        errors[each.message_id, each.channel, each.recipient] = error
        found.append(replace(each, error=error))
    return found


def next_step(deliveries: Sequence[Delivery]) -> str:
    """Word what becomes of unsent deliveries."""
    if any(each.refused for each in deliveries):
        return "What was refused waits for `driftline notify retry`, or `driftline notify drop`."
    return "`driftline tick` tries again."


def next_due(config: Config, now: datetime) -> dict[str, datetime]:
    """Return each job's next slot."""
    crons = config.crons
    return {job: next(slots_after(cron, config.zone, now)) for job, cron in crons.items()}


def overdue(tx: Transaction, config: Config, now: datetime) -> tuple[Overdue, ...]:
    """List the jobs that missed a slot. A failed run counts: its incident says the rest."""
    if config.simulated:
        return ()
    found = []
    has_work, began = agents.any_exists(tx), job_runs.first_started(tx)
    for job, cron in config.crons.items():
        # A job that has never run is given until the first slot after the store came into use.
        since = job_runs.last_finished(tx, job) or (began if has_work else None)
        due_at = since and next(slots_after(cron, config.zone, since))
        if now - due_at > GRACE if due_at else has_work:
            found.append(Overdue(job, due_at))
    return tuple(found)
