"""One small log of each format. In all but MCP, an agent calls `search` once."""

import json

from tests.logs import SCHEMA, at

TRACE = "0af7651916cd43dd8448eb211c80319c"
NANOS = 1767614400 * 10**9
ARGS = {"queryText": "naïve 日本語"}
FUNCTION = {"type": "function", "function": {"name": "search", "parameters": SCHEMA}}
OPERATION = "gen_ai.operation.name"
CHAT, AGENT = {OPERATION: "chat"}, {OPERATION: "invoke_agent"}
TOOL = {OPERATION: "execute_tool", "gen_ai.tool.name": "search"}


def used(sent, received):
    return {"gen_ai.usage.input_tokens": sent, "gen_ai.usage.output_tokens": received}


def pairs(attributes):
    return [
        {"key": key, "value": {"intValue": str(v)} if type(v) is int else {"stringValue": v}}
        for key, v in attributes.items()
    ]


def span(number, parent, attributes=None, **more):
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "step",
        "startTimeUnixNano": str(NANOS + number * 10**9),
        "endTimeUnixNano": str(NANOS + number * 10**9 + 5 * 10**6),
        "attributes": pairs(attributes or {}),
    } | more


def request(*spans, service="shop", resource=None):
    resource = {"attributes": pairs({"service.name": service} | (resource or {}))}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def in_a_run(*spans):
    """With the agent's span that tool spans need around them, as number 1."""
    return request(span(1, None, AGENT), *spans)


def flat(number, parent, attributes, **more):
    return {
        "name": "step",
        "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{number:016x}"},
        "parent_id": parent and f"0x{parent:016x}",
        "start_time": at(number),
        "attributes": attributes,
    } | more


def observation(number, parent, kind, **more):
    ids = {"id": f"o{number}", "traceId": "t", "parentObservationId": parent and f"o{parent}"}
    return ids | {"type": kind, "name": "step", "startTime": at(number)} | more


def smith(number, parent, kind, **more):
    ids = {"id": f"r{number}", "trace_id": "r1", "parent_run_id": parent and f"r{parent}"}
    return ids | {"run_type": kind, "name": "LangGraph", "start_time": at(number)} | more


def user(words):
    return {"role": "user", "content": words}


def says(words):
    return {"role": "assistant", "content": words}


def asks(call_id, tool="search", arguments=None):
    function = {"name": tool, "arguments": arguments or json.dumps(ARGS)}
    return says(None) | {"tool_calls": [{"id": call_id, "function": function}]}


def answer(call_id, words="found"):
    return {"role": "tool", "tool_call_id": call_id, "content": words}


def use(call_id, tool="search"):
    return {"type": "tool_use", "id": call_id, "name": tool, "input": ARGS}


def result(call_id, **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "found"} | more


def item(call_id, **more):
    call = {"type": "function_call", "id": "fc", "call_id": call_id, "name": "search"}
    return call | {"arguments": json.dumps(ARGS), "status": "completed"} | more


def output(call_id, words="found"):
    return {"type": "function_call_output", "call_id": call_id, "output": words}


def claude(second, message, **more):
    line = {"type": message["role"], "sessionId": "s", "uuid": f"u{second}"}
    return line | {"timestamp": at(second), "message": message} | more


def codex(kind, payload):
    return {"timestamp": at(1), "type": kind, "payload": payload}


def atif(*steps, **more):
    agent = {"name": "solver", "version": "2", "tool_definitions": [FUNCTION]}
    return {"schema_version": "ATIF-v1.6", "agent": agent, "steps": list(steps)} | more


def step(tool="search", **more):
    call = {"tool_call_id": "c", "function_name": tool, "arguments": ARGS}
    seen = {"results": [{"content": "found"}]}
    return {"source": "agent", "tool_calls": [call], "observation": seen} | more


def v2(kind, trajectory_id="root", **body):
    return {"type": kind, "trajectory_id": trajectory_id, kind: body}


META = {"type": "meta", "meta": {"schema_version": "ATIF-v2.0"}}
ACTION = {"action_id": "a", "name": "search", "arguments": ARGS}
CONTENT = {"gen_ai.tool.call.arguments": json.dumps(ARGS), "gen_ai.tool.call.result": "found"}
ASKED = {"gen_ai.input.messages": json.dumps([user("find it")])}
COUNTED = {"usage": {"input_tokens": 7, "output_tokens": 2}}

SAMPLES = {
    "otlp": [
        request(span(2, 1, CHAT | used(7, 2) | ASKED), span(3, 1, TOOL | CONTENT)),
        request(span(1, None, AGENT, status={"code": 1})),
    ],
    "spans": [flat(2, 1, CHAT | used(7, 2) | ASKED), flat(3, 1, TOOL | CONTENT, events=[])],
    "langfuse": [
        observation(1, None, "SPAN", input={"query": "find it"}),
        observation(2, 1, "GENERATION", usageDetails={"input": 7, "output": 2}, output=asks("c")),
        observation(3, 1, "TOOL", name="search", input=ARGS, output="found"),
    ],
    "langsmith": [
        smith(1, None, "chain", inputs={"messages": [user("find it")]}),
        smith(2, 1, "llm", prompt_tokens=7, completion_tokens=2, outputs=asks("c")),
        smith(3, 1, "tool", name="search", inputs=ARGS, outputs={"output": "found"}),
    ],
    "mlflow": [
        {
            "trace_info": {"trace_id": "tr-1", "trace_metadata": {}},
            "spans": [
                flat(2, None, pairs({"mlflow.spanType": "LLM"} | used(7, 2) | ASKED)),
                flat(3, 2, pairs({"mlflow.spanType": "TOOL"} | CONTENT), name="search"),
            ],
        }
    ],
    "openai-chat": [
        {"messages": [user("find it"), asks("c"), answer("c")], "tools": [FUNCTION]} | COUNTED
    ],
    "openai-responses": [
        {"input": [user("find it")], "output": [item("c"), output("c")]} | COUNTED
    ],
    "anthropic": [{"messages": [user("find it"), says([use("c")]), user([result("c")])]} | COUNTED],
    "claude-code": [
        claude(1, user("find it")),
        claude(2, says([use("c")]) | {"id": "m"} | COUNTED),
        claude(3, user([result("c")])),
    ],
    "codex": [
        codex("session_meta", {"id": "s", "base_instructions": {"text": "Be brief."}}),
        codex("event_msg", {"type": "user_message", "message": "find it"}),
        codex("response_item", item("c")),
        codex("response_item", output("c")),
        codex(
            "event_msg", {"type": "token_count", "info": {"total_token_usage": COUNTED["usage"]}}
        ),
    ],
    "atif": [atif({"source": "user", "message": "find it"}, step(metrics=COUNTED["usage"]))],
    "atif 2": [
        META,
        v2("event", trajectory={"agent": {"name": "solver"}}),
        v2("event", timestamp=at(1), step={"source": "user", "content": [{"text": "find it"}]}),
        v2("event", step={"source": "agent", "actions": [ACTION], "metrics": COUNTED["usage"]}),
        v2("event", action={"action_id": "a", "output": [{"text": "found"}]}),
    ],
    "mcp": [{"jsonrpc": "2.0", "result": {"tools": [{"name": "search", "inputSchema": SCHEMA}]}}],
    "native": [{"agentName": "a", "startedAt": at(0), "trajectory": {"toolCalls": []}}],
}
