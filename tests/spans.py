"""Short ways to write OTLP JSON in tests."""

import json

from tests.builders import day
from tests.readers.samples import pairs, request


def span(number, operation, *, trace=1, parent=0, failed=False, **attributes):
    """Span 0 is the root. `gen_ai_tool_name` stands for `gen_ai.tool.name`."""
    start = int(day(0.5).timestamp()) * 10**9 + number * 10**6
    named = {key.replace("_", ".").replace("gen.ai", "gen_ai"): v for key, v in attributes.items()}
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number + 1:016x}",
        "parentSpanId": f"{parent + 1:016x}" if number else "",
        "name": operation,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**5),
        "status": {"code": 2 if failed else 1},
        "attributes": pairs({"gen_ai.operation.name": operation, **named}),
    }


def root(agent="bot", **options):
    return span(0, "invoke_agent", gen_ai_agent_name=agent, **options)


def tool(number, name, args=None, result=None, **options):
    content = {"gen_ai_tool_call_arguments": args, "gen_ai_tool_call_result": result}
    given = {key: json.dumps(value) for key, value in content.items() if value is not None}
    return span(number, "execute_tool", gen_ai_tool_name=name, **given, **options)


def batch(*spans, service="some-service"):
    return request(*spans, service=service)
