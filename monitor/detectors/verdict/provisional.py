"""The verdict where runs are too few to shuffle: the canary's rule, made cautious."""

from math import log

from msgspec.structs import replace

from monitor.detectors.canary import compare_trajectory
from monitor.detectors.verdict.behaviour import Behaviour
from monitor.model.records import ToolCall, Trace, TurnError
from monitor.model.results import Comparison, Thresholds

_MARGIN = 4  # how many times nearer


def has_new_habit(
    baseline: list[Behaviour], candidates: list[Behaviour], thresholds: Thresholds, at_least: int
) -> bool:
    """Most candidates, and `at_least` of them, differ from every baseline run and are alike."""
    known = [_trace(run) for run in dict.fromkeys(baseline)]
    traces = {run: _trace(run) for run in candidates}
    strange = {
        run: trace
        for run, trace in traces.items()
        if all(_differs(trace, old, thresholds) for old in known)
    }
    new = [strange[run] for run in candidates if run in strange]
    needed = max(at_least, len(candidates) // 2 + 1)
    return len(new) >= needed and any(
        len(alike := [trace for trace in new if _alike(model, trace, thresholds)]) >= needed
        and _followers(model, alike, known, thresholds) >= needed
        for model in strange.values()
    )


def _followers(model: Trace, alike: list[Trace], known: list[Trace], thresholds: Thresholds) -> int:
    """How many of the runs like `model` show a habit.

    With familiar tools they differ only by degree, as they would from one unusually short baseline
    run. Then they must lie much nearer to each other than to the baseline.
    """
    gaps = [_compare(model, old, thresholds) for old in known]
    if all(gap.tool_jaccard < thresholds.min_tool_jaccard for gap in gaps):
        return len(alike)
    reach = min(map(_distance, gaps)) / _MARGIN
    return sum(_distance(_compare(model, trace, thresholds)) <= reach for trace in alike)


def _distance(gap: Comparison) -> float:
    """The largest of the rule's four figures, each in units of its default threshold."""
    unit = Thresholds()
    return max(
        (1 - gap.tool_jaccard) / (1 - unit.min_tool_jaccard),
        (1 - gap.sequence_similarity) / (1 - unit.min_sequence_similarity),
        abs(log(gap.turn_ratio or 1, unit.max_turn_ratio)),
        abs(gap.error_rate_delta) / unit.max_error_rate_increase,
    )


def _trace(run: Behaviour) -> Trace:
    """All that the rule reads; it counts failed calls and run errors alike."""
    errors = (TurnError(),) * (len(run.failed) + run.errors)
    return Trace(1, run.turns, tuple(map(ToolCall, run.path)), errors)


def _alike(a: Trace, b: Trace, thresholds: Thresholds) -> bool:
    return not _differs(a, b, thresholds) and not _differs(b, a, thresholds)


def _differs(candidate: Trace, baseline: Trace, thresholds: Thresholds) -> bool:
    return _compare(candidate, baseline, thresholds).drifted


def _compare(candidate: Trace, baseline: Trace, thresholds: Thresholds) -> Comparison:
    if candidate.turn_count is None or baseline.turn_count is None:
        # The rule would read unknown as zero. A turn a call, and one to answer, is fair to both.
        candidate, baseline = (
            replace(trace, turn_count=len(trace.tool_calls) + 1) for trace in (candidate, baseline)
        )
    return compare_trajectory(candidate, baseline, thresholds)
