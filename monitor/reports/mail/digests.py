"""The weekly digest as a message: what needs a person first, and the fleet as room allows."""

from collections.abc import Iterator
from datetime import tzinfo
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from monitor.model.messages import Content
from monitor.model.results import Report
from monitor.reports import phrases
from monitor.reports.digest import Digest, contents
from monitor.reports.finding_text import coverage_lines
from monitor.reports.links import digest_name, link, report_name
from monitor.reports.mail.entries import drift_entry, finding_entry, strip_of, unjudged_entry
from monitor.reports.mail.letter import Entry, Letter, Section, Step, look_of
from monitor.reports.mail.rendering import render
from monitor.reports.outline import Outline, Reminder
from monitor.reports.trend import Trend
from monitor.text.wording import minute, plural

_STATUS = "driftline status"


def digest(digest: Digest) -> Content:
    zone, outline, trend = contents(digest)
    steps = []
    if not outline.agents:
        steps.append(Step("Add runs", "driftline ingest FILE"))
    if any(not incident.acknowledged for incident in digest.incidents):
        steps.append(Step("Say that you are on an incident", "driftline incidents ack ID"))
    open_ones = [
        plural(len(each), noun)
        for each, noun in ((digest.incidents, "open incident"), (digest.findings, "open finding"))
        if each
    ]
    letter = Letter(
        kind="digest",
        subject=f"Weekly digest: {', '.join([outline.headline, *open_ones[:1]])}",
        eyebrow=f"Weekly digest · {phrases.long_day(digest.as_of, zone)}",
        headline=outline.headline,
        preheader=", ".join(outline.counts + open_ones),
        simulated=digest.simulated,
        tally=tuple(outline.tally) if outline.agents else (),
        sections=tuple(
            section
            for section in _sections(outline, trend, digest.base_url, zone)
            if section.entries or section.note
        ),
        steps=tuple(steps),
        link=link(digest.base_url, "digests", digest_name(digest.as_of)),
        footer="Drift means that an agent works differently from the baseline of its own prompt "
        f"version, whatever its score. Runs up to {minute(digest.as_of, zone)}, {digest.timezone}.",
    )
    data = {
        "asOf": digest.as_of,
        "incidents": digest.incidents,
        "reports": [report.brief() for report in outline.reports],
        "findings": outline.findings,
        "failures": outline.failures,
    }
    return render(letter, data, zone)


def _sections(outline: Outline, trend: Trend, base_url: str, zone: ZoneInfo) -> Iterator[Section]:
    # Unlike the digest's file, a mail has an entry for every finding.
    found = {("finding", finding.id) for finding in outline.findings}
    reminders = {each.topic: each for each in outline.reminders if each.told or each.topic in found}

    def placed(entry: Entry, topic: tuple[str, ...], page: str | None) -> Entry:
        """With its link, and with the reminder of its incident if it has one."""
        standing = _standing(reminders[topic], zone) if topic in reminders else ""
        return replace(entry, reminder=standing, link=page)

    drifts = (
        placed(
            drift_entry(report, drifted, None, zone),
            ("drift", report.agent_name, drifted.prompt_version or ""),
            link(base_url, "reports", report_name(report, drifted.prompt_version)),
        )
        for report in outline.drifting
        for drifted in report.drifting
    )
    yield Section(title="Drift", entries=tuple(map(_shorter, drifts)), listed_by=_STATUS)
    failures = (
        Entry(name=each.agent_name, look="quiet", label="Not checked", lead=each.error)
        for each in outline.failures
    )
    yield Section(title="Judging failed", entries=tuple(failures), listed_by=_STATUS)
    unjudged = (
        placed(
            replace(unjudged_entry(report, None), details=None),
            ("no-verdict", report.agent_name),
            link(base_url, "reports", report.id),
        )
        for report in outline.unjudged
    )
    yield Section(title="No verdict", entries=tuple(unjudged), listed_by=_STATUS)
    findings = (
        placed(
            _advised(finding_entry(finding, zone), finding.advice),
            ("finding", finding.id),
            link(base_url, "findings", finding.id),
        )
        for finding in outline.findings
    )
    yield Section(
        title="Findings",
        entries=tuple(findings),
        listed_by="driftline findings list",
        note=f"{'. '.join(coverage_lines(outline.audited))}." if outline.agents else "",
    )
    untold = (
        _reminder(each, zone) for each in outline.reminders if reminders.get(each.topic) is not each
    )
    yield Section(title="Still open", entries=tuple(untold), listed_by="driftline incidents list")
    changes = tuple(_deliberate_changes(outline))
    yield Section(title="Deliberate changes", entries=changes, listed_by=_STATUS, urgent=False)
    fleet = tuple(_row(report, trend, zone) for report in outline.reports)
    yield Section(title="Week by week", entries=fleet, listed_by=_STATUS, urgent=False)


def _shorter(entry: Entry) -> Entry:
    """The alert had the runs to open."""
    return replace(entry, details=entry.details and replace(entry.details, examples=()))


def _advised(entry: Entry, advice: str) -> Entry:
    return replace(entry, asides=(advice, *entry.asides), details=None)


def _standing(reminder: Reminder, zone: tzinfo) -> str:
    return f"Incident `{reminder.incident.id}`: {reminder.standing(zone)}."


def _reminder(reminder: Reminder, zone: tzinfo) -> Entry:
    return Entry(
        name=reminder.name,
        look="drift" if reminder.incident.kind in ("drift", "job-failed") else "quiet",
        label=reminder.label,
        lead=reminder.incident.message,
        reminder=_standing(reminder, zone),
    )


def _deliberate_changes(outline: Outline) -> Iterator[Entry]:
    growing = {each.report.agent_name: each for each in outline.growing}
    for report in outline.reports:
        change, progress = report.evolution, growing.get(report.agent_name)
        sentences = [phrases.lead(change.evidence, change.message)] if change else []
        if progress:
            sentences.append(progress.text)
        if change and change.change_reason:
            sentences.append(f"Reason given: {change.change_reason}")
        if sentences:
            yield Entry(
                name=report.agent_name,
                version=report.prompt_version,
                look="re-baselining",
                label="Not an alarm",
                lead=sentences[0],
                asides=tuple(sentences[1:]),
            )


def _row(report: Report, trend: Trend, zone: tzinfo) -> Entry:
    return Entry(
        name=report.agent_name,
        version=report.prompt_version,
        look=look_of(report.condition),
        label=phrases.LABELS[report.condition] + phrases.if_provisional(report),
        strip=strip_of(trend, report.agent_name, zone),
    )
