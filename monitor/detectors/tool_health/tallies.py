"""Reduces a day's runs to counts by tool. A session counts once, however many calls it makes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from statistics import median
from typing import NamedTuple

from monitor.config.schedule import Window
from monitor.model.days import Counted, Day, ToolDay
from monitor.model.records import Experiment, ToolCall
from monitor.model.summarise import shape_of

_MOST_FORMS, _MOST_ARGUMENTS, _MOST_NAMES = 12, 32, 20
_QUANTILES = 9
_HIT = "hit"
_CUT = "cut"  # stands for the form of a reply that was stored cut


class Observed(NamedTuple):
    """What one call shows. `None` is what its log does not tell."""

    failed: bool | None
    empty: bool | None
    form: str | None
    arguments: tuple[str, ...] | None
    duration_ms: float | None


# Calls that are logged with nothing but their outcome.
_BARE = {
    outcome: Observed(failed, None, None, None, None)
    for outcome, failed in (("success", False), ("error", True), ("unknown", None))
}


def observe(call: ToolCall) -> Observed:
    bare, shape = _BARE[call.outcome], shape_of(call)
    duration = None if bare.failed else call.duration_ms
    if shape is None:
        return bare if duration is None else bare._replace(duration_ms=duration)
    result, names = shape.result, shape.names
    names = None if names == ("",) else names  # bare text has no names
    if result is None or bare.failed:
        return Observed(bare.failed, None, None, names, duration)
    form = _CUT if shape.cut_result else f"{result.kind} {result.form:x}"
    return Observed(bare.failed, result.empty, form, names, duration)


def tally_day(runs: Iterable[Experiment], span: Window, zone: tzinfo) -> Day:
    calls: defaultdict[str, dict[str, list[Observed]]] = defaultdict(dict)  # by tool and session
    version_of: dict[str, str] = {}
    hours, models = set(), Counter[str]()
    for run in runs:
        session, trace = run.session_id or run.id, run.trace
        version_of[session] = run.prompt_version
        hours.add(run.started_at.astimezone(zone).hour)
        if run.model:
            models[run.model] += 1
        for call in trace.tool_calls if trace else ():
            calls[call.tool].setdefault(session, []).append(observe(call))
    return Day(
        span.start,
        span.end,
        tuple(sorted(hours)),
        versions=tuple(_commonest(Counter(version_of.values()), _MOST_NAMES)),
        models=tuple(_commonest(models, _MOST_NAMES)),
        tools={tool: _tally_tool(sessions, version_of) for tool, sessions in calls.items()},
    )


class _Sum:
    """Adds up sessions. Each gives a key the share of its calls that have it."""

    def __init__(self) -> None:
        self.sessions = 0
        self.hits: defaultdict[str, float] = defaultdict(float)

    def add(self, calls: Sequence[Iterable[str]], times: int) -> None:
        self.sessions += times if calls else 0
        for keys in calls:
            for key in keys:
                self.hits[key] += times / len(calls)

    def counted(self, most: int = 1) -> Counted:
        keys = _commonest(self.hits, most)
        return Counted(self.sessions, {key: round(self.hits[key], 2) for key in keys})


def _tally_tool(sessions: dict[str, list[Observed]], version_of: dict[str, str]) -> ToolDay:
    failed, empty, forms, empty_forms = _Sum(), _Sum(), _Sum(), _Sum()
    arguments = defaultdict[str, _Sum](_Sum)
    medians: list[float] = []
    alike = Counter((version_of[session], tuple(calls)) for session, calls in sessions.items())
    for (version, calls), times in alike.items():
        # Many loggers mark only failures, so an unknown outcome counts as none.
        failed.add([[_HIT] * bool(each.failed) for each in calls], times)
        empty.add([[_HIT] * each.empty for each in calls if each.empty is not None], times)
        forms.add([[each.form] for each in calls if each.form and not each.empty], times)
        empty_forms.add([[each.form] * bool(each.empty) for each in calls if each.form], times)
        if passed := [each.arguments for each in calls if each.arguments is not None]:
            arguments[version].add(passed, times)
        if durations := [each.duration_ms for each in calls if each.duration_ms is not None]:
            medians += [median(durations)] * times
    medians.sort()
    places = (len(medians) * (2 * step + 1) // (2 * _QUANTILES) for step in range(_QUANTILES))
    return ToolDay(
        calls=sum(map(len, sessions.values())),
        sessions=len(sessions),
        failed=failed.counted().share(_HIT),
        succeeded=any(each.failed is False for _, calls in alike for each in calls),
        empty=empty.counted().share(_HIT),
        # The replies that were not cut would pass for all, and the others later look new.
        forms=Counted() if _CUT in forms.hits else forms.counted(_MOST_FORMS),
        empty_forms=empty_forms.counted(_MOST_FORMS) if empty.hits else Counted(),
        arguments={version: own.counted(_MOST_ARGUMENTS) for version, own in arguments.items()},
        timed=len(medians),
        durations_ms=tuple(medians[place] for place in places) if medians else (),
    )


def _commonest(counts: Mapping[str, float], most: int) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))[:most]
