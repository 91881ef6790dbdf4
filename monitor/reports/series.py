"""What the digest's and the pages' charts share: a measure window by window, and its axis."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from monitor.model.records import Value
from monitor.model.results import Profile, Report, Spread

Measure = Callable[[Profile], Spread | None]


class Reading(NamedTuple):
    report: Report
    now: Spread
    baseline: float | None  # its mean
    usual: tuple[float, float] | None  # where a window's mean lies if nothing has changed


class Dot(NamedTuple):
    x: float
    y: float
    left: float  # where hovering over it starts
    width: float
    report: Report
    value: float
    runs: int
    baseline: float | None


class Band(Value, frozen=True):
    x: float
    y: float
    width: float
    height: float


def readings(
    reports: Sequence[Report | None],
    measure: Measure,
    *,
    most: float = math.inf,
) -> dict[int, Reading]:
    """By the place of each report that has the measure."""
    known: dict[int, tuple[Report, Spread, Spread | None]] = {}
    for i, report in enumerate(reports):
        if report and report.profile and (now := measure(report.profile)) and is_drawable(now):
            before = measure(report.baseline.profile) if report.baseline else None
            known[i] = report, now, before if is_drawable(before) else None
    volume = median(now.count for _, now, _ in known.values()) if known else 0
    return {
        i: Reading(report, now, before.mean, _usual_range(before, volume, most))
        if before
        else Reading(report, now, None, None)
        for i, (report, now, before) in known.items()
    }


def axis_of(series: Mapping[int, Reading], lowest_top: float) -> list[float]:
    """Give the ticks of an axis that takes in zero, the readings and their usual ranges."""
    values = [value for each in series.values() for value in (each.now.mean, *(each.usual or ()))]
    return round_ticks(min(0, *values), max(lowest_top, *values))


def round_ticks(low: float, high: float) -> list[float]:
    """Round values that take in both, in about four steps."""
    rough = (high - low) / 4
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * n for n in (1, 2, 2.5, 5, 10, 20) if unit * n >= rough)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def height_of(value: float, ticks: Sequence[float]) -> float:
    """Place a value on an axis, in percent from its top."""
    return round(100 * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)


def place(
    series: Mapping[int, Reading], xs: Sequence[float], ticks: Sequence[float]
) -> tuple[dict[int, Dot], tuple[Band, ...]]:
    """Make a dot of each reading, and a band of each row of them that shares its usual range."""
    y = partial(height_of, ticks=ticks)
    edges = [0, *(round((a + b) / 2, 2) for a, b in pairwise(xs)), 100]

    def width(first: int, last: int) -> float:
        return round(edges[last + 1] - edges[first], 2)

    dots = {
        i: Dot(xs[i], y(now.mean), edges[i], width(i, i), report, now.mean, now.count, baseline)
        for i, (report, now, baseline, _) in series.items()
    }
    bands = []
    for usual, group in groupby(range(len(xs)), lambda i: series[i].usual if i in series else None):
        if usual:
            row, low, high = list(group), y(usual[0]), y(usual[1])
            bands.append(Band(edges[row[0]], high, width(row[0], row[-1]), low - high))
    return dots, tuple(bands)


def share_of_calls(tool: str, profile: Profile) -> Spread | None:
    if not _knows(profile, tool):
        return None
    share = 100 * profile.tools.get(tool, 0)
    return Spread(profile.runs, share, 0, share, share, share)


def share_of_runs(tool: str, profile: Profile) -> Spread | None:
    if not _knows(profile, tool) or profile.uses.keys() != profile.tools.keys():
        return None
    share = 100 * profile.uses.get(tool, 0)
    return Spread(profile.runs, share, math.sqrt(share * (100 - share)), share, share, share)


def _knows(profile: Profile, tool: str) -> bool:
    """A tool that is not listed was not called, unless the list was cut."""
    shares = profile.tools.values()
    return tool in profile.tools or not any(shares) or sum(shares) > 0.998  # each is rounded


def _usual_range(baseline: Spread, runs: float, most: float) -> tuple[float, float]:
    """Two standard errors around the baseline's mean, for a week of this many runs."""
    margin = 2 * baseline.deviation * math.sqrt(1 / baseline.count + 1 / runs)
    low, high = baseline.mean - margin, min(most, baseline.mean + margin)
    return max(0, low) if baseline.low >= 0 <= baseline.mean else low, high


def is_drawable(spread: Spread | None) -> bool:
    return spread is not None and abs(spread.mean) + spread.deviation < 1e300
