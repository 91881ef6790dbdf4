"""OTLP's JSON encoding: quickly where it is as exporters write it, else in any spelling."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from monitor.readers.coerce import Fields, count, fields, first, items, snake
from monitor.readers.context import Context
from monitor.readers.raw_spans import RawSpan, hex_id, status_of

TRACES = ("resource_spans", "batches")
_OTHER_SIGNALS = ("resource_logs", "resource_metrics", "resource_profiles")
_SCOPES = ("scope_spans", "instrumentation_library_spans")
_SPELLINGS = {
    snake(key): key
    for key in ("traceId", "spanId", "parentSpanId", "startTimeUnixNano", "endTimeUnixNano")
}


_Nanos = Annotated[int, Meta(gt=10**17, le=2**63 - 1)]


class _Exact(Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    pass


class _Value(_Exact):
    string_value: str | None = None
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    bytes_value: Any = None
    array_value: Any = None
    kvlist_value: Any = None


class _Attribute(_Exact):
    key: str
    value: _Value


class _Status(_Exact):
    code: Any = None
    message: Any = None


class _Span(_Exact, forbid_unknown_fields=False):
    trace_id: str
    span_id: str
    start_time_unix_nano: _Nanos
    end_time_unix_nano: _Nanos
    parent_span_id: str = ""
    name: Any = None
    status: _Status | None = None
    attributes: tuple[_Attribute, ...] = ()
    events: Any = None


class _ScopeSpans(_Exact):
    spans: tuple[_Span, ...] = ()
    scope: Any = None
    schema_url: Any = None


class _ResourceSpans(_Exact):
    scope_spans: tuple[_ScopeSpans, ...] = ()
    resource: Any = None
    schema_url: Any = None


class Request(_Exact):
    resource_spans: tuple[_ResourceSpans, ...]


_decode_request = msgspec.json.Decoder(Request, strict=False).decode  # its numbers are in quotes
_shared_id = lru_cache(maxsize=256)(hex_id)  # a trace's spans have one trace and few parents


def decode(text: str | bytes) -> Any:
    """Parse JSON, into a `Request` if it is exactly that."""
    try:
        return _decode_request(text)
    except msgspec.ValidationError:
        return msgspec.json.decode(text)


def recognises(row: Fields) -> bool:
    row = _unwrapped(row)
    return any(type(row.get(key)) in (list, dict) for key in (*TRACES, *_OTHER_SIGNALS, *_SCOPES))


def raw_spans(request: Request | Fields, context: Context) -> Iterator[RawSpan]:
    return _exact_spans(request) if isinstance(request, Request) else _loose_spans(request, context)


def _exact_spans(request: Request) -> Iterator[RawSpan]:
    for group in request.resource_spans:
        resource = _resource(group.resource)
        for listed in group.scope_spans:
            scope = fields(listed.scope).get("name")
            for span in listed.spans:
                status, plain = span.status, {}
                for each in span.attributes:
                    plain[each.key] = each.value.string_value or _value(asdict(each.value))
                yield RawSpan(
                    _shared_id(span.trace_id, 32),
                    hex_id(span.span_id, 16),
                    _shared_id(span.parent_span_id, 16),
                    span.name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    status_of(status.code) if status else "unknown",
                    status and status.message,
                    plain,
                    resource,
                    events(span.events) if span.events else (),
                    None,
                    scope,
                )


def _unwrapped(row: Fields) -> Fields:
    """Tempo and Jaeger answer with the request under one more key."""
    return row | fields(first(row, "trace", "result"))


def _loose_spans(row: Fields, context: Context) -> Iterator[RawSpan]:
    row = _unwrapped(row)
    if first(row, *_OTHER_SIGNALS):
        context.note("skipped OTLP logs or metrics")
    for group in map(fields, items(first(row, *TRACES)) or [row]):
        resource = _resource(group.get("resource"))
        for listed in map(fields, items(first(group, *_SCOPES))):
            scope = fields(first(listed, "scope", "instrumentation_library")).get("name")
            for span in items(listed.get("spans")):
                yield _loose_span(span, resource, scope, context)


def _loose_span(span: Any, resource: Fields, scope: Any, context: Context) -> RawSpan:
    if type(span) is not dict or "traceId" not in span:
        span = {_SPELLINGS.get(key, key): value for key, value in fields(span).items()}
    get = span.get
    status = get("status")
    code, message = (
        (status.get("code"), status.get("message")) if type(status) is dict else (0, None)
    )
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


def _resource(value: Any) -> Fields:
    return attributes(fields(value).get("attributes"))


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
