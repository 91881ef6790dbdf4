"""What a digest says, and in which order. The HTML and the plain text both follow it."""

from collections.abc import Sequence
from datetime import timedelta, tzinfo

from msgspec.structs import replace

from monitor.model.findings import Coverage, Finding
from monitor.model.incidents import Incident, IncidentKind
from monitor.model.records import Value
from monitor.model.results import Failure, Report, worst_first
from monitor.model.versions import BASELINE_RUNS, BASELINE_SPAN
from monitor.reports.finding_text import SHOWN, gravest_first
from monitor.reports.phrases import day
from monitor.text.wording import plural

_DAY = timedelta(days=1)

INCIDENT_LABELS: dict[IncidentKind, str] = {
    "drift": "Drift",
    "finding": "Finding",
    "job-failed": "Failed",
    "quiet": "Quiet",
    "traces-stopped": "Traces stopped",
    "no-verdict": "No verdict",
}


class Progress(Value, frozen=True):
    """How far a new baseline has come."""

    report: Report
    runs: int
    days: int
    runs_needed: int = BASELINE_RUNS
    days_needed: int = BASELINE_SPAN.days

    @property
    def text(self) -> str:
        report = self.report
        cause = "A change was accepted"
        if report.evolved_from is not None:
            cause = f"The prompt went from `{report.evolved_from}` to `{report.prompt_version}`"
        if self.runs >= self.runs_needed and self.days >= self.days_needed:
            return f"{cause}. The new baseline has the runs and days that it needs."
        return f"{cause}. A new baseline is being collected."


class Reminder(Value, frozen=True):
    """An incident that is still open."""

    incident: Incident
    topic: tuple[str, ...]  # the drift, finding or missing verdict that it is about
    told: bool  # another part of the digest says what is wrong

    @property
    def name(self) -> str:
        return name_of(self.incident)

    @property
    def label(self) -> str:
        return INCIDENT_LABELS[self.incident.kind]

    def standing(self, zone: tzinfo) -> str:
        answer = "acknowledged" if self.incident.acknowledged else "not acknowledged"
        return f"open since {day(self.incident.opened_at, zone)}, {answer}"


def name_of(incident: Incident) -> str:
    return f"The {incident.subject} job" if incident.agent_name is None else incident.agent_name


class Outline(Value, frozen=True):
    """Each agent is in one of the first five groups; `growing` cuts across them."""

    drifting: tuple[Report, ...]
    failures: tuple[Failure, ...]
    unjudged: tuple[Report, ...]
    rebaselining: tuple[Report, ...]
    steady: tuple[Report, ...]
    growing: tuple[Progress, ...]
    findings: tuple[Finding, ...]
    audited: Coverage | None
    reminders: tuple[Reminder, ...] = ()

    @property
    def reports(self) -> tuple[Report, ...]:
        return self.drifting + self.unjudged + self.rebaselining + self.steady

    @property
    def agents(self) -> int:
        return len(self.reports) + len(self.failures)

    @property
    def tally(self) -> list[tuple[str, str, int]]:
        """The look, label and size of each group."""
        return [
            ("drift", "Drifting", len(self.drifting)),
            ("quiet", "No verdict", len(self.unjudged) + len(self.failures)),
            ("re-baselining", "Re-baselining", len(self.rebaselining)),
            ("ok", "Steady", len(self.steady)),
        ]

    @property
    def counts(self) -> list[str]:
        return [f"{count:,} {label.lower()}" for _, label, count in self.tally if count]

    @property
    def headline(self) -> str:
        if not self.agents:
            return "No agents to report on"
        if self.drifting:
            if self.agents == 1:
                return "Your agent drifted"
            return f"{len(self.drifting):,} of {self.agents:,} agents drifted"
        if not self.steady:
            return "No agent could be judged"
        if len(self.steady) < self.agents:
            return f"No drift in the {plural(len(self.steady), 'agent')} that could be judged"
        return (
            "Your agent is steady" if self.agents == 1 else f"All {self.agents:,} agents are steady"
        )


def outline_of(
    reports: Sequence[Report],
    failures: Sequence[Failure],
    findings: Sequence[Finding] = (),
    audited: Coverage | None = None,
    incidents: Sequence[Incident] = (),
) -> Outline:
    ranked = worst_first(reports)

    def those(condition: str) -> tuple[Report, ...]:
        return tuple(report for report in ranked if report.condition == condition)

    outline = Outline(
        drifting=those("drift"),
        failures=tuple(failures),
        unjudged=tuple(r for r in ranked if r.condition not in ("drift", "re-baselining", "ok")),
        rebaselining=those("re-baselining"),
        steady=those("ok"),
        growing=tuple(_progress(report) for report in ranked if _is_growing(report)),
        findings=tuple(gravest_first(findings)),
        audited=audited,
    )
    return replace(outline, reminders=_reminders(incidents, outline))


def _reminders(incidents: Sequence[Incident], outline: Outline) -> tuple[Reminder, ...]:
    """Those that nobody has answered come first, and of them the oldest."""
    untaken: set[tuple[str, ...]] = {
        *(
            ("drift", report.agent_name, drifted.prompt_version or "")
            for report in outline.drifting
            for drifted in report.drifting
        ),
        *(("finding", finding.id) for finding in outline.findings[:SHOWN]),
        *(("no-verdict", report.agent_name) for report in outline.unjudged),
    }
    reminders = []
    for incident in sorted(incidents, key=lambda each: (each.acknowledged, each.opened_at)):
        topic = _topic(incident)
        reminders.append(Reminder(incident, topic, topic in untaken))
        untaken.discard(topic)
    return tuple(reminders)


def _topic(incident: Incident) -> tuple[str, ...]:
    if incident.kind == "drift":
        return "drift", name_of(incident), incident.subject
    if incident.kind in ("finding", "job-failed"):
        return incident.kind, incident.subject
    return "no-verdict", name_of(incident)


def _is_growing(report: Report) -> bool:
    baseline = report.baseline
    after_acceptance = (
        baseline is not None and baseline.kind == "accepted" and not baseline.complete
    )
    return after_acceptance or report.evolved_from is not None or report.reason == "re-baselining"


def _progress(report: Report) -> Progress:
    """This window's candidates count too: the baseline takes them in for the next one."""
    baseline = report.baseline
    runs = report.evaluated + (baseline.profile.runs if baseline else 0)
    start = baseline.start if baseline else report.candidates_from or report.window_end
    days = (report.window_end - start) // _DAY
    return Progress(report, min(runs, BASELINE_RUNS), min(days, BASELINE_SPAN.days))
