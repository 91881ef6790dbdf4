"""Langfuse observations, with or without their traces."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import Claim, Kind, Rank, Span
from monitor.readers import conventions, messages, naming
from monitor.readers.coerce import (
    Fields,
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
from monitor.readers.context import Context, Documents, emitter
from monitor.readers.definitions import definitions
from monitor.readers.messages import Prompt
from monitor.readers.naming import claim
from monitor.readers.nesting import rows
from monitor.readers.outcomes import Ending
from monitor.readers.span_kinds import MERGED_TOOLS
from monitor.readers.span_names import tool_name
from monitor.readers.usage import langfuse_usage

_LISTS = ("data", "traces", "trace", "observations")
_TYPES = {
    *("span", "event", "generation", "agent", "tool"),
    *("chain", "retriever", "evaluator", "embedding", "guardrail"),
}
_SCORED = ("trace_id", "session_id", "dataset_run_id")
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
    return row.keys() >= {"data_type", "source"} and not row.keys().isdisjoint(_SCORED)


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
    metadata = fields(row.get("metadata"))
    start = context.time(row.get("timestamp"), UTC) if is_whole else None
    prompt = messages.prompt_in(row.get("input") if is_whole else None, with_system=False)
    return Span(
        trace_id,
        _TRACE,
        kind="step" if is_whole else "plain",
        agent=context.agent(original, claim(row.get("name"), Rank.GUESS)),
        version=context.version(original, *_versions(row, metadata)),
        session_id=name(row.get("session_id")),
        task=prompt.task,
        output=messages.answer_in(row.get("output")),
        environment=_environment(row),
        emitter=0,
        **context.placed(original, start),
    )


def _observation(
    trace_id: str, span_id: str, original: Fields, row: Fields, context: Context
) -> Span:
    attributes, metadata = _attributes(row.get("metadata")), fields(row.get("metadata"))
    kind = _kind(word(row["type"]), attributes, row.get("name"))
    parent_id = identifier(row.get("parent_observation_id"))
    is_root = parent_id is None or flag(row.get("is_root_observation"))
    is_failed = word(row.get("level")) == "error"
    ending = Ending("error", None, text(row.get("status_message"))) if is_failed else Ending()
    prompt, said = Prompt(), ending.span_fields()
    if kind in ("tool", "mcp"):
        said = _tool(row, attributes, ending, context)
    elif is_root or kind in ("agent", "model"):
        prompt = messages.prompt_in(row.get("input"), with_system=context.wants_system_prompt)
        said["usage"] = langfuse_usage(fields(row.get("usage_details")) or row.get("usage"))
        if kind == "model":
            said |= _generation(row, prompt, attributes, context)
        else:
            said |= {"task": prompt.task, "output": messages.answer_in(row.get("output"))}
    named = attributes.get("gen_ai.agent.name") or row.get("name")
    everything = attributes | original
    return Span(
        trace_id,
        span_id,
        None if is_root else parent_id,
        kind,
        end=context.time(row.get("end_time"), UTC),
        agent=context.agent(
            everything,
            claim(named, Rank.LOGGED) if word(row["type"]) == "agent" else None,
            naming.agent_in(metadata),
            claim(row.get("trace_name"), Rank.GUESS),
            claim(row.get("name"), Rank.HINT) if is_root or kind == "step" else None,
        ),
        version=context.version(everything, *_versions(row, metadata), system=prompt.system),
        session_id=name(row.get("session_id")),
        environment=_environment(row),
        emitter=emitter(row.get("name")),
        **context.placed(everything, context.time(row.get("start_time"), UTC)),
        **said,
    )


def _versions(row: Fields, metadata: Fields) -> tuple[Claim | None, ...]:
    return (
        claim(row.get("prompt_version") or None, Rank.EXACT),
        claim(row.get("version"), Rank.LOGGED),
        claim(row.get("release"), Rank.HINT),
        naming.version_in(metadata),
    )


def _environment(row: Fields) -> str | None:
    """Langfuse writes `default` where none was set."""
    return None if row.get("environment") == "default" else name(row.get("environment"))


def _attributes(metadata: Any) -> Fields:
    metadata = parsed(metadata)
    if type(metadata) is not dict:
        return {}
    nested = parsed(metadata.get("attributes"))
    flat = under("attributes.", metadata)
    return flat | nested if type(nested) is dict else flat


def _kind(declared: str, attributes: Fields, title: Any) -> Kind:
    marked = conventions.kind_of(attributes)
    if marked == "mcp":
        return marked
    if title in (MERGED_TOOLS, "execute_tool (merged)"):
        return "step"
    for kind in ("tool", "agent"):
        if kind in (declared, marked):
            return kind
    return "model" if declared == "generation" else "step"


def _tool(row: Fields, attributes: Fields, ending: Ending, context: Context) -> dict[str, Any]:
    args = parsed(row.get("input"))
    if type(args) is list and len(args) == 1 and fields(args[0]).get("role") == "tool":
        args = fields(args[0]).get("content")  # Strands logs them as a message
    tool = tool_name(attributes, row.get("name"))
    call_id = first(attributes, "gen_ai.tool.call.id", "tool.id")
    return context.tool_span(tool, call_id, args, row.get("output"), ending)


def _generation(
    row: Fields, prompt: Prompt, attributes: Fields, context: Context
) -> dict[str, Any]:
    reply = messages.reply_in(row.get("output"))
    if not reply.calls and items(row.get("tool_calls")):
        reply = messages.reply_in({"tool_calls": row["tool_calls"]})
    offered = _offered(row) or attributes.get("gen_ai.tool.definitions")
    return context.model_span(prompt, reply, offered) | {
        "model": name(first(row, "model", "provided_model_name")),
        "response_id": identifier(attributes.get("gen_ai.response.id")),
        "is_helper": naming.is_helper(first(row, "prompt_name", "name")),
    }


def _offered(row: Fields) -> Any:
    given = parsed(row.get("input"))
    by_name = parsed(row.get("tool_definitions"))
    if type(by_name) is dict:
        by_name = [{"name": tool} | fields(body) for tool, body in by_name.items()]
    # The LangChain integration appends each definition to the input, as a message.
    appended = [m.get("content") for m in map(fields, items(given)) if m.get("role") == "tool"]
    appended = [each for each in appended if "function" in fields(each)]
    return next(filter(definitions, (fields(given).get("tools"), by_name, appended)), None)
