"""Langfuse and LangSmith."""

import json
from zoneinfo import ZoneInfo

import pytest

from monitor.readers.langsmith import ROOTS_ONLY
from tests.logs import NOON, at, lines, read, read_files
from tests.readers.samples import AGENT, FUNCTION, SAMPLES, TOOL, asks, observation, smith, use

ROWS = SAMPLES["langfuse"]
TRACE = {"id": "t", "timestamp": at(0), "name": "support", "release": "r5"}


@pytest.mark.parametrize(
    "export", [{"trace": TRACE, "observations": ROWS}, TRACE | {"observations": ROWS}]
)
def test_a_langfuse_trace_names_its_agent(export):
    run = read(export).run
    assert (run.agent_name, run.prompt_version) == ("support", "r5")
    assert run.trace == read({"data": ROWS[::-1]}).run.trace


def test_a_langfuse_bucket_row_is_all_strings():
    row = {
        "id": "o",
        "trace_id": "t",
        "type": "SPAN",
        "parent_observation_id": "",
        "level": "ERROR",
    }
    row |= {"start_time": "2026-01-05 12:00:00.000000", "input": json.dumps('{"a": 1}')}
    row["metadata"] = json.dumps({f"attributes.{key}": value for key, value in TOOL.items()})
    done = read(row, row | {"id": "root", "metadata": "", "level": ""}, zone=ZoneInfo("Asia/Tokyo"))
    assert (done.calls, done.run.started_at) == ([("search", "error")], NOON)
    assert done.run.trace.tool_calls[0].args == {"a": 1}


def test_an_agent_typed_as_a_generation_is_no_turn_and_cache_tokens_are_added():
    used = {"usageDetails": {"input": 5, "input_cached_tokens": "20", "output": 2, "total": 99}}
    done = read(
        observation(1, None, "GENERATION", metadata={"attributes": AGENT}, version="1", **used),
        observation(2, 1, "GENERATION", promptVersion=3, input={"tools": [FUNCTION]}, **used),
    )
    assert (done.run.trace.turn_count, done.tokens, done.run.prompt_version) == (1, (25, 2), "3")
    assert len(done.tools) == 1


@pytest.mark.parametrize(
    "output",
    [
        asks("c"),
        {"additional_kwargs": {"tool_calls": asks("c")["tool_calls"]}},
        [{"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "search"}]}],
        {"content": [use("c")]},
        [use("c")],
    ],
)
def test_untyped_langfuse_tools_come_from_generations_alone(output):
    rows = observation(1, None, "CHAIN", output=asks("old")), observation(2, 1, "GENERATION")
    assert read(rows[0], rows[1] | {"output": output}).calls == [("search", "unknown")]


def test_langsmith_patches_may_come_first_and_in_another_file():
    message = {"content": "no", "status": "error", "tool_call_id": "c"}
    reply = {"lc": 1, "id": ["AIMessage"], "kwargs": {"usage_metadata": {"input_tokens": 4}}}
    posts = [smith(1, None, "chain"), smith(2, 1, "llm")]
    posts.append(smith(3, 1, "tool", name="search", inputs={"input": "{'a': True}"}))
    patches = [
        {"id": f"r{number}", "trace_id": "r1", "dotted_order": "x", "outputs": outputs}
        for number, outputs in enumerate(
            [asks("old"), {"generations": [[{"message": reply}]]}, {"output": message}], 1
        )
    ]
    done = read_files(lines({"patch": patches}), lines({"post": posts}))
    assert (done.calls, done.tokens) == ([("search", "error")], (4, None))
    assert done.run.trace.tool_calls[0].args == {"a": True}
    assert done.run == read({"post": posts, "patch": patches}).run


def test_nested_langsmith_runs_need_no_trace_id():
    tool = {"run_id": "b", "run_type": "tool", "name": "sql", "status": "success"}
    tool["outputs"] = {"output": "SQL Error"}
    metadata = {"thread_id": "chat-1", "revision_id": "abc"}
    root = smith(1, None, "chain", session_id="project", extra={"metadata": metadata})
    done = read(root | {"child_runs": [tool]})
    assert done.calls == [("sql", "success")]
    assert (done.run.session_id, done.run.prompt_version) == ("chat-1", "abc")
    assert ROOTS_ONLY not in done.notes
    assert ROOTS_ONLY in read(root).notes
    assert read(root).run.trajectory is None
