"""Reports and findings as flat rows, for spreadsheets and notebooks. The fields are public."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from monitor.model.findings import Finding
from monitor.model.results import Profile, Report


class ReportRow(NamedTuple):
    """One prompt version of one agent in one window."""

    id: str
    agent_name: str
    prompt_version: str | None
    active: bool
    window_start: datetime
    window_end: datetime
    status: str
    reason: str | None
    method: str
    configured: bool
    provisional: bool
    runs: int
    evaluated: int
    p_value: float | None
    effect: float | None
    onset: datetime | None
    turns: float | None
    error_rate: float | None
    quality: float | None
    baseline_turns: float | None
    baseline_error_rate: float | None
    baseline_quality: float | None
    baseline_id: str | None
    message: str


class FindingRow(NamedTuple):
    id: str
    agent_name: str
    kind: str
    subject: str
    status: str
    closed_because: str | None
    alerts: bool
    sightings: int
    saved: int
    first_seen: datetime
    last_seen: datetime
    message: str
    advice: str


def report_rows(reports: Iterable[Report]) -> Iterator[ReportRow]:
    for main in reports:
        for report in main.verdicts:
            evidence = report.evidence
            yield ReportRow(
                main.id,
                report.agent_name,
                report.prompt_version,
                report is main,
                report.window_start,
                report.window_end,
                report.status,
                report.reason,
                report.method,
                main.configured,
                report.provisional,
                report.runs,
                report.evaluated,
                evidence.p_value if evidence else None,
                evidence.effect if evidence else None,
                evidence.onset.at if evidence and evidence.onset else None,
                *_means(report.profile),
                *_means(report.baseline.profile if report.baseline else None),
                report.baseline_id,
                report.message,
            )


def finding_rows(findings: Iterable[Finding]) -> Iterator[FindingRow]:
    for each in findings:
        yield FindingRow(
            each.id,
            each.agent_name,
            each.kind,
            each.subject,
            each.status,
            each.closed_because,
            each.alerts,
            each.count,
            each.saved,
            each.first_seen,
            each.last_seen,
            each.message,
            each.advice,
        )


def _means(profile: Profile | None) -> tuple[float | None, float | None, float | None]:
    if profile is None:
        return None, None, None
    spreads = (profile.turns, profile.error_rate, profile.quality)
    turns, error_rate, quality = (each.mean if each else None for each in spreads)
    return turns, error_rate, quality
