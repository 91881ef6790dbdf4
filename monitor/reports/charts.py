"""Where the marks of a chart go. `parts/charts.html` draws them.

Positions are percentages from the top left, so a chart fits any width and its text keeps its size.
"""

import math
from functools import partial
from itertools import pairwise

from monitor.model.records import Value
from monitor.model.results import Report
from monitor.reports.series import (
    Band,
    Dot,
    Measure,
    axis_of,
    is_drawable,
    place,
    readings,
    share_of_calls,
    share_of_runs,
)
from monitor.reports.trend import Row

_LOWEST_TOP = 0.1  # or one stray error would fill a chart
_OF_USE = ("new-tool", "tool-use", "tool-share", "tool-repeats")  # kinds of change
_MEASURES: dict[str, Measure] = {
    "Turns per run": lambda profile: profile.turns,
    "Errors per turn": lambda profile: profile.error_rate,
    "Quality score": lambda profile: profile.quality,
}


class Chart(Value, frozen=True):
    title: str
    bottom: float  # the values at the two ends of the axis
    top: float
    points: tuple[Dot, ...]
    lines: tuple[tuple[Dot, Dot], ...]  # none across a gap
    bands: tuple[Band, ...]


def charts_of(row: Row) -> list[Chart]:
    """The weekly mean of each measure that the newest week has, led by a tool that shifted."""
    report = row[-1]
    newest = report.profile if report else None
    measures = (_of_shifted_tool(report) if report else {}) | _MEASURES
    return [
        _chart(title, measure, row)
        for title, measure in measures.items()
        if newest and is_drawable(measure(newest))
    ]


def on_version(row: Row, version: str | None) -> Row:
    """The same weeks for one prompt version, whether or not it was the active one."""
    return [report and report.on_version(version) for report in row]


def _of_shifted_tool(report: Report) -> dict[str, Measure]:
    """A failing tool shows in the errors; one that is used more or less would show nowhere."""
    changes = report.evidence.changes if report.evidence else ()
    if not changes or not (tool := changes[0].tool) or changes[0].kind not in _OF_USE:
        return {}
    is_of_runs = changes[0].kind in ("new-tool", "tool-use")  # as the change's sentence is
    if is_of_runs and report.profile and report.profile.uses:
        return {f"`{tool}`, % of runs": partial(share_of_runs, tool)}
    return {f"`{tool}`, % of calls": partial(share_of_calls, tool)}


def _chart(title: str, measure: Measure, row: Row) -> Chart:
    weeks = readings(row, measure, most=math.inf if title in _MEASURES else 100)  # a percentage
    ticks, step = axis_of(weeks, _LOWEST_TOP), 100 / len(row)
    points, bands = place(weeks, [round((week + 0.5) * step, 1) for week in range(len(row))], ticks)
    lines = tuple((points[a], points[b]) for a, b in pairwise(points) if b == a + 1)
    return Chart(title, ticks[0], ticks[-1], tuple(points.values()), lines, bands)
