"""Looks for evidence that a drift, or a fall in success or quality, is over.

A quiet report is no such evidence: a few runs pass as `ok` whatever they did. So the verdict is
turned round, and asked whether the runs that drifted differ from those that came since.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.detectors.notices import moves
from monitor.model.incidents import Incident
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.model.versions import BASELINE_RUNS
from monitor.store import Store, Transaction
from monitor.store.alerts import incidents
from monitor.store.canary import reports
from monitor.store.runs import runs

from .baselines import evenly
from .verdict import calibrated_verdict

_RATE = 0.05  # of calling a drift over that is not; the report must be `ok` as well
_QUIET_WINDOWS = 3


def unproven_recoveries(store: Store, config: Config, judged: Iterable[Report]) -> set[str]:
    """Find the open incidents whose version looks well again, with too little to show for it."""
    by_agent = {report.agent_name: report for report in judged}
    unproven = set()
    with store.read() as tx:
        for incident in incidents.find(tx, incidents.Filter(status="open")):
            whole = by_agent.get(incident.agent_name or "")
            now = whole.on_version(incident.subject) if whole else None
            if now is None or not _looks_well(incident, now):
                continue
            last = reports.get(tx, incident.report_id or "")
            drifted = last.on_version(incident.subject) if last else None
            # The same window, judged again with late runs, takes its earlier verdict back.
            if (
                drifted
                and drifted.id != now.id
                and not _has_recovered(tx, config, incident, drifted, now)
            ):
                unproven.add(incident.id)
    return unproven


def _looks_well(incident: Incident, now: Report) -> bool:
    """Under `--method rule`, which gives no evidence, `ok` alone ends a drift."""
    if incident.kind == "fall":
        return now.fall is None
    return incident.kind == "drift" and now.status == "ok" and now.evidence is not None


def _has_recovered(
    tx: Transaction, config: Config, incident: Incident, drifted: Report, now: Report
) -> bool:
    def runs_in(span: Window) -> list[Experiment]:
        find = runs.stubs_traced_or_not if incident.kind == "fall" else runs.stubs
        return runs.load(tx, evenly(find(tx, now.agent_name, now.prompt_version or "", span)))

    evidence = drifted.evidence
    began = evidence.span.start if evidence and evidence.span else drifted.window_start
    if evidence and evidence.onset:
        began = max(began, evidence.onset.at)
    changed = runs_in(Window(began, drifted.window_end))
    since = runs_in(Window(drifted.window_end, now.window_end))
    settings = replace(config.canary_for(now.agent_name), false_alarm_rate=_RATE)
    # A false alarm differs from nothing that follows it, and must end too.
    is_long_ago = now.window_end - drifted.window_end >= _QUIET_WINDOWS * settings.window
    if not changed or (is_long_ago and len(since) >= BASELINE_RUNS):
        return True
    if incident.kind == "fall":
        return any(not move.is_fall for move in moves(changed, since, _RATE))
    return bool(since) and calibrated_verdict(since, changed, settings).drifted
