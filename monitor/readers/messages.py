"""Messages in the dialect of any model API or framework."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from monitor.model.records import Outcome
from monitor.model.spans import INVALID
from monitor.readers import outcomes
from monitor.readers.coerce import (
    Fields,
    data,
    fields,
    first,
    identifier,
    items,
    name,
    parsed,
    text,
    word,
)
from monitor.readers.definitions import in_namespace

Role = Literal["system", "user", "model", "tool"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "aimessage", "aimessagechunk"), "model"),
    **dict.fromkeys(("tool", "function", "toolmessage"), "tool"),
}
_TEXT_BLOCKS = ("", "text", "input_text", "output_text")
_STATUSES: dict[str, Outcome] = {"success": "success", "error": "error"}
_WRAPPERS = ("messages", "generations", "choices", "candidates", "message", "output")
# OpenLLMetry's envelope, a LangGraph command, and LangChain's two ways to serialise.
_AROUND_A_MESSAGE = ("output", "update", "messages", "data", "kwargs")
_ANSWERS = ("output", "final_output", "answer", "response", "result")
_BODY = {"content", "parts", "tool_calls", "additional_kwargs"}
_NEWER_CALL_KEYS = {"tool_name", "tool_call_id"}  # which the first release did not read
_HOLDS_CALLS = re.compile("(?:tool|function)s?_?(?:calls?|uses?|requests?|invocations?)$")
_ABOUT_A_CALL = re.compile("tool|function")


class Call(Struct, frozen=True, gc=False):
    id: str | None
    tool: str
    args: Any
    namespace: str | None = None

    @property
    def full_name(self) -> str:
        return in_namespace(self.namespace, self.tool)


class Result(Struct, frozen=True, gc=False):
    id: str | None
    text: str | None
    outcome: Outcome = "unknown"
    error: str | None = None
    error_class: str | None = None


class Message(Struct, frozen=True, gc=False):
    role: Role
    text: str | None = None
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    is_item: bool = False  # of the Responses API, where an unbroken stretch of them is one turn
    first_read: "Message | None" = None  # if the first release, whose ids stores hold, saw less
    unread: str | None = None  # the type of a block that seems to be a call, and cannot be read


class Prompt(Struct, frozen=True, gc=False):
    """What a model, or a traced function, was given."""

    system: str | None = None
    task: str | None = None  # the newest request
    results: tuple[Result, ...] = ()  # those that came since the model last spoke


def _stated_outcome(row: Fields) -> Outcome:
    return _STATUSES.get(word(row.get("status"))) or outcomes.of_flag(row.get("is_error"))


def is_item(row: Fields) -> bool:
    kind = word(row.get("type"))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def messages(value: Any, default: Role | None = None) -> Iterator[Message]:
    """Parse one message, a list, or a wrapper around either. `default` stands in for a role."""
    return (found for each in _listed(value) for found in _parsed(each, default, 0))


def _listed(value: Any) -> list[Any]:
    """Find the entries of a history, without parsing any."""
    value = parsed(value)
    if type(value) is dict and type(value.get("messages")) is list and "role" not in value:
        value = value["messages"]
    if type(value) is list and len(value) == 1 and type(value[0]) is list:
        value = value[0]  # LangChain's batch of one
    return value if type(value) is list else [value]


def _parsed(value: Any, default: Role | None, depth: int) -> Iterator[Message]:
    value = parsed(value)
    if depth > 6:
        return
    if type(value) is list:
        for item in value:
            yield from _parsed(item, default, depth + 1)
    elif row := fields(value):
        if found := message(row):
            yield found
        elif inner := first(row, *_WRAPPERS):
            yield from _parsed(inner, default, depth + 1)
        elif default:
            yield _chat_message(default, row if row.keys() & _BODY else {"content": [value]})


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
    args = data(first(row, "arguments", "input", "action", "queries", "code"))
    call = Call(call_id, tool, args, name(row.get("namespace")))
    is_answered = outcome == "error" or result.text is not None
    return Message("model", None, (call,), (result,) if is_answered else (), is_item=True)


def _chat_message(role: Role, row: Fields) -> Message:
    body = first(row, "content", "parts")
    if type(body) is dict and "parts" in body:  # a Gemini candidate
        body = body["parts"]
    found = _blocks(body, role)
    if not found.calls and (invoked := items(row.get("tool_invocations"))):  # the AI SDK 4's
        parts = [{"type": "tool-invocation", "tool_invocation": each} for each in invoked]
        found = replace(_blocks(parts, role), text=found.text)
    if role == "model":
        return _with_listed_calls(found, row, body)
    if role != "tool" or (found.results and not found.first_read):
        return replace(found, calls=())
    ids = row.get("tool_call_ids")
    results = tuple(
        Result(identifier(call_id), content(body), _stated_outcome(row))
        for call_id in (ids if type(ids) is list else [row.get("tool_call_id")])
    )
    whole = Message(role, found.text, results=results)
    return replace(found, calls=(), first_read=whole) if found.results else whole


def _with_listed_calls(found: Message, row: Fields, body: Any) -> Message:
    """Add the calls that a model's message lists beside its content."""
    logged = (
        row.get("tool_calls")
        or row.get("function_call")
        or fields(row.get("additional_kwargs")).get("tool_calls")
    )
    listed = [fields(each) for each in items(logged)]
    # LangChain has each call both as a block and in the list.
    calls = tuple(filter(None, map(_call, listed))) or found.calls
    results, first_read = found.results, found.first_read
    if listed and (first_read or not _NEWER_CALL_KEYS.isdisjoint(listed[0])):
        older = ({key: each[key] for key in each.keys() - _NEWER_CALL_KEYS} for each in listed)
        first_read = Message("model", found.text, tuple(filter(None, map(_call, older))))
    for invalid in map(fields, items(row.get("invalid_tool_calls"))):
        if call := _call(invalid):
            first_read = first_read or Message("model", found.text, calls, results)
            is_listed = any(each.id == call.id for each in calls)
            calls += () if is_listed else (call,)
            error = text(invalid.get("error"))
            results += (Result(call.id, None, "error", error, None if is_listed else INVALID),)
    is_item = word(row.get("type")) == "message" and any(
        fields(block).get("type") == "output_text" for block in items(body)
    )
    unread = found.unread if calls else "tool_calls" if listed else found.unread or _call_key(row)
    return Message("model", found.text, calls, results, is_item, first_read, unread)


def _call_key(row: Fields) -> str | None:
    """Find a member that seems to hold calls."""
    return next((key for key in filter(_HOLDS_CALLS.search, row) if items(row[key])), None)


def _blocks(body: Any, role: Role) -> Message:
    if body is None or type(body) is str:
        if not body or not body.startswith(('[{"text"', '[{"toolUse"', '[{"toolResult"')):
            return Message(role, body)
        body = parsed(body)  # from Strands
    words, calls, results = [], [], []
    is_new_dialect, unread = False, None
    for block in items(body) or [body]:
        row = {"text": block} if type(block) is str else fields(block)
        kind = word(row.get("type"))
        if role == "model" and not kind and "tool_name" in row:
            unread = "tool_name"
        wrapped = first(row, "tool_use", "function_call")  # Bedrock, Gemini
        if wrapped or kind.endswith("tool_use") or kind == "tool_call":
            calls.append(_call(fields(wrapped) or row))
        elif "tool_result" in row or kind.endswith(("tool_result", "tool_call_response")):
            results.append(_result(fields(row.get("tool_result")) or row))
        elif answer := fields(row.get("function_response")):  # Gemini
            is_new_dialect = True
            failed = fields(answer.get("response")).get("error")
            results.append(_result(answer | {"is_error": True} if failed else answer))
        elif kind.startswith("tool-") or kind == "dynamic-tool":
            is_new_dialect = True
            call, result = _ai_sdk_part(kind, row)
            calls.append(call)
            results += [result] if result else []
        elif kind in _TEXT_BLOCKS and role != "tool":
            words.append(text(first(row, "text", "content")))
        elif role == "model" and _ABOUT_A_CALL.search(kind):
            unread = kind
    said = "\n".join(filter(None, words)) or None
    asked = tuple(filter(None, calls))
    first_read = Message(role, said) if is_new_dialect else None
    return Message(role, said, asked, tuple(results), False, first_read, unread)


def _call(row: Fields) -> Call | None:
    inner = fields(first(row, "function", "custom")) or row
    tool = name(first(inner, "name", "tool_name"))
    call_id = identifier(first(row, "id", "tool_use_id", "call_id", "tool_call_id"))
    return Call(call_id, tool, data(first(inner, "arguments", "input", "args"))) if tool else None


def _ai_sdk_part(kind: str, row: Fields) -> tuple[Call | None, Result | None]:
    """Read a call or a result of the AI SDK. A part of its UI messages is both."""
    if kind.startswith("tool-approval"):
        return None, None
    tool, row = row["type"][len("tool-") :], fields(row.get("tool_invocation")) or row
    is_result = kind in ("tool-result", "tool-error")
    call = None if is_result else _call({"name": row.get("tool_name") or tool} | row)
    output = first(row, "output", "result")
    form = word(output.get("type")) if type(output) is dict and "value" in output else ""
    error = text(first(row, "error_text", "error"))
    outcome = "error" if error or form.startswith("error") else _stated_outcome(row)
    body = content(output["value"] if form else output)
    result = Result(identifier(row.get("tool_call_id")), body, outcome, error)
    return call, result if is_result or body is not None or error else None


def _result(row: Fields) -> Result:
    body = first(row, "content", "response", "result")
    return result_of(first(row, "tool_use_id", "id"), body, _stated_outcome(row))


def result_of(call_id: Any, body: Any, outcome: Outcome = "unknown") -> Result:
    if type(body) is dict and word(body.get("type")).endswith("_error"):
        outcome = "error"
    return Result(identifier(call_id), body if type(body) is str else content(body), outcome)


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
    """Unwrap what a traced tool returned from the message that frameworks often put it in."""
    if type(value) is str and '"tool_call_id"' not in value and not value.startswith('[{"text"'):
        return Result(None, value)
    inner = value = parsed(value)
    for _ in range(5):
        row = fields(inner[0] if type(inner) is list and len(inner) == 1 else inner)
        if "tool_call_id" in row:
            call_id = identifier(row["tool_call_id"])
            return Result(call_id, content(row.get("content")), _stated_outcome(row))
        if not (inner := first(row, *_AROUND_A_MESSAGE)):
            break
    return Result(None, content(value))


def system_and_task(found: Iterable[Message]) -> tuple[str | None, str | None]:
    """Find the system prompt and the first message that a user typed."""
    system = []
    for each in found:
        if each.role == "system" and each.text:
            system.append(each.text)
        elif each.role == "user" and each.text and not each.results:
            return "\n".join(system) or None, each.text
    return "\n".join(system) or None, None


def history_in(value: Any, *, with_system: bool) -> Prompt:
    """Read a history from its end, and no further than needed: each turn repeats all before it."""
    entries = _listed(value)
    system = system_and_task(messages(entries))[0] if with_system else None
    results: list[Result] = []
    has_spoken = False
    for entry in reversed(entries):
        role = entry.get("role") if type(entry) is dict else None
        if role == "assistant" or (has_spoken and role == "tool"):
            has_spoken = True
            continue
        for each in reversed(list(_parsed(entry, None, 0))):
            if each.role == "user" and each.text and not each.results:
                return Prompt(system, each.text, tuple(results))
            has_spoken = has_spoken or each.role == "model"
            results += () if has_spoken else each.results
    return Prompt(system, None, tuple(results))


def prompt_in(value: Any, *, with_system: bool) -> Prompt:
    """Read whatever a traced function was called with, be it a history or not."""
    value = parsed(value)
    row = fields(value)
    inner = parsed(first(row, "input", "inputs", "contents"))
    found = history_in(value, with_system=with_system)
    if found.task is None and type(inner) in (list, dict):
        found = history_in(inner, with_system=with_system)
    task = found.task
    if task is None and value:
        named = first(row | fields(row.get("kwargs")), "prompt", "query", "question", "task")
        is_history = "messages" in row or type(value) is list or bool(found.results)
        task = text(
            named or (not found.results and inner) or next(iter(items(row.get("args"))), None)
        )
        is_empty = bool(row) and not any(row.values())
        task = task or (None if is_history or is_empty else text(value))
    system = found.system or content(first(row, "system", "instructions", "system_prompt"))
    return Prompt(system, task, found.results)


def reply_in(output: Any) -> Message:
    """Join all that a model's output says and asks for."""
    output = parsed(output)
    if output is None or type(output) is str:
        return Message("model", output)
    parts = list(messages(output, "model"))
    return Message(
        "model",
        "\n".join([each.text for each in parts if each.text and each.role == "model"]) or None,
        tuple([call for each in parts for call in each.calls]),
        tuple([result for each in parts for result in each.results]),
    )


def answer_in(output: Any) -> str | None:
    """Find the final answer in what an agent returned. A graph's whole state is not one."""
    value = parsed(output)
    if type(value) not in (dict, list):
        return text(value) or None
    if last := list(messages(_listed(value)[-1:])):
        return last[-1].text if last[-1].role == "model" and not last[-1].calls else None
    named = first(fields(value), *_ANSWERS)
    return named if type(named) is str else None
