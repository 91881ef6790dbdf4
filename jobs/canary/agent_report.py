"""Judges one agent in one window: picks the version, the baseline and the candidates."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from monitor.config.probes import PROBE_SUFFIX
from monitor.config.schedule import Window, window_ending
from monitor.config.settings import EARLY_WINDOW, CanaryConfig, Config, Method
from monitor.detectors.active_version import active_version, in_use
from monitor.detectors.profile import profile_of
from monitor.model.records import Experiment
from monitor.model.results import BaselineSummary, Reason, Report, VersionChange
from monitor.model.versions import YOUNG_BELOW, Activity
from monitor.store import Store, Transaction
from monitor.store.runs import runs
from monitor.text.hashing import digest_of
from monitor.text.times import EPOCH
from monitor.text.wording import date, plural

from . import baselines, notices
from .compare import TooFewRunsError, compare
from .verdict import with_verdict
from .version_history import VersionHistory, read_history

RETIRED_AFTER = timedelta(weeks=8)
OTHER_VERSION_RUNS = 20
EARLY_RUNS = 15
_KEPT_VERSIONS = 20


@dataclass
class _Inputs:
    """What is known of the agent, before any version is looked at."""

    agent: str
    window: Window
    config: Config
    method: Method
    seen: Sequence[Activity]
    counts: dict[str, int]
    left_out: dict[str, int]
    recent: Sequence[Activity] = ()  # within the window; it words a report without a verdict
    early: bool = False
    to_freeze: list[baselines.Found] = field(default_factory=list)

    @property
    def settings(self) -> CanaryConfig:
        return self.config.canary_for(self.agent)

    @property
    def in_use(self) -> list[str]:
        """A trial run after a quiet weekend does not put the working version out of use."""
        needed = self.settings.min_candidates
        working = [each for each in self.seen if self.counts.get(each.version, 0) >= needed]
        return list(dict.fromkeys((*in_use(working), *in_use(self.seen))))

    @property
    def last_run_at(self) -> datetime | None:
        return max((each.last_run_at for each in self.seen), default=None)


def judge_agent(
    store: Store,
    config: Config,
    agent: str,
    as_of: datetime,
    *,
    method: Method | None = None,
    even_if_retired: bool = False,
    history: VersionHistory | None = None,
) -> Report | None:
    """The report, not yet recorded; `None` if the agent has shown no life for eight weeks."""
    settings = config.canary_for(agent)
    window = window_ending(as_of, settings.window, config.zone)
    with store.read() as tx:
        history = history or read_history(tx, agent, as_of)
        seen, recent = (history.activity(tx, since, as_of) for since in (EPOCH, window.start))
        activations = [each for each in history.activations if each.at <= as_of]
        life = [each.last_run_at for each in seen] or [each.at for each in activations]
        is_retired = not life or max(life) < min(window.start, as_of - RETIRED_AFTER)
        left_out = runs.left_out(tx, agent, window)
        if is_retired and not (even_if_retired or left_out):
            return None
        counts = runs.counts(tx, agent, window, only=[each.version for each in recent])
        inputs = _Inputs(
            agent, window, config, method or settings.method, seen, counts, left_out, recent
        )
        active = active_version(seen, activations, as_of, partial(history.activity, tx))
        others = tuple(
            _judge_version(tx, inputs, each.version)
            for each in seen
            if each.version != active and counts.get(each.version, 0) >= OTHER_VERSION_RUNS
        )
        report = _judge_version(tx, inputs, active)
        report = replace(report, other_versions=others, evolution=_evolution(tx, inputs, report))
        report = replace(_with_unjudged(tx, inputs, report), left_out=left_out)
        if not _has_own_baseline(report):
            report = notices.against_earlier_runs(tx, report, config)
    if report.configured and inputs.to_freeze:
        with store.write() as tx:
            for found in inputs.to_freeze:
                found.freeze(tx)
    return report


def judge_early(
    tx: Transaction, config: Config, agent: str, end: datetime, but: Collection[str] = ()
) -> list[Report]:
    """Judge the last few days of each busy version in use, and give the reports that show drift."""
    if not config.canary_for(agent).looks_early:
        return []
    if agent.endswith(PROBE_SUFFIX):  # three nights in a row would judge the same round
        return []
    window = window_ending(end, EARLY_WINDOW, config.zone)
    counts = runs.counts(tx, agent, window)
    busy = [name for name, count in counts.items() if count >= EARLY_RUNS and name not in but]
    if not busy:
        return []
    seen, left_out = runs.activity(tx, agent, end), runs.left_out(tx, agent, window)
    inputs = _Inputs(agent, window, config, "auto", seen, counts, left_out, early=True)
    judged = (_judge_version(tx, inputs, version) for version in busy if version in inputs.in_use)
    return [report for report in judged if report.drifting and report.method == "calibrated"]


def _with_unjudged(tx: Transaction, inputs: _Inputs, report: Report) -> Report:
    """Add the figures of the versions with too few runs, so that charts show the whole week."""
    rest = [version for version in inputs.counts if report.on_version(version) is None]
    traced = [run for each in rest for run in runs.traced(tx, inputs.agent, each, inputs.window)]
    return replace(
        report,
        unjudged_runs=sum(inputs.counts[each] for each in rest),
        unjudged_profile=profile_of(traced) if traced else None,
    )


def _judge_version(tx: Transaction, inputs: _Inputs, version: str | None) -> Report:
    report = _blank_report(inputs, version)
    if version is None or not inputs.seen:
        where = " from an environment that is judged" if inputs.left_out else ""
        return _no_verdict(report, "quiet", f"No run has arrived yet{where}.")
    if not any(each.first_trace_at for each in inputs.seen):
        message = "No run has a trace, so there is no behaviour to compare. Log its tool calls."
        if not inputs.counts:
            message = f"No run has a trace. {_quiet_message(inputs)}"
        return replace(report, status="no-trajectory", message=message)

    found = baselines.find(tx, inputs.agent, version, inputs.window)
    if found.should_freeze:
        inputs.to_freeze.append(found)
    baseline = found.baseline
    span = Window(found.candidates_from, inputs.window.end)
    candidates: Sequence[Experiment] = runs.traced(tx, inputs.agent, version, span)
    traced = len(candidates)
    if baseline is None and traced and inputs.agent.endswith(PROBE_SUFFIX):
        # One half of a probe's tasks is no baseline for the other.
        message = "Re-baselining: this window's tasks are the baseline for the next."
        return _no_verdict(report, "re-baselining", message)
    is_young = baseline is None or len(baseline.runs) < YOUNG_BELOW
    if inputs.early and (is_young or traced < EARLY_RUNS):
        return report
    if is_young and (borrowed := baselines.stand_in(baseline.runs if baseline else (), candidates)):
        baseline, candidates = borrowed

    is_accepted = found.entry is not None and found.entry.acceptance is not None
    is_growing = baseline is None or not baseline.complete
    before = profile_of(baseline.runs) if baseline else None
    report = replace(
        report,
        evaluated=len(candidates),
        provisional=is_young,
        evolved_from=version_before(inputs.seen, version)
        if is_growing and not is_accepted
        else None,
        candidates_from=candidates[0].started_at if candidates else None,
        profile=profile_of(candidates, before.tools if before else ()) if candidates else None,
    )
    if baseline and before:
        summary = BaselineSummary(
            baseline.kind,
            baseline.start,
            baseline.end,
            baseline.complete,
            before,
        )
        report = replace(report, baseline_id=baseline.runs[0].id, baseline=summary)
    if baseline and _has_own_baseline(report) and not inputs.early:
        report = notices.against_baseline(tx, report, baseline, candidates, inputs.config)
    if baseline is None or len(candidates) < inputs.settings.min_candidates:
        starts_over = (is_young and report.evolved_from is not None) or (
            is_accepted and span.start > inputs.window.start
        )
        return _too_little(inputs, report, traced, starts_over=starts_over)
    judged = with_verdict(tx, report, baseline, candidates, inputs.config, inputs.method)
    if judged.drifting and inputs.left_out and not any(run.environment for run in baseline.runs):
        # This baseline may hold runs of every environment, so it must differ from their mix too.
        mix = runs.stubs(tx, inputs.agent, version, span, everywhere=True)
        mixed = runs.load(tx, baselines.evenly(mix))
        on_all = with_verdict(tx, report, baseline, mixed, inputs.config, inputs.method)
        return judged if on_all.drifting else on_all
    return judged


def _has_own_baseline(report: Report) -> bool:
    """Whether it has traced runs, and enough earlier ones on its version to compare them with."""
    baseline = None if report.is_self_compared else report.baseline
    return bool(report.evaluated and baseline and baseline.profile.runs >= YOUNG_BELOW)


def _blank_report(inputs: _Inputs, version: str | None) -> Report:
    configured = inputs.method == inputs.settings.method
    return Report(
        id=digest_of(
            inputs.agent, inputs.window.end, version if inputs.early else configured, size=8
        ),
        early=inputs.early,
        agent_name=inputs.agent,
        prompt_version=version,
        window_start=inputs.window.start,
        window_end=inputs.window.end,
        method="rule" if inputs.method == "rule" else "calibrated",
        configured=configured,
        status="insufficient-data",
        message="",
        baseline_id=None,
        evaluated=0,
        result=None,
        runs=inputs.counts.get(version or "", 0),
        last_run_at=inputs.last_run_at,
        has_traffic=version in inputs.in_use,
        versions_in_use=tuple(inputs.in_use[-_KEPT_VERSIONS:]),
    )


def _evolution(tx: Transaction, inputs: _Inputs, report: Report) -> VersionChange | None:
    """What a new version changed: news in its first two windows, or for as long as it is young."""
    old, new = report.evolved_from, report.prompt_version
    began = next((each.first_run_at for each in inputs.seen if each.version == new), None)
    if old is None or new is None or began is None:
        return None
    if not report.provisional and began < inputs.window.start - inputs.settings.window:
        return None
    with suppress(TooFewRunsError):
        return compare(tx, inputs.config, inputs.agent, old, new, inputs.window.end)
    return None


def version_before(seen: Sequence[Activity], version: str) -> str | None:
    order = [each.version for each in seen]
    earlier = seen[: order.index(version)] if version in order else seen
    return max(earlier, key=lambda each: each.last_run_at).version if earlier else None


def _too_little(inputs: _Inputs, report: Report, traced: int, *, starts_over: bool) -> Report:
    if not inputs.counts:
        return _no_verdict(report, "quiet", _quiet_message(inputs))
    needed = inputs.settings.min_candidates
    with_traces = {each.version for each in inputs.recent if each.first_trace_at}
    if not with_traces or (report.prompt_version not in with_traces and report.runs >= needed):
        count = report.runs or sum(inputs.counts.values())
        message = f"Traces stopped: {plural(count, 'run')} in this window, none with a trace."
        return _no_verdict(report, "traces-stopped", message)
    progress = f"{report.evaluated} of the {needed} runs needed for a verdict"
    if starts_over:
        after = f"on {report.prompt_version}" if report.evolved_from else "after an accepted change"
        return _no_verdict(report, "re-baselining", f"Re-baselining {after}: {progress}.")
    left_out = {
        "had no trace": report.runs - traced,
        "went into the baseline": traced - report.evaluated,
    }
    rest = ", ".join(f"{count} more {why}" for why, count in left_out.items() if count > 0)
    return _no_verdict(report, "too-few", f"Too few runs: {progress}{rest and f' ({rest})'}.")


def _quiet_message(inputs: _Inputs) -> str:
    assert inputs.last_run_at is not None
    newest = date(inputs.last_run_at, inputs.config.zone)
    return f"Quiet: no run in this window. The newest was on {newest}."


def _no_verdict(report: Report, reason: Reason, message: str) -> Report:
    return replace(report, reason=reason, message=message)
