"""What the nightly audits found, and in which runs."""

from collections.abc import Iterator
from datetime import timedelta

from monitor.config.schedule import Window
from monitor.detectors.alignment import calls_of
from monitor.model.findings import Finding, Sighting
from monitor.model.records import Experiment
from monitor.reports.page_text import OPEN_OR_CLOSED
from monitor.reports.tool_days import is_about
from monitor.store import Transaction
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.runs import listing, runs
from monitor.text.times import TICK

from ..backend import backend
from ..filters import filters, paged
from .lookup import agent_names, required
from .rendering import blueprint, render
from .run_list import SEARCHED
from .runs import example_id, show_run

_NEAR = timedelta(days=1)  # how far from a sighting the runs that it is about may start
_LISTED = 5


@blueprint.get("/findings")
def finding_list() -> str:
    chosen = filters(OPEN_OR_CLOSED)
    where = findings.Filter(**vars(chosen))
    with backend().store.read() as tx:
        found = paged(lambda n, skip: findings.find(tx, where, limit=n, offset=skip))
        return render("findings", findings=found, chosen=chosen, agents=agent_names(tx))


@blueprint.get("/findings/<finding_id>")
def finding(finding_id: str) -> str:
    with backend().store.read() as tx:
        found = required(findings.get(tx, finding_id), "finding")
        sightings = [(each, _run_of(tx, found.agent_name, each)) for each in found.examples]
        span = Window(found.first_seen - _NEAR, found.last_seen + _NEAR)
        tool, nearby = _around(tx, found, span)
        own = [i for i in incidents.of_agent(tx, found.agent_name) if i.subject == found.id]
    own.sort(key=lambda incident: incident.opened_at, reverse=True)
    return render(
        "finding",
        finding=found,
        sightings=sightings,
        tool=tool,
        nearby=[] if any(run for _, run in sightings) else nearby,
        around=span,
        incidents=own,
    )


@blueprint.get("/findings/<finding_id>/runs/<run_slug>")
def finding_example(finding_id: str, run_slug: str) -> str:
    with backend().store.read() as tx:
        found = required(findings.get(tx, finding_id), "finding")
        run_id = example_id(run_slug, _example_ids(tx, found))
    return show_run(found.agent_name, run_id, is_example=True)


def _example_ids(tx: Transaction, found: Finding) -> Iterator[str]:
    for seen in found.examples:
        if seen.run_id:
            yield seen.run_id
        elif run := _run_of(tx, found.agent_name, seen):
            yield run.id


def _run_of(tx: Transaction, agent: str, seen: Sighting) -> Experiment | None:
    """A record of its own names no run: take the last of its session that had started by then."""
    if seen.run_id:
        return runs.get(tx, agent, seen.run_id)
    if not seen.session_id:
        return None
    where = listing.Filter(agent, after=seen.at - _NEAR, until=seen.at)
    earlier = (run for _, run in listing.newest_first(tx, where, SEARCHED))
    return next((run for run in earlier if seen.session_id in (run.session_id, run.id)), None)


def _around(tx: Transaction, found: Finding, span: Window) -> tuple[str | None, list[Experiment]]:
    """Find its tool and the newest runs that called it, or else any of the time."""
    where = listing.Filter(found.agent_name, after=span.start - TICK, until=span.end - TICK)
    tool = found.tool
    own: list[Experiment] = []
    others: list[Experiment] = []
    for _, run in listing.newest_first(tx, where, SEARCHED):
        names = [call.tool for call in calls_of(run) if is_about(found, call.tool)]
        if names:
            tool = tool or max(names, key=len)
            own.append(run)
        elif len(others) < _LISTED:
            others.append(run)
        if len(own) == _LISTED:
            break
    return tool, own or others
