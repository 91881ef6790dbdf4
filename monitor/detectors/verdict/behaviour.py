"""What a run did, cut down to all that the verdict may look at."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile
from math import nan

from msgspec.structs import replace

from monitor.errors import InputError
from monitor.model.records import Experiment, Value
from monitor.model.versions import YOUNG_BELOW

EDGE = ""  # the start or the end of a path; no tool has this name

Feature = tuple[str, str, str]
"""A kind, the tool that it concerns and, a detail: the next tool of a step, an argument's name."""


class Behaviour(Value, frozen=True, gc=False):
    path: tuple[str, ...]
    failed: tuple[str, ...]  # the tool of each failed call
    turns: int | None
    errors: int


class Run(Value, frozen=True, gc=False):
    record: Experiment
    behaviour: Behaviour


def observe(
    baseline: Iterable[Experiment], candidates: Iterable[Experiment]
) -> tuple[list[Run], list[Run]]:
    """Both sides, oldest first, in an order that owes nothing to that of the input."""
    before, after = in_order(baseline), in_order(candidates)
    if not before or not after:
        raise InputError("Nothing to compare: give at least one run on each side.")
    is_one_sided = _outcomes_lapsed(before, after) or _outcomes_lapsed(after, before)
    if is_one_sided or _outcomes_began_late(before) or _outcomes_began_late(after[::-1]):
        return _without_failures(before), _without_failures(after)
    return before, after


def in_order(records: Iterable[Experiment]) -> list[Run]:
    known: dict[Behaviour, Behaviour] = {}
    runs = [Run(record, known.setdefault(b := _behaviour(record), b)) for record in records]
    return sorted(runs, key=_position)


def _behaviour(record: Experiment) -> Behaviour:
    trace = record.trace
    if trace is None:
        raise InputError(f"Run {record.id!r} has no trace: compare only runs that have one.")
    return Behaviour(
        tuple([call.tool for call in trace.tool_calls]),
        tuple([call.tool for call in trace.tool_calls if call.outcome == "error"]),
        trace.turn_count,
        len(trace.errors),
    )


def _position(run: Run) -> tuple[object, ...]:
    # The id comes last, as it may be derived from the agent's name.
    record, did = run.record, run.behaviour
    labels = record.task or "", record.task_type or ""
    counts = -1 if did.turns is None else did.turns, did.errors
    return record.started_at, *labels, did.path, did.failed, *counts, record.id


def _outcomes_lapsed(silent: list[Run], other: list[Run]) -> bool:
    """One side's logger records no outcome, though the other's does: failures do not compare."""
    return _has_no_outcome(silent) and "success" in _outcomes(other)


def _outcomes_began_late(runs: list[Run]) -> bool:
    """The first quarter of the runs, or more, record no outcome, and the rest mostly do."""
    calling = [run for run in runs if run.behaviour.path]
    rest = list(dropwhile(lambda run: _has_no_outcome([run]), calling))
    if len(calling) - len(rest) < max(YOUNG_BELOW, len(calling) / 4):
        return False
    counts = Counter(_outcomes(rest))
    return counts["success"] > counts["unknown"]


def _has_no_outcome(runs: list[Run]) -> bool:
    return all(each == "unknown" for each in _outcomes(runs))


def _outcomes(runs: list[Run]) -> Iterator[str]:
    traces = (run.record.trace for run in runs)
    return (call.outcome for trace in traces if trace for call in trace.tool_calls)


def _without_failures(runs: list[Run]) -> list[Run]:
    return [Run(run.record, replace(run.behaviour, failed=())) for run in runs]


def longest_streak(run: Behaviour) -> float:
    longest = length = 0
    previous = None
    for tool in run.path:
        length = length + 1 if tool == previous else 1
        previous = tool
        if length > longest:
            longest = length
    return longest


Measure = Callable[[Behaviour], float]

# NaN stands for unknown: such a run is left out of that one measure.
MEASURES: dict[str, Measure] = {
    "turns": lambda run: nan if run.turns is None else run.turns,
    "calls": lambda run: len(run.path),
    "failed-calls": lambda run: len(run.failed) / len(run.path) if run.path else nan,
    "any-error": lambda run: bool(run.failed or run.errors),
    "run-errors": lambda run: run.errors,
    "repeated-calls": lambda run: 1 - len(set(run.path)) / len(run.path) if run.path else 0,
    "streak": longest_streak,
    "tools": lambda run: len(set(run.path)),
    "no-calls": lambda run: not run.path,
    "calls-a-turn": lambda run: len(run.path) / run.turns if run.turns else nan,
    "spare-turns": lambda run: nan if run.turns is None else run.turns - len(run.path),
}


def failure_share(run: Behaviour, tool: str) -> float:
    calls = run.path.count(tool)
    return run.failed.count(tool) / calls if calls else nan


def call_share(run: Behaviour, tool: str) -> float:
    return run.path.count(tool) / len(run.path) if run.path else nan


def is_repeated(run: Behaviour, tool: str) -> float:
    return run.path.count(tool) > 1 if tool in run.path else nan
