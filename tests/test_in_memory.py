"""`monitor.compare`, as a notebook or a test uses it."""

from pathlib import Path
from random import Random

import pandas as pd
import pytest

import monitor
from benchmarks import corpus
from tests.builders import varied
from tests.parts import shared


def records(failing=0):
    calls = [{"tool": "search", "outcome": "success"}]
    return [
        {"task": f"case {n}", "success": n >= failing, "trajectory": {"toolCalls": calls}}
        for n in range(20)
    ]


def through_parquet(rows):
    pd.DataFrame(rows).to_parquet("runs.parquet")
    return pd.read_parquet("runs.parquet")


@pytest.mark.parametrize("form", [list, iter, pd.DataFrame, pd.json_normalize, through_parquet])
def test_lists_and_frames_compare_alike_and_leave_no_store(form):
    assert monitor.compare(form(records()), form(records()))
    result = monitor.compare(form(records()), form(records(failing=12)))
    assert not result and [reason.kind for reason in result.reasons] == ["success"]
    assert (result.paired_tasks, len(result.tasks)) == (20, 12)
    assert {path.name for path in Path().iterdir()} <= {"runs.parquet"}


def test_runs_that_failed_without_a_trace_count_towards_a_fall():
    crashed = [{"task": f"case {n}", "success": False} for n in range(8, 20)]
    result = monitor.compare(records(), records()[:8] + crashed)
    assert [reason.kind for reason in result.reasons] == ["success"]


def test_the_result_says_why_in_a_test_and_in_a_notebook():
    result = monitor.compare(varied(60), varied(60, 7, 14, broken="read"))
    assert repr(result).startswith("60 runs against 60: failed\nWhy it fails\n  `read` fails in")
    assert "**Why it fails**\n\n- `read` fails in" in result._repr_markdown_()


def test_a_secret_in_a_task_is_not_shown():
    key = "sk-" + "a1B2" * 10
    before, after = ([{"task": f"use {key}", "toolCalls": [tool]}] * 3 for tool in "ab")
    result = monitor.compare(before, after)
    assert result.tasks and key not in repr(result)


@pytest.mark.parametrize(
    ("after", "rules", "cause"),
    [
        (records()[:2], [], "after has 2 runs with"),
        ([{"task": "a", "calls": ["search"]}] * 9, [], "after has 0 runs with `toolCalls`"),
        ([*records(), {"success": "maybe"}], [], r"after\[20\]: success"),
        ("runs.jsonl", [], "after must be a list of runs or a DataFrame"),
        (records(), [{"call": "refund"}], "rules: write a rule as"),
    ],
)
def test_what_cannot_be_compared_is_refused_and_does_not_pass(after, rules, cause):
    with pytest.raises(monitor.DriftlineError, match=cause):
        monitor.compare(records(), after, rules=rules)


def test_two_sets_of_runs_of_one_real_agent_pass():
    """At the stated 1%, more than two of these 40 would fail less than once in a hundred."""
    rng, failed = Random(1), 0
    repeated = [each.by_task().values() for each in corpus.from_folder(shared("data/runs"))]
    repeated = [list(tasks) for tasks in repeated if min(map(len, tasks)) > 1]
    for _ in range(40):
        pairs = [rng.sample(runs, 2) for runs in rng.choice(repeated)[:20]]
        failed += not monitor.compare(*zip(*pairs, strict=True))
    assert failed <= 2
