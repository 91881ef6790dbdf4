"""Messages in exactly the form of OpenTelemetry's GenAI conventions, decoded straight into structs.

Every model span repeats its conversation, so this is much of the work of reading a trace. Any
other form is left to `messages`, which reads this one alike, but slowly.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.json import Decoder

from monitor.readers import messages
from monitor.readers.coerce import data, identifier, name
from monitor.readers.messages import Call, Message, Prompt, Result


class _Part(Struct, tag_field="type", forbid_unknown_fields=True, gc=False):
    pass


class _Text(_Part, tag="text"):
    content: str


class _Reasoning(_Part, tag="reasoning"):
    content: Any


class _ToolCall(_Part, tag="tool_call"):
    name: str
    id: str | None = None
    arguments: Any = ""


class _ToolResponse(_Part, tag="tool_call_response"):
    id: str | None = None
    name: str | None = None
    response: Any = None
    result: Any = None  # the conventions' examples have this for `response`

    def read(self) -> Result:
        body = self.result if self.response in (None, "") else self.response
        return messages.result_of(self.id, None if body == "" else body)


class _Entry(Struct, tag_field="role", forbid_unknown_fields=True, gc=False, kw_only=True):
    name: str | None = None


class _System(_Entry, tag="system"):
    parts: list[_Text]


class _User(_Entry, tag="user"):
    parts: list[_Text | _ToolResponse]


class _Tool(_Entry, tag="tool"):
    parts: Annotated[list[_ToolResponse], Meta(min_length=1)]


class _Reply(_Entry, tag="assistant"):
    parts: list[_Text | _Reasoning | _ToolCall]
    finish_reason: str | None = None


class _EarlierReply(Struct, tag_field="role", tag="assistant", gc=False):
    """It was read with its own span."""


_decode_history = Decoder(list[_System | _User | _Tool | _EarlierReply]).decode
_decode_reply = Decoder(list[_Reply]).decode
_OTHER_FORM = (TypeError, ValueError, RecursionError)


def history_in(value: Any, *, with_system: bool) -> Prompt:
    """Find the newest request, and the results that came since the model last spoke."""
    if with_system:
        return messages.history_in(value, with_system=True)
    try:
        entries = _decode_history(value)
    except _OTHER_FORM:
        return messages.history_in(value, with_system=False)
    results: list[Result] = []
    has_spoken = False
    for entry in reversed(entries):
        if isinstance(entry, _EarlierReply):
            has_spoken = True
        elif type(entry) is _User and (task := _request_in(entry.parts)):
            return Prompt(None, task, tuple(results))
        elif not has_spoken:
            for part in entry.parts:
                if type(part) is _ToolResponse:
                    results.append(part.read())
    return Prompt(None, None, tuple(results))


def _request_in(parts: list[_Text | _ToolResponse]) -> str | None:
    """Join a user's words, unless they only come with results."""
    words = [part.content for part in parts if type(part) is _Text]
    return "\n".join(filter(None, words)) if len(words) == len(parts) else None


def reply_in(value: Any) -> Message:
    """Join all that a model's output says and asks for."""
    try:
        entries = _decode_reply(value)
    except _OTHER_FORM:
        return messages.reply_in(value)
    words, calls = [], []
    for entry in entries:
        for part in entry.parts:
            if type(part) is _Text and part.content:
                words.append(part.content)
            elif type(part) is _ToolCall and (tool := name(part.name)):
                args = None if part.arguments == "" else data(part.arguments)
                calls.append(Call(identifier(part.id), tool, args))
    return Message("model", "\n".join(words) or None, tuple(calls))
