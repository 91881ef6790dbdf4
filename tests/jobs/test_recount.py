"""An upgrade that counts calls differently raises no alarm, and stores nothing twice."""

import json
import random

import pytest

from tests.builders import day, write_lines
from tests.readers.samples import AGENT, CHAT, TOOL, answer, asks, request, says, span, user
from tests.test_released_stores import released  # noqa: F401

pytestmark = pytest.mark.from_scratch
PER_WEEK = 32
MCP_ERROR = json.dumps({"content": [], "isError": True})


def traced(agent, on, rng, *, is_changed=False):
    """Half of the calls fail. `layers` say so in the result, the others only in a child span."""
    fails = rng.random() < 0.5
    tool = TOOL | {"gen_ai.tool.name": "delete" if is_changed else "search"}
    named = {"metadata": '{"lc_agent_name": "graph"}'} if agent == "service" else {}
    spans = [span(1, None, named or AGENT | {"gen_ai.agent.name": agent}), span(2, 1, CHAT)]
    if agent.startswith("layers"):
        result = {"gen_ai.tool.call.result": MCP_ERROR if fails else "found"}
        spans += [span(3, 1, tool | result), span(4, 3, tool, name="tools/call")]
    else:
        spans += [span(3, 1, tool), span(4, 3, status={"code": 2 if fails else 0})]
    ids = {"traceId": f"{rng.getrandbits(128):032x}"}
    for number, each in enumerate(spans):
        start = int(day(on).timestamp() + number) * 10**9
        each |= ids | {"startTimeUnixNano": start, "endTimeUnixNano": start + 10**6}
    return request(*spans, service=agent)


def chat(agent, on, rng):
    """In the AI SDK's messages, whose calls the first release did not see."""
    call = {"toolCallId": f"call_{rng.getrandbits(64):020}", "toolName": "search"}
    result = {"type": "tool-result", "output": {"type": "text", "value": "found"}}
    asked = says([call | {"type": "tool-call"}]), {"role": "tool", "content": [call | result]}
    messages = [user("find it"), *asked, says("Found.")]
    return {"agent": agent, "timestamp": day(on), "messages": messages}


def write_week(week, agents):
    for agent in agents:
        rng = random.Random(f"{agent} {week}")
        times = [7 * (week + (n + 0.5) / PER_WEEK) for n in range(PER_WEEK)]
        if agent.startswith("chat"):
            rows = [chat(agent, on, rng) for on in times]
        else:
            is_changed = agent == "layers-changed" and week == 2
            rows = [traced(agent, on, rng, is_changed=is_changed) for on in times]
        write_lines(f"week{week}/{agent}.jsonl", rows)


def test_corrected_counts_are_no_drift_and_a_real_change_still_is(released, driftline):  # noqa: F811
    read_again, lost = ["child-kept", "chat-kept"], ["child-lost", "chat-lost"]
    agents = ["layers", "layers-changed", "service", *read_again, *lost]
    for week in range(3):
        write_week(week, agents)
    released("ingest week0 week1", "tick --as-of 2026-01-19T09:00")

    again = [f"week{week}/{agent}.jsonl" for week in (0, 1) for agent in read_again]
    assert driftline("ingest", *again, "--json").json["runs"] == 0
    driftline("ingest", "week2")
    done = driftline("tick", "--as-of", "2026-01-26T09:00")

    runs = driftline("runs", "export", "--json").json["runs"]
    assert len(runs) == 3 * PER_WEEK * len(agents)
    layered = [run["trajectory"]["toolCalls"] for run in runs if run["agentName"] == "layers"]
    assert {len(calls) for calls in layered} == {1}
    assert "error" in {calls[0]["outcome"] for calls in layered[:PER_WEEK]}
    incidents = driftline("incidents", "list", "--json").json["incidents"]
    assert [(each["agentName"], each["kind"]) for each in incidents] == [
        ("layers-changed", "drift")
    ]
    for agent in ("layers", *read_again):
        report = driftline("reports", "show", agent, "--json").json
        assert (report["status"], report["evaluated"]) == ("ok", PER_WEEK), agent
    told = [
        agent for agent in agents if f"{agent} on unversioned starts a new baseline" in done.err
    ]
    assert told == lost
    assert "counts calls differently" in driftline("baseline", "show", "chat-lost").out


def test_rows_that_get_another_key_or_agent_are_not_stored_twice(released, command):  # noqa: F811
    flat = {"agent_name": "flat", "started_at": day(1), "tool_calls": [{"tool": "search"}]}
    unnamed = chat("0b9d6f0e-55f1-4a4e-9d0c-3f6f1c2b7a11", 1, random.Random(0))
    unnamed["messages"][1:3] = []
    dated = {"system": "Today is 2026-01-06.", "timestamp": day(1), "messages": unnamed["messages"]}
    call = {"type": "function_call", "call_id": "c", "namespace": "crm", "name": "search"}
    spaced = {"timestamp": day(1), "input": [user("find it"), call]}
    for name, rows in {"a": [flat, flat], "b": [unnamed], "c": [dated], "d": [spaced]}.items():
        write_lines(f"logs/{name}.jsonl", rows)
    line = "ingest logs --prompt-version from-system-prompt"
    released(line)
    command(*line.split())
    command("weekly", "--as-of", "2026-01-12")
    runs = command("runs", "export", "--json").json["runs"]
    tools = sorted([call["tool"] for call in run["trajectory"]["toolCalls"]] for run in runs)
    assert tools == [[], [], ["crm.search"], ["search"], ["search"]]


def test_calls_and_results_that_are_read_only_now_make_no_second_run(released, command):  # noqa: F811
    invalid = {"invalid_tool_calls": [{"id": "b", "name": "read", "args": "{", "error": "cut"}]}
    told = {"role": "function", "parts": [{"functionResponse": {"response": {"hits": 1}}}]}
    logs = {
        "first": [says("") | invalid, asks("a"), answer("a")],
        "between": [asks("a"), answer("a"), says("") | invalid],
        "beside": [asks("a") | invalid, answer("a")],
        "also-listed": [asks("b", "read") | invalid, answer("b"), asks("a")],
        "tool-name": [says("") | {"tool_calls": [{"tool_name": "read"}, {"tool_name": "search"}]}],
        "call-id": [says("") | {"tool_calls": [{"tool_call_id": "b", "name": "read"}]}, asks("a")],
        "gemini": [says([{"functionCall": {"name": "read"}}]), told, asks("a")],
    }
    for agent, said in logs.items():
        messages = [user("find it"), *said, asks("c", "write")]
        write_lines(f"logs/{agent}.jsonl", [{"agent": agent, "messages": messages}])
    released("ingest logs")
    assert [command("ingest", "logs", "--json").json["runs"] for _ in range(2)] == [0, 0]
    runs = command("runs", "export", "--json").json["runs"]
    tools = [sorted(call["tool"] for call in run["trajectory"]["toolCalls"]) for run in runs]
    assert tools == [["read", "search", "write"]] * len(logs)


def test_old_counts_are_not_compared_with_a_new_versions(released, command):  # noqa: F811
    rng = random.Random(0)
    for week, version in enumerate(("v1", "v2")):
        rows = (chat("chat", 7 * week + n / 2, rng) for n in range(10))
        write_lines(f"{version}.jsonl", [row | {"prompt_version": version} for row in rows])
    released("ingest v1.jsonl")
    command("ingest", "v2.jsonl")
    gate = "compare", "chat", "v1", "v2", "--exit-on-drift"
    refused = command(*gate)
    assert refused.code == 2 and "ingest their logs again" in refused.err
    command("ingest", "v1.jsonl")
    assert command(*gate).code == 0
