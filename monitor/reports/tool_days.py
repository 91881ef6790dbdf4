"""A tool's figures over days, as the pages list and draw them."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta, tzinfo
from statistics import median
from typing import NamedTuple

from monitor.config.schedule import Window
from monitor.model.days import Day, Share, ToolDay
from monitor.model.findings import Finding
from monitor.model.records import Value
from monitor.reports.page_text import milliseconds
from monitor.reports.series import height_of, round_ticks
from monitor.text.wording import percent


class Figures(NamedTuple):
    """`None` is what the logs do not tell."""

    calls: int
    failed: float | None
    empty: float | None
    median_ms: float | None


class Bar(NamedTuple):
    x: float  # in percent from the top left, like `y`
    y: float
    day: datetime
    text: str


class BarChart(Value, frozen=True):
    title: str
    ticks: tuple[tuple[float, str], ...]  # position and label
    bars: tuple[Bar, ...]
    width: float  # of a day


_CHARTS: tuple[tuple[str, str, float, Callable[[float], str]], ...] = (
    # The title, the figure, the lowest top of the axis, and how a value reads.
    ("Calls", "calls", 4, "{:,.12g}".format),
    ("Failures", "failed", 0.2, percent),
    ("Empty replies", "empty", 0.2, percent),
    ("Median duration", "median_ms", 4, milliseconds),
)


def is_about(finding: Finding, tool: str) -> bool:
    """Tell whether a finding's subject is this tool, or one of the tool's fields."""
    if finding.tool is not None or finding.kind == "anchoring":
        return finding.tool == tool
    return finding.subject == tool or finding.subject.startswith(f"{tool}.")


def figures_of(tallies: Iterable[ToolDay | None]) -> Figures:
    """Sum up one day or several. The duration of several is the median of theirs."""
    known = [each for each in tallies if each]
    durations = [each.median_ms for each in known if each.median_ms is not None]
    return Figures(
        sum(each.calls for each in known),
        _rate([each.failed for each in known]),
        _rate([each.empty for each in known]),
        median(durations) if durations else None,
    )


def _rate(shares: Sequence[Share]) -> float | None:
    sessions = sum(each.sessions for each in shares)
    return sum(each.hits for each in shares) / sessions if sessions else None


def by_tool(days: Sequence[Day]) -> list[tuple[str, Figures]]:
    """Sum up each tool, the busiest first."""
    names = sorted({name for day in days for name in day.tools})
    summed = [(name, figures_of(day.tools.get(name) for day in days)) for name in names]
    return sorted(summed, key=lambda pair: -pair[1].calls)


def by_day(days: Sequence[Day], tool: str, zone: tzinfo) -> list[tuple[Window, Figures]]:
    """Give every day from the first to the last, also those without a run."""
    if not days:
        return []
    tallies = {day.start.astimezone(zone).date(): day.tools.get(tool) for day in days}
    first, length = days[0].start.astimezone(zone), (max(tallies) - min(tallies)).days + 1
    starts = [first + timedelta(days=n) for n in range(length)]
    return [
        (Window(start, start + timedelta(days=1)), figures_of([tallies.get(start.date())]))
        for start in starts
    ]


def bar_charts(days: Sequence[tuple[Window, Figures]]) -> list[BarChart]:
    """Draw each figure that any day has."""
    charts = []
    for title, name, lowest_top, spell in _CHARTS:
        values = {
            n: v for n, (_, each) in enumerate(days) if (v := getattr(each, name)) is not None
        }
        if values:
            ticks, width = round_ticks(0, max(lowest_top, *values.values())), 100 / len(days)
            bars = tuple(
                Bar(round(n * width, 2), height_of(value, ticks), days[n][0].start, spell(value))
                for n, value in values.items()
            )
            marks = tuple((height_of(tick, ticks), spell(tick)) for tick in ticks)
            charts.append(BarChart(title, marks, bars, round(width, 2)))
    return charts
