"""Reports and findings as entries of a letter."""

from datetime import tzinfo

from msgspec.structs import replace

from monitor.model.evidence import Change, Evidence, Example
from monitor.model.findings import Finding
from monitor.model.results import Report
from monitor.reports import commands, phrases
from monitor.reports.finding_text import KINDS, when_seen
from monitor.reports.mail.letter import Bar, Details, Entry, Step, Strip, look_of
from monitor.reports.phrases import LABELS, capital
from monitor.reports.trend import Trend
from monitor.text.wording import percent, plural

_LINES = 3  # under one heading
_LONGEST_URL = 2000


def strip_of(trend: Trend, agent: str, zone: tzinfo) -> Strip:
    weeks = tuple(look_of(week.condition) if week else "gap" for week in trend.rows[agent])
    return Strip(weeks, phrases.day(trend.ends[0], zone), phrases.day(trend.ends[-1], zone))


def drift_entry(report: Report, drifted: Report, strip: Strip | None, zone: tzinfo) -> Entry:
    """`drifted` is the report itself, or one of its other versions."""
    evidence = drifted.evidence
    window = phrases.span(drifted.window_start, drifted.window_end, zone)
    basis = f"{plural(drifted.evaluated, 'run')}, {window}"
    if drifted.method == "rule":
        basis += ", by the fixed-threshold rule"
    elif drifted.baseline:
        basis += f", against {plural(drifted.baseline.profile.runs, 'baseline run')}"
    asides = [f"{basis}."]
    if drifted is not report:
        asides.append(phrases.NOT_ACTIVE)
    if drifted.provisional:
        asides.append(phrases.PROVISIONAL)
    context = evidence.context if evidence else ()
    return Entry(
        name=report.agent_name,
        version=drifted.prompt_version,
        look="drift",
        label=LABELS["drift"],
        lead=phrases.lead(evidence, drifted.message),
        asides=tuple(asides),
        details=Details(
            remarks=tuple(f"{capital(each.text)}." for each in context if each.kind == "score"),
            bars=_bars(evidence.changes[0]) if evidence and evidence.changes else (),
            strip=strip,
            facts=_facts(evidence) if evidence else {},
            examples=_examples(evidence) if evidence else (),
            steps=(
                Step("Look closer", commands.show(report)),
                Step("If the change is intended", commands.accept(report, drifted)),
            ),
        ),
    )


def _bars(change: Change) -> tuple[Bar, ...]:
    """Shares are drawn out of 100%, and other figures out of the larger one."""
    figures = {"Baseline": change.before, "Now": change.after}
    largest = max(figures.values())
    is_share = largest <= 1 and "%" in change.text.rpartition("(")[2]
    whole, spell = (1, percent) if is_share else (largest, phrases.figure)
    return tuple(
        Bar(label, spell(value), max(1, round(100 * value / whole)) if value > 0 else 0)
        for label, value in figures.items()
    )


def _examples(evidence: Evidence) -> tuple[Example, ...]:
    """Two runs, each with one error: that of the tool in the main change, where it has one."""
    tool = evidence.changes[0].tool if evidence.changes else None

    def is_beside_the_point(error: str) -> bool:
        return tool is None or tool not in error

    runs = [
        replace(
            run,
            errors=tuple(sorted(run.errors, key=is_beside_the_point)[:1]),
            url=run.url if len(run.url or "") <= _LONGEST_URL else None,
        )
        for run in evidence.examples
    ]
    return tuple(sorted(runs, key=lambda run: all(map(is_beside_the_point, run.errors)))[:2])


def _facts(evidence: Evidence) -> dict[str, list[str]]:
    facts = {
        "Suspects": [each.text for each in evidence.suspects],
        "Also changed": [each.text for each in evidence.changes[1:]],
        "Context": [each.text for each in evidence.context if each.moved and each.kind != "score"],
    }
    return _first_lines(facts)


def _first_lines(facts: dict[str, list[str]]) -> dict[str, list[str]]:
    return {title: [*map(capital, lines[:_LINES])] for title, lines in facts.items() if lines}


def unjudged_entry(report: Report, strip: Strip | None) -> Entry:
    return Entry(
        name=report.agent_name,
        version=report.prompt_version,
        look="quiet",
        label=LABELS[report.condition],
        lead=phrases.why_no_verdict(report),
        details=Details(strip=strip, steps=(Step("Look closer", commands.show(report)),)),
    )


def finding_entry(finding: Finding, zone: tzinfo) -> Entry:
    details = dict.fromkeys(each.detail for each in finding.examples)
    runs = dict.fromkeys(each.run_id for each in finding.examples if each.run_id)
    facts = {
        "Latest": [detail for detail in details if detail not in finding.message],
        "Runs to open": [f"`{run}`" for run in runs],
    }
    return Entry(
        name=finding.agent_name,
        look="quiet",
        label=KINDS[finding.kind],
        lead=finding.message,
        asides=(when_seen(finding, zone),),
        details=Details(
            remarks=(finding.advice,),
            facts=_first_lines(facts),
            steps=(Step("Look closer", "driftline findings list"),),
        ),
    )
