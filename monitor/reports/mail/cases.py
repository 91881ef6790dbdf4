"""What alerts and resolutions have in common: incidents, each with what is known of it."""

from collections.abc import Sequence
from datetime import tzinfo
from functools import partial

from msgspec.structs import replace

from monitor.model.findings import Finding
from monitor.model.incidents import ON_A_VERSION, Incident
from monitor.model.records import Value
from monitor.model.results import Report
from monitor.reports.cards import with_run_links
from monitor.reports.layout import Card, Strip, shortened
from monitor.reports.links import link, report_name
from monitor.reports.phrases import name_of
from monitor.reports.trend import weekly_trend


class Case(Value, frozen=True):
    incident: Incident
    report: Report | None = None  # the agent's whole newest report
    finding: Finding | None = None
    history: tuple[Report, ...] = ()  # its earlier reports, in brief, newest first


def who(cases: Sequence[Case]) -> str:
    """One name, short enough to leave a subject room for the story, or else a count."""
    names = {name_of(case.incident) for case in cases}
    if len(names) == 1:
        return shortened(names.pop(), 60)
    jobs = sum(case.incident.agent_name is None for case in cases)
    return f"{len(names):,} {'jobs' if jobs == len(cases) else 'agents'}"


def judged_version(case: Case) -> Report | None:
    """Give the verdict on the prompt version that the incident is about, if it is about one."""
    if case.report is None or case.incident.kind not in ON_A_VERSION:
        return None
    return case.report.on_version(case.incident.subject)


def weeks_of(case: Case, zone: tzinfo) -> Strip | None:
    if case.report is None or not case.history or case.incident.kind == "finding":
        return None
    trend = weekly_trend((case.report, *case.history), case.report.window_end, zone)
    return Strip(trend.rows[case.report.agent_name], trend.ends)


def linked(card: Card, case: Case, base_url: str) -> Card:
    """Link a card to its incident, to the report or finding behind it, and to its example runs."""
    if case.finding:
        card = with_run_links(card, partial(link, base_url), "findings", case.finding.id)
    elif case.report:
        card = with_run_links(card, partial(link, base_url), "reports", case.report.id)
    incident_link = link(base_url, "incidents", case.incident.id)
    return replace(card, link=_evidence_page(case, base_url), incident_link=incident_link)


def _evidence_page(case: Case, base_url: str) -> str | None:
    incident = case.incident
    if incident.kind == "finding":
        return link(base_url, "findings", incident.subject)
    if case.report and incident.kind in ON_A_VERSION:
        return link(base_url, "reports", report_name(case.report, incident.subject))
    if report_id := case.report.id if case.report else incident.report_id:
        return link(base_url, "reports", report_id)
    return None


def data_of(cases: Sequence[Case]) -> dict[str, object]:
    reports = {case.report.id: case.report.brief() for case in cases if case.report}
    return {
        "incidents": [case.incident for case in cases],
        "reports": list(reports.values()),
        "findings": [case.finding for case in cases if case.finding],
    }
