"""An agent over time, and its prompt versions."""

from datetime import timedelta

from monitor.reports.acceptances import is_accepted
from monitor.reports.timeline import milestones_of, timeline_of
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import baselines, browsing, reports
from monitor.store.runs import runs, versions
from monitor.text.times import TICK

from ...canary.compare import TooFewRunsError, compare, prompt_diff
from ...status.overview import versions_of
from ..backend import backend
from ..filters import filters, page_of
from .lookup import agent_named, named
from .rendering import blueprint, render

_SPANS = {"3 months": 13, "6 months": 26, "1 year": 52, "2 years": 104}  # in weeks
_MOST_WINDOWS = 400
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
        history = reports.find(tx, where, brief=True, limit=_MOST_WINDOWS)[::-1]
        seen = runs.activity(tx, name, now)
        milestones = milestones_of(history, seen, baselines.entries(tx, name))
        accepted = baselines.accepted(tx, [newest])
        declared = versions.of_agent(tx, name)
        own_incidents = incidents.find(tx, incidents.Filter(name), limit=_LISTED)
        own_findings = findings.find(tx, findings.Filter(name), limit=_LISTED)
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


@blueprint.get("/agents/<slug>/versions")
def version_list(slug: str) -> str:
    with backend().store.read() as tx:
        name = agent_named(tx, slug)
        known = versions_of(tx, name, backend().clock())
    return render("versions", agent=name, versions=page_of(known[::-1]))


@blueprint.get("/agents/<slug>/versions/<version_slug>")
def version(slug: str, version_slug: str) -> str:
    now = backend().clock()
    with backend().store.read() as tx:
        name = agent_named(tx, slug)
        known = {each.version: each for each in versions_of(tx, name, now)}
        this = known[named(version_slug, known, "version")]
        before = dict(zip(list(known)[1:], known.values(), strict=False)).get(this.version)
        parent = known.get(this.parent_version or "", before)
        change, why_not = None, None
        if parent:
            try:
                change = compare(tx, backend().config, name, parent.version, this.version, now)
            except TooFewRunsError as error:
                why_not = str(error)
        entries = [e for e in baselines.entries(tx, name) if e.prompt_version == this.version]
    return render(
        "version",
        agent=name,
        version=this,
        parent=parent,
        change=change,
        why_not=why_not,
        diff=prompt_diff(parent, this) if parent else None,
        baselines=entries[::-1],
    )
