"""Langfuse observations, with or without their traces."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Outcome, Rejected, TokenUsage, ToolCall, ToolDefinition
from monitor.model.spans import Kind, Rank, Span
from monitor.readers import conventions, messages
from monitor.readers.coerce import (
    Fields,
    arguments,
    count,
    fields,
    first,
    flag,
    identifier,
    items,
    name,
    parsed,
    text,
    under,
    word,
)
from monitor.readers.context import Context, Documents, claim
from monitor.readers.definitions import definitions
from monitor.readers.nesting import rows
from monitor.readers.usage import tokens

_LISTS = ("data", "traces", "trace", "observations")
_TYPES = {
    *("span", "event", "generation", "agent", "tool"),
    *("chain", "retriever", "evaluator", "embedding", "guardrail"),
}
_CACHE_READ = (
    *("input_cached_tokens", "input_cache_read", "cache_read_input_tokens"),
    "input_cache_read_tokens",
)
_CACHE_WRITTEN = ("input_cache_creation", "cache_creation_input_tokens", "cache_write_input_tokens")
_TRACE = "(trace)"  # the span id under which a trace's own fields are kept


def recognises(row: Fields) -> bool:
    return any(
        _is_observation(each) or _is_trace(each) or _is_score(each)
        for _, each, _ in rows(row, _LISTS)
    )


def _is_observation(row: Fields) -> bool:
    known = word(row.get("type")) in _TYPES and "span_id" not in row
    return known and "trace_id" in row and "start_time" in row


def _is_trace(row: Fields) -> bool:
    signs = ("observations", "bookmarked", "html_path")
    return "id" in row and "timestamp" in row and not row.keys().isdisjoint(signs)


def _is_score(row: Fields) -> bool:
    return row.keys() >= {"trace_id", "data_type", "source"}


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    def span(original: Fields, row: Fields, around: Fields) -> Span | None:
        trace_id, span_id = identifier(row.get("trace_id")), identifier(row.get("id"))
        if _is_score(row):
            context.note("skipped a Langfuse score")
        elif trace_id and span_id and "type" in row:
            return _observation(trace_id, span_id, original, row, context)
        elif span_id and (_is_trace(row) or around.get("trace") is original):
            return _trace(span_id, original, row, around, context)
        elif row.keys().isdisjoint(_LISTS):
            raise InputError("not a Langfuse observation: it needs id, traceId and type")
        return None

    return context.each_row(found, _LISTS, span)


def _trace(trace_id: str, original: Fields, row: Fields, around: Fields, context: Context) -> Span:
    observations = first(row | around, "observations")
    if observations is None or any(type(each) is str for each in items(observations)):
        context.note("a Langfuse trace came without its observations; export those too")
    is_whole = observations == []
    return Span(
        trace_id,
        _TRACE,
        kind="step" if is_whole else "plain",
        start=context.time(row.get("timestamp"), UTC) if is_whole else None,
        chosen_time=context.chosen_time(original),
        default_time=context.default_time,
        agent=context.agent(original, claim(row.get("name"), Rank.GUESS)),
        version=context.version(
            original,
            claim(row.get("version"), Rank.LOGGED),
            claim(row.get("release"), Rank.HINT),
        ),
        session_id=name(row.get("session_id")),
        task=messages.prompt_in(row.get("input"))[1] if is_whole else None,
    )


def _observation(
    trace_id: str, span_id: str, original: Fields, row: Fields, context: Context
) -> Span:
    attributes = _attributes(row.get("metadata"))
    kind = _kind(word(row["type"]), attributes)
    parent_id = identifier(row.get("parent_observation_id"))
    is_root = parent_id is None or flag(row.get("is_root_observation"))
    outcome: Outcome = "error" if word(row.get("level")) == "error" else "unknown"
    error = text(row.get("status_message")) if outcome == "error" else None
    system = None
    said: dict[str, Any] = {"outcome": outcome, "error_message": error}
    if kind == "tool":
        said = _tool(row, attributes, outcome, error, context)
    elif is_root or kind in ("agent", "model"):
        system, said["task"] = messages.prompt_in(row.get("input"))
        said["usage"] = _usage(row)
        said |= _generation(row, attributes) if kind == "model" else {}
    named = attributes.get("gen_ai.agent.name") or row.get("name")
    start = context.time(row.get("start_time"), UTC)
    everything = attributes | original
    return Span(
        trace_id,
        span_id,
        None if is_root else parent_id,
        kind,
        start,
        context.time(row.get("end_time"), UTC),
        next(context.positions),
        context.chosen_time(everything),
        context.default_time if start is None else None,
        context.agent(
            everything,
            claim(named, Rank.LOGGED) if word(row["type"]) == "agent" else None,
            claim(row.get("trace_name"), Rank.GUESS),
            claim(row.get("name"), Rank.HINT) if is_root or kind == "step" else None,
        ),
        context.version(
            everything,
            claim(row.get("prompt_version") or None, Rank.EXACT),
            claim(row.get("version"), Rank.LOGGED),
            claim(row.get("release"), Rank.HINT),
            system=system,
        ),
        name(row.get("session_id")),
        **said,
    )


def _attributes(metadata: Any) -> Fields:
    metadata = parsed(metadata)
    if type(metadata) is not dict:
        return {}
    nested = parsed(metadata.get("attributes"))
    flat = under("attributes.", metadata)
    return flat | nested if type(nested) is dict else flat


def _kind(declared: str, attributes: Fields) -> Kind:
    marked = conventions.kind_of(attributes)
    for kind in ("tool", "agent"):
        if kind in (declared, marked):
            return kind
    return "model" if declared == "generation" else "step"


def _tool(
    row: Fields, attributes: Fields, outcome: Outcome, error: str | None, context: Context
) -> dict[str, Any]:
    args = arguments(row.get("input"))
    if type(args) is list and len(args) == 1 and fields(args[0]).get("role") == "tool":
        args = arguments(args[0].get("content"))  # Strands logs them as a message
    result = messages.tool_output(row.get("output"))
    tool = conventions.tool_name(attributes, row.get("name"))
    return {
        "calls": (context.call(tool, args, result.text, outcome, None, error),),
        "call_ids": (identifier(first(attributes, "gen_ai.tool.call.id", "tool.id")) or result.id,),
    }


def _generation(row: Fields, attributes: Fields) -> dict[str, Any]:
    calls = messages.requested_calls(row.get("output")) or messages.requested_calls(
        {"tool_calls": row.get("tool_calls")}
    )
    return {
        "model": name(first(row, "model", "provided_model_name")),
        "response_id": identifier(attributes.get("gen_ai.response.id")),
        "calls": tuple(ToolCall(call.tool, args=call.args) for call in calls),
        "call_ids": tuple(call.id for call in calls),
        "tools": _definitions(row) or definitions(attributes.get("gen_ai.tool.definitions")),
    }


def _definitions(row: Fields) -> tuple[ToolDefinition, ...]:
    given = parsed(row.get("input"))
    # The LangChain integration appends each definition to the input, as a message.
    appended = [m.get("content") for m in map(fields, items(given)) if m.get("role") == "tool"]
    by_name = parsed(row.get("tool_definitions"))
    if type(by_name) is dict:
        by_name = [{"name": tool} | fields(body) for tool, body in by_name.items()]
    return (
        definitions(fields(given).get("tools"))
        or definitions(by_name)
        or definitions([each for each in appended if "function" in fields(each)])
    )


def _usage(row: Fields) -> TokenUsage | None:
    details = fields(row.get("usage_details")) or fields(row.get("usage"))
    sent = count(first(details, "input", "input_tokens", "prompt_tokens"))
    received = count(first(details, "output", "output_tokens", "completion_tokens"))
    read, written = count(first(details, *_CACHE_READ)), count(first(details, *_CACHE_WRITTEN))
    if not (sent or received or read):  # Langfuse writes zeros for what it was not told
        return None
    return tokens((sent or 0) + (read or 0) + (written or 0), received, read, written)
