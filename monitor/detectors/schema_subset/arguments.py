"""Validates logged arguments against a tool's schema."""

from collections.abc import Iterator
from typing import Any

from jsonschema import ValidationError

from monitor.detectors.schema_subset.budget import Budget, Undecided
from monitor.detectors.schema_subset.reading import read_schema
from monitor.detectors.schema_subset.validation import Judge
from monitor.detectors.schema_subset.values import excerpt, kind_of, shorten, type_name
from monitor.model.records import Value

MAX_STEPS_A_VALUE = 100_000
MAX_ERRORS_A_VALUE = 100

_DEMANDS = {
    "required": "is required but missing",
    "additionalProperties": "is not a known field",
    "unevaluatedProperties": "is not a known field",
    "enum": "must be one of {}",
    "const": "must be {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be above {}",
    "exclusiveMaximum": "must be below {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have a length of at least {}",
    "maxLength": "must have a length of at most {}",
    "pattern": "must match {}",
    "minItems": "must have at least {} item(s)",
    "maxItems": "must have at most {} item(s)",
    "uniqueItems": "must not repeat an item",
    "minProperties": "must have at least {} key(s)",
    "maxProperties": "must have at most {} key(s)",
    "anyOf": "fits none of the alternatives",
    "oneOf": "must fit exactly one of the alternatives",
}


class ArgumentFault(Value, frozen=True):
    """One way in which a value fails its schema. The message never quotes the value."""

    path: str  # such as `legs[].date`: no index, `*` for a key of a map, empty for the whole value
    keyword: str
    message: str


class ArgumentValidator:
    """Reads a schema once, to check many values. Neither step raises, fetches or hangs."""

    def __init__(self, schema: object) -> None:
        self._root, self.problem = read_schema(schema)
        self._judge = Judge(Budget(0), formats="ignore")

    def check(self, value: object) -> tuple[ArgumentFault, ...] | None:
        """The faults of a value: empty if it is valid, None if that cannot be told."""
        if self.problem:
            return None
        self._judge.budget.left = MAX_STEPS_A_VALUE
        try:
            errors = self._judge.errors(self._root, value, MAX_ERRORS_A_VALUE)
        except Undecided:
            return None
        faults = {_fault(cause) for error in errors for cause in _causes(error)}
        return tuple(sorted(faults, key=lambda fault: (fault.path, fault.keyword, fault.message)))


def _causes(error: ValidationError) -> Iterator[ValidationError]:
    """For a union, the errors of the one member that the value was meant for, if that is clear."""
    pending = [error]
    while pending:
        error = pending.pop()
        members: dict[object, list[ValidationError]] = {}
        for inner in error.context or ():
            members.setdefault(inner.relative_schema_path[0], []).append(inner)
        meant = [errors for errors in members.values() if not any(map(_is_wrong_type, errors))]
        if len(meant) > 1:
            meant = [errors for errors in meant if not any(map(_is_wrong_tag, errors))]
        if len(meant) == 1:
            pending += meant[0]
        else:
            yield error


def _is_wrong_type(error: ValidationError) -> bool:
    return str(error.validator) == "type" and not error.relative_path


def _is_wrong_tag(error: ValidationError) -> bool:
    listed: Any = error.validator_value
    is_constant = str(error.validator) in ("const", "enum") and len(listed) == 1
    return is_constant and len(error.relative_path) == 1


def _fault(error: ValidationError) -> ArgumentFault:
    steps = (f".{shorten(s, 60)}" if isinstance(s, str) else "[]" for s in error.absolute_path)
    path = shorten("".join(steps).removeprefix("."), 200)
    keyword = str(error.validator)
    wanted: Any = error.validator_value
    if keyword == "type":
        return ArgumentFault(path, keyword, _wrong_type(wanted, error.instance))
    if error.context and all(map(_is_wrong_type, error.context)):
        lists: list[Any] = [inner.validator_value for inner in error.context]
        names = list(dict.fromkeys(name for names in lists for name in names))
        return ArgumentFault(path, "type", _wrong_type(names, error.instance))
    if keyword in ("enum", "const"):
        wanted = list(wanted.values()) if keyword == "enum" else next(iter(wanted.values()))
    demand = _DEMANDS.get(keyword, f"does not satisfy `{keyword}`")
    return ArgumentFault(path, keyword, demand.format(excerpt(wanted, 80) if "{" in demand else ""))


def _wrong_type(names: list[str], value: object) -> str:
    if not names:
        return "is not allowed"
    try:
        found = type_name(kind_of(value))
    except ValueError:
        found = "something that JSON cannot hold"
    return f"must be {' or '.join(names)}, not {found}"
