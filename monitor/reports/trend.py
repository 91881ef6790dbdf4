"""Lays past reports out as one column a week."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from statistics import mode

from monitor.model.records import Value
from monitor.model.results import Report

_WEEKS = 12
TREND_SPAN = timedelta(weeks=_WEEKS)
_FEWEST_WEEKS = 4
_WEEK = timedelta(weeks=1)
_ON_TIME = timedelta(hours=18)  # a window that ends this near to a week's end is that week's own

Row = Sequence[Report | None]


class Trend(Value, frozen=True):
    ends: tuple[datetime, ...]  # of the columns, oldest first
    rows: dict[str, Row]  # by agent: a report for each column, or None in a gap


def weekly_trend(reports: Sequence[Report], as_of: datetime, zone: tzinfo) -> Trend:
    """Give each week up to `as_of` a column, and each agent at most one report in it.

    People judge windows at any hour. The weeks end on the weekday on which most windows do. A
    window that ends at `as_of` in the middle of a week gets a last column of its own, and an
    earlier such one only fills a gap.
    """
    now = as_of.astimezone(zone)  # times in one zone subtract by the wall clock
    past = [(r.window_end.astimezone(zone), r) for r in reports if r.window_end <= as_of]
    anchor = _end_of_last_week(sorted({end for end, _ in past}), now)
    ends = [anchor - back * _WEEK for back in range(_WEEKS)]  # newest first, as columns count here
    if anchor != now:
        ends = [now, *ends[:-1]]
    rivals = defaultdict(list)
    for end, report in past:
        column = min(range(_WEEKS), key=lambda each: abs(ends[each] - end))
        if (miss := abs(ends[column] - end)) <= _WEEK / 2:
            rank = end != now, miss > _ON_TIME, not report.drifting, miss
            rivals[report.agent_name, column].append((rank, report))
    chosen = {cell: min(found, key=lambda each: each[0])[1] for cell, found in rivals.items()}
    columns = range(max([_FEWEST_WEEKS, *(column + 1 for _, column in chosen)]))[::-1]
    names = dict.fromkeys(report.agent_name for report in reports)
    rows: dict[str, Row] = {name: [chosen.get((name, each)) for each in columns] for name in names}
    dates = (
        mode([r.window_end for (_, at), r in chosen.items() if at == column] or [ends[column]])
        for column in columns
    )
    return Trend(tuple(dates), rows)


def _end_of_last_week(ends: Sequence[datetime], now: datetime) -> datetime:
    """Find the last time up to `now` that lies whole weeks from the usual end of a window."""
    if not ends:
        return now
    ((weekday, _),) = Counter(end.weekday() for end in ends).most_common(1)
    usual = next(end for end in reversed(ends) if end.weekday() == weekday)
    past_it = (now - usual) % _WEEK
    return now if min(past_it, _WEEK - past_it) <= _ON_TIME else now - past_it
