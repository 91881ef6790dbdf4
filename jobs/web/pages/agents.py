"""An agent over time."""

from datetime import timedelta

from monitor.reports.acceptances import is_accepted
from monitor.reports.fleet import concerns_of
from monitor.reports.timeline import milestones_of, timeline_of
from monitor.reports.tool_days import by_tool
from monitor.reports.whole_week import whole_week
from monitor.store.alerts import incidents
from monitor.store.audits import daily, findings
from monitor.store.canary import baselines, browsing, reports
from monitor.store.runs import runs, versions
from monitor.text.times import TICK

from ..backend import backend
from ..filters import filters, page_of
from .lookup import agent_named
from .rendering import blueprint, render
from .tools import days_up_to

_SPANS = {"3 months": 13, "6 months": 26, "1 year": 52, "2 years": 104}  # in weeks
_MOST_WINDOWS = 400
_MOST_TOOLS = 40
_LISTED = 5
_REPORTS = 13


@blueprint.get("/agents/<slug>")
def agent(slug: str) -> str:
    chosen, now = filters(), backend().clock()
    with backend().store.read() as tx:
        name = agent_named(tx, slug)
        newest = reports.newest(tx, reports.Filter(name, configured=True))
        last = (
            browsing.neighbour(tx, name, chosen.until + TICK, later=False)
            if chosen.until
            else newest
        )
        end = last.window_end if last else now
        starts = {label: end - timedelta(weeks=weeks, days=-1) for label, weeks in _SPANS.items()}
        after = chosen.after or max(starts.values())
        where = reports.Filter(name, None, after, chosen.until, configured=True)
        found = reports.find(tx, where, brief=True, limit=_MOST_WINDOWS)
        history = [whole_week(report) for report in reversed(found)]
        seen = runs.activity(tx, name, now)
        milestones = milestones_of(history, seen, baselines.entries(tx, name))
        accepted = baselines.accepted(tx, [newest])
        declared = versions.of_agent(tx, name)
        own_incidents = incidents.find(tx, incidents.Filter(name), limit=_LISTED)
        own_findings = findings.find(tx, findings.Filter(name), limit=_LISTED)
        last_run_at = max((each.last_run_at for each in seen), default=now)
        last_days = days_up_to(last_run_at, timedelta(weeks=1))
        tools = by_tool(daily.days(tx, name, last_days))[:_MOST_TOOLS]
        concerns = concerns_of(
            filter(None, [newest]),
            findings.find(tx, findings.Filter(name, "open")),
            incidents.find(tx, incidents.Filter(name, "open")),
        )
    activity = {each.version: each for each in seen}
    declared.sort(
        key=lambda v: (
            activity[v.version].first_run_at if v.version in activity else v.created_at or now
        )
    )
    return render(
        "agent",
        agent=name,
        newest=newest,
        accepted=newest and is_accepted(newest, accepted),
        concerns=concerns.get(name, ()),
        tools=tools,
        last_days=last_days,
        starts=starts,
        chosen=chosen,
        timeline=timeline_of(history, milestones) if history else None,
        milestones=milestones[::-1][: 4 * _LISTED],
        reports=page_of(history[::-1], _REPORTS),
        versions=declared[::-1][:_LISTED],
        version_count=len(declared),
        activity=activity,
        incidents=own_incidents,
        findings=own_findings,
    )
