"""Answers as OTLP/HTTP prescribes them, in the encoding that was sent."""

import msgspec
from flask import Response, request
from werkzeug.exceptions import HTTPException

_PROTOBUF = "application/x-protobuf"


def is_protobuf() -> bool:
    return request.mimetype in (_PROTOBUF, "application/protobuf")


def success(count_key: str, refused: int, cause: str) -> Response:
    """A cause without refused spans is a warning, which exporters log."""
    if not is_protobuf():
        partial = {"partialSuccess": {count_key: str(refused), "errorMessage": cause}}
        return Response(msgspec.json.encode(partial if cause else {}), mimetype="application/json")
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    reply = ExportTraceServiceResponse()  # those of logs and metrics are encoded alike
    if cause:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = refused, cause
    return Response(reply.SerializeToString(), mimetype=_PROTOBUF)


def failure(error: HTTPException) -> Response:
    """A `google.rpc.Status` with only its message."""
    message = error.description or error.name
    if is_protobuf():
        text = message.encode()[:2000].decode(errors="ignore").encode()
        length = [len(text)] if len(text) < 128 else [len(text) % 128 + 128, len(text) // 128]
        body, kind = bytes([0x12, *length]) + text, _PROTOBUF  # field 2, then a varint
    else:
        body, kind = msgspec.json.encode({"message": message}), "application/json"
    return Response(body, error.code, error.get_headers(), mimetype=kind)
