"""JSON values as JSON Schema sees them: 1 is 1.0, and true is not 1."""

import json
import math
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from typing import Any

from monitor.text.encoding import escape_surrogates
from monitor.text.wording import ellipsized

# Every value is of exactly one kind. A `fraction` is a number that is not whole.
KINDS = ("string", "integer", "fraction", "boolean", "null", "array", "object")
MAX_VALUE_DEPTH = 100
EXCERPT_LENGTH = 120

_PLAIN_KINDS = {bool: "boolean", str: "string", int: "integer", type(None): "null"}
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=dict)


def kind_of(value: object) -> str:
    """Raises `ValueError` for what JSON cannot hold."""
    for plain, kind in _PLAIN_KINDS.items():
        if isinstance(value, plain):
            return kind
    if isinstance(value, float) and math.isfinite(value):
        return "integer" if value.is_integer() else "fraction"
    if isinstance(value, list | tuple):
        return "array"
    if isinstance(value, Mapping):
        return "object"
    raise ValueError("a value is not JSON")


def kinds_named(types: Iterable[str]) -> frozenset[str]:
    return frozenset(
        kind for name in types for kind in (("integer", "fraction") if name == "number" else [name])
    )


def type_name(kind: str) -> str:
    return "number" if kind == "fraction" else kind


def identity(value: Any, depth: int = 0) -> Hashable:
    """A key that two values share exactly when they are equal."""
    if depth > MAX_VALUE_DEPTH:
        raise ValueError("a value is nested too deeply")
    kind = kind_of(value)
    if kind == "array":
        return kind, tuple(identity(item, depth + 1) for item in value)
    if kind == "object":
        return kind, frozenset((key, identity(item, depth + 1)) for key, item in value.items())
    return kind, value


def equal(left: Any, right: Any) -> bool:
    """Equality at any depth."""
    pairs, seen = [(left, right)], set()
    while pairs:
        one, other = pairs.pop()
        if (id(one), id(other)) in seen:
            continue
        seen.add((id(one), id(other)))
        if isinstance(one, Mapping) and isinstance(other, Mapping):
            if one.keys() != other.keys():
                return False
            pairs.extend((one[key], other[key]) for key in one)
        elif isinstance(one, list | tuple) and isinstance(other, list | tuple):
            if len(one) != len(other):
                return False
            pairs.extend(zip(one, other, strict=True))
        elif isinstance(one, bool) != isinstance(other, bool) or one != other:
            return False
    return True


def size(value: Any) -> int:
    """About the length of a value's JSON. A part that it holds many times is measured once."""
    sizes: dict[int, int] = {}

    def measure(part: Any) -> int:
        if not isinstance(part, list | dict):
            return 2 + (len(part) if isinstance(part, str) else 0)
        if id(part) not in sizes:
            sizes[id(part)] = 2 + sum(
                map(measure, part.values() if isinstance(part, dict) else part)
            )
        return sizes[id(part)]

    return measure(value)


def exact(number: float) -> Fraction:
    """The number as it was written, so that 0.3 is a multiple of 0.1."""
    return Fraction(int(number)) if number == int(number) else Fraction(repr(number))


def excerpt(value: Any, length: int = EXCERPT_LENGTH) -> str:
    """The start of a value's JSON. The rest is never encoded, however large or deep."""
    text = ""
    try:
        for chunk in _ENCODER.iterencode(value):
            text += chunk[: length + 1]
            if len(text) > length:
                break
    except (TypeError, ValueError):
        text += "…"
    return shorten(text, length)


def shorten(text: str, length: int) -> str:
    return ellipsized(escape_surrogates(text[: length + 1]), length)
