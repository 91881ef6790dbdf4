"""MLflow traces: from `Trace.to_json()`, from its server, or as the rows of a DataFrame."""

from collections.abc import Iterator
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import Span
from monitor.readers import span_dumps
from monitor.readers.coerce import Fields, fields, first, items, parsed
from monitor.readers.context import Context, Documents
from monitor.readers.conventions import to_spans
from monitor.readers.documents import Document
from monitor.readers.raw_spans import RawSpan

_NO_SPANS = "an MLflow trace came without its spans; export those too"


def recognises(row: Fields) -> bool:
    return any(_is_info(_parts(trace)[0]) for trace in _traces(row)[:1])


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    def spans(document: Document) -> Iterator[Span]:
        causes: list[str] = []
        for info, listed in map(_parts, _traces(fields(document.value))):
            if not _is_info(info):
                causes.append("not an MLflow trace: it has no trace info")
            elif not listed:
                context.note(_NO_SPANS)
            yield from to_spans(
                (_raw_span(each, info, context) for each in listed), context, causes
            )
        if causes:
            raise InputError(causes[0])

    return context.each(found, spans)


def _traces(row: Fields) -> list[Fields]:
    return [fields(each) for each in items(row.get("traces"))] or [fields(row.get("trace")) or row]


def _parts(trace: Fields) -> tuple[Fields, list[Fields]]:
    """Split a trace into its info and its spans."""
    spans = items(trace.get("spans") or fields(trace.get("data")).get("spans"))
    return fields(first(trace, "info", "trace_info")) or trace, [fields(each) for each in spans]


def _is_info(info: Fields) -> bool:
    has_metadata = not info.keys().isdisjoint(
        ("trace_location", "trace_metadata", "request_metadata")
    )
    return has_metadata and first(info, "trace_id", "request_id") is not None


def _raw_span(span: Fields, info: Fields, context: Context) -> RawSpan:
    raw = span_dumps.raw_span(span, span, {}, context)
    tags = _members(first(info, "trace_metadata", "request_metadata")) | _members(info.get("tags"))
    raw.resource = raw.resource | tags  # where a named attribute is found
    raw.row = info
    if raw.parent_id is None:
        prompts = items(tags.get("mlflow.linkedPrompts"))
        stated = {
            "mlflow.spanType": "CHAIN",
            "metadata": {"release": tags.get("mlflow.source.git.commit")} | tags,
            "session.id": tags.get("mlflow.trace.session"),
            "gen_ai.prompt.version": fields(prompts[0]).get("version")
            if len(prompts) == 1
            else None,
        }
        raw.attributes = stated | raw.attributes
    return raw


def _members(value: Any) -> Fields:
    value = parsed(value)
    return value if type(value) is dict else {}
