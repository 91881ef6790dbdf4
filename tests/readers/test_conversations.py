"""OpenAI, Anthropic, ATIF and MCP."""

import json

import pytest

from monitor.readers import chat_threads
from tests.logs import SCHEMA, lines, read, read_files
from tests.readers.samples import (
    ACTION,
    META,
    answer,
    asks,
    atif,
    item,
    output,
    result,
    says,
    step,
    use,
    user,
    v2,
)

TALK = [user("hi"), says("Hello!"), user("find it"), asks("a"), answer("a"), says("Done.")]


def exchange(history, reply, response_id):
    usage = {"prompt_tokens": 10, "completion_tokens": 1}
    response = {"id": response_id, "choices": [{"message": reply}], "usage": usage}
    return {"request": {"messages": history}, "response": response}


def requests(prefix, talk=TALK):
    return [exchange(talk[:n], talk[n], f"{prefix}{n}") for n in (1, 3, 5)]


@pytest.mark.parametrize("log", [[TALK], TALK, [{"traj": TALK}], [[TALK]], [{"history": TALK}]])
def test_a_list_of_messages_is_one_run_wherever_it_is(log):
    done = read(*log)
    assert (done.calls, done.run.trace.turn_count) == ([("search", "unknown")], 3)


def test_each_array_is_its_own_conversation():
    assert len({run.id for run in read(TALK, TALK).runs}) == 2
    assert len({run.id for run in read([TALK, TALK]).runs}) == 2


def test_old_custom_and_broken_calls():
    old = says(None) | {"function_call": {"name": "old", "arguments": '{"cut'}}
    custom = {
        "function_call": None,
        "tool_calls": [{"id": "c", "custom": {"name": "sh", "input": "ls"}}],
    }
    replies = (
        {"role": "function", "content": "1"},
        {"role": "tool", "tool_call_ids": ["c"], "content": "2"},
    )
    calls = read([old, replies[0], says(None) | custom, replies[1]]).run.trace.tool_calls
    assert [(c.tool, c.args, c.result_summary) for c in calls] == [
        ("old", '{"cut', "1"),
        ("sh", "ls", "2"),
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1), (0, 1, 1, 2, 0)])
def test_a_log_of_requests_is_one_run_with_their_tokens_summed(order):
    done = read(*(requests("r")[n] for n in order))
    assert (done.run.trace.turn_count, len(done.calls), done.tokens) == (3, 1, (30, 3))


def test_requests_and_responses_may_be_on_separate_lines():
    done = read(*(part for each in requests("r") for part in each.values()))
    assert (done.run.trace.turn_count, done.tokens) == (3, (30, 3))


def test_a_request_that_is_read_before_its_reply_is_no_run_yet():
    request, response = requests("r")[0].values()
    done = read(request)
    assert (done.runs, done.notes) == ([], {"a conversation has no reply yet, so it is no run": 1})
    assert read(request, response).run.trace.turn_count == 1


def test_interleaved_conversations_that_open_alike_stay_two():
    other = [*TALK[:3], asks("b", "book"), answer("b"), says("Done.")]
    log = [each for pair in zip(requests("r"), requests("s", other), strict=True) for each in pair]
    runs = read(*log).runs
    assert [run.trace.token_usage.input_tokens for run in runs] == [30, 30]
    assert len({run.id for run in runs}) == 2
    assert read(TALK).run.id != read(other).run.id


def test_a_conversation_keeps_its_id_as_it_grows():
    assert len({read(*requests("r")[:n]).run.id for n in (1, 2, 3)}) == 1
    assert read(*TALK[:5]).run.id == read(*TALK, user("more"), asks("z")).run.id
    assert (
        read({"id": "a", "messages": TALK[:2]}).run.id == read({"id": "a", "messages": TALK}).run.id
    )


@pytest.mark.parametrize("key", ["id", "agent", "prompt_version", "system"])
def test_rows_that_say_they_differ_stay_two_though_one_begins_with_the_other(key):
    rows = [{key: "a", "messages": TALK[:5]}, {key: "b", "messages": TALK}]
    assert [run.trace.turn_count for run in read(*rows).runs] == [2, 3]
    assert read(rows[0]).run.id != read(rows[1]).run.id


def test_a_random_call_id_holds_a_conversation_together_as_its_system_prompt_changes():
    talk = [user("find it"), asks("x" * 24), answer("x" * 24), says("Done.")]
    log = [exchange(talk[:n], talk[n], f"r{n}") | {"system": f"It is {n}:00"} for n in (1, 3)]
    assert read(*log).tokens == (20, 2)


def test_conversations_of_different_files_that_open_alike_have_different_ids():
    def daily(found, **options):
        return read([user("report"), asks("call_0"), answer("call_0", found)], **options).run.id

    assert len({daily("5"), daily("6"), daily("5", prompt_version="v2")}) == 3
    greeted = [[says("Hello!"), user(f"what is the way to {to}?"), says("Left.")] for to in "AB"]
    assert read(greeted[0]).run.id != read(greeted[1]).run.id
    assert read(greeted[0]).run.id == read([*greeted[0], user("thanks"), says("Bye.")]).run.id


def test_ids_are_those_that_the_first_release_stored():
    row = {"agent": "a", "prompt_version": "1", "system": "Today is 2026-01-05."}
    assert (
        read(row | {"messages": [user("hi"), says("Hello.")]}).run.id
        == "632a5430b86f38cf0996632b77180bec"
    )


def test_conversations_are_let_go_when_too_many_are_open(monkeypatch):
    log = [{"messages": [user(f"task {n % 3}"), asks("a")]} for n in range(9)]
    whole = read(*log).runs
    monkeypatch.setattr(chat_threads, "MAX_OPEN_CONVERSATIONS", 2)
    assert read(*log).runs == whole
    assert len({run.id for run in whole}) == 9


@pytest.mark.parametrize(
    ("offers", "partial"), [(["ab", "ab", "a"], [False] * 2), (["ab", "a", "ac"], [True] * 3)]
)
def test_tools_that_vary_from_request_to_request_are_no_whole_list(offers, partial):
    log = [
        {"messages": TALK, "tools": [{"name": name, "parameters": SCHEMA} for name in names]}
        for names in offers
    ]
    assert [each.partial for each in read(*log).tools] == partial


def test_responses_follow_their_chain_and_count_stretches():
    built_in = {"type": "web_search_call", "id": "w", "status": "failed"}
    remote = {"type": "mcp_call", "id": "m", "name": "ask", "error": "down"}
    first = {"id": "r1", "model": "m", "input": "find it", "prompt": {"id": "p", "version": "4"}}
    first["output"] = [{"type": "reasoning"}, built_in, item("a")]
    second = {"id": "r2", "previous_response_id": "r1", "input": [output("a")], "output": [remote]}
    done = read(first, second)
    assert done.calls == [("web_search", "error"), ("search", "unknown"), ("ask", "error")]
    assert (done.run.trace.turn_count, done.run.prompt_version, done.run.task) == (
        2,
        "4",
        "find it",
    )
    assert done.run.trace.tool_calls[1].result_summary == "found"


def test_anthropic_flags_server_tools_and_cache_tokens():
    server = use("s", "web_search") | {"type": "server_tool_use"}
    failure = result(
        "s", type="web_search_tool_result", content={"type": "web_search_tool_result_error"}
    )
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    history = [
        says([use("a"), use("b")]),
        user([result("b", is_error=True), result("a", is_error=False)]),
    ]
    done = read({"messages": history, "response": says([server, failure]) | {"usage": usage}})
    assert [outcome for _, outcome in done.calls] == ["success", "error", "error"]
    assert (done.tokens, done.run.task) == ((321, None), None)


def test_deep_arguments_are_kept_as_text():
    deep = "[" * 200 + "]" * 200
    assert read([asks("a", arguments=deep)]).run.trace.tool_calls[0].args == deep


def test_atif_1_skips_copies_and_adds_sub_agents():
    done = read(
        atif(
            *(step("old", is_copied_context=True), step(llm_call_count=0), step(llm_call_count=3)),
            subagent_trajectories=[atif(step("inner"))],
            final_metrics={"total_prompt_tokens": 8, "total_completion_tokens": 1},
        )
    )
    assert [tool for tool, _ in done.calls] == ["search", "search", "inner"]
    assert (done.run.trace.turn_count, done.tokens, len(done.tools)) == (4, (8, 1), 1)
    assert len({read(atif(step(tool), session_id="same")).run.id for tool in "ab"}) == 2


def test_atif_2_merges_sub_agents_splits_forks_and_drops_retries():
    def acts(trajectory, tool, **more):
        actions = [ACTION | {"name": tool, "errored": tool == "subagent"}, {"type": "note"}]
        return v2("step", trajectory, source="agent", actions=actions, **more)

    log = [META, v2("trajectory"), acts("root", "own")]
    for why in ("subagent", "fork", "retry", "candidate"):
        log += [
            v2("trajectory", why, parent_trajectory_id="root", parent_reason=why),
            acts(why, why),
        ]
    log += [acts("root", "won", original_trajectory_id="candidate")]
    log += [acts("fork", "own", original_trajectory_id="root")]
    assert [[(c.tool, c.outcome) for c in run.trace.tool_calls] for run in read(*log).runs] == [
        [("own", "success"), ("won", "success"), ("subagent", "error")],
        [("fork", "success")],
    ]


def test_atif_events_of_one_response_are_one_turn_and_branches_are_refused():
    events = [
        v2("event", response_id="r", step={"source": "agent", "actions": [ACTION], "metrics": used})
        for used in ({"output_tokens": 2}, {"output_tokens": 5})
    ]
    done = read(META, *events)
    assert (done.run.trace.turn_count, len(done.calls), done.tokens) == (1, 1, (None, 5))
    done = read(META, *events, v2("event", branch={"reason": "rewind"}))
    assert (done.runs, "not supported" in done.rejected[0].cause) == ([], True)


def test_mcp_pages_join_and_an_unfinished_list_is_partial():
    a, b = ({"name": name, "inputSchema": SCHEMA, "outputSchema": None} for name in "ab")
    page = {"result": {"tools": [a], "nextCursor": "2"}}
    assert [tools.partial for tools in read(page).tools] == [True]
    [whole] = read(page, {"tools": [b]}).tools
    assert (whole.partial, [tool.input_schema for tool in whole.tools]) == (False, [SCHEMA] * 2)
    assert read_files(json.dumps([a, b]).encode()).tools == read_files(lines(a, b)).tools == [whole]
