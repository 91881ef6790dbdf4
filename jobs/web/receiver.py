"""Takes spans over OTLP/HTTP, and native records. Success is answered only once they are stored."""

import io
import zlib
from collections.abc import Iterator

import msgspec
from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, UnsupportedMediaType

from monitor import readers
from monitor.intake import batches
from monitor.model.records import Rejected
from monitor.privacy.secrets import masked
from monitor.readers import otlp
from monitor.readers.compression import DAMAGE, is_compressed, unpacked
from monitor.readers.formats import Item

from . import otlp_replies
from .backend import backend
from .routes import MAX_UPLOAD_BYTES, for_programs

blueprint = Blueprint("receiver", __name__)

_SHOWN_ERRORS = 20
_EMPTY_REQUEST = len('{ "resourceSpans": [] }\r\n')


@blueprint.post("/v1/traces")
@for_programs
def traces() -> Response:
    store, config, now = backend().store, backend().config, backend().clock()
    body = _otlp_body()
    spans, refused, cause = otlp.read_request(
        body,
        protobuf=otlp_replies.is_protobuf(),
        options=config.receiver.options(config.zone, now),
        services=config.receiver.options_by_service(config.zone, now),
    )
    batches.write_all(store, spans, config)
    if not (spans or refused) and len(body) > _EMPTY_REQUEST:
        cause = "The request holds no span; only OTLP traces are read here."
    return otlp_replies.success("rejectedSpans", refused, cause)


@blueprint.post("/v1/logs")
@for_programs
def logs() -> Response:
    return _decline("logs", "rejectedLogRecords")


@blueprint.post("/v1/metrics")
@for_programs
def metrics() -> Response:
    return _decline("metrics", "rejectedDataPoints")


def _decline(signal: str, count_key: str) -> Response:
    """An SDK sends every signal to one endpoint. A partial success is one it does not retry."""
    refused = otlp.count_records(_otlp_body(), signal, protobuf=otlp_replies.is_protobuf())
    cause = f"driftline reads only traces; set OTEL_{signal.upper()}_EXPORTER=none."
    return otlp_replies.success(count_key, refused, cause if refused else "")


@blueprint.post("/api/records")
@for_programs
def records() -> Response:
    """As with `ingest`, a bad record is kept as rejected and the good ones are stored."""
    store, config = backend().store, backend().config
    settings = msgspec.structs.replace(config.receiver, format="native")
    options = settings.options(config.zone, backend().clock())
    errors: list[dict[str, object]] = []

    def watched() -> Iterator[Item]:
        for item in readers.read(
            io.BytesIO(_body()), "POST /api/records", options, may_be_table=False
        ):
            if type(item) is Rejected and len(errors) < _SHOWN_ERRORS:
                errors.append({"line": item.line, "cause": masked(item.cause)})
            yield item

    counts = batches.write_all(store, watched(), config).counts
    body = msgspec.structs.asdict(counts) | ({"errors": errors} if errors else {})
    return Response(msgspec.json.encode(body), 400 if errors else 200, mimetype="application/json")


def _otlp_body() -> bytes:
    if not otlp_replies.is_protobuf() and request.mimetype != "application/json":
        raise UnsupportedMediaType("Send application/x-protobuf or application/json.")
    return _body()


def _body() -> bytes:
    data, encoding = request.get_data(), (request.content_encoding or "identity").lower()
    if encoding not in ("identity", "gzip", "deflate", "zstd"):
        raise UnsupportedMediaType("Send it plain, or with Content-Encoding gzip, deflate or zstd.")
    try:
        if encoding == "deflate":
            inflater = zlib.decompressobj()
            data = inflater.decompress(data, MAX_UPLOAD_BYTES + 1)
            if not inflater.eof and len(data) <= MAX_UPLOAD_BYTES:
                raise EOFError
        elif is_compressed(data):
            data = unpacked(data, io.BytesIO(data)).read(MAX_UPLOAD_BYTES + 1)
        elif data and encoding != "identity":
            raise EOFError
    except DAMAGE:
        raise BadRequest(f"The body is not whole {encoding} data.") from None
    if len(data) > MAX_UPLOAD_BYTES:
        limit = MAX_UPLOAD_BYTES // 2**20
        raise RequestEntityTooLarge(
            f"Unpacked, the body is over {limit} MiB; send smaller batches."
        )
    if is_compressed(data):  # the readers would unpack it again, without a limit
        raise BadRequest("The body is compressed twice.")
    return data
