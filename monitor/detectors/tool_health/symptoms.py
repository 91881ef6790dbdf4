"""The table of what can be wrong with a tool: how each is counted, and how much of it matters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from monitor.detectors.tool_health.tallies import Observed
from monitor.model.days import Day, Share, Symptom, ToolDay
from monitor.model.findings import ToolKind

LARGE_RISE = 0.4  # enough from any level
_TIMES = 3  # how often a smaller rise must multiply the odds, and slowness the median
_SLOW_FROM_MS = 250


class _Measure(NamedTuple):
    of_day: Callable[[ToolDay, str], Share]
    of_call: Callable[[Observed, str], bool | None]
    least_rise: float
    usual_at_most: float = 1  # what was commoner than this before is no symptom


def total(shares: Iterable[Share]) -> Share:
    return Share(*map(sum, zip(*shares, strict=True)))


def lacking(share: Share) -> Share:
    return Share(max(0, share.sessions - share.hits), share.sessions)


def _slow(day: ToolDay, limit: str) -> Share:
    slow = [duration >= float(limit) for duration in day.durations_ms]
    return Share(day.timed * sum(slow) / max(1, len(slow)), day.timed)


# Empty replies, their forms and optional arguments all follow the work, so they must rise further.
_MEASURES: dict[ToolKind, _Measure] = {
    "tool-failing": _Measure(lambda day, _: day.failed, lambda call, _: call.failed, 0.05),
    "tool-empty": _Measure(lambda day, _: day.empty, lambda call, _: call.empty, 0.25),
    "tool-replies-changed": _Measure(
        lambda day, form: day.forms.share(form),
        lambda call, form: call.form == form and not call.empty,
        0.3,
        0.05,
    ),
    "argument-lost": _Measure(
        lambda day, name: lacking(total(each.share(name) for each in day.arguments.values())),
        lambda call, name: call.arguments is not None and name not in call.arguments,
        0.25,
        0.25,
    ),
    "tool-slow": _Measure(
        _slow, lambda call, limit: (call.duration_ms or 0) >= float(limit), LARGE_RISE
    ),
}


def symptoms_of(tool: str, days: Sequence[ToolDay]) -> Iterator[Symptom]:
    """List what to look for on the last of a tool's days."""
    *earlier, today = days
    yield Symptom("tool-failing", tool)
    yield Symptom("tool-empty", tool)
    yield from (Symptom("tool-replies-changed", tool, form) for form in today.forms.hits)
    names = {name for day in earlier for each in day.arguments.values() for name in each.hits}
    yield from (Symptom("argument-lost", tool, name) for name in sorted(names - {"*"}))
    if today.timed and (usual := usual_ms(earlier)) is not None:
        yield Symptom("tool-slow", tool, str(max(_SLOW_FROM_MS, _TIMES * usual)))


def usual_ms(days: Iterable[ToolDay]) -> float | None:
    medians = [day.median_ms for day in days if day.median_ms is not None]
    return median(medians) if medians else None


def share_on(day: Day, symptom: Symptom) -> Share:
    own = day.tools.get(symptom.tool)
    return _MEASURES[symptom.kind].of_day(own, symptom.detail) if own else Share()


def shows(symptom: Symptom, call: Observed) -> bool:
    return bool(_MEASURES[symptom.kind].of_call(call, symptom.detail))


def could_matter(symptom: Symptom, day: Day) -> bool:
    """Whether the day shows enough of it to be the last of a large rise."""
    return share_on(day, symptom).rate >= _MEASURES[symptom.kind].least_rise / 2


def is_large_rise(symptom: Symptom, before: Share, after: Share) -> bool:
    measure, rise = _MEASURES[symptom.kind], after.rate - before.rate
    if before.rate > measure.usual_at_most:
        return False
    odds_multiplied = after.rate * (1 - before.rate) >= _TIMES * before.rate * (1 - after.rate)
    return rise >= LARGE_RISE or (rise >= measure.least_rise and odds_multiplied)
