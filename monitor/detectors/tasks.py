"""Pairs runs by their task, and finds the tasks that are now done in another way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from statistics import fmean
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from monitor.detectors.canary import tool_sequence
from monitor.model.evidence import TaskChange, TaskPath
from monitor.model.records import Experiment
from monitor.text.wording import clip

_TASK_LENGTH = 200
_PATH_LENGTH = 12
_COMMONEST = 20  # of a task's ways; they are compared pair by pair

_Trait = str | tuple[str, str]  # a tool that is called, or two in the order of their first calls


class _Way(NamedTuple):
    """How one run went."""

    steps: tuple[tuple[str, bool], ...]  # each call's tool, and whether it failed
    failed: bool  # the run did

    @property
    def traits(self) -> set[_Trait]:
        tools = list(dict.fromkeys(tool for tool, _ in self.steps))
        return {*tools, *combinations(tools[:_PATH_LENGTH], 2)}


def paired(
    before: Iterable[Experiment], after: Iterable[Experiment]
) -> dict[str, tuple[list[Experiment], list[Experiment]]]:
    """Group the traced runs of each task that both sides have."""
    found: dict[str, tuple[list[Experiment], list[Experiment]]] = defaultdict(lambda: ([], []))
    for side, runs in enumerate((before, after)):
        for run in runs:
            if run.task and run.trace:
                found[run.task][side].append(run)
    return {task: sides for task, sides in found.items() if all(sides)}


def users_of_tools(runs: Iterable[Experiment]) -> Counter[str]:
    """Count the runs that call each tool."""
    paths = (tool_sequence(trace) for run in runs if (trace := run.trace))
    return Counter(chain.from_iterable(map(dict.fromkeys, paths)))


def changed_tasks(
    before: Sequence[Experiment], after: Sequence[Experiment]
) -> tuple[TaskChange, ...]:
    """List the tasks that differ, the most changed first.

    A task differs if most of its runs lie further from its earlier runs than those lie from each
    other. That describes; whether it is more than chance is for the verdict to say.
    """
    trends, found = _trends(before, after), []
    for task, sides in paired(before, after).items():
        old, new = (Counter(map(_way, runs)) for runs in sides)
        known = [way for way, _ in old.most_common(_COMMONEST)]
        usual = fmean(_distance(way, known, alone=old[way] == 1) for way in known)
        gaps = {way: _distance(way, known) - usual for way in new}
        strange = Counter({way: count for way, count in new.items() if gaps[way] > 0})
        if 2 * strange.total() > new.total():
            now = strange.most_common(1)[0][0]
            change = TaskChange(clip(task, _TASK_LENGTH), _shown(known[0]), _shown(now))
            trend = max((trends[trait] for trait in known[0].traits ^ now.traits), default=0)
            found.append((-gaps[now] - trend, task, change))
    return tuple(change for _, _, change in sorted(found))


def _trends(before: Sequence[Experiment], after: Sequence[Experiment]) -> dict[_Trait, float]:
    """How far each trait moved over all tasks, from 0 to 1. Noise cancels out."""
    old, new = (
        Counter(trait for run in runs if run.trace for trait in _way(run).traits)
        for runs in (before, after)
    )
    one_run = 1 / max(1, len(before))  # makes no trend
    shares = {trait: (old[trait] / len(before), new[trait] / len(after)) for trait in old | new}
    return {trait: abs(a - b) / (a + b + one_run) for trait, (a, b) in shares.items()}


def _way(run: Experiment) -> _Way:
    assert run.trace
    steps = tuple((call.tool, call.outcome == "error") for call in run.trace.tool_calls)
    return _Way(steps, run.success is False)


def _distance(way: _Way, known: list[_Way], *, alone: bool = False) -> float:
    """To the nearest known way; for one that only a single run took, to the nearest other."""

    def between(other: _Way) -> float:
        tools, others = set(way.steps), set(other.steps)
        unshared = len(tools ^ others) / max(1, len(tools | others))
        reordered = Levenshtein.normalized_distance(way.steps, other.steps)
        return unshared + reordered + (way.failed != other.failed)

    return min((between(other) for other in known if not alone or other != way), default=0)


def _shown(way: _Way) -> TaskPath:
    tools = tuple(clip(tool) for tool, _ in way.steps[:_PATH_LENGTH])
    failing = tuple(dict.fromkeys(clip(tool) for tool, failed in way.steps if failed))
    return TaskPath(tools, len(way.steps), failing[:_PATH_LENGTH], way.failed)
