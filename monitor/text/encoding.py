"""Turns bytes into text, and repairs the lone surrogates that UTF-8 cannot hold."""

import json
import re
from typing import Any

import msgspec

_SURROGATE = re.compile("[\ud800-\udfff]")
# An escaped backslash, an escaped pair, or (captured) one half of a pair.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


def encoding_of(head: bytes) -> str:
    # A log that was truncated under its writer begins with a run of NULs, whatever its encoding.
    return "utf-8" if head.startswith(bytes(4)) else json.detect_encoding(head)


def decode_file(data: bytes) -> str:
    return data.decode(json.detect_encoding(data))


def parse_json(text: str) -> Any:
    """Parse JSON as loggers write it: NaN and raw tabs pass, and lone surrogates become U+FFFD."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        repaired = _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
        return json.loads(repaired, strict=False)


def well_formed(text: str) -> str:
    """Replace each lone surrogate with U+FFFD, in text that comes from Python and not from JSON."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
