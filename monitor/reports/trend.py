"""Lays past reports out as one column a week."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo

from monitor.model.records import Value
from monitor.model.results import Report

WEEKS = 12
_FEWEST_WEEKS = 4
_WEEK = timedelta(weeks=1)

Row = Sequence[Report | None]


class Trend(Value, frozen=True):
    ends: tuple[datetime, ...]  # of the weeks, oldest first
    rows: dict[str, Row]  # by agent: a report for each week, or None in a gap


def weekly_trend(reports: Sequence[Report], as_of: datetime, zone: tzinfo) -> Trend:
    """Count weeks back from `as_of`, and give each the report that ended nearest to its end.

    People judge windows at any hour, so a week may have many reports, or none.
    """
    now = as_of.astimezone(zone)  # times in one zone subtract by the wall clock
    aged = [((now - report.window_end.astimezone(zone)) / _WEEK, report) for report in reports]
    chosen: dict[tuple[str, int], Report] = {}
    for age, report in sorted(aged, key=lambda pair: (abs(pair[0] - int(pair[0] + 0.5)), pair[0])):
        if 0 <= age < WEEKS - 0.5:
            chosen.setdefault((report.agent_name, int(age + 0.5)), report)
    weeks = range(max(_FEWEST_WEEKS, *(week + 1 for _, week in chosen), 0))[::-1]
    rows = {r.agent_name: [chosen.get((r.agent_name, week)) for week in weeks] for r in reports}
    return Trend(tuple(now - week * _WEEK for week in weeks), dict(rows))
