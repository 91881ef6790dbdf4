"""What each keyword may hold, and its older spellings in the words of 2020-12."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from monitor.detectors.schema_subset.patterns import is_pattern
from monitor.detectors.schema_subset.values import identity

_TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")

ONE_SCHEMA = (
    *("items", "contains", "unevaluatedItems", "not", "if", "then", "else"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
)
SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")
DEFINITIONS = ("$defs", "definitions")
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_COUNTS = [
    end + what for what in ("Length", "Items", "Properties", "Contains") for end in ("min", "max")
]


def is_schema(value: object) -> bool:
    return isinstance(value, Mapping | bool)


def _is_number(value: Any) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool)


def _is_json(value: Any) -> bool:
    try:
        identity(value)
    except ValueError:
        return False
    return True


_Test = Callable[[Any], bool]


def _list_of(test: _Test, *, least: int = 0) -> _Test:
    return lambda v: isinstance(v, list | tuple) and len(v) >= least and all(map(test, v))


def _map_of(test: _Test, keys: _Test = _is_text) -> _Test:
    return lambda v: isinstance(v, Mapping) and all(map(keys, v)) and all(map(test, v.values()))


def _either(one: _Test, other: _Test) -> _Test:
    return lambda value: one(value) or other(value)


_SHAPES: dict[str, tuple[_Test, str]] = {
    keyword: (test, wanted)
    for keywords, test, wanted in [
        ((*ONE_SCHEMA, "additionalItems"), is_schema, "a schema"),
        (["items"], _either(is_schema, _list_of(is_schema)), "a schema or a list of schemas"),
        (SCHEMA_LISTS, _list_of(is_schema, least=1), "a list of one or more schemas"),
        (["prefixItems"], _list_of(is_schema), "a list of schemas"),
        ((*SCHEMA_MAPS, *DEFINITIONS), _map_of(is_schema), "an object of schemas"),
        (["patternProperties"], _map_of(is_schema, is_pattern), "schemas by regular expression"),
        (["dependentRequired"], _map_of(_list_of(_is_text)), "an object of lists of names"),
        (["dependencies"], _map_of(_either(is_schema, _list_of(_is_text))), "schemas or names"),
        (["type"], _either(_TYPES.__contains__, _list_of(_TYPES.__contains__)), "a JSON type"),
        (["enum"], _list_of(_is_json), "a list of JSON values"),
        (["const"], _is_json, "a JSON value"),
        (["required"], _list_of(_is_text), "a list of names"),
        (["minimum", "maximum"], _is_number, "a number"),
        (["exclusiveMinimum", "exclusiveMaximum"], _either(_is_number, _is_flag), "a number"),
        (["multipleOf"], lambda v: _is_number(v) and v > 0, "a number above 0"),
        (_COUNTS, lambda v: _is_number(v) and v >= 0 and v == int(v), "a whole number from 0"),
        (["uniqueItems", "nullable"], _is_flag, "true or false"),
        (["pattern"], is_pattern, "a regular expression"),
        (("format", *REFERENCES), _is_text, "a string"),
    ]
    for keyword in keywords
}


def malformed_keyword(schema: Mapping[str, Any]) -> tuple[str, str] | None:
    """The first keyword that holds the wrong thing, and what it should hold."""
    for keyword, value in schema.items():
        if keyword in _SHAPES and not _SHAPES[keyword][0](value):
            return keyword, _SHAPES[keyword][1]
    return None


def respelled(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a well-formed schema that assert something. Sub-schemas are left as given."""
    found = {keyword: value for keyword, value in schema.items() if keyword in _SHAPES}
    found |= {keyword: int(found[keyword]) for keyword in _COUNTS if keyword in found}
    if "type" in found:
        found["type"] = [found["type"]] if _is_text(found["type"]) else list(found["type"])
    if "required" in found:
        found["required"] = list(dict.fromkeys(found["required"]))
    if "enum" in found:
        found["enum"] = {identity(value): value for value in found["enum"]}
    if "const" in found:
        found["const"] = {identity(found["const"]): found["const"]}
    _respell_bounds(found)
    _respell_arrays(found)
    _respell_dependencies(found)
    return found


def _respell_bounds(found: dict[str, Any]) -> None:
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if _is_flag(found.get(exclusive)) and found.pop(exclusive) and bound in found:
            found[exclusive] = found.pop(bound)


def _respell_arrays(found: dict[str, Any]) -> None:
    rest = found.pop("additionalItems", None)
    if isinstance(found.get("items"), list | tuple):
        found["prefixItems"] = found.pop("items")
        if rest is not None:
            found["items"] = rest
    evaluating = ("allOf", "anyOf", "oneOf", "if", "contains", *REFERENCES)
    if "unevaluatedItems" in found and not any(keyword in found for keyword in evaluating):
        found.setdefault("items", found.pop("unevaluatedItems"))
    if not found.get("uniqueItems"):
        found.pop("uniqueItems", None)


def _respell_dependencies(found: dict[str, Any]) -> None:
    merged: dict[str, Any] = {}
    for keyword in ("dependentSchemas", "dependentRequired", "dependencies"):
        for key, needs in found.pop(keyword, {}).items():
            schema = needs if is_schema(needs) else {"required": needs}
            merged[key] = {"allOf": [merged[key], schema]} if key in merged else schema
    if merged:
        found["dependentSchemas"] = merged
