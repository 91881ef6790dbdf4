"""What is counted in the formats that log messages, and in flat rows."""

import json

import pytest

from monitor.store import Store
from monitor.store.runs import runs
from tests.logs import SCHEMA, at, lines, read, read_files
from tests.readers.samples import (
    ARGS,
    answer,
    asks,
    atif,
    claude,
    codex,
    item,
    output,
    result,
    says,
    step,
    use,
    user,
)

PART = {"toolCallId": "c", "toolName": "search"}


def with_result(words):
    """One call and its result, in each format."""
    seen = {"observation": {"results": [{"content": words}]}}
    told = user([result("c", content=words)])
    return [
        [{"messages": [asks("c"), answer("c", words)]}],
        [{"input": [item("c"), output("c", words)]}],
        [{"messages": [says([use("c")]), told]}],
        [claude(1, says([use("c")])), claude(2, told)],
        [codex("response_item", item("c")), codex("response_item", output("c", words))],
        [atif(step(**seen))],
    ]


@pytest.mark.parametrize(
    "words",
    [
        '{"content": [], "isError": true}',
        '[{"stdout": "", "outcome": {"type": "exit", "exit_code": 2}}]',
        "Exit code: 1\nOutput:\n",
    ],
)
def test_a_result_can_flag_its_call_in_every_format(words):
    for log in with_result(words):
        assert read(*log).calls == [("search", "error")]


@pytest.mark.parametrize("extra", [{"tool_result_is_error": True}, {"exit_code": 1}])
def test_atif_has_its_flags_among_the_extras(extra):
    seen = {"results": [{"content": "no", "extra": extra}]}
    assert read(atif(step(observation=seen))).calls == [("search", "error")]


@pytest.mark.parametrize(
    ("form", "outcome"),
    [("error-text", "error"), ("json", "unknown"), ("execution-denied", "unknown")],
)
def test_the_ai_sdks_messages(form, outcome):
    told = PART | {"type": "tool-result", "output": {"type": form, "value": "said"}}
    asked = PART | {"type": "tool-call", "input": ARGS}
    [call] = read([says([asked]), {"role": "tool", "content": [told]}]).run.trace.tool_calls
    assert (call.tool, call.args, call.result_summary, call.outcome) == (
        "search",
        ARGS,
        "said",
        outcome,
    )


def test_other_dialects_of_a_failed_call():
    shown = {"type": "tool-search", "toolCallId": "c", "state": "output-error", "errorText": "down"}
    invalid = {"invalid_tool_calls": [{"id": "c", "name": "search", "args": "{", "error": "cut"}]}
    gemini = [
        {"role": "model", "parts": [{"functionCall": {"name": "search"}}]},
        {"role": "user", "parts": [{"functionResponse": {"response": {"error": "down"}}}]},
    ]
    for messages in ([{"role": "assistant", "parts": [shown]}], [says("") | invalid], gemini):
        assert read({"messages": messages}).calls == [("search", "error")]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [user("hi"), says([{"type": "toolInvoke", "which": "search"}])]},
        {"messages": [user("hi"), says("") | {"actions": ["search"]}, answer("c")]},
        {"messages": [user("hi"), asks("c") | {"role": "planner"}, answer("c"), says("Done.")]},
        {"messages": [user("hi"), says([use("c")]) | {"role": "bot"}]},
        {"agentName": "a", "startedAt": at(0), "trajectory": {"steps": [{"tool": "search"}]}},
    ],
)
def test_calls_that_cannot_be_read_are_refused(row):
    done = read(row)
    assert (done.runs, "calls" in done.rejected[0].cause) == ([], True)


@pytest.mark.parametrize(
    "response",
    [
        {"object": "response", "status": "failed", "error": {"code": "busy", "message": "later"}},
        {"type": "error", "error": {"type": "busy", "message": "later"}},
        {"status_code": 500, "body": {"error": {"type": "busy", "message": "later"}}},
    ],
)
def test_an_apis_error_is_the_runs_and_a_retry_gets_over_it(response):
    asked = {"request": {"messages": [user("find it")]}}
    failed, answered = asked | {"response": response}, asked | {"response": says("Found.")}
    for log in ([failed], [asked, response]):
        run = read(*log).run
        [error] = run.trace.errors
        assert (run.success, error.error_class, error.message) == (False, "busy", "later")
    run = read(failed, failed, answered).run
    assert (run.success, len(run.trace.errors), run.output) == (None, 2, "Found.")


def test_namespaces_keep_tools_and_their_schemas_apart():
    spaces = [
        {"type": "namespace", "name": name, "tools": [{"name": "search", "parameters": SCHEMA}]}
        for name in ("crm", "docs")
    ]
    done = read(
        {"input": [item("a", namespace="crm"), item("b", namespace="docs")], "tools": spaces}
    )
    offered = [(tool.name, tool.input_schema) for tool in done.tools[0].tools]
    assert offered == [(tool, SCHEMA) for tool, _ in done.calls]
    assert [tool for tool, _ in done.calls] == ["crm.search", "docs.search"]


def test_an_empty_cursor_is_a_cursor():
    a, b = ({"name": name, "inputSchema": SCHEMA} for name in "ab")
    [whole] = read({"tools": [a], "nextCursor": ""}, {"tools": [b], "nextCursor": None}).tools
    assert (len(whole.tools), whole.partial) == (2, False)


def test_the_answer_is_what_the_model_said_last_unless_it_then_called_a_tool():
    talk = [user("find it"), asks("c") | {"content": "Looking."}, answer("c"), says("Found.")]
    assert (read(talk).run.output, read(talk[:3]).run.output) == ("Found.", None)
    inner = atif({"source": "agent", "message": "Inner."})
    log = atif({"source": "agent", "message": "Found."}, subagent_trajectories=[inner])
    assert read(log).run.output == "Found."
    session = [claude(1, says("Looking.") | {"id": "m"}), claude(2, says([use("c")]) | {"id": "m"})]
    assert read(*session).run.output is None
    assert read(*session, claude(3, says("Found.") | {"id": "n"})).run.output == "Found."


def completed(**event):
    return codex("event_msg", {"type": "item_completed", "item": event})


def test_the_commands_and_tools_that_a_codex_script_runs_are_calls():
    done = read(
        codex("response_item", item("s", name="exec")),
        completed(type="CommandExecution", id="1", command=["make"], exit_code=2),
        completed(type="McpToolCall", id="2", server="kb", tool="find", status="completed"),
        completed(type="CommandExecution", id="3", source="user_shell", exit_code=0),
        completed(type="AgentMessage", id="4"),
        codex("response_item", output("s", "Script completed\nOutput:\n")),
        codex("response_item", item("t", name="exec")),
        codex("response_item", output("t", "Script failed\nOutput:\n")),
        codex("response_item", item("u", name="exec_command")),
        completed(type="CommandExecution", id="u", exit_code=0),
    )
    assert [(call.tool, call.outcome, call.turn) for call in done.run.trace.tool_calls] == [
        ("exec", "success", 1),
        ("exec_command", "error", 1),
        ("mcp__kb.find", "unknown", 1),
        ("exec", "error", 2),
        ("exec_command", "success", 3),
    ]


def test_a_coding_agents_api_error_is_one_error_and_no_success_until_it_goes_on():
    error = {"message": "overloaded"}
    events = error | {"type": "error"}, {"type": "task_complete", "error": error}
    rollout = [codex("session_meta", {"id": "s"}), *(codex("event_msg", e) for e in events)]
    failure = claude(2, says("overloaded") | {"model": "<synthetic>"}, isApiErrorMessage=True)
    for log, reply in (
        (rollout, codex("response_item", says("Done."))),
        ([claude(1, user("go")), failure], claude(3, says("Done."))),
    ):
        run = read(*log).run
        assert (run.success, [each.message for each in run.trace.errors]) == (False, ["overloaded"])
        assert read(*log, reply).run.success is None


def test_a_call_that_a_person_refuses_is_no_failure():
    refused = result("c", is_error=True, content="The user doesn't want to proceed with this.")
    assert read(claude(1, says([use("c")])), claude(2, user([refused]))).calls == [
        ("search", "unknown")
    ]


def turn_id(second):
    millis = f"{(1767614400 + second) * 1000:012x}"
    return f"{millis[:8]}-{millis[8:]}-7000-8000-000000000000"


@pytest.mark.parametrize("sign", ["times", "turn ids", "ordinals"])
def test_a_codex_fork_counts_only_what_it_added(sign):
    def turn(second, tool, total):
        used = {"type": "token_count", "info": {"total_token_usage": {"input_tokens": total}}}
        begun = {"turn_id": turn_id(second)} if sign == "turn ids" else {}
        said = (
            ("turn_context", begun),
            ("response_item", item(tool, name=tool)),
            ("event_msg", used),
        )
        time = at(second if sign == "times" else 31)
        return [codex(*each) | {"timestamp": time, "ordinal": second} for each in said]

    meta = {"id": "fork", "forked_from_id": "parent", "timestamp": at(30)}
    meta |= {"subagent_history_start_ordinal": 30} if sign == "ordinals" else {}
    heads = codex("session_meta", meta), codex("session_meta", {"id": "parent"})
    done = read(*heads, *turn(5, "old", 100), *turn(40, "new", 130))
    assert (done.calls, done.tokens) == ([("new", "unknown")], (30, None))
    assert (done.run.id, done.run.started_at.second, done.run.trace.turn_count) == ("fork", 30, 1)


def test_a_flat_row_has_its_trace_at_the_top_or_as_text():
    head = {"agent_name": "a", "started_at": at(0)}
    listed = [{"tool": "a", "outcome": "error"}, "b", {"function": {"name": "c"}}]
    for calls in (listed, json.dumps(listed)):
        done = read(head | {"tool_calls": calls, "turn_count": 2, "input_tokens": 9})
        assert done.calls == [("a", "error"), ("b", "unknown"), ("c", "unknown")]
        assert (done.run.trace.turn_count, done.tokens) == (2, (9, None))
    assert read(head | {"trajectory": '{"toolCalls": [{"tool": "a"}]}'}).calls == [("a", "unknown")]
    assert read(head | {"tool_calls": 3}).run.trajectory is None


def test_a_flat_row_from_python_keeps_its_calls():
    with Store("test.db") as store:
        store.add({"id": "r", "agentName": "a", "startedAt": at(0), "tool_calls": ["search"]})
        with store.read() as tx:
            assert runs.get(tx, "a", "r").trace.tool_calls[0].tool == "search"


@pytest.mark.parametrize(
    "page", [{"data": [], "meta": {"cursor": "x"}}, {"items": [], "next_cursor": None}]
)
def test_an_empty_page_is_no_error(page):
    done = read_files(lines(page))
    assert (done.runs, done.rejected) == ([], [])
    assert read(page, *with_result("found")[0], page).calls == [("search", "unknown")]


def test_the_ai_sdks_invocations_are_calls():
    call = {"toolCallId": "c", "toolName": "search", "args": {}, "result": {"isError": True}}
    done = read({"messages": [user("find it"), says("Looking.") | {"toolInvocations": [call]}]})
    assert done.calls == [("search", "error")]


@pytest.mark.parametrize(
    "reply",
    [
        says("ok") | {"tool_uses": [{"name": "search"}]},
        says("ok") | {"functionCalls": [{"name": "search"}]},
        says([{"part_kind": "tool-call", "tool_name": "search"}]),
    ],
)
def test_calls_under_an_unknown_key_are_not_taken_for_none(reply):
    done = read({"messages": [user("find it"), reply]})
    assert not done.runs and "cannot be read" in done.rejected[0].cause


def test_a_failed_response_is_a_run_also_without_its_request():
    failed = {"object": "response", "id": "7", "model": "m", "error": {"code": "server_error"}}
    run = read(failed).run
    assert (run.success, len(run.trace.errors)) == (False, 1)


@pytest.mark.parametrize(
    ("stated", "outcome"),
    [
        ({"is_error": True}, "error"),
        ({"status": "FAILED"}, "error"),
        ({"success": False}, "error"),
        ({"error": "timed out"}, "error"),
        ({"exit_code": 2}, "error"),
        ({"status": "ok", "result": {"isError": True}}, "error"),
        ({"error": "GraphInterrupt()"}, "unknown"),
        ({"error": None, "result": "Error: none"}, "unknown"),
        ({"error": False}, "success"),
        ({"Outcome": "success", "exit_code": 1}, "success"),
        ({"outcome": None, "exit_code": 1}, "error"),
    ],
)
def test_a_flat_rows_call_may_say_how_it_ended(stated, outcome):
    row = {"agent_name": "a", "started_at": "2026-01-05", "tool_calls": [{"name": "s"} | stated]}
    assert read(row).calls == [("s", outcome)]
