"""Where each agent stands, worst first."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from monitor.model.digests import Accepted
from monitor.model.findings import Finding
from monitor.model.incidents import Incident
from monitor.model.records import Value
from monitor.model.results import Report, worst_first
from monitor.reports.acceptances import is_accepted
from monitor.reports.finding_text import KINDS, gravest_first
from monitor.reports.layout import look_of
from monitor.reports.phrases import is_about_no_verdict, state

# The value of the `status` filter, and the group's look and label.
GROUPS = {
    "drift": ("drift", "Drifting"),
    "attention": ("attention", "Needs attention"),
    "accepted": ("re-baselining", "Drift accepted"),
    "no-verdict": ("quiet", "No verdict"),
    "re-baselining": ("re-baselining", "Re-baselining"),
    "ok": ("ok", "Steady"),
    "unwatched": ("gap", "Not judged"),
}
_GRACE = timedelta(weeks=2)


class Standing(Value, frozen=True):
    agent: str
    report: Report | None  # the newest, unless it no longer speaks for the agent
    why_not: str = ""
    accepted: bool = False
    concerns: Sequence[str] = ()

    @property
    def group(self) -> str:
        if self.report and self.report.drifting and not self.accepted:
            return "drift"
        if self.concerns:
            return "attention"
        if self.report is None:
            return "unwatched"
        if self.accepted:
            return "accepted"
        look = look_of(state(self.report))
        return look if look in GROUPS else "no-verdict"


def concerns_of(
    reports: Iterable[Report], findings: Iterable[Finding], incidents: Iterable[Incident]
) -> dict[str, list[str]]:
    """Name, for each agent, what is open against it and its newest report does not show."""
    newest = {report.agent_name: report for report in reports}
    found: dict[str, list[str]] = {}
    for incident in incidents:
        report = newest.get(incident.agent_name or "")
        if incident.agent_name and incident.kind != "finding" and not _shows(report, incident):
            found.setdefault(incident.agent_name, []).append(incident.title)
    for finding in gravest_first(each for each in findings if each.alerts):
        found.setdefault(finding.agent_name, []).append(
            finding.title or f"{KINDS[finding.kind]}: `{finding.subject}`"
        )
    return found


def _shows(report: Report | None, incident: Incident) -> bool:
    if report is None:
        return False
    if is_about_no_verdict(incident):
        return report.condition not in ("ok", "drift")
    return incident.kind == "drift" and any(
        each.prompt_version == incident.subject for each in report.drifting
    )


def standings(
    agents: Sequence[str],
    newest: Mapping[str, Report],
    disabled: Collection[str],
    as_of: datetime,
    accepted: Accepted,
    concerns: Mapping[str, Sequence[str]],
) -> list[Standing]:
    """An agent that the fleet's reports have left behind comes last, whatever it last did."""
    current, others = [], []
    for agent in agents:
        report, own = newest.get(agent), concerns.get(agent, ())
        if agent in disabled:
            others.append(Standing(agent, None, "Disabled in the config"))
        elif report is None:
            others.append(Standing(agent, None, "No report yet", concerns=own))
        elif as_of - report.window_end > max(_GRACE, report.window_end - report.window_start):
            others.append(Standing(agent, None, "No recent report", concerns=own))
        else:
            current.append(report)
    judged = (
        Standing(r.agent_name, r, "", is_accepted(r, accepted), concerns.get(r.agent_name, ()))
        for r in worst_first(current)
    )
    return sorted([*judged, *others], key=lambda s: (s.group != "drift", s.group != "attention"))
