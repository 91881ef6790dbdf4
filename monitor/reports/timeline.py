"""An agent's measures over time. `web/parts/timeline.html` draws them.

Positions are percentages from the top left, as in the digest's small charts.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Literal

from msgspec.structs import replace

from monitor.model.records import Value
from monitor.model.results import Profile, Report, Spread
from monitor.model.versions import Activity, BaselineEntry
from monitor.reports.phrases import figure
from monitor.reports.series import (
    Band,
    Dot,
    Measure,
    axis_of,
    height_of,
    place,
    readings,
    share_of_calls,
)

_TOOLS = 6
_DATES = 4
_PIN_WIDTH = 6


class Milestone(Value, frozen=True):
    kind: Literal["version", "baseline", "model"]
    at: datetime
    text: str  # names are in backticks
    note: str = ""


class Plot(Value, frozen=True):
    title: str
    unit: str
    ticks: tuple[tuple[float, float], ...]  # position and value
    dots: tuple[Dot, ...]
    lines: tuple[tuple[Dot, Dot], ...]
    bands: tuple[Band, ...]
    newest: Dot | None  # of the last window, if that has a figure

    def show(self, value: float) -> str:
        """A count has no decimals."""
        return f"{value:,}" if isinstance(value, int) else figure(value)


class Timeline(Value, frozen=True):
    dates: tuple[tuple[float, datetime], ...]
    pins: tuple[tuple[float, Sequence[Milestone]], ...]  # close milestones share one
    measures: tuple[Plot, ...]
    tools: tuple[Plot, ...]

    @property
    def is_long(self) -> bool:
        """Whether its dates need their year."""
        return (self.dates[-1][1] - self.dates[0][1]).days > 200


def milestones_of(
    reports: Sequence[Report], seen: Sequence[Activity], baselines: Sequence[BaselineEntry]
) -> list[Milestone]:
    """Oldest first, as `reports` and `seen` are."""
    found = [
        Milestone("version", each.first_run_at, f"First run on `{each.version}`")
        for each in seen[1:]
    ]
    for entry in baselines:
        if accepted := entry.acceptance:
            text = f"New baseline accepted for `{entry.prompt_version}`"
            found.append(Milestone("baseline", accepted.applies_after, text, accepted.note))
    models = [(r, next(iter(r.profile.models))) for r in reports if r.profile and r.profile.models]
    found += [
        Milestone("model", report.window_end, f"Model `{old}` → `{new}`")
        for (_, old), (report, new) in pairwise(models)
        if old != new
    ]
    return sorted(found, key=lambda milestone: milestone.at)


def timeline_of(reports: Sequence[Report], milestones: Sequence[Milestone]) -> Timeline:
    """`reports` are one agent's, oldest first, and at least one."""
    first, last = reports[0], reports[-1]
    start = first.window_end - (first.window_end - first.window_start) / 2
    end = last.window_end + (last.window_end - last.window_start) / 2

    def x(time: datetime) -> float:
        return round(max(0, 100 * ((time - start) / (end - start))), 2)

    places = [x(report.window_end) for report in reports]
    plot = partial(_plot, reports, places)
    measures = (
        plot("Turns", "per run", 1, lambda profile: profile.turns),
        plot("Error rate", "errors per turn", 0.1, lambda profile: profile.error_rate),
        plot("Quality", "mean score", 0.1, lambda profile: profile.quality),
        _plot([_counted(report) for report in reports], places, "Volume", "runs", 4, _volume),
    )
    tools = (
        plot(tool, "% of calls", 10, partial(share_of_calls, tool))
        for tool in _telling_tools(reports)
    )
    dates: list[tuple[float, datetime]] = []
    for at, report in zip(reversed(places), reversed(reports), strict=True):
        if not dates or dates[-1][0] - at >= 90 / _DATES:
            dates.append((at, report.window_end))
    pins: list[tuple[float, list[Milestone]]] = []
    for milestone in milestones:
        if first.window_start <= milestone.at <= end:
            if not pins or x(milestone.at) - pins[-1][0] > _PIN_WIDTH:
                pins.append((x(milestone.at), []))
            pins[-1][1].append(milestone)
    return Timeline(
        dates=tuple(reversed(dates)),
        pins=tuple(pins),
        measures=tuple(filter(None, measures)),
        tools=tuple(filter(None, tools)),
    )


def _counted(report: Report) -> Report:
    """Stand all its runs in for the judged ones, so that a quiet week has a figure too."""
    profile = Profile(report.all_runs, None, None, None, {}, {})
    return replace(report, profile=profile, baseline=None)


def _volume(profile: Profile) -> Spread:
    runs = profile.runs
    return Spread(runs, runs, 0, runs, runs, runs)


def _telling_tools(reports: Sequence[Report]) -> list[str]:
    """Choose the tools to chart: those furthest from their baseline, and then the busiest."""
    weight: Counter[str] = Counter()
    for report in reports:
        if report.profile:
            now = report.profile.tools
            before = report.baseline.profile.tools if report.baseline else now
            for tool in sorted(now.keys() | before.keys()):
                share = now.get(tool, 0)
                points = round(1000 * abs(share - before.get(tool, 0)) + 100 * share)
                weight[tool] = max(weight[tool], points)
    return [tool for tool, _ in weight.most_common(_TOOLS)]


def _plot(
    reports: Sequence[Report],
    places: Sequence[float],
    title: str,
    unit: str,
    lowest_top: float,
    measure: Measure,
) -> Plot | None:
    series = readings(reports, measure)
    if not series:
        return None
    ticks = axis_of(series, lowest_top)
    dots, bands = place(series, places, ticks)
    lines = tuple((dots[a], dots[b]) for a, b in pairwise(dots) if _adjoin(reports, a, b))
    marks = tuple((height_of(tick, ticks), tick) for tick in ticks)
    return Plot(title, unit, marks, tuple(dots.values()), lines, bands, dots.get(len(reports) - 1))


def _adjoin(reports: Sequence[Report], a: int, b: int) -> bool:
    """Whether a line may join two reports: no window without a figure or report lies between."""
    gap = reports[b].window_start - reports[a].window_end
    return b == a + 1 and gap < (reports[b].window_end - reports[b].window_start) / 2
