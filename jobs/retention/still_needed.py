"""What judging the coming windows needs from before a cut, so that pruning changes no verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from monitor.config.schedule import Window, window_ending
from monitor.config.settings import Config
from monitor.detectors.active_version import DAY, in_use
from monitor.model.results import Report
from monitor.model.versions import MAX_BASELINE_RUNS, Activity
from monitor.store import Transaction
from monitor.store.canary import baselines as stored_baselines
from monitor.store.canary import reports
from monitor.store.runs import runs
from monitor.text.times import EPOCH, TICK, YEARS

from ..canary import baselines
from ..canary.agent_report import version_before
from ..canary.verdict import UNJUDGED_WINDOWS

FOR_EVER = EPOCH.replace(year=YEARS[-1])


@dataclass
class Needs:
    traces_from: dict[str, datetime]  # by version; the cut, unless older traced runs must stay
    listings_from: datetime
    to_freeze: list[baselines.Found] = field(default_factory=list)

    def keep(self, version: str, since: datetime) -> None:
        self.traces_from[version] = min(self.traces_from[version], since)


def needs_of(
    tx: Transaction, config: Config, agent: str, cut: datetime, newest_end: datetime
) -> Needs:
    """Find what must outlive the cut, for the windows that end from `newest_end` on."""
    length = config.canary_for(agent).window
    window = window_ending(newest_end, length, config.zone)
    seen = runs.activity(tx, agent, FOR_EVER, everywhere=True)
    recent = reports.find(tx, reports.Filter(agent, after=window.start - TICK, configured=True))
    needs = Needs({each.version: cut for each in seen}, min((cut, *_onset_times(recent))))
    for each in seen:
        version = each.version
        if runs.nth_trace_at(tx, agent, version, Window(EPOCH, cut), 1):
            _keep_baselines(tx, needs, agent, version, cut)
        if each.last_run_at >= window.start and not _has_both_reports(recent, version, window):
            needs.keep(version, window.start - UNJUDGED_WINDOWS * length)
        if each.last_run_at >= window.start or version in in_use(seen):
            _keep_previous_version(tx, needs, agent, version, seen, window)
    return needs


def _keep_baselines(tx: Transaction, needs: Needs, agent: str, version: str, cut: datetime) -> None:
    """Freeze each baseline that is complete by the cut, and keep the runs of any other."""
    entries = [e for e in stored_baselines.entries(tx, agent) if e.prompt_version == version]
    handovers = {entry.acceptance.applies_after for entry in entries if entry.acceptance}
    for end in (*(each for each in handovers if each > cut), FOR_EVER):
        found = baselines.find(tx, agent, version, Window(cut, end))
        baseline, entry = found.baseline, found.entry
        ends_at = (entry and entry.end) or (baseline and baseline.complete and baseline.end)
        if found.is_set_aside or not (ends_at and ends_at <= cut):
            needs.keep(version, entry.acceptance.since if entry and entry.acceptance else EPOCH)
        elif found.should_freeze:
            needs.to_freeze.append(found)


def _has_both_reports(recent: Sequence[Report], version: str, window: Window) -> bool:
    """Whether this window and the last were judged on one baseline, so no onset lies earlier."""
    judged = [(report.window_end, report.on_version(version)) for report in recent]
    used = {end: own.baseline_id for end, own in judged if own and own.baseline_id}
    return window.end in used and used[window.end] == used.get(window.start)


def _keep_previous_version(
    tx: Transaction, needs: Needs, agent: str, new: str, seen: Sequence[Activity], window: Window
) -> None:
    """Keep the runs that a new version is compared with while its baseline grows."""
    baseline = baselines.find(tx, agent, new, window).baseline
    old = None if baseline and baseline.complete else version_before(seen, new)
    if old and (compared := runs.newest(tx, agent, old, window.end, MAX_BASELINE_RUNS)):
        needs.keep(old, compared[0].started_at)


def _onset_times(recent: Sequence[Report]) -> Iterator[datetime]:
    """Yield the day before each onset: a tool that changed since then stays a suspect."""
    for report in recent:
        for each in report.verdicts:
            if each.evidence and each.evidence.onset:
                yield each.evidence.onset.at - DAY
