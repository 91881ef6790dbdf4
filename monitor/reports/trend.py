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
    import pandas as pd  # slow to load, and most commands draw no trend

    now = as_of.astimezone(zone)  # times in one zone subtract by the wall clock
    frame = pd.DataFrame(
        {
            "agent": pd.Series([report.agent_name for report in reports], dtype=object),
            "age": [(now - report.window_end.astimezone(zone)) / _WEEK for report in reports],
        }
    )
    frame["week"] = ((frame["age"] + 0.5) // 1).astype(int)
    frame["miss"] = (frame["age"] - frame["week"]).abs()
    chosen = (
        frame[(frame["age"] >= 0) & (frame["week"] < WEEKS)]
        .sort_values(["miss", "age"])
        .drop_duplicates(["agent", "week"])
    )
    count = max(_FEWEST_WEEKS, max(chosen["week"], default=0) + 1)
    rows: dict[str, list[Report | None]] = {r.agent_name: [None] * count for r in reports}
    for position, week in zip(chosen.index, chosen["week"], strict=True):
        rows[reports[position].agent_name][-1 - week] = reports[position]
    return Trend(tuple(now - back * _WEEK for back in reversed(range(count))), dict(rows))
