"""Puts a change in the path in words, with exact figures from all the runs."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import groupby, pairwise
from math import asin, isnan, nan, sqrt
from operator import countOf
from statistics import median

from monitor.detectors.verdict.behaviour import (
    EDGE,
    MEASURES,
    Behaviour,
    Measure,
    call_share,
    failure_share,
    is_repeated,
    longest_streak,
)
from monitor.detectors.verdict.contrast import Signal
from monitor.detectors.verdict.family import Described
from monitor.detectors.verdict.sides import MOST, Sides
from monitor.model.evidence import Change
from monitor.text.wording import clip, number, percent, plural, quoted

_NEW_ORDER = "tools are called in another order"
_OFTEN = 3  # calls of one tool a run, from which nearly every run has each of its steps
_FAILING = 0.25  # of a tool's calls


def describe(signal: Signal, sides: Sides) -> Described:
    return _DESCRIBERS[signal.kind](signal, sides)


def new_paths(sides: Sides) -> Described:
    """For a change that is spread too thin for any one feature to show."""
    seen = Counter(run.path for run in sides.before.elements())
    before = sides.means(lambda run: seen[run.path] == 1)[0]
    after = sides.means(lambda run: run.path not in seen)[1]
    text = (
        f"many small differences: {percent(after)} of runs take a path that no baseline run took "
        f"(baseline {percent(before)}, among themselves)"
    )
    change = Change("paths", None, before, after, "many small differences", text)
    return _described(change, lambda run: run.path not in seen)


def _described(change: Change, measure: Measure) -> Described:
    return Described(change, lambda run: measure(run.behaviour))


def _share(
    kind: str,
    tool: str | None,
    measure: Measure,
    figures: tuple[float, float],
    wording: tuple[str, str],
    titles: tuple[str, str],
) -> Described:
    """`wording` stands on either side of the share; `titles` are for a rise and for a fall."""
    before, after = figures
    text = f"{wording[0]} {percent(after)} {wording[1]} (baseline {percent(before)})".lstrip()
    return _described(Change(kind, tool, before, after, titles[after < before], text), measure)


def _tool_failures(tool: str, sides: Sides) -> Described:
    figures = sides.means(lambda run: run.failed.count(tool), lambda run: run.path.count(tool))
    worse = "is failing" if figures[1] >= _FAILING else "fails more"
    return _share(
        "tool-failures",
        tool,
        lambda run: failure_share(run, tool),
        figures,
        (f"{quoted(tool)} fails in", "of its calls"),
        (f"{clip(tool)} {worse}", f"{clip(tool)} fails less"),
    )


def _failures(_: Signal, sides: Sides) -> Described:
    rises: dict[str, float] = {}
    for sign, side in zip((-1, 1), sides, strict=True):
        weight = sign / side.total()
        for run, count in side.items():
            for tool in run.failed:
                rises[tool] = rises.get(tool, 0) + weight * count
    total = sum(rises.values())
    main = max(rises, key=lambda tool: rises[tool] * total, default=None)
    if main and total and rises[main] / total >= MOST:
        described = _tool_failures(main, sides)
        calls = max(sides.means(lambda run: run.path.count(main)))
        # It may only be called more, and fail as often as ever.
        if (described.change.after - described.change.before) * calls / rises[main] >= 0.5:
            return described
    figures = sides.means(lambda run: len(run.failed), MEASURES["calls"])
    titles = "more tool calls fail", "fewer tool calls fail"
    wording = "", "of tool calls fail"
    return _share("failures", None, MEASURES["failed-calls"], figures, wording, titles)


def _of_runs(kind: str, measure: Measure, sides: Sides, what: str, title: str) -> Described:
    titles = f"more runs {title}", f"fewer runs {title}"
    return _share(kind, None, measure, sides.means(measure), ("", f"of runs {what}"), titles)


def _run_errors(_: Signal, sides: Sides) -> Described:
    what = "hit an error outside their tool calls"
    described = _of_runs("run-errors", lambda run: run.errors > 0, sides, what, "hit errors")
    if abs(described.change.after - described.change.before) >= 0.05:
        return described
    return _average("run-errors", MEASURES["run-errors"], sides, "errors a run")


def _any_error(signal: Signal, sides: Sides) -> Described:
    in_calls = abs(sides.rise(lambda run: bool(run.failed)))
    outside = abs(sides.rise(lambda run: run.errors > 0))
    return (_failures if in_calls >= outside else _run_errors)(signal, sides)


def _no_calls(_: Signal, sides: Sides) -> Described:
    return _of_runs("no-calls", MEASURES["no-calls"], sides, "call no tool", "call no tool")


def tool_use(tool: str, before: float, after: float) -> Change:
    trend = "used more" if after > before else "used less" if after else "no longer used"
    text = f"{quoted(tool)} is used in {percent(after)} of runs (baseline {percent(before)})"
    return Change("tool-use", tool, before, after, f"{clip(tool)} is {trend}", text)


def _tool_use(signal: Signal, sides: Sides) -> Described:
    tool = signal.tool

    def uses(run: Behaviour) -> bool:
        return tool in run.path

    figures = sides.means(uses)
    if figures[0]:
        return _described(tool_use(tool, *figures), uses)
    wording = f"new tool {quoted(tool)} in", "of runs"
    return _share("new-tool", tool, uses, figures, wording, (f"new tool {clip(tool)}",) * 2)


def _tool_share(signal: Signal, sides: Sides) -> Described:
    tool, name = signal.tool, clip(signal.tool)
    return _share(
        "tool-share",
        tool,
        lambda run: call_share(run, tool),
        sides.means(lambda run: run.path.count(tool), MEASURES["calls"]),
        (f"{quoted(tool)} gets", "of all calls"),
        (f"{name} gets more of the calls", f"{name} gets fewer of the calls"),
    )


def _tool_repeats(signal: Signal, sides: Sides) -> Described:
    tool = signal.tool
    repeats = partial(is_repeated, tool=tool)
    wording = f"{quoted(tool)} is called more than once in", "of the runs that use it"
    titles = f"{clip(tool)} is repeated more", f"{clip(tool)} is repeated less"
    return _share("tool-repeats", tool, repeats, sides.means(repeats), wording, titles)


def _repeated_calls(_: Signal, sides: Sides) -> Described:
    figures = sides.means(lambda run: len(run.path) - len(set(run.path)), MEASURES["calls"])
    wording = "", "of calls go to a tool that the run has already used"
    titles = "more repeated calls", "fewer repeated calls"
    return _share("repeats", None, MEASURES["repeated-calls"], figures, wording, titles)


def _streak(signal: Signal, sides: Sides) -> Described:
    if len({tool for side in sides for run in side for tool in run.path}) == 1:
        # With a single tool, every run is one streak.
        return _average("calls", MEASURES["calls"], sides, "tool calls a run")
    longest = {run: longest_streak(run) for side in sides for run in side}

    def contrast(length: int) -> tuple[float, int]:
        before, after = sides.means(lambda run: longest[run] >= length)
        return (asin(sqrt(after)) - asin(sqrt(before))) * signal.z, length

    length = max((2, 3, 4, 5, 6, 8, 12, 20), key=contrast)

    def grinds(run: Behaviour) -> bool:
        return longest_streak(run) >= length

    tools: Counter[str] = Counter()
    for run, count in (sides.after if signal.z > 0 else sides.before).items():
        if longest[run] >= length:
            for tool, calls in groupby(run.path):
                tools[tool] += count * (len(list(calls)) >= length)
    main = next((tool for tool, n in tools.items() if n >= 0.9 * tools.total()), None)
    what = f"of runs call {quoted(main) if main else 'one tool'} {length} or more times in a row"
    verb = "loop on" if length > 2 else "repeat"
    titles = (f"{each} runs {verb} {clip(main or 'one tool')}" for each in ("more", "fewer"))
    figures = sides.means(lambda run: longest[run] >= length)
    return _share("streak", main, grinds, figures, ("", what), (next(titles), next(titles)))


def _step(signal: Signal, sides: Sides) -> Described:
    step = first, second = signal.tool, signal.detail
    if EDGE not in step and _is_called_often(first, sides):
        return _step_by_call(first, second, sides)
    if first == second:
        return _no_calls(signal, sides) if first == EDGE else _streak(signal, sides)

    def takes(run: Behaviour) -> bool:
        return step in pairwise((EDGE, *run.path, EDGE))

    if EDGE in step:
        wording = "", f"of runs {'end' if first else 'start'} with {quoted(first or second)}"
    else:
        wording = f"{quoted(first)} is followed by {quoted(second)} in", "of runs"
    titles = _NEW_ORDER, _NEW_ORDER
    return _share("order", first or second, takes, sides.means(takes), wording, titles)


def _follows(signal: Signal, sides: Sides) -> Described:
    later, earlier = signal.tool, signal.detail

    def follows(run: Behaviour) -> float:
        return earlier in run.path[: run.path.index(later)] if later in run.path else nan

    def count(measure: Measure) -> list[int]:
        return [sum(n for run, n in side.items() if measure(run) == 1) for side in sides]

    kept, users = count(follows), count(lambda run: later in run.path)
    both = count(lambda run: later in run.path and earlier in run.path)
    text = (
        f"{quoted(later)} follows {quoted(earlier)} in {kept[1]:,} of {plural(users[1], 'run')} "
        f"(baseline {kept[0]:,} of {users[0]:,})"
    )
    title = _NEW_ORDER
    if signal.z < 0 and both[1] - kept[1] > users[1] - both[1]:
        text += f"; it comes first in {both[1] - kept[1]:,}"
    elif signal.z < 0:
        title = f"{clip(later)} is called without {clip(earlier)}"
    return _described(Change("precedence", later, *sides.means(follows), title, text), follows)


def _is_called_often(tool: str, sides: Sides) -> bool:
    calls = sides.means(lambda run: run.path.count(tool), lambda run: tool in run.path)
    return all(each >= _OFTEN for each in calls)


def _step_by_call(first: str, second: str, sides: Sides) -> Described:
    def steps(run: Behaviour) -> int:
        return countOf(pairwise(run.path), (first, second))

    following = "itself" if first == second else quoted(second)
    return _share(
        "order",
        first,
        lambda run: steps(run) / run.path.count(first) if first in run.path else nan,
        sides.means(steps, lambda run: run.path.count(first)),
        (f"{quoted(first)} is followed by {following} in", "of its calls"),
        (_NEW_ORDER, _NEW_ORDER),
    )


def _rare_tools(_: Signal, sides: Sides) -> Described:
    users = Counter(t for side in sides for run in side.elements() for t in set(run.path))
    few = max(1, 0.01 * (sides.before.total() + sides.after.total()))

    def strays(run: Behaviour) -> bool:
        return any(users[tool] <= few for tool in run.path)

    what = "call a tool that hardly any other run calls"
    return _of_runs("rare-tools", strays, sides, what, "call rare tools")


def _average(kind: str, measure: Measure, sides: Sides, noun: str) -> Described:
    """The median where it shows the change, or else the mean."""
    name, (before, after) = "mean", sides.means(measure)
    known = [[v for run in side.elements() if not isnan(v := measure(run))] for side in sides]
    old, new = (float(median(values or [nan])) for values in known)
    if (new - old) * (after - before) > 0 and abs(new - old) >= max(1, 0.2 * old):
        name, before, after = "median", old, new
    title = f"{'more' if after > before else 'fewer'} {noun}"
    text = f"{name} {noun}: {number(after)} (baseline {number(before)})"
    return _described(Change(kind, None, before, after, title, text), measure)


def _averaged(kind: str, noun: str) -> Callable[[Signal, Sides], Described]:
    return lambda _, sides: _average(kind, MEASURES[kind], sides, noun)


_DESCRIBERS: dict[str, Callable[[Signal, Sides], Described]] = {
    "failures": lambda signal, sides: _tool_failures(signal.tool, sides),
    "fails": lambda signal, sides: _tool_failures(signal.tool, sides),
    "failed-calls": _failures,
    "any-error": _any_error,
    "run-errors": _run_errors,
    "no-calls": _no_calls,
    "uses": _tool_use,
    "share": _tool_share,
    "repeats": _tool_repeats,
    "repeated-calls": _repeated_calls,
    "streak": _streak,
    "step": _step,
    "follows": _follows,
    "rare-tools": _rare_tools,
    "turns": _averaged("turns", "turns a run"),
    "calls": _averaged("calls", "tool calls a run"),
    "long-runs": _averaged("calls", "tool calls a run"),
    "tools": _averaged("tools", "different tools a run"),
    "calls-a-turn": _averaged("calls-a-turn", "tool calls a turn"),
    "spare-turns": _averaged("turns", "turns a run"),
}
