"""Reports, findings and incidents as the cards of a layout."""

from collections.abc import Sequence
from datetime import tzinfo

from msgspec.structs import replace

from monitor.model.evidence import Change, Evidence, Example, Notice
from monitor.model.findings import Finding
from monitor.model.incidents import Incident
from monitor.model.results import Report, VersionChange
from monitor.model.versions import BASELINE_RUNS, BASELINE_SPAN
from monitor.reports import commands, links, phrases
from monitor.reports.finding_text import KINDS, when_seen
from monitor.reports.layout import Bar, Card, Command, Details, Meter, Strip, look_of
from monitor.reports.phrases import LABELS, capital
from monitor.reports.text import task_path
from monitor.text.wording import clip, percent, plural

_LINES = 3  # under one heading


def drift(
    report: Report, drifted: Report, strip: Strip | None, zone: tzinfo, *, accepted: bool = False
) -> Card:
    """`drifted` is the report itself, or one of its other versions."""
    evidence = drifted.evidence
    window = phrases.span(drifted.window_start, drifted.window_end, zone)
    basis = f"{plural(drifted.evaluated, 'run')}, {window}"
    if drifted.method == "rule":
        basis += ", by the fixed-threshold rule"
    elif evidence and drifted.baseline and evidence.baseline_runs > drifted.baseline.profile.runs:
        basis += f", against {evidence.baseline_runs:,} of the baseline and of quiet weeks since"
    elif drifted.baseline:
        before = phrases.span(drifted.baseline.start, drifted.baseline.end, zone)
        basis += f", against {plural(drifted.baseline.profile.runs, 'baseline run')}, {before}"
    asides = [f"{basis}."]
    if drifted is not report:
        asides.append(phrases.NOT_ACTIVE)
    if drifted.provisional:
        asides.append(phrases.PROVISIONAL)
    state = "accepted" if accepted else "drift"
    steps = next_steps(report, drifted)
    return Card(
        name=report.agent_name,
        version=drifted.prompt_version,
        look=look_of(state),
        label=LABELS[state],
        drifted=drifted,
        lead=phrases.lead(evidence, drifted.message),
        asides=tuple(asides),
        details=Details(
            remarks=remarks(evidence, report.notices),
            bars=_bars(evidence.changes[0]) if evidence and evidence.changes else (),
            strip=strip,
            facts=_facts(evidence, report.notices) if evidence else {},
            examples=_examples(evidence) if evidence else (),
            commands=steps[:1] if accepted else steps,
        ),
    )


def next_steps(report: Report, changed: Report) -> tuple[Command, ...]:
    return (
        Command("Look closer", commands.show(report)),
        Command("If the change is intended", commands.accept(report, changed)),
    )


def remarks(evidence: Evidence | None, notices: Sequence[Notice] = ()) -> tuple[str, ...]:
    """Word what stands right under the lead. A flat score is what hides drift from others."""
    told = {notice.kind for notice in notices}
    context = evidence.context if evidence and "score" not in told else ()
    texts = [each.text for each in notices] + [
        each.text for each in context if each.kind == "score"
    ]
    return tuple(f"{capital(text)}." for text in texts)


def noticed(report: Report) -> Card:
    """Show the notices of an agent that has no card for drift."""
    first, *others = phrases.notices(report)
    alerts = report.fall is not None
    return Card(
        name=report.agent_name,
        version=report.prompt_version,
        look="attention" if alerts else "re-baselining",
        label=phrases.INCIDENT_LABELS["fall"] if alerts else "Notice",
        lead=first,
        asides=tuple(others),
    )


def _bars(change: Change) -> tuple[Bar, ...]:
    """Shares are drawn out of 100%, and other figures out of the larger one."""
    figures = {"Baseline": change.before, "Now": change.after}
    largest = max(figures.values())
    reads_as_share = "%" in change.text.rpartition("(")[2] or change.kind == "precedence"
    is_share = largest <= 1 and reads_as_share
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
        replace(run, errors=tuple(sorted(run.errors, key=is_beside_the_point)[:1]))
        for run in evidence.examples
    ]
    return tuple(sorted(runs, key=lambda run: all(map(is_beside_the_point, run.errors)))[:2])


def _facts(evidence: Evidence, notices: Sequence[Notice]) -> dict[str, list[str]]:
    said = {"score", *(each.kind for each in notices), *(each.text for each in notices)}
    facts = {
        "Suspects": [each.text for each in evidence.suspects if each.text not in said],
        "Also changed": [each.text for each in evidence.changes[1:]],
        "Tasks that changed": [
            f"{clip(each.task)}: {task_path(each.after)} (before: {task_path(each.before)})"
            for each in evidence.tasks[:_LINES]
        ],
        "Context": [each.text for each in evidence.context if each.moved and each.kind not in said],
    }
    return _first_lines(facts)


def _first_lines(facts: dict[str, list[str]]) -> dict[str, list[str]]:
    return {title: [*map(capital, lines[:_LINES])] for title, lines in facts.items() if lines}


def unjudged(report: Report, strip: Strip | None) -> Card:
    return Card(
        name=report.agent_name,
        version=report.prompt_version,
        look="quiet",
        label=LABELS[report.condition],
        lead=phrases.why_no_verdict(report),
        details=Details(strip=strip, commands=(Command("Look closer", commands.show(report)),)),
    )


def finding(finding: Finding, zone: tzinfo) -> Card:
    details = dict.fromkeys(each.detail for each in finding.examples)
    runs = {
        s.run_id: Example(s.run_id, s.at, None, (), 0, ()) for s in finding.examples if s.run_id
    }
    facts = {
        "Latest": [detail for detail in details if detail not in finding.message],
        "Coincided": list(finding.coincided),
    }
    return Card(
        name=finding.agent_name,
        look="quiet",
        label=KINDS[finding.kind],
        lead=finding.message,
        asides=tuple(filter(None, (when_seen(finding, zone), finding.closes_when))),
        details=Details(
            remarks=(finding.advice,),
            facts=_first_lines(facts),
            examples=tuple(runs.values())[:_LINES],
            commands=(Command("Look closer", "driftline findings list"),),
        ),
    )


def with_run_links(card: Card, link: links.Linker, page: links.Page, owner_id: str) -> Card:
    """Link the example runs to their pages, under the report or finding that gives them."""
    evidence = card.drifted.evidence if card.drifted else None
    examples = evidence.examples if evidence else (card.details or Details()).examples
    found = {run.id: link(page, links.example_name(owner_id, run.id)) for run in examples}
    return replace(card, run_links=found)


def incident(incident: Incident) -> Card:
    """Show an incident in its own words, for when no report or finding does."""
    return Card(
        name=phrases.name_of(incident),
        version=phrases.version_of(incident),
        look="drift" if incident.kind in ("drift", "fall", "job-failed") else "quiet",
        label=phrases.INCIDENT_LABELS[incident.kind],
        lead=incident.message,
    )


def evolution(agent: str, change: VersionChange) -> Card:
    evidence = change.evidence
    basis = (
        f"What `{change.new_version}` changed, in {plural(evidence.candidate_runs, 'run')}, "
        f"against {plural(evidence.baseline_runs, 'run')} on `{change.old_version}`."
    )
    return Card(
        name=agent,
        version=change.new_version,
        look="re-baselining",
        label="Not an alarm",
        lead=phrases.lead(evidence, change.message),
        asides=(basis, f"Reason given: {change.change_reason}")
        if change.change_reason
        else (basis,),
        evolution=change,
    )


def growing(report: Report) -> Card | None:
    """Show how far a new baseline has come, if one is being collected."""
    baseline = report.baseline
    after_acceptance = baseline and baseline.kind == "accepted" and not baseline.complete
    if not after_acceptance and report.evolved_from is None and report.reason != "re-baselining":
        return None
    # This window's candidates count too: the baseline takes them in for the next one.
    runs = report.evaluated + (baseline.profile.runs if baseline else 0)
    start = baseline.start if baseline else report.candidates_from or report.window_end
    meters = (
        Meter(min(runs, BASELINE_RUNS), BASELINE_RUNS, "runs"),
        Meter(min(report.window_end - start, BASELINE_SPAN).days, BASELINE_SPAN.days, "days"),
    )
    cause = "A change was accepted"
    if report.evolved_from is not None:
        cause = f"The prompt went from `{report.evolved_from}` to `{report.prompt_version}`"
    state = "A new baseline is being collected"
    if all(each.done == each.needed for each in meters):
        state = "The new baseline has the runs and days that it needs"
    return Card(
        name=report.agent_name,
        version=report.prompt_version,
        look="re-baselining",
        label="Not an alarm",
        lead=f"{cause}. {state}.",
        meters=meters,
    )


def fleet_row(report: Report, strip: Strip, needs_attention: bool) -> Card:
    state = "attention" if needs_attention else phrases.state(report)
    return Card(
        name=report.agent_name,
        version=report.prompt_version,
        look=look_of(state),
        label=LABELS[state] + ("" if needs_attention else phrases.if_provisional(report)),
        asides=tuple(phrases.notes(report)),
        strip=strip,
    )
