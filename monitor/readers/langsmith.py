"""LangSmith runs, which are spans: listed, nested, or as the SDK posts and patches them."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Outcome, Rejected, TokenUsage, ToolCall
from monitor.model.spans import UNNAMED, Kind, Rank, Span
from monitor.readers import messages
from monitor.readers.coerce import (
    Fields,
    arguments,
    fields,
    first,
    identifier,
    items,
    name,
    text,
    word,
)
from monitor.readers.context import Context, Documents, claim
from monitor.readers.definitions import definitions
from monitor.readers.nesting import rows
from monitor.readers.usage import tokens, usage

ROOTS_ONLY = (
    "this LangSmith export has only root runs, so its runs show no tool calls; "
    "export the child runs too"
)
_LISTS = ("runs", "data", "post", "patch", "child_runs")
_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool"}
_OPEN_RUNS = 100_000


def recognises(row: Fields) -> bool:
    return any("run_type" in each or "dotted_order" in each for _, each, _ in rows(row, _LISTS))


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    reader = _Reader(context)
    yield from context.each_row(found, _LISTS, reader.span)
    if reader.shapes == {"root"}:
        context.note(ROOTS_ONLY)


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.shapes: set[str] = set()
        # The trace and kind of recent runs, which their patches and children may leave out.
        self.recent: dict[str | None, tuple[str, Kind | None]] = {}

    def span(self, original: Fields, row: Fields, around: Fields) -> Span | None:
        span_id = identifier(first(row, "id", "run_id"))
        if span_id and not row.keys().isdisjoint(("run_type", "trace_id", "end_time")):
            nested_in = first(around, "id", "run_id") if "run_type" in around else None
            return self._span(
                span_id, identifier(row.get("parent_run_id", nested_in)), original, row
            )
        if row.keys().isdisjoint(_LISTS):
            raise InputError("not a LangSmith run: it needs id and run_type")
        return None

    def _trace_and_kind(
        self, span_id: str, parent_id: str | None, row: Fields
    ) -> tuple[str, Kind | None]:
        trace_id, kind = self.recent.get(span_id) or (None, None)
        trace_id = (
            identifier(row.get("trace_id"))
            or identifier(word(row.get("dotted_order")).partition(".")[0].partition("z")[2])
            or trace_id
            or self.recent.get(parent_id, (parent_id or span_id,))[0]
        )
        if "run_type" in row:
            kind = _KINDS.get(word(row["run_type"]), "step")
            self.shapes.add("root" if parent_id is None and kind == "step" else "other")
        if len(self.recent) >= _OPEN_RUNS:
            self.recent = dict(list(self.recent.items())[_OPEN_RUNS // 2 :])
        self.recent[span_id] = trace_id, kind
        return trace_id, kind

    def _span(self, span_id: str, parent_id: str | None, original: Fields, row: Fields) -> Span:
        context = self.context
        trace_id, kind = self._trace_and_kind(span_id, parent_id, row)
        is_root = parent_id is None and ("run_type" in row or span_id == trace_id)
        extra = fields(row.get("extra"))
        stated = extra.get("metadata") or row.get("metadata")
        metadata = fields(stated)
        system, task = messages.prompt_in(row.get("inputs") if is_root or kind == "model" else None)
        start = context.time(row.get("start_time"), UTC)
        everything = {"metadata": stated} | (stated if type(stated) is dict else {}) | original
        return Span(
            trace_id,
            span_id,
            parent_id,
            kind,
            start,
            context.time(row.get("end_time"), UTC),
            next(context.positions),
            context.chosen_time(everything),
            context.default_time if start is None else None,
            context.agent(everything, claim(row.get("name"), Rank.HINT) if is_root else None),
            context.version(
                everything,
                claim(metadata.get("lc_hub_commit_hash"), Rank.EXACT),
                claim(metadata.get("revision_id"), Rank.HINT),
                system=system,
            ),
            name(first(metadata, "thread_id", "session_id", "conversation_id")),
            name(metadata.get("ls_model_name")) if kind == "model" else None,
            usage=_usage(row) if kind != "tool" else None,
            task=task,
            tools=definitions(fields(extra.get("invocation_params")).get("tools")),
            **_content(kind, row, extra, context),
        )


def _content(kind: Kind | None, row: Fields, extra: Fields, context: Context) -> dict[str, Any]:
    error, status = text(row.get("error") or None), word(row.get("status"))
    outcome: Outcome = "unknown"
    if error or status in ("error", "success"):
        outcome = "error" if error or status == "error" else "success"
    calls: list[tuple[ToolCall, str | None]] = []
    if kind in ("tool", None):
        outputs = row.get("outputs") or None
        result = messages.tool_output(_unwrapped(outputs, "output"))
        call = context.call(
            (kind and name(row.get("name"))) or UNNAMED,
            arguments(_unwrapped(row.get("inputs"), "input")),
            result.text,
            result.outcome if result.outcome == "error" or outcome == "unknown" else outcome,
            error_message=error,
        )
        calls.append((call, result.id or identifier(extra.get("tool_call_id"))))
    if kind in ("model", None):
        asked = messages.requested_calls(row.get("outputs"))
        calls += [(ToolCall(call.tool, args=call.args), call.id) for call in asked]
    said = {} if kind == "tool" else {"outcome": outcome, "error_message": error}
    return said | {"calls": tuple(c for c, _ in calls), "call_ids": tuple(i for _, i in calls)}


def _unwrapped(value: Any, key: str) -> Any:
    """Take off the object that LangSmith wraps around any other value."""
    return value[key] if type(value) is dict and value.keys() == {key} else value


def _usage(row: Fields) -> TokenUsage | None:
    if row.get("prompt_tokens") or row.get("completion_tokens"):
        return tokens(row.get("prompt_tokens"), row.get("completion_tokens"))
    outputs = fields(row.get("outputs"))
    generation = [each for choices in items(outputs.get("generations")) for each in items(choices)]
    reply = fields(fields(generation[0]).get("message")) if generation else {}
    return usage(
        first(outputs, "usage_metadata", "usage")
        or (fields(reply.get("kwargs")) or reply).get("usage_metadata")
        or fields(outputs.get("llm_output")).get("token_usage")
    )
