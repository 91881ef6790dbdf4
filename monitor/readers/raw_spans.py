"""An OpenTelemetry span out of its encoding, before its attributes are understood."""

import base64
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from monitor.model.records import Outcome
from monitor.readers.coerce import Fields, identifier, word

_STATUSES: dict[str | int, Outcome] = {
    **dict.fromkeys((1, "1", "ok", "success", "status_code_ok", "statuscode.ok"), "success"),
    **dict.fromkeys((2, "2", "error", "status_code_error", "statuscode.error"), "error"),
}
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
_is_usual = re.compile("0*+[0-9a-f]++").fullmatch
_BASE64 = re.compile(r"[\w+/-]{22}==|[\w+/-]{11}=", re.ASCII)

Events = Sequence[tuple[Any, Fields]]  # names and attributes


class RawSpan(Struct, gc=False):
    trace_id: str | None
    span_id: str | None
    parent_id: str | None
    name: Any
    start: int | None
    end: int | None
    status: Outcome
    message: Any
    attributes: Fields
    resource: Fields
    events: Events = ()
    row: Fields | None = None  # where else a named attribute may be
    scope: Any = None  # the name of its instrumentor


def hex_id(value: Any, digits: int) -> str | None:
    """Lower-case hex, from hex, base64 or a number. An id of zeros is no id."""
    if type(value) is not str:
        return identifier(f"{value:0{digits}x}") if type(value) is int and value else None
    if len(value) == digits and _is_usual(value):
        return value
    if len(value) > 64:
        return identifier(value)
    if found := _HEX.fullmatch(value):
        value = found[1].lower()
    elif _BASE64.fullmatch(value):
        value = base64.urlsafe_b64decode(value).hex()
    else:
        return identifier(value)
    return value if value.strip("0") else None


def status_of(code: Any) -> Outcome:
    return _STATUSES.get(code if type(code) is int else word(code), "unknown")
