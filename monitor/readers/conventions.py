"""What OpenTelemetry attributes mean: GenAI, OpenInference and OpenLLMetry, in any mix."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from monitor.errors import InputError
from monitor.model.records import TokenUsage
from monitor.model.spans import Kind, Span
from monitor.readers import dialects, naming, outcomes, span_content
from monitor.readers.coerce import Fields, fields, first, flag, name, text, word
from monitor.readers.context import Context
from monitor.readers.outcomes import Ending
from monitor.readers.raw_spans import RawSpan
from monitor.readers.span_kinds import declared_kind
from monitor.readers.span_names import Names, Resource, names_in, resource_in
from monitor.readers.usage import tokens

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
_TOKENS = frozenset(_INPUT_TOKENS + _OUTPUT_TOKENS)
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


def kind_of(attributes: Fields) -> Kind:
    return declared_kind(attributes) or ("model" if _is_model_call(attributes, None) else "plain")


def _is_model_call(attributes: Fields, span_name: Any) -> bool:
    """Before `gen_ai.operation.name`, a model and its output tokens were the only signs."""
    answered = "gen_ai.request.model" in attributes and first(attributes, *_OUTPUT_TOKENS)
    return bool(answered) or span_name == "call_llm"


def to_spans(raw: Iterable[RawSpan], context: Context, causes: list[str]) -> Iterator[Span]:
    """Convert each span. One that is refused adds to `causes` and does not stop the others."""
    attributes = None
    for span in raw:
        if span.resource is not attributes:
            resource = resource_in(attributes := span.resource, context)
        try:
            yield _to_span(span, resource, context)
        except InputError as error:
            causes.append(str(error))


def to_span(raw: RawSpan, context: Context) -> Span:
    return _to_span(raw, resource_in(raw.resource, context), context)


def _to_span(raw: RawSpan, resource: Resource, context: Context) -> Span:
    if raw.trace_id is None or raw.span_id is None:
        raise InputError("a span has no trace id or no span id")
    dialects.translate(raw)
    attributes, names = raw.attributes, names_in(raw, resource, "plain")
    if not names.is_declared and _is_model_call(attributes, raw.name):
        names = names_in(raw, resource, "model")
    said: Fields = {
        "trace_id": raw.trace_id,
        "span_id": raw.span_id,
        "parent_id": raw.parent_id,
        "start": raw.start,
        "end": raw.end,
        "position": next(context.positions),
    }
    kind, system, metadata = names.span.kind, None, None
    if kind in ("tool", "mcp"):
        said |= span_content.of_tool(raw, names.tool, _ending(raw), context)
    elif kind != "plain" or raw.parent_id is None:
        if kind == "model":
            content, system = span_content.of_model(raw, context)
        else:
            content, system = span_content.of_run(raw, context, is_agent=kind == "agent")
        said |= content
        said |= _ending(raw).span_fields()
        if kind != "plain" and not _TOKENS.isdisjoint(attributes):
            said["usage"] = _usage(attributes)
        metadata = fields(attributes["metadata"]) if "metadata" in attributes else None
    elif raw.status == "error" or "error.type" in attributes or _is_flagged(attributes):
        said |= _ending(raw).span_fields()
    if metadata or system or context.options.names_attributes or raw.start is None:
        said |= _further_names(raw, names, metadata or {}, system, context)
    if session := attributes.get("gen_ai.conversation.id") or attributes.get("session.id"):
        said["session_id"] = name(session)
    return replace(names.span, **said)


def _further_names(
    raw: RawSpan, names: Names, metadata: Fields, system: str | None, context: Context
) -> Fields:
    """Weigh a span's names against its metadata, its system prompt and the user's attributes."""
    row = _searchable(raw) if context.options.names_attributes else None
    release = naming.version_in(metadata) or names.service_version
    return context.by_options(row, raw.start) | {
        "agent": context.agent(row, names.agent, naming.agent_in(metadata), names.service),
        "version": context.version(row, names.version, release, system=system),
        "environment": names.span.environment or naming.environment_in(metadata),
        "session_id": name(first(metadata, "session_id", "thread_id") or None),
    }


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


def _usage(attributes: Fields) -> TokenUsage | None:
    sent, received = first(attributes, *_INPUT_TOKENS), first(attributes, *_OUTPUT_TOKENS)
    read, written = first(attributes, *_CACHE_READ), first(attributes, *_CACHE_WRITTEN)
    return tokens(sent, received, read, written)
