"""A report and its evidence in plain text, for the digest and the terminal alike."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo

from monitor.model.evidence import Evidence, Example
from monitor.model.results import Report
from monitor.reports.acceptances import Accepted, state_of
from monitor.reports.phrases import capital, if_provisional, steps, web_address
from monitor.text.wording import minute, one_line, percent, plural


def report_lines(report: Report, accepted: Accepted, zone: tzinfo) -> list[str]:
    state = state_of(report, accepted) + if_provisional(report)
    lines = [
        f"{report.agent_name} on {report.prompt_version}: {state}",
        report.message,
        "",
        f"Window    {minute(report.window_start, zone)} to {minute(report.window_end, zone)}, "
        f"{plural(report.evaluated, 'candidate')}",
    ]
    if baseline := report.baseline:
        lines.append(
            f"Baseline  {minute(baseline.start, zone)} to {minute(baseline.end, zone)}, "
            f"{plural(baseline.profile.runs, 'run')} ({baseline.kind}), from {report.baseline_id}"
        )
    if result := report.result:
        p_value = report.evidence and report.evidence.p_value
        lines.append(f"Method    {report.method}" + (f", p = {p_value:.2g}" if p_value else ""))
        if report.evidence is None:  # under `auto` the rule's count decides nothing
            lines.append(
                f"Rule      {result.drifted_count} of {result.total} runs past a threshold; "
                f"median tool overlap {result.median_tool_jaccard:.2f}, "
                f"turn ratio {result.median_turn_ratio:.2f}"
            )
    if report.evidence:
        lines += ["", *evidence_lines(report.evidence, zone)]
    if change := report.evolution:
        lines += ["", f"What {change.new_version} changed (no alarm): {change.message}"]
    return lines


def evidence_lines(evidence: Evidence, zone: tzinfo) -> list[str]:
    """Headings, each with its indented lines. No text from logs can add a line to them."""
    onset, sensitivity = evidence.onset, evidence.sensitivity
    sections = {
        "What changed": [capital(change.text) for change in evidence.changes],
        "Onset": [capital(onset.text)] if onset else [],
        "Suspects": [capital(suspect.text) for suspect in evidence.suspects],
        "Context (no part of the verdict)": [capital(each.text) for each in evidence.context],
        "Sensitivity": [capital(sensitivity.text)] if sensitivity else [],
        "Common paths before": [
            f"{percent(path.before):>4}  {_path(path.tools, path.calls)}"
            for path in evidence.paths_before
        ],
        "Common paths after": [
            f"{percent(path.after):>4}  {_path(path.tools, path.calls)}"
            for path in evidence.paths_after
        ],
        "Runs to open": [line for run in evidence.examples for line in _example(run, zone)],
    }
    lines = []
    for heading, body in sections.items():
        if body:
            lines += [heading, *(f"  {one_line(line)}" for line in body)]
    return lines


def indented(lines: Iterable[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]


def _path(tools: Sequence[str], calls: int) -> str:
    shown = [tool if times == 1 else f"{tool} x{times}" for tool, times in steps(tools)]
    if calls > len(tools):
        shown.append(f"{calls - len(tools):,} more")
    return " > ".join(shown) or "no tool calls"


def _example(run: Example, zone: tzinfo) -> Iterator[str]:
    yield f"{run.id}, {minute(run.started_at, zone)}, {plural(run.calls, 'call')}"
    yield f"  {_path(run.tools, run.calls)}"
    yield from (f"  error: {error}" for error in run.errors)
    if address := web_address(run.url):
        yield f"  {address}"
