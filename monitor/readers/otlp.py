"""OTLP traces, from files and from requests."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import Span
from monitor.readers import otlp_protobuf
from monitor.readers.coerce import Fields, fields, first, items
from monitor.readers.context import Context, Documents
from monitor.readers.conventions import to_spans
from monitor.readers.documents import MAX_OBJECTS, Document, documents
from monitor.readers.otlp_json import TRACES, Request, decode, raw_spans, recognises

_PATHS_TO_RECORDS = {
    "logs": ("resource_logs", "scope_logs", "log_records"),
    "metrics": (
        *("resource_metrics", "scope_metrics", "metrics"),
        *("gauge sum histogram exponential_histogram summary", "data_points"),
    ),
}


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    def spans(document: Document) -> Iterator[Span]:
        request = document.value
        if (
            type(request) is not Request
            and (request := fields(request))
            and not recognises(request)
        ):
            raise InputError("not an OTLP request: it has no resourceSpans")
        causes: list[str] = []
        yield from to_spans(raw_spans(request, context), context, causes)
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
        raw = (span for request in _requests(body) for span in raw_spans(request, context))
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
    found: list[Any] = [otlp_protobuf.as_json(body, signal)] if protobuf else _requests(body)
    for keys in _PATHS_TO_RECORDS[signal]:
        found = [each for row in found for each in items(first(fields(row), *keys.split()))]
    return len(found)


def _requests(body: bytes) -> list[Request | Fields]:
    value = None
    if len(body) <= 2 * MAX_OBJECTS:  # a larger one must have its objects counted
        with suppress(ValueError, RecursionError):
            value = decode(body)
    if isinstance(value, Request | dict):
        return [_checked(value)]
    requests = []
    for document in documents(io.BytesIO(body), "request"):
        if isinstance(document, Rejected):
            raise InputError(f"the request is not OTLP JSON: {document.cause}") from None
        requests.append(_checked(document.value))
    return requests


def _checked(value: Request | Fields) -> Request | Fields:
    if isinstance(value, Request):
        return value
    if type(first(row := fields(value), *TRACES)) not in (list, dict, type(None)):
        raise InputError("the request is not OTLP JSON: resourceSpans is not a list")
    return row
