"""Spans as plain objects: the console exporter, Phoenix, TRAIL and home-made dumps."""

import re
from collections.abc import Iterator
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import Span
from monitor.readers import otlp_json
from monitor.readers.coerce import Fields, fields, first, items, under
from monitor.readers.context import Context, Documents
from monitor.readers.conventions import to_span
from monitor.readers.nesting import rows
from monitor.readers.raw_spans import RawSpan, hex_id, status_of

_LISTS = ("spans", "session_spans", "data", "child_spans", "traces")
_NAMESPACES = ("llm", "gen_ai", "openinference", "traceloop", "tool", "input", "output", "agent")
_CONTENT = (".value", ".arguments", ".result", ".messages", ".definitions", "schema", ".parameters")
_DURATION = re.compile(r"PT(?:(\d{1,4})H)?(?:(\d{1,4})M)?(?:(\d{1,6}(?:\.\d+)?)S)?")


def recognises(row: Fields) -> bool:
    return any(_is_span(each) for _, each, _ in rows(row, _LISTS))


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    def span(original: Fields, row: Fields, around: Fields) -> Span | None:
        if _is_span(row):
            return to_span(raw_span(original, row, around, context), context)
        if row.keys().isdisjoint(_LISTS):
            raise InputError("not a span: it has no span id")
        return None

    return context.each_row(found, _LISTS, span)


def _id(row: Fields, key: str) -> Any:
    return first(row, key, f"context.{key}") or fields(row.get("context")).get(key)


def _is_span(row: Fields) -> bool:
    return _id(row, "span_id") is not None and ("name" in row or "span_name" in row)


def raw_span(original: Fields, row: Fields, around: Fields, context: Context) -> RawSpan:
    stated = otlp_json.attributes(first(row, "attributes", "span_attributes"))
    attributes: Fields = {}
    for key, value in (stated | under("attributes.", original)).items():
        _flatten(key, value, attributes)
    if row.get("span_kind") in ("LLM", "TOOL", "AGENT"):
        attributes.setdefault("openinference.span.kind", row["span_kind"])
    resource = otlp_json.attributes(first(row, "resource", "resource_attributes"))
    resource = otlp_json.attributes(resource.get("attributes")) or resource
    status = fields(row.get("status")) or {"code": row.get("status")}
    start = context.time(first(row, "start_time", "start_time_unix_nano", "timestamp"))
    end = context.time(first(row, "end_time", "end_time_unix_nano"))
    parent = first(row, "parent_span_id", "parent_id") or fields(row.get("parent")).get("span_id")
    return RawSpan(
        hex_id(_id(row, "trace_id") or _id(around, "trace_id"), 32),
        hex_id(_id(row, "span_id"), 16),
        hex_id(parent or _id(around, "span_id"), 16),
        first(row, "name", "span_name"),
        start,
        end or _after(start, row.get("duration")),
        status_of(first(status, "status_code", "code") or row.get("status_code")),
        first(status, "description", "message") or row.get("status_message"),
        attributes,
        {"service.name": row.get("service_name")} | resource,
        otlp_json.events(first(row, "events", "span_events")),
        original,
    )


def _flatten(key: str, value: Any, attributes: Fields) -> None:
    """Phoenix nests what OpenTelemetry spells with dots and numbers."""
    if value is None or value != value:
        return
    attributes[key] = value
    if type(value) is dict and (key.startswith(_NAMESPACES) or key in ("session", "error")):
        inner = list(value.items())
    elif type(value) is list and key.startswith(("llm.", "gen_ai.prompt", "gen_ai.completion")):
        inner = list(enumerate(items(value)))
    else:
        return
    if not key.endswith(_CONTENT) and key.count(".") < 12:
        for step, item in inner:
            _flatten(f"{key}.{step}", item, attributes)


def _after(start: int | None, duration: Any) -> int | None:
    if start is None or type(duration) is not str or not (found := _DURATION.fullmatch(duration)):
        return None
    hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return start + round((hours * 3600 + minutes * 60 + seconds) * 1e9) if start < 10**19 else None
