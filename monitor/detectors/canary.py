"""The canary's rule: each run against one baseline run, on four metrics with fixed thresholds.

Tool arguments and output length are never compared, as they vary without drift.
"""

from collections.abc import Iterable, Sequence, Set
from statistics import median

from rapidfuzz.distance import Levenshtein

from monitor.detectors.options import require_positive
from monitor.model.records import Experiment, Trace
from monitor.model.results import CanaryReport, CanaryResult, Comparison, Thresholds

__all__ = [
    "CanaryReport",
    "CanaryResult",
    "Comparison",
    "Thresholds",
    "compare_trajectory",
    "error_rate",
    "evaluate_canary",
    "jaccard",
    "run_canary_over_experiments",
    "sequence_similarity",
    "tool_sequence",
    "tool_set",
]

_DEFAULTS = Thresholds()


def tool_sequence(trace: Trace) -> list[str]:
    return [call.tool for call in trace.tool_calls]


def tool_set(trace: Trace) -> set[str]:
    return {call.tool for call in trace.tool_calls}


def error_rate(trace: Trace) -> float:
    """Failed calls and run errors, for each turn. An `unknown` outcome is no error."""
    failed = [call.outcome for call in trace.tool_calls].count("error")
    return (failed + len(trace.errors)) / max(1, trace.turn_count or 0)


def jaccard(a: Set[object], b: Set[object]) -> float:
    return len(a & b) / len(a | b) if a or b else 1.0


def sequence_similarity(a: Sequence[str], b: Sequence[str]) -> float:
    return 1 - Levenshtein.distance(a, b) / max(len(a), len(b)) if a or b else 1.0


def compare_trajectory(
    candidate: Trace, baseline: Trace, thresholds: Thresholds = _DEFAULTS
) -> Comparison:
    """A value exactly on its threshold has not drifted."""
    return _compare(candidate, _Reference(baseline), thresholds)


class _Reference:
    """What is measured of the baseline run, once for all candidates."""

    def __init__(self, trace: Trace) -> None:
        self.sequence, self.tools = tool_sequence(trace), tool_set(trace)
        self.turns, self.error_rate = max(1, trace.turn_count or 0), error_rate(trace)


def _compare(candidate: Trace, baseline: _Reference, thresholds: Thresholds) -> Comparison:
    sequence = tool_sequence(candidate)
    overlap = jaccard(set(sequence), baseline.tools)
    similarity = sequence_similarity(sequence, baseline.sequence)
    ratio = (candidate.turn_count or 0) / baseline.turns
    delta = error_rate(candidate) - baseline.error_rate
    reasons = []
    if overlap < thresholds.min_tool_jaccard:
        reasons.append(f"tool overlap {overlap:.2f}, below {thresholds.min_tool_jaccard:g}")
    if similarity < thresholds.min_sequence_similarity:
        limit = thresholds.min_sequence_similarity
        reasons.append(f"tool order similarity {similarity:.2f}, below {limit:g}")
    if ratio > thresholds.max_turn_ratio:
        reasons.append(f"{ratio:.2f} times the turns, above {thresholds.max_turn_ratio:g}")
    if delta > thresholds.max_error_rate_increase:
        limit = thresholds.max_error_rate_increase
        reasons.append(f"errors a turn up by {delta:.2f}, above {limit:g}")
    return Comparison(overlap, similarity, ratio, delta, bool(reasons), tuple(reasons))


def evaluate_canary(
    candidates: Iterable[Trace],
    baseline: Trace,
    *,
    thresholds: Thresholds = _DEFAULTS,
    min_drifted_to_alert: int = 2,
) -> CanaryResult:
    require_positive(min_drifted_to_alert=min_drifted_to_alert)
    known: dict[Comparison, Comparison] = {}  # equal ones are shared, so a huge week stays small
    reference = _Reference(baseline)
    compared = (_compare(trace, reference, thresholds) for trace in candidates)
    comparisons = tuple(known.setdefault(each, each) for each in compared)
    drifted = sum(comparison.drifted for comparison in comparisons)
    return CanaryResult(
        total=len(comparisons),
        drifted_count=drifted,
        alert=drifted >= min_drifted_to_alert,
        median_tool_jaccard=median([each.tool_jaccard for each in comparisons] or [0.0]),
        median_turn_ratio=median([each.turn_ratio for each in comparisons] or [0.0]),
        comparisons=comparisons,
        reasons=tuple(dict.fromkeys(text for each in comparisons for text in each.reasons)),
    )


def run_canary_over_experiments(
    agent_name: str,
    experiments: Iterable[Experiment],
    active_version: str | None,
    *,
    thresholds: Thresholds = _DEFAULTS,
    min_drifted_to_alert: int = 2,
    min_candidates: int = 3,
) -> CanaryReport:
    """Judge the runs on the active version against the earliest of them."""
    require_positive(min_drifted_to_alert=min_drifted_to_alert, min_candidates=min_candidates)
    traced = [(run, run.trace) for run in experiments if run.trace is not None]
    if not traced:
        message = "No run has a trace, so there is no behaviour to compare."
        return CanaryReport(agent_name, active_version, None, 0, None, "no-trajectory", message)

    active = [(run, trace) for run, trace in traced if run.prompt_version == active_version]
    if not active:
        message = "Re-baselining: the active version has no traced run yet."
        return CanaryReport(agent_name, active_version, None, 0, None, "insufficient-data", message)

    (first, baseline), *rest = sorted(active, key=lambda pair: pair[0].started_at)
    if len(rest) < min_candidates:
        message = f"Too few runs to judge: {len(rest)} of the {min_candidates} needed."
        return CanaryReport(
            agent_name, active_version, first.id, len(rest), None, "insufficient-data", message
        )

    result = evaluate_canary(
        (trace for _, trace in rest),
        baseline,
        thresholds=thresholds,
        min_drifted_to_alert=min_drifted_to_alert,
    )
    return CanaryReport(
        agent_name,
        active_version,
        first.id,
        len(rest),
        result,
        "drift" if result.alert else "ok",
        _describe(result),
    )


def _describe(result: CanaryResult) -> str:
    if not result.drifted_count:
        return f"All {result.total} runs are within the thresholds."
    furthest = max(result.comparisons, key=lambda comparison: len(comparison.reasons))
    return (
        f"{result.drifted_count} of {result.total} runs differ from the baseline run, "
        f"such as: {'; '.join(furthest.reasons)}."
    )
