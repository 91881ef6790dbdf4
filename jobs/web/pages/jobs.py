"""The schedule, the mail that waits, and each time that a job ran."""

from monitor.reports.page_text import JOB_STATUSES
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
        problems, state = health.problems(tx, config, now), health.health(tx, config, now)
    due = health.next_due(config, now)
    schedule = [(job, cron, due[job]) for job, cron in config.crons.items()]
    return render(
        "jobs", jobs=found, chosen=chosen, problems=problems, schedule=schedule, health=state
    )
