"""Fills a report with the verdict on its candidates, and with the evidence."""

import dataclasses
from collections.abc import Sequence
from datetime import UTC, tzinfo
from itertools import chain

from msgspec.structs import replace

from monitor.config.probes import PROBE_SUFFIX
from monitor.config.schedule import Window
from monitor.config.settings import CanaryConfig, Config, Method
from monitor.detectors.canary import run_canary_over_experiments
from monitor.detectors.tasks import changed_tasks
from monitor.detectors.verdict import Judge, Verdict
from monitor.detectors.verdict.evidence import explain, headline
from monitor.detectors.verdict.evidence.changes import without_false_novelty
from monitor.detectors.verdict.history import Judged, Past, judge_with_past
from monitor.detectors.verdict.wander import RUNS_A_WINDOW
from monitor.model.evidence import Context, Evidence, Notice
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.model.summarise import summarised
from monitor.model.versions import Baseline
from monitor.store import Transaction
from monitor.store.canary import reports
from monitor.store.runs import runs
from monitor.text.times import TICK

from .baselines import drift_spans, evenly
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
    """An early look has a night's part of the false-alarm rate, and does not add windows up."""
    settings, early = config.canary_for(report.agent_name), report.early
    if method == "rule":
        return _with_rule_result(report, baseline.runs[0], candidates, settings, method)
    past = _past(tx, report, baseline, settings)
    rate = settings.nightly_rate if early else settings.weekly_rate
    judge = Judge.of(settings, config.zone).spending(rate / settings.false_alarm_rate)
    if len(candidates) > runs.MAX_SUMMARISED:
        judged = _judge_huge_window(tx, report.agent_name, judge, candidates, past)
    else:
        is_probe = report.agent_name.endswith(PROBE_SUFFIX)
        judged = judge_with_past(judge, candidates, past, adds_up=not early, widens=is_probe)
    verdict = judged.verdict
    if early and not verdict.drifted:
        return report  # it is not kept, so it needs no evidence
    report = _with_rule_result(report, baseline.runs[0], candidates, settings, method)
    if verdict.drifted:
        evidence = _evidence_of_drift(tx, report, judged, past, config)
    else:
        evidence = explain(judged.baseline, judged.candidates, verdict)
    evidence = replace(
        evidence, context=tuple(_as_noticed(each, report) for each in evidence.context)
    )
    news = [Notice("new-work", work.text)] if (work := verdict.new_work) else []
    return replace(
        report,
        status="drift" if verdict.drifted else "ok",
        message=headline(evidence),
        method=verdict.method,
        provisional=report.provisional or verdict.provisional,
        evidence=evidence,
        notices=(*report.notices, *news),
    )


def calibrated_verdict(
    baseline: Sequence[Experiment],
    candidates: Sequence[Experiment],
    settings: CanaryConfig,
    zone: tzinfo = UTC,
) -> Verdict:
    """Judge two sets of runs by themselves, at the whole false-alarm rate."""
    return Judge.of(settings, zone)(baseline, candidates)


def _as_noticed(context: Context, report: Report) -> Context:
    """Let a notice, which compares like with like, overrule the plain figure's wording."""
    notice = next((each for each in report.notices if each.kind == context.kind), None)
    return replace(context, moved=True, text=notice.text) if notice else context


def _judge_huge_window(
    tx: Transaction, agent: str, judge: Judge, candidates: Sequence[Experiment], past: Past
) -> Judged:
    """Read the summaries of only those runs that the test samples."""
    whole: dict[str, Experiment] = {}

    def summarise(sampled: list[Experiment]) -> list[Experiment]:
        missing = [run.id for run in sampled if run.id not in whole]
        whole.update((run.id, summarised(run)) for run in runs.each_of(tx, agent, missing))
        return [whole.get(run.id, run) for run in sampled]

    judged = judge_with_past(dataclasses.replace(judge, summarise=summarise), candidates, past)
    return judged._replace(candidates=[whole.get(run.id, run) for run in candidates])


def _past(tx: Transaction, report: Report, baseline: Baseline, settings: CanaryConfig) -> Past:
    agent, version = report.agent_name, report.prompt_version or ""
    earlier = reports.Filter(agent, after=baseline.end, until=report.window_start, configured=True)
    return Past(
        baseline,
        report.window_start,
        settings.window,
        lambda span: runs.load(tx, evenly(runs.stubs(tx, agent, version, span), RUNS_A_WINDOW)),
        lambda: drift_spans(tx, version, earlier),
    )


def _evidence_of_drift(
    tx: Transaction, report: Report, judged: Judged, past: Past, config: Config
) -> Evidence:
    verdict, before, after, span = judged
    previous = _previous_report(tx, report)
    earlier = [] if span else _runs_before_window(tx, report, past.baseline, previous)
    reported = previous.evidence if previous else None
    evidence = explain(before, after, verdict, zone=config.zone, earlier=earlier, previous=reported)
    evidence = replace(evidence, span=span)
    if any(change.kind == "new-tool" for change in evidence.changes):
        evidence = without_false_novelty(evidence, chain.from_iterable(past.windows()))
    if report.agent_name.endswith(PROBE_SUFFIX):
        # Its runs come in bursts, in the order of the task file, so they date nothing.
        evidence = replace(evidence, tasks=changed_tasks(before, after), onset=None)
    suspects = (*evidence.suspects, *schema_suspects(tx, report, evidence, config.zone))
    names_model = any(suspect.kind == "model" for suspect in suspects)
    silent_update = evidence.changes[0].kind.startswith("answer") and not names_model
    return replace(evidence, suspects=suspects, silent_update=silent_update)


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
