import subprocess
import sys

import pytest
from msgspec.structs import replace

from monitor.detectors.canary import (
    Thresholds,
    compare_trajectory,
    error_rate,
    evaluate_canary,
    jaccard,
    run_canary_over_experiments,
    sequence_similarity,
)
from monitor.model.records import ToolCall, Trace
from tests.builders import run, runs, trace
from tests.parts import shared


def test_two_runs_without_tools_are_alike():
    assert jaccard(set(), set()) == sequence_similarity([], []) == 1


def test_similarity_counts_edits_of_whole_names():
    assert sequence_similarity(["read", "grep", "edit", "test"], ["read", "edit", "test"]) == 0.75


def test_error_rate_counts_failed_calls_and_run_errors_but_no_unknown_outcome():
    assert error_rate(trace("a! b", turns=4, errors=1)) == 0.5
    assert error_rate(Trace(tool_calls=(ToolCall("a", "unknown"),))) == 0


def test_a_value_on_its_threshold_has_not_drifted():
    baseline = trace(turns=2)
    assert not compare_trajectory(trace(turns=3), baseline).drifted
    assert compare_trajectory(trace(turns=3), baseline, Thresholds(max_turn_ratio=1.49)).drifted


def test_each_threshold_passed_gives_a_reason():
    assert len(compare_trajectory(trace("x! y! z!", turns=9), trace(turns=2)).reasons) == 4


def test_one_odd_run_does_not_alert_but_two_do():
    usual, odd = trace(), trace("browse")
    assert not evaluate_canary([usual, odd], usual).alert
    result = evaluate_canary([usual, odd, odd], usual)
    assert (result.alert, result.drifted_count, len(result.reasons)) == (True, 2, 2)


def test_only_the_active_version_is_compared_with_its_earliest_run():
    old, new = runs(5, path="a"), runs(4, 7, 14, "b c", version="v2")
    report = run_canary_over_experiments("bot", [*reversed(new), *old], "v2")
    assert (report.status, report.baseline_id, report.evaluated) == ("ok", new[0].id, 3)


@pytest.mark.parametrize(
    ("given", "active", "status"),
    [
        ([run(0, None), run(1, trajectory=replace(trace(), version=2))], "v1", "no-trajectory"),
        (runs(9), None, "insufficient-data"),
        (runs(9), "v2", "insufficient-data"),
        (runs(3), "v1", "insufficient-data"),
    ],
)
def test_no_data_is_never_ok(given, active, status):
    report = run_canary_over_experiments("bot", given, active)
    assert (report.status, report.result) == (status, None)


@pytest.mark.parametrize("option", ["min_candidates", "min_drifted_to_alert"])
def test_a_count_below_one_is_refused(option):
    with pytest.raises(ValueError, match=option):
        run_canary_over_experiments("bot", [], "v1", **{option: 0})


def test_the_reference_vectors_pass():
    checker = [sys.executable, shared("tools/check_vectors.py"), "canary"]
    assert "all sets pass" in subprocess.run(checker, capture_output=True, text=True).stdout
