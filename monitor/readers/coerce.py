"""Reads values out of JSON of no certain shape. What comes back is always fit to store."""

import ast
import hashlib
import json
import math
import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from monitor.config.reading import Paths, each_path
from monitor.model.records import MAX_COUNT, MAX_NAME_LENGTH
from monitor.readers.parsing import MAX_DEPTH
from monitor.text.encoding import parse_json

Fields = dict[str, Any]

_MAX_ID_LENGTH = 200
_MAX_REPR_LENGTH = 2**16
_PLAIN = frozenset((str, int, bool, type(None)))
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_JSON_START = re.compile(r'\s*[\[{"]')


@lru_cache(maxsize=4096)
def snake(key: str) -> str:
    return _HUMP.sub("_", key).lower()


def fields(value: Any) -> Fields:
    """An object's members under snake_case keys, less the blank ones; `{}` for a non-object."""
    if type(value) is str:
        value = parsed(value)
    if type(value) is not dict:
        return {}
    return {snake(key): item for key, item in value.items() if item is not None and item != ""}


def items(value: Any) -> list[Any]:
    """A list's items. PowerShell writes a list of one as its only item."""
    value = parsed(value) if type(value) is str else value
    return value if type(value) is list else [value] if type(value) is dict else []


def first(row: Fields, *keys: str) -> Any:
    for key in keys:
        if key in row and (value := row[key]) is not None:
            return value
    return None


def under(prefix: str, row: Fields) -> Fields:
    """Select the members whose keys have a prefix, and strip it."""
    return {key.removeprefix(prefix): item for key, item in row.items() if key.startswith(prefix)}


def parsed(value: Any) -> Any:
    """The object or list that a string holds, even twice encoded. Else the value as it is."""
    depth = 0
    while type(value) is str and depth < 3 and _JSON_START.match(value):
        try:
            value, depth = parse_json(value), depth + 1
        except (ValueError, RecursionError):
            break
    return value


def lookup(value: Any, path: str | None, depth: int = 0) -> Any:
    """Follow a dotted path. Keys may themselves hold dots, and objects may be in strings."""
    if not path or depth > MAX_DEPTH:
        return None
    value = parsed(value)
    if type(value) is list:
        value = {str(index): item for index, item in enumerate(value)}
    if type(value) is not dict:
        return None
    if path in value:
        return value[path]
    for dot in re.finditer(r"\.", path):
        inner = value.get(path[: dot.start()])
        if inner is not None and (found := lookup(inner, path[dot.end() :], depth + 1)) is not None:
            return found
    return None


def lookup_first(value: Any, paths: Paths) -> Any:
    """Follow one path, or the first of several that leads to a value."""
    found = (lookup(value, path) for path in each_path(paths))
    return next((each for each in found if each is not None and each != ""), None)


def text(value: Any) -> str | None:
    """A string as it is, and anything else as JSON."""
    return value if value is None or type(value) is str else json.dumps(value, ensure_ascii=False)


def name(value: Any) -> str | None:
    if type(value) is not str:
        if type(value) not in (int, float) or value != value:
            return None
        value = str(value).removesuffix(".0")  # a dataframe makes floats of whole numbers
    return value.strip()[:MAX_NAME_LENGTH].replace("\0", "\ufffd") or None


def word(value: Any) -> str:
    """A type, role or status, to compare without case."""
    return value.lower() if type(value) is str else ""


def identifier(value: Any) -> str | None:
    return stable_hash(value) if type(value) is str and len(value) > _MAX_ID_LENGTH else name(value)


def stable_hash(*parts: Any) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def count(value: Any) -> int | None:
    if type(value) is not int:
        try:
            value = int(float(value)) if type(value) in (str, float) else -1
        except (ValueError, OverflowError):
            return None
    return value if 0 <= value <= MAX_COUNT else None


def flag(value: Any) -> bool | None:
    return value if type(value) is bool else {"true": True, "false": False}.get(word(value))


def data(value: Any) -> Any:
    """Arguments or a schema: parsed if they are JSON, and as text if they nest too deep."""
    try:
        return _storable(parsed(value), 0)
    except RecursionError:
        return text(value)


def arguments(value: Any) -> Any:
    """Parse a call's arguments from JSON, or from the Python `repr` that some tracers write."""
    found = data(value)
    if type(found) is str and found.startswith("{'") and len(found) <= _MAX_REPR_LENGTH:
        return from_repr(found, lambda literal: data(json.dumps(literal)))
    return found


def from_repr(value: str, as_json: Callable[[Any], Any]) -> Any:
    """Parse a Python literal, and convert it with `as_json`. Other text stays as it is."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            return as_json(ast.literal_eval(value))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value


def _storable(value: Any, depth: int) -> Any:
    kind = type(value)
    if depth > MAX_DEPTH:
        raise RecursionError
    if kind is dict:
        if depth < MAX_DEPTH and _PLAIN.issuperset(map(type, value.values())):
            return value
        return {key: _storable(item, depth + 1) for key, item in value.items()}
    if kind is list:
        return [_storable(item, depth + 1) for item in value]
    return None if kind is float and not math.isfinite(value) else value
