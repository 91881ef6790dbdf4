"""What OpenTelemetry attributes mean: GenAI, OpenInference and OpenLLMetry, in any mix."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Outcome, TokenUsage, ToolCall, ToolDefinition
from monitor.model.spans import UNNAMED, Claim, Kind, Rank, Span
from monitor.readers import dialects, messages
from monitor.readers.coerce import (
    Fields,
    arguments,
    data,
    first,
    identifier,
    items,
    name,
    text,
    word,
)
from monitor.readers.context import Context, claim
from monitor.readers.definitions import definitions
from monitor.readers.messages import Call
from monitor.readers.raw_spans import RawSpan
from monitor.readers.usage import tokens

_OPERATIONS: dict[str, Kind] = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm"), "model"),
    "execute_tool": "tool",
}
_KINDS: dict[str, Kind] = {"agent": "agent", "workflow": "agent", "llm": "model", "tool": "tool"}
_LISTS = (
    "llm.input_messages.",
    "llm.output_messages.",
    "llm.tools.",
    "llm.request.functions.",
    "gen_ai.prompt.",
    "gen_ai.completion.",
)
_INDEXED = re.compile(r"(.*?)\.(\d{1,9})\.(.+)", re.ASCII)


def kind_of(attributes: Fields, span_name: Any = None) -> Kind:
    get = attributes.get
    operation, declared = get("gen_ai.operation.name"), get("openinference.span.kind")
    traceloop, request = get("traceloop.span.kind"), get("llm.request.type")
    if operation or declared or traceloop or request:
        kinds = (
            _OPERATIONS.get(word(operation)),
            _KINDS.get(word(declared)),
            _KINDS.get(word(traceloop)),
            "model" if request and word(request) not in ("embedding", "rerank") else None,
        )
        for kind in ("tool", "agent", "model"):
            if kind in kinds:
                return kind
    if operation or declared:
        return "plain"
    if get("gen_ai.tool.name"):
        return "tool"
    # Before `gen_ai.operation.name`, a model and its output tokens were the only signs.
    answered = "gen_ai.request.model" in attributes and first(attributes, *_OUTPUT_TOKENS)
    return "model" if answered or span_name == "call_llm" else "plain"


def tool_name(attributes: Fields, span_name: Any) -> str:
    if found := name(first(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")):
        return found
    label = (name(span_name) or "").removeprefix("execute_tool ").removeprefix("running tool: ")
    return label.removesuffix(".tool") or UNNAMED


def to_spans(raw: Iterable[RawSpan], context: Context, causes: list[str]) -> Iterator[Span]:
    """Convert each span. One that is refused adds to `causes` and does not stop the others."""
    for span in raw:
        try:
            yield to_span(span, context)
        except InputError as error:
            causes.append(str(error))


def to_span(raw: RawSpan, context: Context) -> Span:
    if raw.trace_id is None or raw.span_id is None:
        raise InputError("a span has no trace id or no span id")
    if dialects.OPERATION in raw.attributes:
        raw.attributes = dialects.translated(raw.attributes)
    attributes = raw.attributes
    kind = kind_of(attributes, raw.name)
    outcome, error_class, error = _outcome(raw)
    system = None
    said: dict[str, Any] = {}
    if kind == "tool":
        said = _tool(raw, context, outcome, error_class, error)
    elif kind != "plain" or raw.parent_id is None:
        lists = _lists(attributes) if kind == "model" else {}
        system, task = _prompt(raw, lists, kind, context)
        said = _model(raw, lists) if kind == "model" else {}
        if kind != "plain":
            said["model"] = name(
                first(attributes, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
            )
            said["usage"] = _usage(attributes)
            said["tools"] = _definitions(attributes, lists)
        said.update(task=task, outcome=outcome, error_class=error_class, error_message=error)
    row = _searchable(raw) if context.options.names_attributes else None
    return Span(
        raw.trace_id,
        raw.span_id,
        raw.parent_id,
        kind,
        raw.start,
        raw.end,
        next(context.positions),
        context.chosen_time(row),
        context.default_time if raw.start is None else None,
        context.agent(row, _agent(raw, kind)),
        context.version(row, _version(attributes), system=system),
        name(attributes.get("gen_ai.conversation.id") or attributes.get("session.id")),
        **said,
    )


def _searchable(raw: RawSpan) -> Fields:
    places = {"attributes": raw.attributes, "resource": raw.resource, "name": raw.name}
    return places | (raw.row or {}) | raw.resource | raw.attributes


def _outcome(raw: RawSpan) -> tuple[Outcome, str | None, str | None]:
    error_class = raw.attributes.get("error.type")
    stated = raw.attributes.get("gen_ai.tool.status")
    if not (error_class or stated or raw.events or raw.status == "error"):
        return raw.status, None, None
    thrown = next((found for event, found in raw.events if event == "exception"), None)
    if error_class or thrown is not None or "error" in (raw.status, word(stated)):
        thrown = thrown or {}
        message = text(raw.message or thrown.get("exception.message"))
        return "error", name(error_class or thrown.get("exception.type")), message
    return "success" if word(stated) == "success" else raw.status, None, None


def _agent(raw: RawSpan, kind: Kind) -> Claim | None:
    get = raw.attributes.get
    if found := claim(get("gen_ai.agent.name") or get("agent.name"), Rank.LOGGED):
        return found
    if kind == "agent":
        if word(get("traceloop.span.kind")) == "agent" and get("traceloop.entity.name"):
            return claim(get("traceloop.entity.name"), Rank.LOGGED)
        label = get("traceloop.entity.name") or get("traceloop.workflow.name") or raw.name
        label = (name(label) or "").removeprefix("invoke_agent").removeprefix("invoke_workflow")
        if found := claim(label, Rank.GUESS):
            return found
    service = raw.resource.get("service.name")
    if service and not word(service).startswith("unknown_service"):
        return claim(service, Rank.HINT)
    # The names of other roots hold a model, a tool or a URL, and so vary from run to run.
    is_chain = raw.parent_id is None and word(get("openinference.span.kind")) == "chain"
    return claim(raw.name, Rank.HINT) if is_chain else None


def _version(attributes: Fields) -> Claim | None:
    get = attributes.get
    exact = (
        get("gen_ai.prompt.version")
        or get("llm.prompt_template.version")
        or get("traceloop.prompt.version")
    )
    return claim(exact, Rank.EXACT) if exact else claim(get("gen_ai.agent.version"), Rank.LOGGED)


_INPUT_TOKENS = (
    "gen_ai.usage.input_tokens",
    "llm.token_count.prompt",
    "gen_ai.usage.prompt_tokens",
)
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "llm.token_count.completion",
    "gen_ai.usage.completion_tokens",
)
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
)
_CACHE_WRITTEN = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "llm.token_count.prompt_details.cache_write",
)
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "traceloop.entity.input",
    "gcp.vertex.agent.tool_call_args",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "output.value",
    "traceloop.entity.output",
    "gcp.vertex.agent.tool_response",
)


def _usage(attributes: Fields) -> TokenUsage | None:
    return tokens(
        first(attributes, *_INPUT_TOKENS),
        first(attributes, *_OUTPUT_TOKENS),
        first(attributes, *_CACHE_READ),
        first(attributes, *_CACHE_WRITTEN),
    )


def _event(raw: RawSpan, event: str, key: str) -> Any:
    return next((found.get(key) for title, found in raw.events if title == event), None)


def _tool(
    raw: RawSpan, context: Context, outcome: Outcome, error_class: str | None, error: str | None
) -> dict[str, Any]:
    attributes = raw.attributes
    tool = tool_name(attributes, raw.name)
    args, output = first(attributes, *_ARGUMENTS), first(attributes, *_RESULT)
    if raw.events:
        args = _event(raw, "gen_ai.tool.message", "content") if args is None else args
        output = _event(raw, "gen_ai.choice", "message") if output is None else output
    result = None if output is None else messages.tool_output(output).text
    schema = attributes.get("gen_ai.tool.json_schema")
    return {
        "calls": (context.call(tool, arguments(args), result, outcome, error_class, error),),
        "call_ids": (identifier(first(attributes, "gen_ai.tool.call.id", "tool.id")),),
        "tools": definitions({"name": tool, "parameters": schema}) if schema else (),
    }


def _model(raw: RawSpan, lists: dict[str, list[Fields]]) -> dict[str, Any]:
    output = raw.attributes.get("gen_ai.output.messages") or _event(raw, "gen_ai.choice", "message")
    calls = messages.requested_calls(output) if output else []
    if not calls and lists:
        replies = lists.get("llm.output_messages") or lists.get("gen_ai.completion", [])
        calls = [call for reply in replies for call in _indexed_calls(reply)]
    return {
        "response_id": identifier(raw.attributes.get("gen_ai.response.id")),
        "calls": tuple([ToolCall(call.tool, args=call.args) for call in calls]),
        "call_ids": tuple([call.id for call in calls]),
    }


def _indexed_calls(reply: Fields) -> list[Call]:
    lists = _grouped(reply)
    return [
        Call(
            identifier(first(row, "tool_call.id", "id")),
            tool,
            data(first(row, "tool_call.function.arguments", "arguments")),
        )
        for row in lists.get("message.tool_calls") or lists.get("tool_calls", [])
        if (tool := name(first(row, "tool_call.function.name", "name")))
    ]


def _prompt(
    raw: RawSpan, lists: dict[str, list[Fields]], kind: Kind, context: Context
) -> tuple[str | None, str | None]:
    attributes = raw.attributes
    system = task = None
    if history := attributes.get("gen_ai.input.messages"):
        system, task = messages.system_and_task(messages.messages(history))
    elif rows := lists.get("llm.input_messages") or lists.get("gen_ai.prompt"):
        found = (messages.message(_indexed_message(row)) for row in rows)
        system, task = messages.system_and_task(filter(None, found))
    elif said := _event(raw, "gen_ai.user.message", "content"):
        task = messages.system_and_task(messages.messages({"role": "user", "content": said}))[1]
    elif given := first(attributes, "input.value", "traceloop.entity.input"):
        system, task = messages.prompt_in(given)
    if context.wants_system_prompt and kind != "plain":
        stated = first(attributes, "gen_ai.system_instructions", "system_prompt")
        stated = stated or _event(raw, "gen_ai.system.message", "content")
        system = messages.content(items(stated) or stated) or system
    return system, task


def _indexed_message(row: Fields) -> Fields:
    body = first(row, "message.content", "content", "message.contents.0.message_content.text")
    return {"role": first(row, "message.role", "role") or "user", "content": body}


def _definitions(attributes: Fields, lists: dict[str, list[Fields]]) -> tuple[ToolDefinition, ...]:
    if listed := attributes.get("gen_ai.tool.definitions"):
        return definitions(listed)
    if rows := lists.get("llm.tools"):
        return tuple(d for row in rows for d in definitions(row.get("tool.json_schema")))
    return definitions(lists.get("llm.request.functions"))


def _lists(attributes: Fields) -> dict[str, list[Fields]]:
    indexed = {key: value for key, value in attributes.items() if key.startswith(_LISTS)}
    return _grouped(indexed) if indexed else {}


def _grouped(attributes: Fields) -> dict[str, list[Fields]]:
    """`a.0.b` and `a.1.b` as the list `a`, in the order of the numbers."""
    lists: dict[str, dict[int, Fields]] = defaultdict(lambda: defaultdict(dict))
    for key, value in attributes.items():
        if parts := _split(key):
            lists[parts[0]][parts[1]][parts[2]] = value
    return {key: [rows[index] for index in sorted(rows)] for key, rows in lists.items()}


@lru_cache(maxsize=8192)
def _split(key: str) -> tuple[str, int, str] | None:
    found = _INDEXED.fullmatch(key)
    return (found[1], int(found[2]), found[3]) if found else None
