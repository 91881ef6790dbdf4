"""The outcome of the canary for one window."""

from datetime import datetime

from monitor.model.records import Value
from monitor.model.results import Failure, Report
from monitor.text.wording import plural


class Judged(Value, frozen=True):
    as_of: datetime
    reports: tuple[Report, ...]
    failures: tuple[Failure, ...] = ()

    @property
    def summary(self) -> str:
        drifting = sum(bool(report.drifting) for report in self.reports)
        return f"{plural(len(self.reports), 'report')}, {drifting} with drift"
