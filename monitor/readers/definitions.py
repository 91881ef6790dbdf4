"""Tool definitions in the dialect of any model API or framework."""

from functools import lru_cache
from typing import Any

from monitor.model.records import ToolDefinition
from monitor.readers.coerce import data, fields, first, items, name

_SCHEMA_KEYS = ("input_schema", "parameters", "parameters_json_schema")


def definitions(value: Any) -> tuple[ToolDefinition, ...]:
    """Parse the definitions that have a schema. Bare names are skipped."""
    return _definitions_in(value) if type(value) is str else _definitions(value)


def _definitions(value: Any) -> tuple[ToolDefinition, ...]:
    found = []
    for entry in items(value):
        row = fields(entry)
        row = fields(row.get("function")) or row
        schema = data(first(row, *_SCHEMA_KEYS))
        if (tool := name(row.get("name"))) and type(schema) is dict:
            found.append(ToolDefinition(tool, schema, data(row.get("output_schema"))))
    return tuple(found)


# Every model span of an agent repeats the same text.
_definitions_in = lru_cache(maxsize=128)(_definitions)
