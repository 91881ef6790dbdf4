"""What is counted in a trace, in every format that has spans."""

import json

import pytest

from monitor.intake.assembly import ORPHANS
from monitor.model.spans import NOT_LOGGED
from tests.logs import read
from tests.readers.samples import (
    AGENT,
    ARGS,
    CHAT,
    NANOS,
    TOOL,
    answer,
    asks,
    in_a_run,
    request,
    says,
    span,
    user,
)
from tests.readers.stories import agent, model, plain, read_everywhere, tool

UUID = "0b9d6f0e-55f1-4a4e-9d0c-3f6f1c2b7a11"
FAILED = answer("c", "down") | {"status": "error"}
MCP = {"mcp.method.name": "tools/call"}


def agreed(what, *steps, **options):
    """What every format makes of the trace."""
    first, *others = (what(done) for done in read_everywhere(*steps, **options))
    assert others == [first] * len(others)
    return first


def calls(done):
    """A failed call ends in `!`."""
    return " ".join(name + "!" * (outcome == "error") for name, outcome in done.calls)


def ending(done):
    return done.run.success is False, len(done.run.trace.errors)


def names(done):
    return done.run.agent_name, done.run.prompt_version


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"content": [{"type": "text", "text": "down"}], "isError": True}, "search!"),
        ("meta=None content=[TextContent(text='down')] isError=True", "search!"),
        ({"jsonrpc": "2.0", "id": 1, "error": {"code": -32602}}, "search!"),
        ({"type": "tool", "data": FAILED}, "search!"),
        ({"output": {"lc": 1, "kwargs": FAILED}, "kwargs": {"tags": []}}, "search!"),
        ({"update": {"messages": [FAILED]}, "goto": []}, "search!"),
        ({"output": FAILED | {"content": "User rejected the tool call"}}, "search"),
        ({"messages": [FAILED, says("Found it anyway.")]}, "search"),
        ({"content": "down", "status": "error"}, "search!"),
        ({"result": {"content": [], "isError": True}}, "search!"),
        ('\n{\n "isError": true\n}', "search!"),
        ({"type": "error-text", "value": "down"}, "search!"),
        ({"build": 7, "result": {"is_error": True}}, "search"),
        ({"stdout": "", "exitCode": 2}, "search!"),
        ({"stdout": "", "exit_code": 0}, "search"),
        ({"content": [], "isError": False}, "search"),
        ({"job": "nightly build", "exit_code": 1}, "search"),
        ([{"line": 1, "is_error": True}], "search"),
        ("Error: isError=True is what MCP servers say", "search"),
    ],
)
def test_a_result_can_flag_a_call_whose_span_is_ok(result, expected):
    assert agreed(calls, agent(), tool(2, gave=result)) == expected


def test_the_pattern_overrules_ok():
    assert agreed(calls, agent(), tool(2, gave="No luck"), error_pattern="^No") == "search!"


@pytest.mark.parametrize(
    ("below", "expected"),
    [
        ([plain(3, parent=2, until=8), plain(4, "send", parent=3, error="503")], "search!"),
        ([plain(3, parent=2, error="503"), plain(5, "log", parent=2)], "search!"),
        ([plain(3, parent=2, error="503"), plain(5, parent=2)], "search"),
        ([tool(3, "fetch", parent=2, error="503")], "search fetch!"),
        ([agent("aide", 3, 8, parent=2, error="503")], "search!"),
    ],
    ids=["deep", "then another step", "retried", "another tool", "a sub-agent"],
)
def test_a_span_below_a_call_can_fail_it(below, expected):
    assert agreed(calls, agent(), tool(2, until=9), *below) == expected


def test_a_crash_below_a_root_that_says_ok_is_no_success():
    assert agreed(ending, agent(), model(2, error="500")) == (True, 1)
    step = (
        plain(2, "turn", until=5, error="no such tool: 'warp'"),
        model(3, asks("c", "warp"), parent=2),
    )
    assert agreed(ending, agent(), *step) == (True, 1)
    assert agreed(calls, agent(), *step) == "warp!"
    assert agreed(ending, agent(), model(2, error="500"), model(4, says("Done."))) == (False, 1)


def test_a_call_without_a_span_counts_and_ends_as_the_next_turn_is_told():
    bad, good = asks("a", arguments='{"wrong": 1}'), asks("b")
    told = [user("find it"), bad, answer("a", "invalid") | {"status": "error"}]
    steps = (
        model(2, bad),
        model(4, good, given=told),
        tool(6, given=ARGS),
        model(8, asks("c", "ask")),
    )
    assert agreed(calls, agent(), *steps) == "search! search ask"


def test_a_tool_that_was_not_offered_fails():
    steps = (
        model(at, asks(f"c{at}", name), offered=["ask"]) for at, name in ((2, "warp"), (4, "ask"))
    )
    assert agreed(calls, agent(), *steps) == "warp! ask"


def test_a_span_under_another_name_still_answers_its_request():
    steps = (
        model(2, asks("a", "look_up")),
        tool(4, "LookUpTool"),
        model(6, asks("b", "final_result")),
    )
    assert agreed(calls, agent(), *steps) == "LookUpTool"
    assert json.loads(agreed(lambda done: done.run.output, agent(), *steps)) == ARGS


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([tool(2, "kb_search", until=9), tool(3, parent=2, error="down")], "kb_search!"),
        ([tool(2, until=9), tool(3, parent=2, until=8), tool(4, parent=3)], "search"),
        ([tool(2, until=9, given={"n": 2}), tool(3, parent=2, given={"n": 1})], "search search"),
        ([tool(2, until=9, given=ARGS), tool(3, until=8, given=ARGS)], "search search"),
        ([tool(2, "research", until=9), tool(3, parent=2)], "research search"),
    ],
    ids=["prefixed", "three layers", "recursion", "in parallel", "one within another"],
)
def test_layers_are_one_call_and_alike_calls_are_two(steps, expected):
    assert agreed(calls, agent(), *steps) == expected


@pytest.mark.parametrize(
    ("second", "turns"),
    [
        (model(3, name="ChatCompletion", until=8, tokens=100), 1),
        (model(3, name="ChatCompletion", until=8, tokens=90), 2),
        (model(3, until=8, tokens=100), 2),
        (model(10, name="ChatCompletion", tokens=100), 2),
    ],
    ids=["another instrumentor", "other tokens", "in parallel", "later"],
)
def test_two_instrumentors_report_one_turn(second, turns):
    steps = agent(), model(2, until=9, tokens=100), second
    assert agreed(lambda done: done.run.trace.turn_count, *steps) == turns


@pytest.mark.parametrize(
    ("first", "second", "turns"),
    [
        (says("Done."), says("Done."), 1),
        (asks("a"), asks("a"), 1),
        (says("Done."), says("Nearly."), 2),
        (asks("a"), asks("b"), 2),
        (None, None, 2),
    ],
)
def test_an_instrumentor_that_counts_no_tokens_is_told_by_the_reply(first, second, turns):
    steps = model(2, first, until=9), model(3, second, name="ChatCompletion", until=8, tokens=100)
    found = agreed(lambda done: (done.run.trace.turn_count, done.tokens[0]), agent(), *steps)
    assert found == (turns, 100)


@pytest.mark.parametrize(
    "signal",
    [
        "GraphInterrupt((Interrupt(value='Refund it?'),))",
        "langgraph.errors.ParentCommand: Command(goto='billing')",
        "Command(graph='__parent__', goto='billing')",
        "Traceback (most recent call last):\n  …\nlanggraph.errors.GraphInterrupt: ()\n",
        "ApprovalRequired: ",
        "CallDeferred",
        "Tool execution was not approved.",
    ],
)
def test_control_flow_is_no_failure(signal):
    steps = agent(error=signal), model(2), plain(4, until=9, error=signal)
    steps += (tool(5, parent=4, error=signal),)
    assert (agreed(calls, *steps), agreed(ending, *steps)) == ("search", (False, 0))


@pytest.mark.parametrize(
    "error", ["InterruptedError: signal", "KeyboardInterrupt", "no GraphInterrupt"]
)
def test_errors_that_only_sound_like_control_flow_are_failures(error):
    assert agreed(calls, agent(), tool(2, error=error)) == "search!"


def test_neither_a_uuid_nor_a_sub_agent_names_a_run():
    inner = tool(4, until=20), agent("aide", 5, 19, parent=4), model(6, parent=5, version="9")
    assert agreed(names, agent(UUID), model(2), *inner, agent="mine") == ("mine", "unversioned")


@pytest.mark.parametrize(
    "turns",
    [
        [model(2, version="1"), model(4, version="7", offered=["search"]), model(6, version="2")],
        [model(2, version="1"), model(4, version="7")],
        [model(2, version="7"), model(4, name="make-title", version="1")],
    ],
    ids=["the one with tools", "the one that answers", "the one not named as a helper"],
)
def test_a_helper_prompt_does_not_give_the_version(turns):
    assert agreed(names, agent(), *turns) == ("support", "7")


def test_a_chat_turn_has_its_newest_request_and_its_last_answer():
    history = [user("hello"), says("Hi!"), user("where is it?")]
    steps = model(2, asks("c"), given=history), tool(4), model(6, says("In Oslo."))
    found = agreed(lambda done: (done.run.task, done.run.output), agent(), *steps)
    assert found == ("where is it?", "In Oslo.")
    assert agreed(lambda done: done.run.output, agent(), *steps[:2]) is None
    assert agreed(lambda done: done.run.output, agent(gave="Oslo"), *steps) == "Oslo"


@pytest.mark.parametrize("parent", [None, 1])
def test_tool_spans_alone_are_noted_and_no_run(parent):
    for done in read_everywhere(tool(2, parent=parent)):
        assert (done.runs, done.notes[ORPHANS]) == ([], 1)


def test_mcp_spans_are_the_call_where_no_framework_has_a_span():
    client = span(2, 1, MCP | {"error.type": "tool_error"}, name="MCP send tools/call search")
    listing = span(4, 1, TOOL | {"mcp.method.name": "tools/list"})
    assert calls(read(in_a_run(client, span(3, 2, TOOL | MCP), listing))) == "search!"


def test_bookkeeping_spans_are_no_calls():
    merged = span(3, 1, TOOL | {"gen_ai.tool.name": "(merged tools)"})
    pending = span(4, 1, TOOL | {"logfire.span_type": "pending_span"})
    assert calls(read(in_a_run(span(2, 1, TOOL), merged, pending))) == "search"


def test_a_start_and_a_finish_are_one_call_but_an_id_used_again_is_another():
    call, asked = (
        TOOL | {"gen_ai.tool.call.id": "c"},
        {"gen_ai.output.messages": json.dumps(asks("c"))},
    )
    first = span(2, 1, CHAT | asked), span(3, 1, call), span(4, 1, call, status={"code": 2})
    [made] = read(in_a_run(*first)).run.trace.tool_calls
    assert (made.outcome, made.duration_ms) == ("error", 1005)
    assert (
        calls(read(in_a_run(*first, span(5, 1, CHAT | asked), span(6, 1, call))))
        == "search! search"
    )


@pytest.mark.parametrize(
    ("first_result", "expected"), [(None, "search"), ("none", "search search")]
)
def test_two_whole_calls_with_a_counted_id_stay_two(first_result, expected):
    def call(number, result):
        stated = {"gen_ai.tool.call.id": "c", "gen_ai.tool.call.result": result}
        return span(number, 1, TOOL | stated)

    assert (
        calls(read(in_a_run(span(2, 1, CHAT), call(3, first_result), call(4, "found")))) == expected
    )


def test_an_agent_that_crashes_after_a_hand_off_is_the_runs_end():
    first = span(2, 1, AGENT), span(3, 2, CHAT)
    log = request(span(1, None, status={"code": 1}), *first, span(4, 1, AGENT, status={"code": 2}))
    assert ending(read(log)) == (True, 1)


def test_two_instrumentors_report_one_call():
    outer = span(2, 1, TOOL, endTimeUnixNano=NANOS + 9 * 10**9)
    assert calls(read(in_a_run(outer, span(3, 1, TOOL, name="search.tool")))) == "search"


def test_a_response_id_that_a_server_repeats_does_not_join_turns():
    replies = enumerate((asks("c"), says("Done.")), 2)
    same = CHAT | {"gen_ai.response.id": "1"}
    turns = (span(n, 1, same | {"gen_ai.output.messages": json.dumps(r)}) for n, r in replies)
    assert read(in_a_run(*turns)).run.trace.turn_count == 2


def test_a_call_that_the_log_does_not_name_still_counts():
    asked = span(2, 1, CHAT | {"gen_ai.response.finish_reasons": "tool_calls"})
    assert calls(read(in_a_run(asked))) == NOT_LOGGED
    assert calls(read(in_a_run(asked, span(3, 1, TOOL)))) == "search"


@pytest.mark.parametrize(
    "attributes",
    [
        {"metadata": '{"prompt_version": "v7"}'},
        {"prompt.version": "v7"},
        {"ai.operationId": "ai.generateText", "ai.telemetry.metadata.promptVersion": "v7"},
        {"langfuse.observation.type": "agent", "langfuse.version": "v7"},
        {"traceloop.association.properties.prompt_version": "v7"},
    ],
)
def test_the_usual_places_for_a_version_go_before_the_services(attributes):
    def version(attributes):
        log = request(span(1, None, AGENT | attributes), resource={"service.version": "abc"})
        return read(log).run.prompt_version

    assert (version(attributes), version({})) == ("v7", "abc")


def test_claude_codes_own_spans():
    used = {"input_tokens": 1, "cache_read_tokens": 20, "cache_creation_tokens": 300}
    done = read(
        request(
            span(1, None, {"user_prompt": "mend it"}, name="claude_code.interaction"),
            span(2, 1, used | {"model": "m"}, name="claude_code.llm_request"),
            span(3, 1, {"tool_name": "Bash"}, name="claude_code.tool"),
            span(4, 3, {"gen_ai.tool.name": "Bash"}, name="claude_code.tool.blocked_on_user"),
            span(5, 3, {"success": "false"}, name="claude_code.tool.execution"),
            service="claude-code",
        )
    )
    assert (done.run.agent_name, done.run.task, done.run.model) == ("claude-code", "mend it", "m")
    assert (calls(done), done.tokens) == ("Bash!", (321, None))
