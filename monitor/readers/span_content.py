"""What an OpenTelemetry span was given and gave back, as fields of a `Span`."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from monitor.model.records import ToolCall
from monitor.model.spans import NOT_LOGGED
from monitor.readers import genai_messages, messages
from monitor.readers.coerce import Fields, data, first, identifier, items, name, text
from monitor.readers.context import Context
from monitor.readers.definitions import definitions
from monitor.readers.messages import Call, Message, Prompt
from monitor.readers.outcomes import Ending
from monitor.readers.raw_spans import RawSpan

_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "traceloop.entity.input",
    "gcp.vertex.agent.tool_call_args",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "output.value",
    "traceloop.entity.output",
    "gcp.vertex.agent.tool_response",
)
_INPUT = ("input.value", "traceloop.entity.input")
_OUTPUT = ("gen_ai.output.messages", "output.value", "traceloop.entity.output")
_SYSTEM = ("gen_ai.system_instructions", "system_prompt")
_HISTORY, _TOOLS, _FINAL_RESULT = "gen_ai.input.messages", "gen_ai.tool.definitions", "final_result"
# Unless content capture is on, a model's or an agent's span has none of these.
_CONTENT = frozenset((*_INPUT, *_OUTPUT, *_SYSTEM, _HISTORY, _TOOLS, _FINAL_RESULT))
_FINISH_REASONS = ("gen_ai.response.finish_reasons", "llm.finish_reason")
_USER_EVENT = "gen_ai.user.message"
_LISTS = (
    "llm.input_messages.",
    "llm.output_messages.",
    "llm.tools.",
    "llm.request.functions.",
    "gen_ai.prompt.",
    "gen_ai.completion.",
)
_INDEXED = re.compile(r"(.*?)\.(\d{1,9})\.(.+)", re.ASCII)
_RESPONSE_ID = re.compile(r'(?:^\{\s*"id": ?"|"id": ?"(?=chatcmpl-|resp_))([^"]+)')
_ENDS_IN_A_CALL = re.compile("tool[_-](?:call|use)|function_call", re.IGNORECASE)


def of_tool(raw: RawSpan, tool: str, ending: Ending, context: Context) -> Fields:
    attributes = raw.attributes
    args, output = first(attributes, *_ARGUMENTS), first(attributes, *_RESULT)
    if raw.events:
        args = _event(raw, "gen_ai.tool.message", "content") if args is None else args
        output = _event(raw, "gen_ai.choice", "message") if output is None else output
    call_id = first(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    said = context.tool_span(tool, call_id, args, output, ending)
    if schema := attributes.get("gen_ai.tool.json_schema"):
        said["tools"] = definitions({"name": tool, "parameters": schema})
    return said


def of_model(raw: RawSpan, context: Context) -> tuple[Fields, str | None]:
    """Read what a model was given and gave back, and apart from that its system prompt."""
    attributes, lists = raw.attributes, _lists(raw.attributes)
    said, system, has_replied = {}, None, False
    if lists or raw.events or not _CONTENT.isdisjoint(attributes):
        prompt, reply = _prompt(raw, lists, context), _reply(raw, lists)
        said = context.model_span(prompt, reply, _offered(attributes, lists))
        system, has_replied = prompt.system, bool(reply.calls or reply.text)
    why = not has_replied and first(attributes, *_FINISH_REASONS)
    if why and _ENDS_IN_A_CALL.search(str(why)):
        said["calls"] = (*said.get("calls", ()), ToolCall(NOT_LOGGED))
        said["call_ids"] = (*said.get("call_ids", ()), None)
    response_id, whole = attributes.get("gen_ai.response.id"), attributes.get("output.value")
    if response_id is None and type(whole) is str and (found := _RESPONSE_ID.search(whole)):
        response_id = found[1]
    if response_id is not None:
        said["response_id"] = identifier(response_id)
    return said, system


def of_run(raw: RawSpan, context: Context, *, is_agent: bool) -> tuple[Fields, str | None]:
    """Read the same of an agent or a root."""
    attributes = raw.attributes
    if not raw.events and _CONTENT.isdisjoint(attributes):
        return {}, None
    prompt = _prompt(raw, {}, context, has_instructions=is_agent)
    tools = definitions(attributes.get(_TOOLS))
    return {"task": prompt.task, "output": _answer(attributes), "tools": tools}, prompt.system


def _event(raw: RawSpan, event: str, key: str) -> Any:
    for title, found in raw.events:
        if title == event:
            return found.get(key)
    return None


def _reply(raw: RawSpan, lists: dict[str, list[Fields]]) -> Message:
    output = raw.attributes.get("gen_ai.output.messages") or _event(raw, "gen_ai.choice", "message")
    reply = genai_messages.reply_in(output) if output else None
    rows = lists.get("llm.output_messages") or lists.get("gen_ai.completion")
    if rows and not (reply and reply.calls):
        calls = tuple([call for row in rows for call in _indexed_calls(row)])
        return Message("model", text(_indexed_message(rows[-1])["content"]), calls)
    return reply or messages.reply_in(raw.attributes.get("output.value"))


def _answer(attributes: Fields) -> str | None:
    if (answer := text(attributes.get(_FINAL_RESULT))) is not None:  # pydantic-ai's
        return None if answer.startswith('{"calls":') else answer  # it waits for an approval
    output = first(attributes, *_OUTPUT)
    return messages.answer_in(output) if output else None


def _indexed_calls(reply: Fields) -> list[Call]:
    lists = _grouped(reply)
    return [
        Call(
            identifier(first(row, "tool_call.id", "id")),
            tool,
            data(first(row, "tool_call.function.arguments", "arguments")),
        )
        for row in lists.get("message.tool_calls") or lists.get("tool_calls", [])
        if (tool := name(first(row, "tool_call.function.name", "name")))
    ]


def _prompt(
    raw: RawSpan, lists: dict[str, list[Fields]], context: Context, has_instructions: bool = True
) -> Prompt:
    attributes, with_system = raw.attributes, context.wants_system_prompt
    given = first(attributes, *_INPUT)
    history = attributes.get(_HISTORY)
    if not history and (rows := lists.get("llm.input_messages") or lists.get("gen_ai.prompt")):
        history = [_indexed_message(row) for row in rows]
    elif not history and raw.events:
        asked = [found.get("content") for title, found in raw.events if title == _USER_EVENT]
        history = [{"role": "user", "content": each} for each in asked]
    if history:
        prompt = genai_messages.history_in(history, with_system=with_system)
        if prompt.results and type(given) is str and '"error"' in given:
            # The indexed messages leave out a result's status.
            results = messages.prompt_in(given, with_system=False).results
            prompt = replace(prompt, results=results or prompt.results)
    else:
        prompt = messages.prompt_in(given, with_system=with_system) if given else Prompt()
    if with_system and has_instructions:
        stated = first(attributes, *_SYSTEM)
        stated = stated or _event(raw, "gen_ai.system.message", "content")
        return replace(prompt, system=messages.content(items(stated) or stated) or prompt.system)
    return prompt


def _indexed_message(row: Fields) -> Fields:
    return {
        "role": first(row, "message.role", "role") or "user",
        "content": first(
            row, "message.content", "content", "message.contents.0.message_content.text"
        ),
        "tool_call_id": first(row, "message.tool_call_id", "tool_call_id"),
    }


def _offered(attributes: Fields, lists: dict[str, list[Fields]]) -> Any:
    if listed := attributes.get(_TOOLS):
        return listed
    if rows := lists.get("llm.tools"):  # as one text, which every turn repeats
        return f"[{','.join(text(row.get('tool.json_schema')) or '{}' for row in rows)}]"
    return lists.get("llm.request.functions")


def _lists(attributes: Fields) -> dict[str, list[Fields]]:
    if not any(map(_is_listed, attributes)):
        return {}
    return _grouped({key: value for key, value in attributes.items() if _is_listed(key)})


@lru_cache(maxsize=8192)
def _is_listed(key: str) -> bool:
    return key.startswith(_LISTS)


def _grouped(attributes: Fields) -> dict[str, list[Fields]]:
    """`a.0.b` and `a.1.b` as the list `a`, in the order of the numbers."""
    lists: dict[str, dict[int, Fields]] = defaultdict(lambda: defaultdict(dict))
    for key, value in attributes.items():
        if parts := _split(key):
            lists[parts[0]][parts[1]][parts[2]] = value
    return {key: [rows[index] for index in sorted(rows)] for key, rows in lists.items()}


@lru_cache(maxsize=8192)
def _split(key: str) -> tuple[str, int, str] | None:
    found = _INDEXED.fullmatch(key)
    return (found[1], int(found[2]), found[3]) if found else None
