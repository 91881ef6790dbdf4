"""A report and its evidence in plain text, for the digest and the terminal alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo

from monitor.model.digests import Accepted
from monitor.model.evidence import Evidence, Example, TaskChange, TaskPath
from monitor.model.results import Report
from monitor.reports.acceptances import state_of
from monitor.reports.phrases import capital, if_provisional, left_out, notices, steps, web_address
from monitor.text.wording import clip, listed, minute, one_line, percent, plural

_TASKS = 20


def report_lines(report: Report, accepted: Accepted, zone: tzinfo) -> list[str]:
    state = state_of(report, accepted) + if_provisional(report)
    unsaid = (each for each in notices(report) if each.lower() not in report.message.lower())
    lines = [
        f"{report.agent_name} on {report.prompt_version}: {state}",
        report.message,
        *map(one_line, unsaid),
        *filter(None, [one_line(left_out(report))]),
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


def evidence_lines(
    evidence: Evidence, zone: tzinfo, links: Mapping[str, str | None] | None = None
) -> list[str]:
    """Headings, each with its indented lines. No text from logs can add a line to them."""
    onset, sensitivity = evidence.onset, evidence.sensitivity
    sections = {
        "What changed": [capital(change.text) for change in evidence.changes],
        "Onset": [capital(onset.text)] if onset else [],
        "Suspects": [capital(suspect.text) for suspect in evidence.suspects],
        "Context (no part of the verdict)": [capital(each.text) for each in evidence.context],
        "Sensitivity": [capital(sensitivity.text)] if sensitivity else [],
        "Tasks that changed": list(_tasks(evidence.tasks)),
        "Common paths before": [
            f"{percent(path.before):>4}  {_path(path.tools, path.calls)}"
            for path in evidence.paths_before
        ],
        "Common paths after": [
            f"{percent(path.after):>4}  {_path(path.tools, path.calls)}"
            for path in evidence.paths_after
        ],
        "Runs to open": [
            line
            for run in evidence.examples
            for line in _example(run, (links or {}).get(run.id), zone)
        ],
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


def task_path(path: TaskPath) -> str:
    """Spell how one task went: its calls, the tools that failed, and whether the run did."""
    failed = f"; {listed(path.failed_tools)} failed" if path.failed_tools else ""
    return _path(path.tools, path.calls) + failed + "; the run failed" * path.failed


def _tasks(changes: Sequence[TaskChange]) -> Iterator[str]:
    for each in changes[:_TASKS]:
        yield clip(each.task, 200)
        yield f"  before: {task_path(each.before)}"
        yield f"  after:  {task_path(each.after)}"
    if changes[_TASKS:]:
        yield f"and {len(changes) - _TASKS:,} more"


def _example(run: Example, link: str | None, zone: tzinfo) -> Iterator[str]:
    yield f"{run.id}, {minute(run.started_at, zone)}, {plural(run.calls, 'call')}"
    yield f"  {_path(run.tools, run.calls)}"
    yield from (f"  error: {error}" for error in run.errors)
    if address := web_address(link or run.url):
        yield f"  {address}"
