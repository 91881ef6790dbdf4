"""Walks exports that wrap their rows in pages and nest children in their parents."""

from collections.abc import Iterator, Sequence
from typing import Any

from monitor.readers.coerce import Fields, fields

_INHERITED = ("trace_id", "context", "context.trace_id")


def rows(value: Any, lists: Sequence[str]) -> Iterator[tuple[Fields, Fields, Fields]]:
    """Yield each object, its fields and those of the object around it, in the file's order."""
    stack: list[tuple[Any, Fields]] = [(value, {})]
    while stack:
        original, around = stack.pop()
        if type(original) is not dict:
            continue
        row = fields(original)
        yield original, row, around
        for key in reversed(lists):
            if inner := row.get(key):
                parent = {key: around[key] for key in _INHERITED if key in around} | row
                children = inner if type(inner) is list else [inner]
                stack += [(child, parent) for child in reversed(children)]
