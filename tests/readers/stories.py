"""Writes one trace in each format that has spans, so that a rule is tested on all of them."""

import json
from dataclasses import dataclass, field

from tests.logs import SCHEMA, read
from tests.readers.samples import NANOS, flat, observation, request, smith, span


@dataclass
class Step:
    """It runs from second `at` to `until`, and is known by `at`."""

    kind: str  # agent, model, tool or plain
    name: str
    at: int
    until: int
    parent: int | None = 1
    given: object = None
    gave: object = None
    error: str | None = None
    version: str | None = None
    tokens: int | None = None
    offered: list = field(default_factory=list)

    @property
    def tools(self):
        return [{"name": name, "parameters": SCHEMA} for name in self.offered]

    @property
    def usage(self):
        return self.tokens and {"input_tokens": self.tokens, "output_tokens": 1}


def agent(name="support", at=1, until=59, parent=None, **more):
    return Step("agent", name, at, until, parent, **more)


def model(at, gave=None, *, name="chat", until=None, **more):
    return Step("model", name, at, until or at + 1, gave=gave, **more)


def tool(at, name="search", *, until=None, **more):
    return Step("tool", name, at, until or at + 1, **more)


def plain(at, name="GET", *, until=None, **more):
    return Step("plain", name, at, until or at + 1, **more)


def _nanos(second):
    return NANOS + second * 10**9


def _text(value):
    return value if value is None or type(value) is str else json.dumps(value)


def _otlp(step, attributes):
    return span(
        step.at,
        step.parent,
        {key: _text(value) for key, value in attributes.items() if value},
        name=step.name,
        endTimeUnixNano=_nanos(step.until),
        status={"code": 2, "message": step.error} if step.error else {"code": 1},
    )


def genai(step):
    operations = {"agent": "invoke_agent", "model": "chat", "tool": "execute_tool"}
    keys = ("input.messages", "output.messages")
    keys = ("tool.call.arguments", "tool.call.result") if step.kind == "tool" else keys
    named = dict(zip(keys, (step.given, step.gave), strict=True)) | {
        "operation.name": operations.get(step.kind),
        f"{step.kind}.name": step.name,
        "prompt.version": step.version,
        "usage.input_tokens": step.tokens,
        "tool.definitions": step.tools,
    }
    return request(_otlp(step, {f"gen_ai.{key}": value for key, value in named.items()}))


def openinference(step):
    kinds = {"agent": "AGENT", "model": "LLM", "tool": "TOOL", "plain": "CHAIN"}
    attributes = {
        "openinference.span.kind": kinds[step.kind],
        f"{step.kind}.name": step.name,
        "input.value": _text(step.given),
        "output.value": _text(step.gave),
        "llm.prompt_template.version": step.version,
        "llm.token_count.prompt": step.tokens,
    } | {f"llm.tools.{n}.tool.json_schema": _text(each) for n, each in enumerate(step.tools)}
    status = {"status_code": "ERROR" if step.error else "OK", "description": step.error}
    more = {"name": step.name, "end_time": _nanos(step.until), "status": status}
    return flat(step.at, step.parent, attributes, **more)


def langfuse_sdk(step):
    named = {
        "type": {"model": "generation", "plain": "span"}.get(step.kind, step.kind),
        "input": step.given,
        "output": step.gave,
        "prompt.version": step.version,
        "usage_details": step.usage,
    }
    attributes = {f"langfuse.observation.{key}": value for key, value in named.items()}
    return request(_otlp(step, attributes | {"gen_ai.tool.definitions": step.tools}))


def mlflow(step):
    named = {
        "mlflow.spanType": {"model": "CHAT_MODEL", "plain": "CHAIN"}.get(step.kind, step.kind),
        "mlflow.spanInputs": step.given,
        "mlflow.spanOutputs": step.gave,
        "mlflow.chat.tokenUsage": step.usage,
        "mlflow.chat.tools": step.tools,
        "gen_ai.prompt.version": step.version,
    }
    own = {
        "trace_id": "ySmAbiBGMT8jbQsbk2XYzw==",
        "span_id": f"{step.at:016x}",
        "parent_span_id": step.parent and f"{step.parent:016x}",
        "name": step.name,
        "start_time_unix_nano": _nanos(step.at),
        "end_time_unix_nano": _nanos(step.until),
        "status": {"code": f"STATUS_CODE_{'ERROR' if step.error else 'OK'}", "message": step.error},
        "attributes": {key: json.dumps(value) for key, value in named.items()},
    }
    return {"info": {"trace_id": "tr-1", "trace_metadata": {}}, "data": {"spans": [own]}}


def langfuse(step):
    return observation(
        step.at,
        step.parent,
        {"model": "generation", "plain": "span"}.get(step.kind, step.kind).upper(),
        name=step.name,
        endTime=_nanos(step.until),
        input=step.given,
        output=step.gave,
        level="ERROR" if step.error else "DEFAULT",
        statusMessage=step.error,
        promptVersion=step.version,
        usageDetails=step.usage,
        toolDefinitions=step.tools,
    )


def langsmith(step):
    """As its current API writes a run."""
    row = smith(step.at, None, {"model": "LLM", "tool": "TOOL"}.get(step.kind, "CHAIN"))
    metadata = {"lc_hub_commit_hash": step.version}
    metadata["lc_agent_name"] = step.name if step.kind == "agent" else None
    return row | {
        "name": step.name,
        "parent_run_ids": [f"r{step.parent}"] if step.parent else [],
        "end_time": _nanos(step.until),
        "inputs": step.given,
        "outputs": {"output": step.gave},
        "status": "ERROR" if step.error else "SUCCESS",
        "error": step.error,
        "prompt_tokens": step.tokens,
        "extra": {"metadata": metadata, "invocation_params": {"tools": step.tools}},
    }


WRITERS = genai, openinference, langfuse_sdk, mlflow, langfuse, langsmith


def read_everywhere(*steps, **options):
    """Read the trace from each format, newest span first."""
    return [read(*map(write, reversed(steps)), **options) for write in WRITERS]
