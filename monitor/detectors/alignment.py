"""Lines a run's tool calls up with those of the baseline run that is most like it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel

from monitor.detectors.canary import jaccard
from monitor.model.records import Experiment, ToolCall

_OPENING = 1000  # the calls by which the nearest run is chosen
_NEARLY = 0.8  # as like as the likest request
_STRETCH = 10_000  # aligned at a time, as memory grows with the square


class DiffLine(NamedTuple):
    """A line of the diff. `before` and `after` count each run's calls from 1."""

    kind: Literal["same", "outcome", "added", "missing"]
    before: int | None
    after: int | None
    call: ToolCall  # the run's own; the baseline run's where it is missing
    counterpart: ToolCall | None = None


def calls_of(run: Experiment) -> tuple[ToolCall, ...]:
    return run.trace.tool_calls if run.trace else ()


def like_requests(run: Experiment, baseline: Sequence[Experiment]) -> list[Experiment]:
    """Keep the runs on the same request, or else those of the same type whose words are nearest."""
    if same := [other for other in baseline if run.task and other.task == run.task]:
        return same
    pool = [other for other in baseline if other.task_type == run.task_type] or baseline
    own = set(run.request_shape or ())
    shares = [jaccard(own, set(other.request_shape or ())) for other in pool]
    least = _NEARLY * max(shares, default=0)
    return [other for other, share in zip(pool, shares, strict=True) if share >= least]


def nearest(run: Experiment, baseline: Sequence[Experiment]) -> Experiment | None:
    """The fewest calls added or left out. Of equals, the one that failed least, then the oldest."""
    codes: dict[str, int] = {}
    own = calls_of(run)
    opening = _coded(own[:_OPENING], codes)

    def distance(other: Experiment) -> tuple[int, int, int]:
        calls = calls_of(other)
        edits = Indel.distance(opening, _coded(calls[:_OPENING], codes))
        return edits, abs(len(calls) - len(own)), sum(call.outcome == "error" for call in calls)

    return min((other for other in baseline if other.id != run.id), key=distance, default=None)


def align(before: Sequence[ToolCall], after: Sequence[ToolCall]) -> list[DiffLine]:
    """Every call of both runs, once and in order, with as many as possible paired by tool."""
    steps = []
    for i, j in _pairs(before, after):
        if i is not None and j is not None:
            differs = (before[i].outcome == "error") != (after[j].outcome == "error")
            steps.append(
                DiffLine("outcome" if differs else "same", i + 1, j + 1, after[j], before[i])
            )
        elif i is not None:
            steps.append(DiffLine("missing", i + 1, None, before[i]))
        elif j is not None:
            steps.append(DiffLine("added", None, j + 1, after[j]))
    return steps


def _pairs(
    before: Sequence[ToolCall], after: Sequence[ToolCall]
) -> Iterator[tuple[int | None, int | None]]:
    codes: dict[str, int] = {}
    for start in range(0, max(len(before), len(after)), _STRETCH):
        old, new = (_coded(side[start : start + _STRETCH], codes) for side in (before, after))
        i = j = 0
        for match in Indel.opcodes(old, new).as_matching_blocks():  # the last is empty
            a, b, size = match.a, match.b, match.size
            yield from ((start + n, None) for n in range(i, a))
            yield from ((None, start + n) for n in range(j, b))
            yield from ((start + a + n, start + b + n) for n in range(size))
            i, j = a + size, b + size


def _coded(calls: Sequence[ToolCall], codes: dict[str, int]) -> list[int]:
    return [codes.setdefault(call.tool, len(codes)) for call in calls]
