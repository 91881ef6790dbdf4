"""driftline's own records."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from monitor.config.reading import FROM_SYSTEM_PROMPT
from monitor.errors import InputError
from monitor.model.records import (
    MAX_COUNT,
    UNVERSIONED,
    Experiment,
    Record,
    Rejected,
    TokenUsage,
    Value,
)
from monitor.model.spans import READER_VERSION
from monitor.readers import outcomes
from monitor.readers.coerce import Fields, fields, first, lookup_first, name, parsed
from monitor.readers.context import Context, Documents, labels_of
from monitor.readers.parsing import MAX_DEPTH, METRICS, fold, parse_record
from monitor.text.times import YEARS, parse_time, rounds_up

_EVENTS = {"promptversion", "recall", "search", "tools", "contract"}
_SIGNS = {"agentname", "startedat", "promptversion", "trajectory"}
_READ_KEYS = {"type", *map(fold, Experiment.__struct_fields__)}
_EXACT_METRICS, _NUMBERS = frozenset(METRICS.values()), frozenset((int, float))
_OBJECTS = {"trajectory", "toolcalls", "errors", "tokenusage", "metrics", "labels"}
_TRACE_KEYS = {"turncount", "errors", "tokenusage"}
_TOKEN_KEYS = set(map(fold, TokenUsage.__struct_fields__))
_NESTING = frozenset((dict, list))
_LIKE_CALLS = re.compile("call|step|action|message", re.IGNORECASE)
_exact_run = msgspec.json.Decoder(Experiment).decode
_plain = msgspec.json.Decoder().decode


class _Times(Value, frozen=True, gc=False):
    started_at: str
    completed_at: str | None = None


_times = msgspec.json.Decoder(_Times).decode


def is_certain(row: Fields) -> bool:
    """Whether it is native whatever other keys it has."""
    trace = fields(row.get("trajectory"))
    is_event = fold(str(row.get("type"))) in _EVENTS
    return "tool_calls" in trace or "turn_count" in trace or (is_event and "agent_name" in row)


def recognises(row: Fields) -> bool:
    keys = {fold(key) for key in row}
    return not keys.isdisjoint(_SIGNS) or fold(str(row.get("type"))) in _EVENTS


def read(found: Documents, context: Context) -> Iterator[Record | Rejected]:
    options = context.options
    version = options.prompt_version if options.prompt_version != FROM_SYSTEM_PROMPT else None
    completes = options.agent or options.names_attributes
    for document in found:
        if isinstance(document, Rejected):
            yield document
            continue
        record = document.value
        if not isinstance(record, Experiment):
            try:
                row = nested(record)
                row = _completed(row, context) if completes else row
                record = parse_record(row, timezone=options.zone)
            except InputError as error:
                yield context.reject(document, str(error))
                continue
        if version and isinstance(record, Experiment) and record.prompt_version == UNVERSIONED:
            record = replace(record, prompt_version=version)
        yield record


def nested(row: dict[str, Any]) -> dict[str, Any]:
    """Put a warehouse's row in the native shape: its objects may be text, and its trace flat."""
    keys = {fold(str(key)): key for key in row}
    row = row | {keys[each]: parsed(row[keys[each]]) for each in _OBJECTS & keys.keys()}
    trace = row.get(keys.get("trajectory", ""))
    if type(trace) is dict:
        _check_calls_are_readable(trace)
    elif not trace and type(calls := row.get(keys.get("toolcalls", ""))) is list:
        flat = {each: row[keys[each]] for each in _TRACE_KEYS & keys.keys()}
        counts = {each: row[keys[each]] for each in _TOKEN_KEYS & keys.keys()}
        added = {"toolCalls": list(map(_flat_call, calls)), "readerVersion": READER_VERSION}
        return row | {"trajectory": {"tokenusage": counts or None} | flat | added}
    return row


def _flat_call(call: Any) -> Any:
    """A row may list only the tools' names, or the calls as a model API writes them."""
    if type(call) is not dict:
        return {"tool": call}
    row = fields(call) | fields(call.get("function"))
    read = {"tool": first(row, "tool_name", "name"), "args": parsed(row.get("arguments"))}
    return read | call | {"outcome": row.get("outcome") or outcomes.of_row(row)}


def _check_calls_are_readable(trace: dict[str, Any]) -> None:
    folded = {fold(str(key)): value for key, value in trace.items()}
    if "toolcalls" in folded or str(folded.get("version", 1)) != "1":
        return
    for key, value in trace.items():
        if type(value) is list and value and _LIKE_CALLS.search(str(key)):
            raise InputError(f"trajectory: it has {key[:40]!a}, but its calls belong in toolCalls")


def _completed(row: dict[str, Any], context: Context) -> dict[str, Any]:
    """Add what the settings say, under the native keys, which outrank other spellings."""
    options = context.options
    logged = next((name(value) for key, value in row.items() if fold(key) == "agentname"), None)
    said = {
        "agentName": name(lookup_first(row, options.agent_attribute))
        or (None if logged else options.agent),
        "promptVersion": name(lookup_first(row, options.version_attribute)),
        "startedAt": lookup_first(row, options.time_attribute),
        "taskType": context.task_type(row),
    }
    if labels := context.labels(row):
        said["labels"] = (labels_of(row.get("labels")) or {}) | labels
    return row | {key: value for key, value in said.items() if value is not None}


def decode(line: str) -> Any:
    """Decode a line: to a run, in C, if it has the exact native spelling; else to plain JSON."""
    try:
        run = _exact_run(line)
    except msgspec.ValidationError:
        return _without_other_keys(_plain(line), line)
    return _with_exact_times(run, line) if _needs_no_tidying(run) else _plain(line)


def _with_exact_times(run: Experiment, line: str) -> Experiment:
    """Undo the C decoder's rounding: every other way in drops digits beyond the microsecond."""
    if not rounds_up(line):  # quicker than decoding it again
        return run
    start, end = astuple(_times(line))
    if rounds_up(start) or (end and rounds_up(end)):
        return replace(run, started_at=parse_time(start), completed_at=end and parse_time(end))
    return run


def _without_other_keys(row: Any, line: str) -> Any:
    """Try the exact decoder again without the top-level keys that are ignored anyway."""
    if type(row) is dict and "trajectory" in row:
        read = {key: value for key, value in row.items() if fold(key) in _READ_KEYS}
        with suppress(msgspec.ValidationError):
            if _needs_no_tidying(run := msgspec.convert(read, Experiment)):
                return _with_exact_times(run, line)
    return row


def _needs_no_tidying(run: Experiment) -> bool:
    if run.started_at.year not in YEARS or (run.completed_at or run.started_at).year not in YEARS:
        return False
    for label in (run.agent_name, run.prompt_version, run.environment or ""):
        if label.isspace() or "\0" in label:
            return False
    for key, value in run.metrics.items() if run.metrics else ():
        if key in _EXACT_METRICS:
            if value is not None and not (type(value) in _NUMBERS and abs(value) <= MAX_COUNT):
                return False
        elif fold(key) in METRICS or _deeper_than(MAX_DEPTH - 1, value):
            return False
    for call in run.trajectory.tool_calls if run.trajectory else ():
        if "\0" in call.tool or (call.args is not None and _deeper_than(MAX_DEPTH, call.args)):
            return False
    return True


def _deeper_than(limit: int, value: Any) -> bool:
    if type(value) not in _NESTING:
        return False
    items = value.values() if type(value) is dict else value
    is_flat = _NESTING.isdisjoint(map(type, items))
    return limit == 0 or (not is_flat and any(_deeper_than(limit - 1, item) for item in items))
