"""The schedule, the mail that waits, and each time that a job ran."""

from msgspec.structs import asdict

from monitor.reports.page_text import JOB_STATUSES
from monitor.store.alerts import outbox
from monitor.store.schedule import job_runs

from ...status import health
from ..backend import backend
from ..filters import filters, paged
from .rendering import blueprint, render


@blueprint.get("/jobs")
def job_list() -> str:
    config, now, chosen = backend().config, backend().clock(), filters(JOB_STATUSES)
    where = chosen.status, chosen.after, chosen.until
    with backend().store.read() as tx:
        found = paged(lambda n, skip: job_runs.find(tx, *where, limit=n, offset=skip))
        problems, waiting = health.problems(tx, config, now), len(outbox.waiting(tx))
    due = health.next_due(config, now)
    schedule = [(job, cron, due[job]) for job, cron in asdict(config.schedule).items()]
    return render(
        "jobs", jobs=found, chosen=chosen, problems=problems, schedule=schedule, waiting=waiting
    )
