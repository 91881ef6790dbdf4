"""The digest in plain text."""

from collections.abc import Iterable, Iterator
from datetime import tzinfo

from monitor.model.results import Report
from monitor.reports import commands, phrases
from monitor.reports.finding_text import SHOWN, coverage_lines, when_seen
from monitor.reports.outline import Outline
from monitor.reports.phrases import LABELS
from monitor.reports.text import evidence_lines, indented
from monitor.reports.trend import Trend
from monitor.text.wording import one_line, plural

_MARKS = {"ok": "=", "drift": "!", "re-baselining": "~"}
_LEGEND = "= steady   ! drift   ~ re-baselining   ? no verdict   . no report"


def digest_lines(outline: Outline, trend: Trend, zone: tzinfo, *, simulated: bool) -> list[str]:
    lines = [f"driftline weekly digest, {phrases.long_day(trend.ends[-1], zone)}"]
    if simulated:
        lines.append("SIMULATED DATA: these agents and their runs are made up.")
    lines += ["", f"{outline.headline}."]
    if not outline.agents:
        lines.append(phrases.NO_AGENTS)
        return [*lines, *map(one_line, _section("Open incidents", _reminders(outline, zone)))]
    lines += [
        ", ".join(outline.counts),
        *_section("Open incidents", _reminders(outline, zone)),
        *_section("Drift", (line for each in outline.drifting for line in _drift(each, zone))),
        *_section("Judging failed", (f"{f.agent_name}: {f.error}" for f in outline.failures)),
        *_section("Findings", _findings(outline, zone)),
        *_section("Week by week", _weeks(outline, trend, zone)),
        *_section("Prompt changes", _evolutions(outline, zone)),
        *_section("New baselines", _growing(outline)),
        *_section("No verdict", _unjudged(outline)),
    ]
    return [one_line(line) for line in lines]


def _section(title: str, body: Iterable[str]) -> list[str]:
    """The body is indented, so that no name can pass for a heading."""
    lines = indented(body)
    if lines and not lines[-1]:
        lines.pop()
    return ["", title.upper(), "", *lines] if lines else []


def _name(report: Report) -> str:
    version = report.prompt_version
    return report.agent_name if version is None else f"{report.agent_name} ({version})"


def _reminders(outline: Outline, zone: tzinfo) -> Iterator[str]:
    for each in outline.reminders:
        yield f"{each.incident.id}  {each.name}: {each.label}, {each.standing(zone)}"
        if not each.told:
            yield f"  {each.incident.message}"


def _drift(report: Report, zone: tzinfo) -> Iterator[str]:
    for drifted in report.drifting:
        yield _name(drifted)
        yield f"  {phrases.lead(drifted.evidence, drifted.message)}"
        if drifted is not report:
            yield f"  {phrases.NOT_ACTIVE}"
        if drifted.provisional:
            yield f"  {phrases.PROVISIONAL}"
        window = phrases.span(drifted.window_start, drifted.window_end, zone)
        yield f"  Judged on {plural(drifted.evaluated, 'run')}, {window}."
        if drifted.evidence:
            yield from indented(["", *evidence_lines(drifted.evidence, zone)])
        yield ""
        yield f"  Look closer:        {commands.show(report)}"
        yield f"  If it is intended:  {commands.accept(report, drifted)}"
        yield ""


def _findings(outline: Outline, zone: tzinfo) -> Iterator[str]:
    for finding in outline.findings[:SHOWN]:
        yield f"{finding.agent_name}: {finding.message}"
        yield f"  {when_seen(finding, zone)}"
        yield from (f"  {finding.advice}", "")
    if (more := len(outline.findings) - SHOWN) > 0:
        yield from (f"{more:,} more: driftline findings list", "")
    yield from coverage_lines(outline.audited)


def _evolutions(outline: Outline, zone: tzinfo) -> Iterator[str]:
    for report in outline.reports:
        if change := report.evolution:
            yield f"{report.agent_name}: what {change.new_version} changed (not an alarm)"
            yield f"  {phrases.lead(change.evidence, change.message)}"
            if change.change_reason:
                yield f"  Reason given: {change.change_reason}"
            if change.differs:
                yield from indented(["", *evidence_lines(change.evidence, zone)])
            if change.diff:
                yield from indented(["Prompt", *indented(phrases.diff_lines(change.diff))])
            yield ""


def _weeks(outline: Outline, trend: Trend, zone: tzinfo) -> Iterator[str]:
    if not outline.reports:
        return
    first, last = (phrases.day(trend.ends[each], zone) for each in (0, -1))
    yield from (f"Weeks ending {first} to {last}", _LEGEND, "")
    for report in outline.reports:
        row = trend.rows[report.agent_name]
        marks = " ".join(_MARKS.get(week.condition, "?") if week else "." for week in row)
        provisional = phrases.if_provisional(report)
        yield (
            f"{marks}  {LABELS[report.condition]:14}  "
            f"{_name(report)}, {plural(report.runs, 'run')}{provisional}"
        )
        margin = " " * (len(marks) + 20)
        yield from (margin + note for note in phrases.notes(report))


def _growing(outline: Outline) -> Iterator[str]:
    for each in outline.growing:
        yield f"{each.report.agent_name}: {each.text}"
        yield f"  {each.runs} of {each.runs_needed} runs, {each.days} of {each.days_needed} days"


def _unjudged(outline: Outline) -> Iterator[str]:
    for report in outline.unjudged:
        yield f"{_name(report)}: {LABELS[report.condition]}. {phrases.why_no_verdict(report)}"
