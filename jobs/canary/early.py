"""The early look: each night's verdict on the last few days, which tells of drift at once."""

from datetime import datetime

from monitor.config.schedule import window_end
from monitor.config.settings import Config
from monitor.model.results import Failure, Report
from monitor.store import Store
from monitor.store.canary import reports
from monitor.store.runs import agents
from monitor.text.times import EPOCH

from ..alerts.incidents import open_by_agent
from ..alerts.night_incidents import follow_early_report
from ..schedule.job_log import isolated
from .agent_report import judge_early


def look_early(
    store: Store, config: Config, as_of: datetime, now: datetime, failures: list[Failure]
) -> list[Report]:
    """Record the drift in the days up to the last midnight, and open its incidents.

    Only whole days are judged, so that more audits in a day are not more chances of a false alarm.
    """
    end = window_end(as_of, config.zone)
    with store.read() as tx:
        judged_until = reports.newest_window_ends(tx, max(as_of, now))
        names = [name for name in agents.names(tx) if judged_until.get(name, EPOCH) < end]
        drifts, tools = open_by_agent(tx, "drift"), open_by_agent(tx, "finding")
    # Drift that has joined a tool's incident would only join it again, at a cost, every night.
    names = [name for name in names if not any(each.report_id for each in tools[name])]
    found: list[Report] = []
    for agent in (name for name in names if config.agent(name).enabled):
        with isolated(agent, failures), store.read() as tx:
            told = {incident.subject for incident in drifts[agent]}
            found += judge_early(tx, config, agent, end, but=told)
    with store.write() as tx:
        for report in found:
            reports.save_early(tx, report)
            follow_early_report(tx, report)
    return found
