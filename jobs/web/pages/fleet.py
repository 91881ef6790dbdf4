"""The front page: every agent, week by week."""

from collections import Counter

from monitor.reports.fleet import GROUPS, concerns_of, standings
from monitor.reports.trend import TREND_SPAN, weekly_trend
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import baselines, browsing, reports
from monitor.store.runs import agents

from ...status import health
from ..backend import backend
from ..filters import filters, page_of
from .rendering import blueprint, render

_INCIDENTS = 5
_PLACES = {"drift": 0, "job-failed": 0, "finding": 2}  # the other kinds come between


@blueprint.get("/")
def fleet() -> str:
    config, now, chosen = backend().config, backend().clock(), filters(GROUPS)
    with backend().store.read() as tx:
        names, newest = agents.names(tx), reports.newest_configured(tx, chosen.until)
        as_of = max((report.window_end for report in newest.values()), default=chosen.until or now)
        disabled = {name for name in names if not config.agent(name).enabled}
        accepted = baselines.accepted(tx, newest.values(), chosen.until)
        opened = incidents.find(tx, incidents.Filter(status="open"))
        open_findings = findings.find(tx, findings.Filter(status="open"))
        # What is open now says nothing about the grid of an earlier day.
        concerns = {} if chosen.until else concerns_of(newest.values(), open_findings, opened)
        everyone = standings(names, newest, disabled, min(as_of, now), accepted, concerns)
        sought = (chosen.agent or "").casefold()
        rows = page_of(
            [
                s
                for s in everyone
                if sought in s.agent.casefold() and chosen.status in (None, s.group)
            ]
        )
        shown = [row.agent for row in rows.items]
        history = browsing.briefs(tx, shown, as_of - TREND_SPAN, as_of)
        problems = health.problems(tx, config, now)
    return render(
        "fleet",
        as_of=as_of if newest else None,
        groups=GROUPS,
        counts=Counter(standing.group for standing in everyone),
        rows=rows,
        chosen=chosen,
        trend=weekly_trend(history, as_of, config.zone),
        incidents=sorted(opened, key=lambda each: _PLACES.get(each.kind, 1))[:_INCIDENTS],
        open_incidents=len(opened),
        open_findings=len(open_findings),
        problems=problems,
    )
