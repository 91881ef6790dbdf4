"""Fills a report with the verdict on its candidates, and with the evidence."""

from collections.abc import Sequence

from msgspec.structs import replace

from monitor.config.probes import PROBE_SUFFIX
from monitor.config.schedule import Window
from monitor.config.settings import CanaryConfig, Config, Method
from monitor.detectors.canary import run_canary_over_experiments
from monitor.detectors.tasks import changed_tasks
from monitor.detectors.verdict import Verdict, judge
from monitor.detectors.verdict.evidence import explain, headline
from monitor.model.evidence import Evidence
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.model.versions import Baseline
from monitor.store import Transaction
from monitor.store.canary import reports
from monitor.store.runs import runs
from monitor.text.times import TICK

from .baselines import evenly
from .suspects import schema_suspects

_KEPT_COMPARISONS: dict[Method, int] = {"rule": 1000, "auto": 5}  # only the rule shows them
_KEPT_REASONS = 10
UNJUDGED_WINDOWS = 4  # how far back an onset is looked for, where no report covers that time


def with_verdict(
    tx: Transaction,
    report: Report,
    baseline: Baseline,
    candidates: Sequence[Experiment],
    config: Config,
    method: Method,
) -> Report:
    settings = config.canary_for(report.agent_name)
    report = _with_rule_result(report, baseline.runs[0], candidates, settings, method)
    if method == "rule":
        return report
    verdict = calibrated_verdict(baseline.runs, candidates, settings)
    previous = _previous_report(tx, report) if verdict.drifted else None
    earlier = _runs_before_window(tx, report, baseline, previous) if verdict.drifted else []
    evidence = explain(baseline.runs, candidates, verdict, zone=config.zone, earlier=earlier)
    if previous and previous.evidence and _continues_reported_change(previous.evidence, evidence):
        evidence = replace(evidence, onset=previous.evidence.onset)
    if verdict.drifted:
        suspects = (*evidence.suspects, *schema_suspects(tx, report, evidence, config.zone))
        evidence = replace(evidence, suspects=suspects)
        if report.agent_name.endswith(PROBE_SUFFIX):
            # Its runs come in bursts, in the order of the task file, so they date nothing.
            tasks = changed_tasks(baseline.runs, candidates)
            evidence = replace(evidence, tasks=tasks, onset=None)
    return replace(
        report,
        status="drift" if verdict.drifted else "ok",
        message=headline(evidence),
        method=verdict.method,
        provisional=report.provisional or verdict.provisional,
        evidence=evidence,
    )


def calibrated_verdict(
    baseline: Sequence[Experiment], candidates: Sequence[Experiment], settings: CanaryConfig
) -> Verdict:
    return judge(
        baseline,
        candidates,
        false_alarm_rate=settings.false_alarm_rate,
        thresholds=settings.thresholds,
        min_drifted_to_alert=settings.min_drifted_to_alert,
    )


def _with_rule_result(
    report: Report,
    first: Experiment,
    candidates: Sequence[Experiment],
    settings: CanaryConfig,
    method: Method,
) -> Report:
    rule = run_canary_over_experiments(
        report.agent_name,
        [first, *candidates],
        report.prompt_version,
        thresholds=settings.thresholds,
        min_drifted_to_alert=settings.min_drifted_to_alert,
        min_candidates=settings.min_candidates,
    )
    assert rule.result is not None
    result = replace(
        rule.result,
        comparisons=rule.result.comparisons[: _KEPT_COMPARISONS[method]],
        reasons=rule.result.reasons[:_KEPT_REASONS],
    )
    return replace(report, result=result, method="rule", status=rule.status, message=rule.message)


def _previous_report(tx: Transaction, report: Report) -> Report | None:
    """The report before this one, if it has the same baseline and leaves no gap."""
    where = reports.Filter(
        report.agent_name,
        after=report.window_start - TICK,
        until=report.window_end - TICK,
        configured=report.configured,
    )
    newest = reports.newest(tx, where)
    previous = newest.on_version(report.prompt_version) if newest else None
    return previous if previous and previous.baseline_id == report.baseline_id else None


def _runs_before_window(
    tx: Transaction, report: Report, baseline: Baseline, previous: Report | None
) -> list[Experiment]:
    """Runs from just before the window, in which a change that fills the window may have begun."""
    windows = 1 if previous else UNJUDGED_WINDOWS
    start = report.window_start - windows * (report.window_end - report.window_start)
    span = Window(max(start, baseline.end), report.window_start)
    found = runs.stubs(tx, report.agent_name, report.prompt_version or "", span)
    return runs.load(tx, evenly(found))


def _continues_reported_change(before: Evidence, now: Evidence) -> bool:
    """Whether the strongest change is one that was already reported, and dated."""
    if before.onset is None or not now.changes:
        return False
    known = {(change.kind, change.tool) for change in before.changes}
    return now.onset is None or (now.changes[0].kind, now.changes[0].tool) in known
