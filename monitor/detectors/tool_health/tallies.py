"""Reduces a day's runs to counts by tool. A session counts once, however many calls it makes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from statistics import median
from typing import NamedTuple

from monitor.config.schedule import Window
from monitor.model.days import Counted, Day, Share, ToolDay
from monitor.model.records import Experiment, ToolCall
from monitor.model.summarise import call_shape, shape_of

_MOST_FORMS, _MOST_ARGUMENTS, _MOST_NAMES = 12, 32, 20
_QUANTILES = 9
_NOT_LOGGED = call_shape(None, None)
_CUT = "cut"  # stands for the form of a reply that was stored cut


class Observed(NamedTuple):
    """What one call shows. `None` is what its log does not tell."""

    failed: bool | None
    empty: bool | None
    form: str | None
    arguments: tuple[str, ...] | None
    duration_ms: float | None


def observe(call: ToolCall) -> Observed:
    shape = shape_of(call) or _NOT_LOGGED
    names = None if shape.names == ("",) else shape.names  # bare text has no names
    if call.outcome == "error":
        return Observed(True, None, None, names, None)
    if shape.result is None:
        failed = False if call.outcome == "success" else None
        return Observed(failed, None, None, names, call.duration_ms)
    result = shape.result
    form = _CUT if shape.cut_result else f"{result.kind} {result.form:x}"
    return Observed(False, result.empty, None if result.empty else form, names, call.duration_ms)


def tally_day(runs: Iterable[Experiment], span: Window, zone: tzinfo) -> Day:
    calls: defaultdict[str, dict[str, list[Observed]]] = defaultdict(dict)  # by tool and session
    version_of: dict[str, str] = {}
    hours, models = set(), Counter[str]()
    for run in runs:
        session = run.session_id or run.id
        version_of[session] = run.prompt_version
        hours.add(run.started_at.astimezone(zone).hour)
        if run.model:
            models[run.model] += 1
        for call in run.trace.tool_calls if run.trace else ():
            calls[call.tool].setdefault(session, []).append(observe(call))
    return Day(
        span.start,
        span.end,
        tuple(sorted(hours)),
        versions=tuple(_commonest(Counter(version_of.values()), _MOST_NAMES)),
        models=tuple(_commonest(models, _MOST_NAMES)),
        tools={tool: _tally_tool(sessions, version_of) for tool, sessions in calls.items()},
    )


def _tally_tool(sessions: dict[str, list[Observed]], version_of: dict[str, str]) -> ToolDay:
    failed, empty, forms, arguments, durations = (
        [[value for value in column if value is not None] for column in columns]
        for columns in zip(*(zip(*calls, strict=True) for calls in sessions.values()), strict=True)
    )
    by_version = defaultdict(list)
    for session, passed in zip(sessions, arguments, strict=True):
        if passed:
            by_version[version_of[session]].append(passed)
    replies = _counted([[(form,) for form in each] for each in forms if each], _MOST_FORMS)
    medians = sorted(median(each) for each in durations if each)
    places = (len(medians) * (2 * step + 1) // (2 * _QUANTILES) for step in range(_QUANTILES))
    return ToolDay(
        calls=sum(map(len, sessions.values())),
        sessions=len(sessions),
        failed=_share(failed),
        empty=_share(empty),
        # The replies that were not cut would pass for all, and the others later look new.
        forms=Counted() if _CUT in replies.hits else replies,
        arguments={name: _counted(own, _MOST_ARGUMENTS) for name, own in by_version.items()},
        timed=len(medians),
        durations_ms=tuple(medians[place] for place in places) if medians else (),
    )


def _share(sessions: Iterable[Sequence[bool]]) -> Share:
    shares = [sum(calls) / len(calls) for calls in sessions if calls]
    return Share(round(sum(shares), 2), len(shares))


def _counted(sessions: Sequence[Sequence[Iterable[str]]], most: int) -> Counted:
    """Takes the keys that each call of each session has."""
    hits: defaultdict[str, float] = defaultdict(float)
    for calls in sessions:
        for keys in calls:
            for key in keys:
                hits[key] += 1 / len(calls)
    return Counted(len(sessions), {key: round(hits[key], 2) for key in _commonest(hits, most)})


def _commonest(counts: dict[str, float] | Counter[str], most: int) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))[:most]
