"""The span attributes of SDKs that have their own, put in GenAI's and OpenInference's terms.

What a span already says in those terms stands.
"""

from collections.abc import Callable
from typing import Any

from monitor.model.records import TokenUsage
from monitor.readers.coerce import Fields, fields, first, flag, items, parsed, under, word
from monitor.readers.raw_spans import RawSpan
from monitor.readers.usage import langfuse_usage, usage

OPERATION = "gen_ai.operation.name"
_AGENT, _MODEL, _TOOL = "invoke_agent", "chat", "execute_tool"

_VERCEL_OPERATIONS = {
    **dict.fromkeys(("generatetext", "streamtext", "generateobject", "streamobject"), _AGENT),
    **dict.fromkeys(("dogenerate", "dostream"), _MODEL),
    "toolcall": _TOOL,
}
_VERCEL_KEYS = {
    "ai.telemetry.functionId": "gen_ai.agent.name",
    "ai.model.id": "gen_ai.request.model",
    "ai.response.id": "gen_ai.response.id",
    "ai.usage.promptTokens": "gen_ai.usage.input_tokens",
    "ai.usage.inputTokens": "gen_ai.usage.input_tokens",
    "ai.usage.completionTokens": "gen_ai.usage.output_tokens",
    "ai.usage.outputTokens": "gen_ai.usage.output_tokens",
    "ai.usage.cachedInputTokens": "gen_ai.usage.cache_read.input_tokens",
    "ai.usage.inputTokenDetails.cacheReadTokens": "gen_ai.usage.cache_read.input_tokens",
    "ai.usage.inputTokenDetails.cacheWriteTokens": "gen_ai.usage.cache_write.input_tokens",
    "ai.prompt": "input.value",
    "ai.prompt.messages": "gen_ai.input.messages",
    "ai.prompt.tools": "gen_ai.tool.definitions",
    "ai.toolCall.name": "gen_ai.tool.name",
    "ai.toolCall.id": "gen_ai.tool.call.id",
    "ai.toolCall.args": "gen_ai.tool.call.arguments",
    "ai.toolCall.input": "gen_ai.tool.call.arguments",
    "ai.toolCall.result": "gen_ai.tool.call.result",
    "ai.toolCall.output": "gen_ai.tool.call.result",
}
_LANGFUSE_KEYS = {
    "langfuse.trace.input": "input.value",
    "langfuse.trace.output": "output.value",
    "langfuse.observation.input": "input.value",
    "langfuse.observation.output": "output.value",
    "langfuse.observation.model.name": "gen_ai.request.model",
    "langfuse.observation.prompt.name": "gen_ai.prompt.name",
    "langfuse.observation.prompt.version": "gen_ai.prompt.version",
    "langfuse.version": "gen_ai.agent.version",
    "langfuse.session.id": "session.id",
}
_MLFLOW_OPERATIONS = {"agent": _AGENT, "llm": _MODEL, "chat_model": _MODEL, "tool": _TOOL}
_MLFLOW_KEYS = {
    "mlflow.spanInputs": "input.value",
    "mlflow.spanOutputs": "output.value",
    "mlflow.llm.model": "gen_ai.request.model",
    "mlflow.chat.tools": "gen_ai.tool.definitions",
}
_CLAUDE_OPERATIONS = {"interaction": _AGENT, "llm_request": _MODEL, "tool": _TOOL}
_CLAUDE_KEYS = {
    "model": "gen_ai.request.model",
    "request_id": "gen_ai.response.id",
    "stop_reason": "llm.finish_reason",
    "user_prompt": "input.value",
    "tool_name": "gen_ai.tool.name",
    "tool_use_id": "gen_ai.tool.call.id",
    "tool_input": "gen_ai.tool.call.arguments",
}


def translate(raw: RawSpan) -> None:
    """Rewrite the span in place, if it is in one of these dialects."""
    for marker in _DIALECTS:
        if marker in raw.attributes:
            raw.attributes = _DIALECTS[marker](raw) | raw.attributes
    if type(raw.name) is str and raw.name.startswith("claude_code."):
        _claude_code(raw)


def _vercel(raw: RawSpan) -> Fields:
    attributes = raw.attributes
    operation = _VERCEL_OPERATIONS.get(word(attributes["ai.operationId"]).rpartition(".")[2])
    if operation is None:
        return {}
    added = _renamed(attributes, _VERCEL_KEYS) | {OPERATION: operation}
    answer = first(attributes, "ai.response.text", "ai.response.object")
    asked = [fields(each) for each in items(attributes.get("ai.response.toolCalls"))]
    if answer or asked:
        reply = {"role": "assistant", "content": answer, "tool_calls": asked}
        added["gen_ai.output.messages"] = [reply]
    return added | {"metadata": under("ai.telemetry.metadata.", attributes)}


def _langfuse(raw: RawSpan) -> Fields:
    attributes = raw.attributes
    kind = word(attributes["langfuse.observation.type"])
    added = _renamed(attributes, _LANGFUSE_KEYS)
    added |= _counted(langfuse_usage(attributes.get("langfuse.observation.usage_details")))
    if operation := {"agent": _AGENT, "generation": _MODEL, "tool": _TOOL}.get(kind):
        added[OPERATION] = operation
    if kind == "agent":
        added["agent.name"] = raw.name
    if word(attributes.get("langfuse.observation.level")) == "error":
        raw.status = "error"
        raw.message = raw.message or attributes.get("langfuse.observation.status_message")
    metadata = under("langfuse.trace.metadata.", attributes)
    metadata |= under("langfuse.observation.metadata.", attributes)
    return added | {"metadata": {"release": attributes.get("langfuse.release")} | metadata}


def _mlflow(raw: RawSpan) -> Fields:
    if str(raw.attributes["mlflow.spanType"]).startswith('"'):  # each value is JSON text
        raw.attributes = {
            key: parsed(value) for key, value in raw.attributes.items() if value != "null"
        }
    attributes = raw.attributes
    added = _renamed(attributes, _MLFLOW_KEYS)
    # Unlike Anthropic's, its input includes the cache, which it names alike.
    used = fields(attributes.get("mlflow.chat.tokenUsage"))
    added |= _counted(
        usage(used | {"prompt_tokens": used.get("input_tokens", 0)}) if used else None
    )
    if operation := _MLFLOW_OPERATIONS.get(word(attributes["mlflow.spanType"])):
        added[OPERATION] = operation
    return added


def _claude_code(raw: RawSpan) -> None:
    attributes = raw.attributes
    if (succeeded := flag(attributes.get("success"))) is not None:
        raw.status = "success" if succeeded else "error"
        raw.message = raw.message or attributes.get("error")
    operation = _CLAUDE_OPERATIONS.get(raw.name.removeprefix("claude_code."))
    added = _renamed(attributes, _CLAUDE_KEYS) if operation else {}
    if added.get("input.value") == "<REDACTED>":
        del added["input.value"]
    cache = {f"{key}_input_tokens": attributes.get(f"{key}_tokens") for key in _CLAUDE_CACHE}
    added |= _counted(usage(attributes | cache))
    raw.attributes = added | attributes | {OPERATION: operation or raw.name}
    raw.name = None if operation == _AGENT else raw.name  # it is no agent's name


def _renamed(attributes: Fields, keys: dict[str, str]) -> Fields:
    return {ours: attributes[theirs] for theirs, ours in keys.items() if theirs in attributes}


def _counted(used: TokenUsage | None) -> dict[str, Any]:
    if used is None:
        return {}
    return {
        "gen_ai.usage.input_tokens": used.input_tokens,
        "gen_ai.usage.output_tokens": used.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": used.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": used.cache_creation_tokens,
    }


_CLAUDE_CACHE = ("cache_read", "cache_creation")
# By the attribute that gives each away.
_DIALECTS: dict[str, Callable[[RawSpan], Fields]] = {
    "ai.operationId": _vercel,
    "langfuse.observation.type": _langfuse,
    "mlflow.spanType": _mlflow,
}
