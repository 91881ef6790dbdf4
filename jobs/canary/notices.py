"""Chooses the runs that a report's notices compare."""

from collections.abc import Sequence

from msgspec.structs import replace

from monitor.config.schedule import Window, window_ending
from monitor.config.settings import Config
from monitor.detectors.notices import notices
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.model.versions import Baseline
from monitor.store import Transaction
from monitor.store.canary import reports
from monitor.store.retention import horizon
from monitor.store.runs import runs

from .baselines import drift_spans, evenly


def against_baseline(
    tx: Transaction,
    report: Report,
    baseline: Baseline,
    candidates: Sequence[Experiment],
    config: Config,
) -> Report:
    """Add the notices of a version that has a baseline of its own. A large fall alerts."""
    rate = config.canary_for(report.agent_name).false_alarm_rate
    agent, version = report.agent_name, candidates[0].prompt_version
    before: Sequence[Experiment] = baseline.runs
    pruned = horizon.get(tx)
    # A frozen baseline keeps only traced runs, so once it is pruned only such runs compare.
    if report.runs > len(candidates) and not (pruned and baseline.start < pruned.cut):
        span = Window(max(report.window_start, baseline.end), report.window_end)
        before = _with_untraced(tx, report, baseline)
        candidates = runs.load(tx, evenly(runs.stubs_traced_or_not(tx, agent, version, span)))
    elif len(candidates) > runs.MAX_SUMMARISED:  # these were loaded without their requests
        span = Window(candidates[0].started_at, report.window_end)
        candidates = runs.load(tx, evenly(runs.stubs(tx, agent, version, span)))
    found = notices(before, evenly(candidates), false_alarm_rate=rate)
    return replace(report, notices=(*found, *report.notices))


def _with_untraced(tx: Transaction, report: Report, baseline: Baseline) -> list[Experiment]:
    """Sample all the runs of the baseline's time, but for those that drifted or fell."""
    agent, version = report.agent_name, report.prompt_version or ""
    earlier = reports.Filter(
        agent, after=baseline.start, until=report.window_start, configured=True
    )
    holes = [] if baseline.kind == "accepted" else drift_spans(tx, version, earlier)
    found = runs.stubs_traced_or_not(tx, agent, version, Window(baseline.start, baseline.end))
    sound = [r for r in found if not any(each.start <= r.started_at < each.end for each in holes)]
    return runs.load(tx, evenly(sound))


def against_earlier_runs(tx: Transaction, report: Report, config: Config) -> Report:
    """Add notices on all of the agent's runs, against the window before, whatever the version.

    A new prompt may change success on purpose, so these never alert.
    """
    agent, start = report.agent_name, report.window_start
    last = window_ending(start, config.canary_for(agent).window, config.zone)
    before, after = (
        runs.stubs_traced_or_not(tx, agent, None, span)
        for span in (last, Window(start, report.window_end))
    )
    if not before:
        before, after = after[: len(after) // 2], after[len(after) // 2 :]
    old, new = (runs.load(tx, evenly(side)) for side in (before, after))
    return replace(report, notices=(*notices(old, new, reference="earlier"), *report.notices))
