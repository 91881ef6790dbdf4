"""What OpenTelemetry attributes mean: GenAI, OpenInference and OpenLLMetry, in any mix."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from monitor.errors import InputError
from monitor.model.records import TokenUsage, ToolCall
from monitor.model.spans import NOT_LOGGED, Kind, Span
from monitor.readers import dialects, messages, naming, outcomes
from monitor.readers.coerce import (
    Fields,
    data,
    fields,
    first,
    flag,
    identifier,
    items,
    name,
    text,
    word,
)
from monitor.readers.context import Context
from monitor.readers.definitions import definitions
from monitor.readers.messages import Call, Message, Prompt
from monitor.readers.outcomes import Ending
from monitor.readers.raw_spans import RawSpan
from monitor.readers.span_names import names_in
from monitor.readers.usage import tokens

MERGED_TOOLS = "(merged tools)"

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
_RESPONSE_ID = re.compile(r'(?:^\{\s*"id": ?"|"id": ?"(?=chatcmpl-|resp_))([^"]+)')
_ENDS_IN_A_CALL = re.compile("tool[_-](?:call|use)|function_call", re.IGNORECASE)
_SIGNS_OF_FAILURE = frozenset(
    (
        "error.type",
        "gen_ai.tool.status",
        "process.exit.code",
        "process.exit_code",
        "mcp.tool.result.is_error",
    )
)
_UNEVENTFUL = {"success": Ending("success"), "unknown": Ending()}
_USER_EVENT = "gen_ai.user.message"


def kind_of(attributes: Fields, span_name: Any = None) -> Kind:
    get = attributes.get
    method = get("mcp.method.name")
    if method is not None and not (method == "tools/call" and get("gen_ai.tool.name")):
        return "mcp" if method == "tools/call" else "plain"
    if _is_bookkeeping(attributes):
        return "plain"
    operation, declared = get("gen_ai.operation.name"), get("openinference.span.kind")
    traceloop, request = get("traceloop.span.kind"), get("llm.request.type")
    if not (declared or traceloop or request) and type(operation) is str and operation:
        return _OPERATIONS.get(operation.lower(), "plain")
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


def _is_bookkeeping(attributes: Fields) -> bool:
    """ADK sums up parallel calls in one more span, and Logfire announces each span in another."""
    tool = attributes.get("gen_ai.tool.name") or attributes.get("tool.name")
    return tool == MERGED_TOOLS or attributes.get("logfire.span_type") == "pending_span"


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
    dialects.translate(raw)
    attributes = raw.attributes
    kind = kind_of(attributes, raw.name)
    row = _searchable(raw) if context.options.names_attributes else None
    names, said = names_in(raw, kind), context.placed(row, raw.start)
    metadata: Fields = {}
    system = version = None
    if kind in ("tool", "mcp"):
        said |= _tool(raw, names.tool, context)
    elif kind != "plain" or raw.parent_id is None:
        system = _add_content(said, raw, kind, context)
        if kind != "plain":
            said["model"], said["usage"] = names.model, _usage(attributes)
            said["is_helper"] = names.is_helper and kind == "model"
        version, said["environment"] = names.service_version, names.environment
        if "metadata" in attributes:
            metadata = fields(attributes["metadata"])
            version = naming.version_in(metadata) or version
            said["environment"] = names.environment or naming.environment_in(metadata)
    elif raw.status == "error" or "error.type" in attributes or _is_flagged(attributes):
        said |= _ending(raw).span_fields()
    session = attributes.get("gen_ai.conversation.id") or attributes.get("session.id")
    in_metadata = None
    if metadata:
        session = session or first(metadata, "session_id", "thread_id")
        in_metadata = naming.agent_in(metadata)
    return Span(
        raw.trace_id,
        raw.span_id,
        raw.parent_id,
        kind,
        end=raw.end,
        agent=context.agent(row, names.agent, in_metadata, names.service),
        version=context.version(row, names.version, version, system=system),
        session_id=name(session) if session else None,
        emitter=names.emitter,
        **said,
    )


def _add_content(said: dict[str, Any], raw: RawSpan, kind: Kind, context: Context) -> str | None:
    """Add what a model, an agent or a root was given and gave back. Return its system prompt."""
    attributes = raw.attributes
    lists = _lists(attributes) if kind == "model" else {}
    prompt = _prompt(raw, lists, kind, context)
    said |= _ending(raw).span_fields()
    if kind == "model":
        said |= _model(raw, prompt, lists, context)
    else:
        said["task"], said["output"] = prompt.task, _answer(attributes)
        said["tools"] = definitions(attributes.get("gen_ai.tool.definitions"))
    return prompt.system


def _searchable(raw: RawSpan) -> Fields:
    places = {"attributes": raw.attributes, "resource": raw.resource, "name": raw.name}
    return places | (raw.row or {}) | raw.resource | raw.attributes


def _is_flagged(attributes: Fields) -> bool:
    """Whether an MCP result or a process failed, by the attributes that their conventions have."""
    code = attributes.get("process.exit.code") or attributes.get("process.exit_code")
    is_error = attributes.get("mcp.tool.result.is_error")
    return bool((code and outcomes.of_exit_code(code) == "error") or (is_error and flag(is_error)))


def _ending(raw: RawSpan) -> Ending:
    if raw.status != "error" and not raw.events and _SIGNS_OF_FAILURE.isdisjoint(raw.attributes):
        return _UNEVENTFUL[raw.status]
    error_class = raw.attributes.get("error.type")
    stated = word(raw.attributes.get("gen_ai.tool.status"))
    thrown = next((found for event, found in raw.events if event == "exception"), None)
    is_failed = error_class or "error" in (raw.status, stated) or _is_flagged(raw.attributes)
    if not is_failed and thrown is None:
        return Ending("success" if stated == "success" else raw.status)
    thrown = thrown or {}
    message = text(raw.message or thrown.get("exception.message"))
    return Ending("error", name(error_class or thrown.get("exception.type")), message)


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
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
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
    sent, received = first(attributes, *_INPUT_TOKENS), first(attributes, *_OUTPUT_TOKENS)
    if sent is None and received is None:
        return None
    read, written = first(attributes, *_CACHE_READ), first(attributes, *_CACHE_WRITTEN)
    return tokens(sent, received, read, written)


def _event(raw: RawSpan, event: str, key: str) -> Any:
    for title, found in raw.events:
        if title == event:
            return found.get(key)
    return None


def _tool(raw: RawSpan, tool: str, context: Context) -> dict[str, Any]:
    attributes = raw.attributes
    args, output = first(attributes, *_ARGUMENTS), first(attributes, *_RESULT)
    if raw.events:
        args = _event(raw, "gen_ai.tool.message", "content") if args is None else args
        output = _event(raw, "gen_ai.choice", "message") if output is None else output
    call_id = first(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    said = context.tool_span(tool, call_id, args, output, _ending(raw))
    if schema := attributes.get("gen_ai.tool.json_schema"):
        said["tools"] = definitions({"name": tool, "parameters": schema})
    return said


def _model(
    raw: RawSpan, prompt: Prompt, lists: dict[str, list[Fields]], context: Context
) -> dict[str, Any]:
    attributes = raw.attributes
    reply, whole = _reply(raw, lists), attributes.get("output.value")
    said = context.model_span(prompt, reply, _offered(attributes, lists))
    why = first(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason")
    if why and not (reply.calls or reply.text) and _ENDS_IN_A_CALL.search(str(why)):
        said["calls"] += (ToolCall(NOT_LOGGED),)
        said["call_ids"] += (None,)
    response_id = attributes.get("gen_ai.response.id")
    if response_id is None and type(whole) is str and (found := _RESPONSE_ID.search(whole)):
        response_id = found[1]
    said["response_id"] = identifier(response_id) if response_id is not None else None
    return said


def _reply(raw: RawSpan, lists: dict[str, list[Fields]]) -> Message:
    output = raw.attributes.get("gen_ai.output.messages") or _event(raw, "gen_ai.choice", "message")
    reply = messages.reply_in(output) if output else None
    rows = lists.get("llm.output_messages") or lists.get("gen_ai.completion")
    if rows and not (reply and reply.calls):
        calls = tuple([call for row in rows for call in _indexed_calls(row)])
        return Message("model", text(_indexed_message(rows[-1])["content"]), calls)
    return reply or messages.reply_in(raw.attributes.get("output.value"))


def _answer(attributes: Fields) -> str | None:
    if (answer := text(attributes.get("final_result"))) is not None:  # pydantic-ai's
        return None if answer.startswith('{"calls":') else answer  # it waits for an approval
    output = first(attributes, "gen_ai.output.messages", "output.value", "traceloop.entity.output")
    return messages.answer_in(output) if output else None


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


def _prompt(raw: RawSpan, lists: dict[str, list[Fields]], kind: Kind, context: Context) -> Prompt:
    attributes, with_system = raw.attributes, context.wants_system_prompt
    given = first(attributes, "input.value", "traceloop.entity.input")
    history = attributes.get("gen_ai.input.messages")
    if not history and (rows := lists.get("llm.input_messages") or lists.get("gen_ai.prompt")):
        history = [_indexed_message(row) for row in rows]
    elif not history and raw.events:
        asked = [found.get("content") for title, found in raw.events if title == _USER_EVENT]
        history = [{"role": "user", "content": each} for each in asked]
    if history:
        prompt = messages.history_in(history, with_system=with_system)
        if prompt.results and type(given) is str and '"error"' in given:
            # The indexed messages leave out a result's status.
            results = messages.prompt_in(given, with_system=False).results
            prompt = replace(prompt, results=results or prompt.results)
    else:
        prompt = messages.prompt_in(given, with_system=with_system) if given else Prompt()
    if with_system and kind != "plain":
        stated = first(attributes, "gen_ai.system_instructions", "system_prompt")
        stated = stated or _event(raw, "gen_ai.system.message", "content")
        return replace(prompt, system=messages.content(items(stated) or stated) or prompt.system)
    return prompt


def _indexed_message(row: Fields) -> Fields:
    return {
        "role": first(row, "message.role", "role") or "user",
        "content": first(
            row, "message.content", "content", "message.contents.0.message_content.text"
        ),
        "tool_call_id": first(row, "message.tool_call_id", "tool_call_id"),
    }


def _offered(attributes: Fields, lists: dict[str, list[Fields]]) -> Any:
    if listed := attributes.get("gen_ai.tool.definitions"):
        return listed
    if rows := lists.get("llm.tools"):  # as one text, which every turn repeats
        return f"[{','.join(text(row.get('tool.json_schema')) or '{}' for row in rows)}]"
    return lists.get("llm.request.functions")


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
