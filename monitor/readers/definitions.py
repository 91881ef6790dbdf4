"""Tool definitions in the dialect of any model API or framework."""

from functools import lru_cache
from typing import Any

from monitor.model.records import MAX_NAME_LENGTH, ToolDefinition
from monitor.readers.coerce import data, fields, first, items, name

_SCHEMA_KEYS = ("input_schema", "parameters", "parameters_json_schema")


def definitions(value: Any) -> tuple[ToolDefinition, ...]:
    """Parse the definitions that have a schema. Bare names are skipped."""
    if not value:
        return ()
    return _definitions_in(value) if type(value) is str else _definitions(value)


def in_namespace(namespace: str | None, tool: str) -> str:
    """Name a tool so that those of different namespaces stay apart."""
    return tool if namespace in (None, "functions") else f"{namespace}.{tool}"[:MAX_NAME_LENGTH]


def _definitions(value: Any, namespace: str | None = None) -> tuple[ToolDefinition, ...]:
    found: list[ToolDefinition] = []
    for entry in items(value):
        row = fields(entry)
        row = fields(row.get("function")) or row
        schema = data(first(row, *_SCHEMA_KEYS))
        tool = name(row.get("name"))
        if row.get("type") == "namespace" and tool and not namespace:
            found += _definitions(row.get("tools"), tool)
        elif tool and type(schema) is dict:
            tool = in_namespace(namespace or name(row.get("namespace")), tool)
            found.append(ToolDefinition(tool, schema, data(row.get("output_schema"))))
    return tuple(found)


# Every model span of an agent repeats the same text.
_definitions_in = lru_cache(maxsize=128)(_definitions)
