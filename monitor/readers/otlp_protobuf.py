"""OTLP's binary encoding. The protobuf library is loaded only when such data is met."""

import base64
from collections.abc import Iterator
from importlib import import_module
from typing import IO, Any

from monitor.errors import InputError
from monitor.model.records import MAX_REJECTED_TEXT, Outcome, Rejected
from monitor.model.spans import Span
from monitor.readers.coerce import Fields
from monitor.readers.compression import DAMAGE
from monitor.readers.context import Context
from monitor.readers.conventions import to_spans
from monitor.readers.documents import MAX_DOCUMENT_SIZE
from monitor.readers.raw_spans import RawSpan

_RESOURCE_SPANS = 0x0A  # the tag of a request's only field
_FRAME = 4  # the Collector's file exporter writes each request's length before it
_DAMAGED = "the protobuf data is damaged or cut off from here on"
_STATUSES: dict[int, Outcome] = {1: "success", 2: "error"}


def recognises(head: bytes) -> bool:
    """Tell protobuf from text. Its first tag is also a newline, so look for a second one."""
    if head[:1] < b"\x05":
        head = head[_FRAME:]
    if head[:1] != b"\n":
        return False
    after_length = next((at + 1 for at, byte in enumerate(head[:6]) if at and byte < 0x80), 0)
    is_binary = b"\x12" in head or after_length == 3  # a length of two bytes is never UTF-8
    return after_length > 0 and head[after_length:][:1] in (b"\n", b"\x12", b"") and is_binary


def request_spans(body: bytes) -> Iterator[RawSpan]:
    for group in _decoded("TracesData", body).resource_spans:  # a request is encoded alike
        yield from _raw_spans(group)


def read(stream: IO[bytes], context: Context) -> Iterator[Span | Rejected]:
    """Read one resource at a time, so that a file of any size needs little memory."""
    number = 0
    try:
        for number, body in enumerate(_groups(stream), 1):
            causes: list[str] = []
            try:
                yield from to_spans(_raw_spans(_decoded("ResourceSpans", body)), context, causes)
            except InputError as error:
                causes.append(str(error))
            if causes:
                kept = base64.b64encode(body[: MAX_REJECTED_TEXT // 4 * 3]).decode()
                yield Rejected(context.source, number, causes[0], kept)
    except DAMAGE as error:
        yield Rejected(context.source, number + 1, _DAMAGED, "", isinstance(error, EOFError))
    except InputError as error:
        yield Rejected(context.source, number + 1, str(error), "")


def _groups(stream: IO[bytes]) -> Iterator[bytes]:
    while tag := stream.read(1):
        if tag[0] < 0x05:
            _exactly(stream, _FRAME - 1)
            continue
        if tag[0] != _RESOURCE_SPANS:
            raise InputError(_DAMAGED)
        size = shift = 0
        while (byte := _exactly(stream, 1)[0]) & 0x80 and shift < 63:
            size, shift = size | (byte & 0x7F) << shift, shift + 7
        size |= byte << shift
        if size > MAX_DOCUMENT_SIZE:
            raise InputError(
                f"larger than the limit of {MAX_DOCUMENT_SIZE // 2**20} MiB for one batch of spans"
            )
        yield _exactly(stream, size)


def _exactly(stream: IO[bytes], size: int) -> bytes:
    if len(body := stream.read(size)) < size:
        raise EOFError
    return body


def as_json(body: bytes, signal: str) -> Fields:
    """Decode a request of `logs` or `metrics`."""
    decoded = _decoded(f"{signal.title()}Data", body, signal)
    plain: Fields = import_module("google.protobuf.json_format").MessageToDict(decoded)
    return plain


def _decoded(message: str, body: bytes, signal: str = "trace") -> Any:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

    module = import_module(f"opentelemetry.proto.{signal}.v1.{signal}_pb2")
    try:
        return getattr(module, message).FromString(body)
    except (DecodeError, UnicodeDecodeError):
        expected = "traces" if signal == "trace" else signal
        raise InputError(f"not valid OTLP protobuf; it should be an export of {expected}") from None


def _raw_spans(group: Any) -> Iterator[RawSpan]:
    resource = _attributes(group.resource.attributes)
    for scope in group.scope_spans:
        for span in scope.spans:
            status, events = span.status, span.events
            yield RawSpan(
                _id(span.trace_id),
                _id(span.span_id),
                _id(span.parent_span_id),
                span.name,
                span.start_time_unix_nano or None,
                span.end_time_unix_nano or None,
                _STATUSES.get(status.code, "unknown"),
                status.message,
                _attributes(span.attributes),
                resource,
                [(event.name, _attributes(event.attributes)) for event in events] if events else (),
                None,
                scope.scope.name,
            )


def _id(raw: bytes) -> str | None:
    return raw.hex() if len(raw) <= 32 and any(raw) else None


def _attributes(pairs: Any) -> Fields:
    # A slice is much faster to walk than the repeated field itself.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value)
        for pair in pairs[:]
    }


def _value(typed: Any) -> Any:
    match kind := typed.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in typed.array_value.values]
        case "kvlist_value":
            return _attributes(typed.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(typed.bytes_value).decode()
    return getattr(typed, kind)
