"""OTLP traces, from files and from requests."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec

from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import Span
from monitor.readers import otlp_protobuf
from monitor.readers.coerce import Fields, count, fields, first, items, snake
from monitor.readers.context import Context, Documents
from monitor.readers.conventions import to_spans
from monitor.readers.documents import MAX_OBJECTS, Document, documents
from monitor.readers.raw_spans import RawSpan, hex_id, status_of

_TRACES = ("resource_spans", "batches")
_OTHER_SIGNALS = ("resource_logs", "resource_metrics", "resource_profiles")
_SCOPES = ("scope_spans", "instrumentation_library_spans")
_PATHS_TO_RECORDS = {
    "logs": ("resource_logs", "scope_logs", "log_records"),
    "metrics": (
        *("resource_metrics", "scope_metrics", "metrics"),
        *("gauge sum histogram exponential_histogram summary", "data_points"),
    ),
}
_SPELLINGS = {
    snake(key): key
    for key in ("traceId", "spanId", "parentSpanId", "startTimeUnixNano", "endTimeUnixNano")
}


def recognises(row: Fields) -> bool:
    row = _unwrapped(row)
    return any(type(row.get(key)) in (list, dict) for key in (*_TRACES, *_OTHER_SIGNALS, *_SCOPES))


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    def spans(document: Document) -> Iterator[Span]:
        row = fields(document.value)
        if row and not recognises(row):
            raise InputError("not an OTLP request: it has no resourceSpans")
        causes: list[str] = []
        yield from to_spans(_raw_spans(row, context), context, causes)
        if causes:
            raise InputError(causes[0])

    return context.each(found, spans)


def read_request(
    body: bytes, *, protobuf: bool, options: ReadOptions, services: Mapping[str, ReadOptions] = {}
) -> tuple[list[Span], int, str]:
    """Read an unpacked request: its spans, how many were refused, and why.

    A span of one of `services` is read with that service's options.
    """
    context = Context("request", options)
    contexts = {name: Context("request", own) for name, own in services.items()}
    if protobuf:
        raw = otlp_protobuf.request_spans(body)
    else:
        raw = (span for row in _requests(body) for span in _raw_spans(row, context))
    causes: list[str] = []
    try:
        spans = [
            span
            for service, group in groupby(raw, lambda each: each.resource.get("service.name"))
            for span in to_spans(group, contexts.get(str(service), context), causes)
        ]
    except RecursionError:
        raise InputError("the request is nested too deeply") from None
    return spans, len(causes), causes[0] if causes else ""


def count_records(body: bytes, signal: str, *, protobuf: bool) -> int:
    """Count the log records or the data points of an unpacked request."""
    found = [otlp_protobuf.as_json(body, signal)] if protobuf else list(_requests(body))
    for keys in _PATHS_TO_RECORDS[signal]:
        found = [each for row in found for each in items(first(fields(row), *keys.split()))]
    return len(found)


def _requests(body: bytes) -> Iterator[Fields]:
    values = []
    if len(body) <= 2 * MAX_OBJECTS:  # a larger one must have its objects counted
        with suppress(ValueError, RecursionError):
            values = [msgspec.json.decode(body, type=dict)]
    if not values:
        for document in documents(io.BytesIO(body), "request"):
            if isinstance(document, Rejected):
                raise InputError(f"the request is not OTLP JSON: {document.cause}") from None
            values.append(document.value)
    for row in map(fields, values):
        if type(first(row, *_TRACES)) not in (list, dict, type(None)):
            raise InputError("the request is not OTLP JSON: resourceSpans is not a list")
        yield row


def _unwrapped(row: Fields) -> Fields:
    """Tempo and Jaeger answer with the request under one more key."""
    return row | fields(first(row, "trace", "result"))


def _raw_spans(row: Fields, context: Context) -> Iterator[RawSpan]:
    row = _unwrapped(row)
    if first(row, *_OTHER_SIGNALS):
        context.note("skipped OTLP logs or metrics")
    for group in map(fields, items(first(row, *_TRACES)) or [row]):
        resource = attributes(fields(group.get("resource")).get("attributes"))
        for listed in map(fields, items(first(group, *_SCOPES))):
            scope = fields(first(listed, "scope", "instrumentation_library")).get("name")
            for span in items(listed.get("spans")):
                yield _raw_span(span, resource, scope, context)


def _raw_span(span: Any, resource: Fields, scope: Any, context: Context) -> RawSpan:
    if type(span) is not dict or "traceId" not in span:
        span = {_SPELLINGS.get(key, key): value for key, value in fields(span).items()}
    get = span.get
    status = get("status")
    code, message = (status.get("code"), status.get("message")) if type(status) is dict else (0, "")
    return RawSpan(
        hex_id(get("traceId"), 32),
        hex_id(get("spanId"), 16),
        hex_id(get("parentSpanId"), 16),
        get("name"),
        context.time(get("startTimeUnixNano")),
        context.time(get("endTimeUnixNano")),
        status_of(code) if code else "unknown",
        message,
        attributes(get("attributes")),
        resource,
        events(span["events"]) if "events" in span else (),
        None,
        scope,
    )


def events(value: Any) -> list[tuple[Any, Fields]]:
    rows = map(fields, items(value)) if value else ()
    return [(row.get("name"), attributes(row.get("attributes"))) for row in rows]


def attributes(pairs: Any) -> Fields:
    """A plain object, from OTLP's list of keys and typed values or from a plain object."""
    if type(pairs) is not list:
        found = next(iter(items(pairs)), None)
        if type(found) is not dict:
            return {}
        return attributes(items(pairs)) if found.keys() == {"key", "value"} else found
    plain = {}
    for pair in pairs:
        try:
            key, value = pair["key"], pair["value"]
        except (KeyError, TypeError):
            continue
        if type(key) is str:
            plain[key] = (type(value) is dict and value.get("stringValue")) or _value(value)
    return plain


def _value(typed: Any) -> Any:
    if type(typed) is not dict:
        return typed
    for key, value in typed.items():
        if value is None:
            continue
        match snake(key):
            case "int_value":
                number = count(value)
                return value if number is None else number
            case "array_value":
                return [_value(item) for item in items(fields(value).get("values"))]
            case "kvlist_value":
                return attributes(fields(value).get("values"))
        return value
    return None
