"""Cuts and masks what a log says before it is stored. Doing it twice changes nothing more."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from monitor.model.records import Experiment, Rejected, ToolCall, TurnError
from monitor.privacy.secrets import MASK, is_secret_name, masked, may_hold_secrets
from monitor.text.hashing import digest_of

CUT = "…[cut]"

_LOOK_AHEAD = 600  # a secret that straddles the cut must be seen whole
_ENDLESS = repeat(0)
_NUMBERS = frozenset((int, float, bool, type(None)))
# A cause shows a value as in "KEY: expected …, got VALUE" or "KEY: VALUE is not …".
_GOT = re.compile(r"((?:\S+: )?expected [^,]*), got .*", re.DOTALL)
_IS_NOT = re.compile(
    r"((?:[\w.\[\]]+: )?).*( (?:is not (?:a time|one of)|could be day|is outside).*)", re.DOTALL
)
_DIGEST = re.compile(r"#[0-9a-f]{24}$")
_encode = msgspec.json.Encoder().encode


class PrivacyConfig(Struct, frozen=True):
    store_content: bool = True
    max_length: Annotated[int, Meta(ge=100, le=10**7)] = 2000


def kept_text(text: str | None, config: PrivacyConfig) -> str | None:
    return _short(text, config.max_length) if text is not None and config.store_content else None


def kept_task(task: str | None, config: PrivacyConfig) -> str | None:
    """Cut and mask a task. A digest keeps different ones apart, as the verdict groups by them."""
    if not task or _DIGEST.fullmatch(task):
        return task
    if not config.store_content:
        return f"#{digest_of(task)}"
    if len(task) <= config.max_length and masked(task) == task:
        return task
    return f"{_short(task, config.max_length - 26)} #{digest_of(task)}"


def without_digest(task: str) -> str:
    """Take off the digest that `kept_task` added. Nothing is left if only that was kept."""
    return _DIGEST.sub("", task).rstrip()


def kept_call(call: ToolCall, config: PrivacyConfig) -> ToolCall:
    """Cut and mask a call. One that needs no change is returned as it is."""
    kept = replace(
        call,
        args=_kept_arguments(call.args, config),
        result_summary=kept_text(call.result_summary, config),
        error_class=_label(call.error_class),
        error_message=kept_text(call.error_message, config),
    )
    return call if kept == call else kept


def kept_run(run: Experiment, config: PrivacyConfig) -> Experiment:
    """Cut and mask a run. Most need no change, and are returned as they are."""
    changes: dict[str, Any] = {}
    trace = run.trajectory
    calls, errors = (trace.tool_calls, trace.errors) if trace else ((), ())
    texts = [run.task, run.output]
    for error in errors:
        texts += error.error_class, error.message
    if not are_harmless(calls, texts, config):
        changes = {"task": kept_task(run.task, config), "output": kept_text(run.output, config)}
        if trace:
            calls = tuple([kept_call(call, config) for call in calls])
            errors = tuple(
                TurnError(_label(error.error_class), kept_text(error.message, config), error.turn)
                for error in errors
            )
            changes["trajectory"] = replace(trace, tool_calls=calls, errors=errors)
    if run.labels and (labels := kept_labels(run.labels, config)) != run.labels:
        changes["labels"] = labels
    if run.task_type and (task_type := _label(run.task_type)) != run.task_type:
        changes["task_type"] = task_type
    if run.session_id and (session := kept_id(run.session_id)) != run.session_id:
        changes["session_id"] = session
    if run.url:
        changes["url"] = masked(run.url)
    if run.metrics and not _NUMBERS.issuperset(map(type, run.metrics.values())):
        changes["metrics"] = _within(run.metrics, config.max_length)
    return replace(run, **changes) if changes else run


def are_harmless(
    calls: Iterable[ToolCall], texts: Iterable[str | None], config: PrivacyConfig
) -> bool:
    """Whether calls and other texts can all be stored as they are.

    One look at them together is much quicker than a look at each.
    """
    parts = [text.encode() for text in texts if text is not None]
    for call in calls:
        if call.args is not None:
            parts.append(_encode(call.args))
        if call.result_summary is not None:
            parts.append(call.result_summary.encode())
        if call.error_class is not None or call.error_message is not None:
            parts.append(_encode((call.error_class, call.error_message)))
    if not parts or not config.store_content:
        return not parts
    data = b"\n".join(parts)
    fit = len(data) <= config.max_length or max(map(len, parts)) <= config.max_length
    return fit and not may_hold_secrets(data)


def kept_labels(labels: dict[str, str], config: PrivacyConfig) -> dict[str, str]:
    """Cut and mask labels. They are no content, so they are kept without it too."""
    kept: dict[str, str] = _within(labels, config.max_length)
    return kept


def kept_rejection(line: Rejected, config: PrivacyConfig) -> Rejected:
    if config.store_content:
        return replace(line, cause=masked(line.cause), text=masked(line.text))
    if found := _GOT.fullmatch(line.cause):
        return replace(line, cause=found[1], text="")
    return replace(line, cause=masked(_IS_NOT.sub(r"\1the value\2", line.cause)), text="")


def kept_id(name: str) -> str:
    """Replace an id that holds a secret with its digest, so that it stays distinct."""
    return name if _label(name) == name else f"#{digest_of(name)}"


@lru_cache(maxsize=4096)
def _label(text: str | None) -> str | None:
    return text and masked(text)


def has_content(run: Experiment) -> bool:
    """Whether there is anything in its trace to cut, to mask or to audit."""
    if (trace := run.trajectory) is None:
        return False
    for call in trace.tool_calls:
        if (
            call.args is not None
            or call.result_summary is not None
            or call.error_message
            or call.error_class
        ):
            return True
    return bool(trace.errors)


def is_whole(value: Any) -> bool:
    """Whether a value bears no mark of having been cut or masked."""
    text = value if isinstance(value, str) else _encode(value).decode()
    return CUT not in text and MASK not in text


def _short(text: str, length: int) -> str:
    if text.endswith(CUT) and len(text) <= length:
        return masked(text.removesuffix(CUT))[: length - len(CUT)] + CUT
    safe = masked(text[: length + _LOOK_AHEAD])
    if len(text) <= length + _LOOK_AHEAD and len(safe) <= length:
        return safe
    # Masking shortens the text, which must not pull its unchecked end into view.
    seen = len(safe) if len(text) <= length + _LOOK_AHEAD else max(0, len(safe) - _LOOK_AHEAD // 2)
    return masked(safe[: min(seen, length - len(CUT))])[: length - len(CUT)] + CUT


def _kept_arguments(args: Any, config: PrivacyConfig) -> Any:
    """Cut the strings in a call's arguments; if that is not enough, cut their JSON as text."""
    if args is None or not config.store_content:
        return None
    if isinstance(args, str):
        return _short(args, config.max_length)
    if len(data := _encode(args)) <= config.max_length and not may_hold_secrets(data):
        return args
    for share in (1, 2, 8):
        # More items than this can never fit, and a copy of millions would take much memory.
        room = iter(range(config.max_length + _LOOK_AHEAD))
        args = _within(args, max(config.max_length // share, 2 * len(CUT)), room)
        if len(text := _encode(args).decode()) <= config.max_length:
            return args
    return _short(text, config.max_length)


def _within(value: Any, length: int, room: Iterator[int] = _ENDLESS) -> Any:
    """Cut and mask each text in JSON. Each item takes one from `room`, until that runs out."""
    match value:
        case str():
            return _short(value, length)
        case list():
            return [_within(item, length, room) for item, _ in zip(value, room, strict=False)]
        case dict():
            return {
                _label(key): MASK if _is_secret(key, item) else _within(item, length, room)
                for (key, item), _ in zip(value.items(), room, strict=False)
            }
    return value


def _is_secret(key: str, value: Any) -> bool:
    return bool(value) and value is not True and is_secret_name(key)
