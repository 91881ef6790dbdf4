"""The string formats that are understood: the shape of each, and an example."""

from typing import NamedTuple

from jsonschema import FormatChecker

from monitor.detectors.schema_subset.patterns import compiled


class Format(NamedTuple):
    shape: str  # a pattern that every string of the format fits
    example: str


_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]\d\d:\d\d)"
_EMAIL = Format(r"^[^@]+@[\s\S]+$", "user@example.com")
_URI = Format(r"^[A-Za-z][A-Za-z0-9+.-]*:[^ ]*$", "https://example.com/")
_REFERENCE = Format(r"^[^ ]*$", "/path")

FORMATS = {
    "date": Format(f"^{_DATE}$", "2000-01-01"),
    "time": Format(f"^{_TIME}$", "00:00:00Z"),
    "date-time": Format(f"^{_DATE}[Tt]{_TIME}$", "2000-01-01T00:00:00Z"),
    "duration": Format(r"^P[\dYMWDTHS.,]*[YMWDHS]$", "P1D"),
    "email": _EMAIL,
    "idn-email": _EMAIL,
    "hostname": Format(r"^[A-Za-z0-9][A-Za-z0-9.-]*$", "example.com"),
    "ipv4": Format(r"^\d{1,3}(\.\d{1,3}){3}$", "192.0.2.1"),
    "ipv6": Format(r"^[\dA-Fa-f]*:[\dA-Fa-f:.]+$", "2001:db8::1"),
    "uri": _URI,
    "iri": _URI,
    "url": _URI,
    "uri-reference": _REFERENCE,
    "iri-reference": _REFERENCE,
    "uuid": Format(
        r"^[\dA-Fa-f]{8}(-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}$", "00000000-0000-4000-8000-000000000000"
    ),
    "json-pointer": Format(r"^(/([^~/]|~[01])*)*$", "/path"),
}

# OpenAPI's hints on storage and display, which no string can fail.
ANNOTATING_FORMATS = frozenset({"int32", "int64", "float", "double", "password", "binary"})

# Only those that jsonschema checks without optional packages, so that every install agrees.
_CHECKER = FormatChecker(["date", "ipv4", "ipv6"])


def conforms(text: str, name: str) -> bool:
    """Like any validator, this accepts every string for a format that it does not know."""
    if name not in FORMATS:
        return True
    if name == "date-time" and not _CHECKER.conforms(text[:10], "date"):
        return False
    return bool(compiled(FORMATS[name].shape).search(text)) and _CHECKER.conforms(text, name)
