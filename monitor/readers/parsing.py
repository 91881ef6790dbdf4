"""Native records as people really write them, turned into values once, at the edge.

The record classes are the only description of the format: this module walks their types and
accepts the other spellings of each key and value.
"""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, tzinfo
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from monitor.errors import InputError
from monitor.model.records import (
    ADDED_FIELDS,
    MAX_COUNT,
    Contract,
    Experiment,
    PromptVersion,
    Recall,
    Record,
    Search,
    Tools,
)
from monitor.text.encoding import well_formed
from monitor.text.times import parse_time

MAX_DEPTH = 100
METRICS = {"qualityscore": "qualityScore", "durationms": "durationMs"}

T = TypeVar("T")
_Convert = Callable[[Any, tzinfo], Any]

_KINDS: dict[str, type[Record]] = {
    "run": Experiment,
    "experiment": Experiment,
    "promptversion": PromptVersion,
    "recall": Recall,
    "search": Search,
    "tools": Tools,
    "contract": Contract,
}
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "no", "n", "0"), False),
}
_OUTCOMES = {
    **dict.fromkeys(("ok", "succeeded", "successful", "pass", "passed", "true"), "success"),
    **dict.fromkeys(("err", "errored", "fail", "failed", "failure", "timeout", "false"), "error"),
}
_NOT_MEASURED = {"n/a", "na", "nan", "none", "null", "-"}


class _MisfitError(Exception):
    """A value that does not fit; each level adds its key on the way up."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""


def parse_experiment(mapping: Mapping[str, Any], *, timezone: tzinfo = UTC) -> Experiment:
    """Make a run from a native record. A time without a zone is read in `timezone`."""
    return _parse(Experiment, mapping, timezone)


def parse_record(mapping: object, *, timezone: tzinfo = UTC) -> Record:
    """Make whichever record its `type` names; without one, a run."""
    kind = mapping.get("type") if isinstance(mapping, Mapping) else None
    record = _KINDS.get(fold(str(kind or "run")))
    if record is None:
        raise InputError(
            f"type: {_show(kind)} is not one of promptVersion, recall, search, tools, contract; "
            "a run has no type"
        )
    return _parse(record, mapping, timezone)


@lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """One spelling for `agentName`, `agent_name` and `Agent Name`."""
    return re.sub(r"[\s_-]", "", key).lower()


def _parse(record: type[T], mapping: object, zone: tzinfo) -> T:
    try:
        return cast(T, _converter_for(cast(type, record))(mapping, zone))
    except _MisfitError as misfit:
        place = f"{misfit.path.lstrip('.')}: " if misfit.path else ""
        raise InputError(place + misfit.problem) from None


@cache
def _converter_for(record: type) -> _Convert:
    return _converter(inspect.type_info(record))


def _converter(kind: inspect.Type) -> _Convert:
    match kind:
        case inspect.StructType(array_like=True):
            return _exact(kind.cls)
        case inspect.StructType():
            return _struct(kind)
        case inspect.VarTupleType():
            return _items(_converter(kind.item_type))
        case inspect.UnionType():
            members = [member for member in kind.types if not isinstance(member, inspect.NoneType)]
            return _converter(members[0]) if len(members) == 1 else _number
        case inspect.LiteralType():
            return _choice(cast(tuple[str, ...], kind.values))
        case inspect.StrType() if kind.max_length:
            return _name(kind.max_length)
        case inspect.DictType(value_type=inspect.StrType()):
            return _labels
    return _SCALARS[type(kind)]


def _struct(kind: inspect.StructType) -> _Convert:
    fields = {fold(field.encode_name): (field, _converter(field.type)) for field in kind.fields}
    required = [field for field in kind.fields if field.required]
    # Blank means "not given" except in free text, where it is a value.
    free = {
        field.name
        for field in kind.fields
        if field.type in (inspect.StrType(), inspect.AnyType())
        or inspect.StrType() in getattr(field.type, "types", ())
    }

    def convert(mapping: Any, zone: tzinfo) -> Any:
        if not isinstance(mapping, dict | Mapping):
            raise _MisfitError(f"expected an object, got {_show(mapping)}")
        values: dict[str, Any] = {}
        for key, value in mapping.items():
            if value is None or (entry := fields.get(fold(str(key)))) is None:
                continue
            field, read = entry
            # Of two spellings of one key, the native one counts.
            shadowed = field.name in values and key != field.encode_name
            if shadowed or (field.name not in free and _is_blank(value)):
                continue
            try:
                values[field.name] = _within(f".{field.encode_name}", read, value, zone)
            except _MisfitError:
                if field.name not in ADDED_FIELDS:
                    raise
        if missing := [field.encode_name for field in required if values.get(field.name) is None]:
            raise _MisfitError(f"{' and '.join(missing)} missing")
        return kind.cls(**values)

    return convert


def _exact(shape: type) -> _Convert:
    """Make a strict converter for a shape, which only driftline's own export writes."""

    def convert(value: Any, zone: tzinfo) -> Any:
        try:
            return msgspec.convert(_json(value, zone), shape)
        except msgspec.ValidationError as error:
            raise _MisfitError(str(error)) from None

    return convert


def _items(read: _Convert) -> _Convert:
    def convert(values: Any, zone: tzinfo) -> tuple[Any, ...]:
        if isinstance(values, Mapping):  # PowerShell writes a list of one as its only item
            values = [values]
        if not isinstance(values, list | tuple):
            raise _MisfitError(f"expected a list, got {_show(values)}")
        return tuple(_within(f"[{i}]", read, value, zone) for i, value in enumerate(values))

    return convert


def _within(step: str, read: _Convert, value: Any, zone: tzinfo) -> Any:
    try:
        return read(value, zone)
    except _MisfitError as misfit:
        misfit.path = step + misfit.path
        raise


def _choice(choices: tuple[str, ...]) -> _Convert:
    def convert(value: Any, _zone: tzinfo) -> str:
        word = str(value).strip().lower()
        if (word := _OUTCOMES.get(word, word)) not in choices:
            raise _MisfitError(f"{_show(value)} is not one of {', '.join(choices)}")
        return word

    return convert


def _name(limit: int) -> _Convert:
    def convert(value: Any, zone: tzinfo) -> str:
        if not isinstance(value, str | int | float):
            raise _MisfitError(f"expected a name, got {_show(value)}")
        name = _text(value, zone).replace("\0", "\ufffd")  # Postgres cannot store NUL
        if len(name) > limit:
            raise _MisfitError(f"a name has at most {limit} characters, this one has {len(name)}")
        return name

    return convert


def _text(value: Any, zone: tzinfo) -> str:
    if isinstance(value, str):
        return well_formed(value)
    value = _json(value, zone)
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _number(value: Any, _zone: tzinfo) -> int | float:
    try:
        number = value if type(value) is int else float(value)
        if abs(number) <= MAX_COUNT:
            return int(number) if isinstance(value, str) and value.strip().isdigit() else number
    except (TypeError, ValueError):
        pass
    raise _MisfitError(f"expected a number, got {_show(value)}")


def _count(value: Any, zone: tzinfo) -> int:
    number = _number(value, zone)
    if number < 0 or number != int(number) or isinstance(value, bool):
        raise _MisfitError(f"expected a whole number from 0 up, got {_show(value)}")
    return int(number)


def _boolean(value: Any, _zone: tzinfo) -> bool:
    answer = _BOOLEANS.get(str(value).strip().lower())
    if answer is None:
        raise _MisfitError(f"expected true or false, got {_show(value)}")
    return answer


def _time(value: Any, zone: tzinfo) -> Any:
    try:
        return parse_time(value, zone)
    except InputError as error:
        raise _MisfitError(str(error)) from None


def _metrics(value: Any, _zone: tzinfo) -> dict[str, Any]:
    """Keep every metric, with the two that driftline reads as numbers under their own names."""
    if not isinstance(value, Mapping):
        raise _MisfitError(f"expected an object, got {_show(value)}")
    tidy = {}
    for key, item in _json(value, UTC).items():
        if known := METRICS.get(fold(key)):
            is_unknown = _is_blank(item) or str(item).lower() in _NOT_MEASURED
            item = None if is_unknown else _within(f".{known}", _number, item, UTC)
        tidy[known or key] = item
    return tidy


def _labels(value: Any, zone: tzinfo) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise _MisfitError(f"expected an object, got {_show(value)}")
    labels = _json(value, zone)
    return {name: _text(label, zone) for name, label in labels.items() if label is not None}


def _json(value: Any, zone: tzinfo, depth: int = 0) -> Any:
    """A copy that JSON can hold: no NaN, no lone surrogate, no object of another class."""
    if depth > MAX_DEPTH:
        raise _MisfitError(f"nested more than {MAX_DEPTH} levels deep")
    match value:
        case str():
            return _text(value, zone)
        case None | int():
            return value
        case float():
            return float(value) if math.isfinite(value) else None
        case Mapping():
            return {_text(str(k), zone): _json(v, zone, depth + 1) for k, v in value.items()}
        case list() | tuple():
            return [_json(item, zone, depth + 1) for item in value]
    return _text(str(value), zone)


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _show(value: Any) -> str:
    if isinstance(value, Mapping | list):
        return "a list" if isinstance(value, list) else "an object"
    return repr(value)[:60]


_SCALARS: dict[type, _Convert] = {
    inspect.AnyType: _json,
    inspect.BoolType: _boolean,
    inspect.DateTimeType: _time,
    inspect.DictType: _metrics,
    inspect.IntType: _count,
    inspect.StrType: _text,
}
