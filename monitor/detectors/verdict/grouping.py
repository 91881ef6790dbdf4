"""Sorts runs into groups of like work, so that a change in the work does not pass for drift.

A unit is one witness: a session, or the repeats of a request that only one side has. A group holds
the units with the same task type and labels, and then with the same request, or else a like one,
or else from the same part of the week.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import tzinfo
from typing import TypeVar

import numpy as np

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.requests import Terms, group_requests
from monitor.model.records import Experiment, Value
from monitor.model.versions import YOUNG_BELOW

GROUP_SIZE = 4
_LONG_SESSION = 10
_EVEN = 0.08  # between the sides' shares of weekend runs
_TASK_TYPE = ""  # among the names of labels

T = TypeVar("T")
Facets = tuple[tuple[str, str], ...]


class Unit(Value, frozen=True):
    side: int  # 0 for the baseline, 1 for the candidates
    runs: list[Run]
    sessions: int = 1

    @property
    def first(self) -> Experiment:
        return self.runs[0].record

    @property
    def terms(self) -> Terms:
        return tuple(sorted({term for run in self.runs for term in run.record.request_shape or ()}))


def like_work(
    baseline: list[Run], candidates: list[Run], zone: tzinfo | None, least: int = GROUP_SIZE
) -> Iterator[list[Unit]]:
    """Yield groups, of `least` units where it can. Without a zone, weekends are not set apart."""
    units = [*_sessions(0, baseline), *_sessions(1, candidates)]
    has_tasks = _both_sides_log(units, [bool(unit.first.task) for unit in units])
    has_labels = any(run.record.labels or run.record.task_type for run in candidates)
    for part in _split(units, _facets(units, least)) if has_labels else [units]:
        if has_tasks:
            yield from _by_request(part, least)
        else:
            yield from _by_part_of_week(part, zone, least)


def labels_of(record: Experiment) -> dict[str, str]:
    """A run's labels, with its task type under the empty name."""
    return {**(record.labels or {}), **({_TASK_TYPE: record.task_type} if record.task_type else {})}


def _sessions(side: int, runs: list[Run]) -> list[Unit]:
    """An id that most of a side's many runs share names a process, not a conversation."""
    units, most = [], max(_LONG_SESSION, len(runs) / 2)
    for same in _split(runs, lambda run: run.record.session_id or None):
        is_session = same[0].record.session_id and len(same) <= most
        units += [Unit(side, same)] if is_session else [Unit(side, [run]) for run in same]
    return units


def _facets(units: list[Unit], least: int) -> Callable[[Unit], Facets]:
    """Choose the labels that sort the work.

    Values that few units have do not, such as a user's id. Nor does a label with no value on both
    sides, such as a host's name; a task type does, unless only one side logs any.
    """
    labels = [labels_of(unit.first) for unit in units]
    before, after = (
        Counter(
            item for unit in units if unit.side == side for item in labels_of(unit.first).items()
        )
        for side in (0, 1)
    )
    shared = {_TASK_TYPE, *(name for name, _ in before.keys() & after.keys())}
    names = {name for name in shared if _both_sides_log(units, [name in each for each in labels])}
    usable = {
        (name, value)
        for (name, value), count in (before + after).items()
        if name in names and count >= (2 if name == _TASK_TYPE else least)
    }
    return lambda unit: tuple(sorted(usable.intersection(labels_of(unit.first).items())))


def _by_request(units: list[Unit], least: int) -> Iterator[list[Unit]]:
    rest = []
    for same in _split(units, lambda u: frozenset(r.record.task or id(r) for r in u.runs)):
        if _on_both_sides(same):
            yield same
        else:
            rest.append(Unit(same[0].side, [run for unit in same for run in unit.runs], len(same)))
    terms = [unit.terms for unit in rest]
    if _both_sides_log(rest, list(map(bool, terms))):
        numbers = iter(group_requests(terms, least))
        yield from _split(rest, lambda _: next(numbers))
    elif rest:
        yield rest


def _by_part_of_week(units: list[Unit], zone: tzinfo | None, least: int) -> list[list[Unit]]:
    """Set weekends apart if the baseline has both parts, and the sides differ in their shares."""
    parts = _split(units, lambda u: zone and u.first.started_at.astimezone(zone).weekday() > 4)
    counts = np.array([np.bincount([unit.side for unit in part], minlength=2) for part in parts])
    before, after = counts[0] / counts.sum(axis=0).clip(1)
    return parts if counts[:, 0].min() >= least and abs(after - before) > _EVEN else [units]


def _both_sides_log(units: list[Unit], has_it: list[bool]) -> bool:
    """Whether these runs can be sorted by something.

    They cannot if one side logs it, and the other only in a few of its many runs.
    """
    counts = Counter(zip((unit.side for unit in units), has_it, strict=True))

    def are_few(side: int, has: bool) -> bool:
        return counts[side, has] < min(YOUNG_BELOW, counts[side, not has])

    is_lopsided = any(are_few(side, True) and are_few(1 - side, False) for side in (0, 1))
    return bool(counts[0, True] and counts[1, True]) and not is_lopsided


def _on_both_sides(units: Iterable[Unit]) -> bool:
    return len({unit.side for unit in units}) == 2


def _split(items: list[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())
