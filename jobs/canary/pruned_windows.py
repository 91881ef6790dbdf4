"""A window whose runs were pruned is not judged again: its reports stand."""

from collections.abc import Sequence
from datetime import datetime

from monitor.config.schedule import window_ending
from monitor.config.settings import Config, Method
from monitor.model.results import Report
from monitor.store import Transaction
from monitor.store.canary import reports
from monitor.store.retention import horizon
from monitor.text.times import TICK


def standing_reports(
    tx: Transaction, config: Config, names: Sequence[str], as_of: datetime, method: Method | None
) -> dict[str, Report | None]:
    """The agents that cannot be judged as of a time, each with its stored report if it has one."""
    pruned = horizon.get(tx)
    # A later window is judged on what there is, even if it has been made longer since.
    if pruned is None or as_of >= pruned.newest_window_end:
        return {}
    found = reports.find(tx, reports.Filter(after=as_of - TICK, until=as_of))
    stored = {(report.agent_name, report.configured): report for report in found}
    standing = {}
    for name in names:
        settings = config.canary_for(name)
        report = stored.get((name, method in (None, settings.method)))
        # A report's onset may rest on the window before its own.
        reach = settings.window * (2 if report else 1)
        if window_ending(as_of, reach, config.zone).start < pruned.cut:
            standing[name] = report
    return standing
