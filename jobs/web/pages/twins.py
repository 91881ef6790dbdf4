"""Chooses the baseline run to show beside a run.

The nearest by its calls is often the rare one that already took the new path, and so shows nothing.
Nearness does not favour a change in arguments, results, cost or answers, so those are passed over.
"""

from collections import Counter
from collections.abc import Sequence
from math import isnan, nan
from statistics import mean
from typing import Literal, NamedTuple

from monitor.detectors.alignment import like_requests, nearest
from monitor.detectors.verdict.behaviour import (
    MEASURES,
    Behaviour,
    Measure,
    Run,
    call_share,
    failure_share,
    in_order,
    is_repeated,
)
from monitor.model.evidence import Change
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.model.summarise import summarised

Choice = Literal["nearest", "unchanged", "rule"]

_MEASURE_NAMES = {"failures": "failed-calls", "repeats": "repeated-calls"}
_WITHOUT_A_FIGURE = ("order", "precedence", "rare-tools", "paths")  # kinds of change in the path


class Twin(NamedTuple):
    run: Experiment
    choice: Choice
    alike: int  # baseline runs with the shown run's calls and failures
    among: int


def twin_of(run: Experiment, baseline: Sequence[Experiment], judged: Report | None) -> Twin | None:
    """`run` has a trace."""
    others = in_order(each for each in baseline if each.trace and each.id != run.id)
    own = in_order([run])[0].behaviour
    records, ways = [each.record for each in others], [each.behaviour for each in others]
    alike = sum((way.path, way.failed) == (own.path, own.failed) for way in ways)
    changes = judged.evidence.changes if judged and judged.evidence else ()
    compared = judged.baseline_id if judged and judged.method == "rule" else None
    examples = judged.evidence.examples if judged and judged.evidence else ()
    beside = next((each.beside for each in examples if each.id == run.id), None)
    unchanged = (_unchanged(own, others, each) for each in changes)
    pools: dict[Choice, list[Experiment]] = {
        "rule": [each for each in records if each.id == compared],
        "unchanged": [each for each in records if each.id == beside]
        or next(filter(None, unchanged), []),
        "nearest": records,
    }
    for choice, pool in pools.items():
        if found := nearest(run, like_requests(summarised(run), pool)):
            return Twin(found, choice, alike, len(others))
    return None


def _unchanged(own: Behaviour, baseline: Sequence[Run], change: Change) -> list[Experiment]:
    """Pick the baseline runs that lack the change; none unless this run shows it."""
    measure = _measure(change)
    sign = 1 if change.after > change.before else -1
    if change.kind in _WITHOUT_A_FIGURE:  # the old behaviour is a common path
        paths = Counter(run.behaviour.path for run in baseline)
        measure, sign = lambda each: paths[each.path], -1
    if measure is None:
        return []
    known = [(run.record, v) for run in baseline if not isnan(v := sign * measure(run.behaviour))]
    usual = mean(value for _, value in known) if known else nan
    return [run for run, value in known if value <= usual] if sign * measure(own) > usual else []


def _measure(change: Change) -> Measure | None:
    tool = change.tool or ""
    match change.kind:
        case "tool-failures":
            return lambda run: failure_share(run, tool)
        case "new-tool" | "tool-use":
            return lambda run: tool in run.path
        case "tool-share":
            return lambda run: call_share(run, tool)
        case "tool-repeats":
            return lambda run: is_repeated(run, tool)
    return MEASURES.get(_MEASURE_NAMES.get(change.kind, change.kind))
