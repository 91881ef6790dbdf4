"""Messages in the dialect of any model API or framework."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct

from monitor.model.records import Outcome
from monitor.readers.coerce import (
    Fields,
    data,
    fields,
    first,
    flag,
    identifier,
    items,
    name,
    parsed,
    text,
    word,
)

Role = Literal["system", "user", "model", "tool"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "aimessage", "aimessagechunk"), "model"),
    **dict.fromkeys(("tool", "function", "toolmessage"), "tool"),
}
_TEXT_BLOCKS = ("", "text", "input_text", "output_text")
_STATUSES: dict[str, Outcome] = {"success": "success", "error": "error"}


class Call(Struct, frozen=True, gc=False):
    id: str | None
    tool: str
    args: Any


class Result(Struct, frozen=True, gc=False):
    id: str | None
    text: str | None
    outcome: Outcome = "unknown"
    error: str | None = None


class Message(Struct, frozen=True, gc=False):
    role: Role
    text: str | None = None
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    is_item: bool = False  # of the Responses API, where an unbroken stretch of them is one turn


def outcome_of_flag(is_error: Any) -> Outcome:
    answer = flag(is_error)
    return "unknown" if answer is None else "error" if answer else "success"


def _stated_outcome(row: Fields) -> Outcome:
    return _STATUSES.get(word(row.get("status"))) or outcome_of_flag(row.get("is_error"))


def is_item(row: Fields) -> bool:
    kind = word(row.get("type"))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def messages(value: Any, default: Role | None = None, depth: int = 0) -> Iterator[Message]:
    """Parse one message, a list, or a wrapper around either. `default` stands in for a role."""
    value = parsed(value)
    if depth > 6:
        return
    if type(value) is list:
        for item in value:
            yield from messages(item, default, depth + 1)
    elif row := fields(value):
        if found := message(row):
            yield found
        elif inner := first(row, "messages", "generations", "choices", "message", "output"):
            yield from messages(inner, default, depth + 1)
        elif default:
            yield _chat_message(default, row if row.keys() & _BODY else {"content": [value]})


_BODY = {"content", "parts", "tool_calls", "additional_kwargs"}


def message(row: Fields) -> Message | None:
    if "role" not in row:
        if is_item(row):
            return _responses_item(row)
        if "lc" in row:  # LangChain's two ways to serialise
            row = {"type": (items(row.get("id")) or [None])[-1]} | fields(row.get("kwargs"))
        elif "data" in row:
            row = row | fields(row["data"])
    role = _ROLES.get(word(row.get("role")) or word(row.get("type")))
    return None if role is None else _chat_message(role, row)


def _responses_item(row: Fields) -> Message:
    kind = word(row.get("type"))
    call_id = identifier(first(row, "call_id", "id"))
    error = text(row.get("error") or None)
    outcome: Outcome = "error" if error or word(row.get("status")) == "failed" else "unknown"
    result = Result(call_id, content(first(row, "output", "results")), outcome, error)
    if kind.endswith("_output"):
        return Message("tool", results=(result,))
    if kind == "reasoning":
        return Message("model", is_item=True)
    tool = name(row.get("name")) or name(kind.removesuffix("_call")) or kind
    call = Call(call_id, tool, data(first(row, "arguments", "input", "action", "queries", "code")))
    is_answered = outcome == "error" or result.text is not None
    return Message("model", None, (call,), (result,) if is_answered else (), is_item=True)


def _chat_message(role: Role, row: Fields) -> Message:
    body = first(row, "content", "parts")
    words, calls, results = _blocks(body, role)
    if role == "tool" and not results:
        ids = row.get("tool_call_ids")
        results = [
            Result(identifier(call_id), content(body), _stated_outcome(row))
            for call_id in (ids if type(ids) is list else [row.get("tool_call_id")])
        ]
    if role == "model":
        listed = items(
            row.get("tool_calls")
            or row.get("function_call")
            or fields(row.get("additional_kwargs")).get("tool_calls")
        )
        # LangChain has each call both as a block and in the list.
        calls = [call for entry in listed if (call := _call(fields(entry)))] or calls
    is_item = word(row.get("type")) == "message" and any(
        fields(block).get("type") == "output_text" for block in items(body)
    )
    return Message(role, words, tuple(calls) if role == "model" else (), tuple(results), is_item)


def _blocks(body: Any, role: Role) -> tuple[str | None, list[Call], list[Result]]:
    if type(body) is str:
        if not body.startswith(('[{"text"', '[{"toolUse"', '[{"toolResult"')):  # from Strands
            return text(body), [], []
        body = parsed(body)
    words, calls, results = [], [], []
    for block in items(body) or [body]:
        row = {"text": block} if type(block) is str else fields(block)
        kind = word(row.get("type"))
        wrapped = first(row, "tool_use", "function_call")  # Bedrock, Gemini
        if wrapped or kind.endswith("tool_use") or kind == "tool_call":
            calls.append(_call(fields(wrapped) or row))
        elif "tool_result" in row or kind.endswith(("tool_result", "tool_call_response")):
            results.append(_result(fields(row.get("tool_result")) or row))
        elif kind in _TEXT_BLOCKS and role != "tool":
            words.append(text(first(row, "text", "content")))
    return "\n".join(filter(None, words)) or None, [call for call in calls if call], results


def _call(row: Fields) -> Call | None:
    inner = fields(first(row, "function", "custom")) or row
    tool = name(inner.get("name"))
    call_id = identifier(first(row, "id", "tool_use_id", "call_id"))
    return Call(call_id, tool, data(first(inner, "arguments", "input", "args"))) if tool else None


def _result(row: Fields) -> Result:
    body = first(row, "content", "response", "result")
    outcome = _stated_outcome(row)
    if type(body) is dict and word(body.get("type")).endswith("_error"):
        outcome = "error"
    return Result(identifier(first(row, "tool_use_id", "id")), content(body), outcome)


def content(value: Any) -> str | None:
    """The text of a result or a prompt: its text blocks joined, or else its JSON."""
    if type(value) is list and value and all(type(block) is dict for block in value):
        words = [
            first(block, "text", "content")
            for block in value
            if block.get("type") in _TEXT_BLOCKS or block.keys() == {"text"}
        ]
        if words and all(type(each) is str for each in words):
            return text("\n".join(words))
    return text(value)


def tool_output(value: Any) -> Result:
    """What a traced tool returned, which frameworks often wrap in a message."""
    if type(value) is str and '"tool_call_id"' not in value and not value.startswith('[{"text"'):
        return Result(None, text(value))
    row = fields(value)
    row = fields(first(row, "data", "kwargs")) if "tool_call_id" not in row else row
    if "tool_call_id" not in row:
        return Result(None, content(parsed(value)))
    outcome = _STATUSES.get(word(row.get("status")), "unknown")
    return Result(identifier(row["tool_call_id"]), content(row.get("content")), outcome)


def system_and_task(found: Iterable[Message]) -> tuple[str | None, str | None]:
    """Find the system prompt and the first message that a user typed."""
    system = []
    for each in found:
        if each.role == "system" and each.text:
            system.append(each.text)
        elif each.role == "user" and each.text and not each.results:
            return "\n".join(system) or None, each.text
    return "\n".join(system) or None, None


def prompt_in(value: Any) -> tuple[str | None, str | None]:
    """Find the system prompt and the task in whatever a traced function was called with."""
    value = parsed(value)
    row = fields(value)
    inner = parsed(first(row, "input", "inputs", "contents"))
    system, task = system_and_task(messages(value))
    if task is None and type(inner) in (list, dict):
        system, task = system_and_task(messages(inner))
    if task is None and value:
        named = first(row | fields(row.get("kwargs")), "prompt", "query", "question", "task")
        task = text(named or inner or next(iter(items(row.get("args"))), None))
        is_history = "messages" in row or type(value) is list
        is_empty = bool(row) and not any(row.values())
        task = task or (None if is_history or is_empty else text(value))
    return system or content(first(row, "system", "instructions", "system_prompt")), task


def requested_calls(output: Any) -> list[Call]:
    """The calls that a model's output asks for."""
    return [call for each in messages(output, "model") for call in each.calls]
