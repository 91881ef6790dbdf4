"""Logs of OpenAI chat, OpenAI Responses and Anthropic messages, which differ only in dialect.

A document is a conversation, one request of it, a response, or a single message.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Record, Rejected, TurnError
from monitor.model.spans import Rank
from monitor.readers import messages
from monitor.readers.builder import Builder
from monitor.readers.chat_threads import Thread, Threads, absorb
from monitor.readers.coerce import (
    Fields,
    count,
    fields,
    first,
    flag,
    identifier,
    items,
    name,
    text,
    word,
)
from monitor.readers.context import Context, Documents, labels_of
from monitor.readers.conversations import Conversation
from monitor.readers.definitions import definitions
from monitor.readers.documents import Document
from monitor.readers.messages import Message
from monitor.readers.naming import claim
from monitor.readers.usage import usage

_REQUESTS = ("request", "responses_create_params", "request_body", "body", "kwargs")
_RESPONSES = ("response", "response_body", "completion")
_HISTORIES = ("messages", "traj", "history", "conversation", "trajectory", "input", "items", "data")
_KEYS = ("conversation_id", "session_id", "thread_id", "run_id", "task_id", "trial")
_RESPONSE_IDS = ("chatcmpl", "resp_", "msg_")
_TIMES = ("started_at", "start_time", "created_at", "created", "timestamp", "time", "ts")


def is_chat(row: Fields) -> bool:
    return bool(_sample(row))


def is_responses(row: Fields) -> bool:
    return _request_and_response(row)[1].get("object") == "response" or any(
        messages.is_item(each) or _has_block(each, ("input_text", "output_text"))
        for each in _sample(row)
    )


def is_anthropic(row: Fields) -> bool:
    request, response = _request_and_response(row)
    sample = _sample(row)
    return bool(sample) and (
        "system" in request
        or "stop_reason" in response
        or any("input_schema" in fields(tool) for tool in items(request.get("tools")))
        or any(_has_block(each, ("tool_use", "tool_result", "thinking")) for each in sample)
    )


def _has_block(row: Fields, kinds: tuple[str, ...]) -> bool:
    return any(word(fields(b).get("type")).endswith(kinds) for b in items(row.get("content")))


def _is_message(row: Fields) -> bool:
    return ("role" in row or messages.is_item(row)) and messages.message(row) is not None


def _entry(row: Fields) -> Message | None:
    """Read an entry of a history. One of an unknown role is passed over, unless it has calls."""
    said = messages.message(row)
    if not said and "role" in row and (row.get("tool_calls") or _has_block(row, ("tool_use",))):
        return Message("model", unread="role")
    return said


def _sample(row: Fields) -> list[Fields]:
    request, response = _request_and_response(row)
    found = [row, *map(fields, islice(_history(request), 200)), *map(fields, _reply(response))]
    return [each for each in found if _is_message(each)]


def _request_and_response(row: Fields) -> tuple[Fields, Fields]:
    """The request and the response; a log may keep either at the top, or in an HTTP body."""
    request, response = fields(first(row, *_REQUESTS)), fields(first(row, *_RESPONSES))
    request, response = (part | fields(part.get("body")) for part in (request, response))
    return row | request, response or row


def _history(request: Fields) -> list[Any]:
    for key in _HISTORIES:
        listed = items(request.get(key))
        if any(messages.message(fields(each)) for each in listed):
            return listed
    asked = request.get("input")
    return [{"role": "user", "content": asked}] if asked and "model" in request else []


def _reply(response: Fields) -> list[Any]:
    if choices := items(response.get("choices")):
        return [fields(choices[0]).get("message")]
    return [response] if "role" in response else items(response.get("output"))


def _is_response(request: Fields, response: Fields, *, is_awaited: bool) -> bool:
    replies = any(map(_is_message, map(fields, _reply(response))))
    is_certain = is_awaited or response.get("object") == "response"
    return replies or (is_certain and _error(request, response) is not None)


def _error(request: Fields, response: Fields) -> TurnError | None:
    """Find the API's error: in the response, or beside it where a logger caught it."""
    stated = response.get("error") or request.get("error")
    code = count(response.get("status_code")) or 0
    if not (stated or code >= 400 or word(response.get("status")) == "failed"):
        return None
    error = fields(stated)
    error = fields(error.get("error")) or error
    kind = name(first(error, "code", "type") or code or None)
    return TurnError(kind, text(error.get("message") or stated or None))


def read(found: Documents, context: Context) -> Iterator[Record | Rejected]:
    reader = _Reader(context)
    yield from context.each(found, reader.take)
    reader.end_list()
    yield from reader.finished(everything=True)
    yield from reader.builder.finish()


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.builder = Builder(context)
        self.threads = Threads()
        self.latest: Thread | None = None  # whose request awaits its response
        self.listed: Thread | None = None  # of messages that come one to a document
        self.listed_in: tuple[Any, ...] = ()

    def take(self, document: Document) -> Iterator[Record | Rejected]:
        row = fields(document.value)
        request, response = _request_and_response(row)
        history = _history(request)
        awaited = self.latest is not None and "usage" in row
        if not history and not awaited and (said := messages.message(row)):
            self._add_to_list(document, row, said)
        elif history or _is_response(request, response, is_awaited=self.latest is not None):
            self.end_list()
            self._exchange(document, request, response, history)
        elif "type" in row:
            self.context.note("skipped an item that is no message, call or result")
        else:
            raise InputError("not a conversation: it has no list of messages")
        return self.finished()

    def finished(self, *, everything: bool = False) -> Iterator[Record | Rejected]:
        for thread in self.threads.closed(everything=everything):
            self.latest = None if self.latest is thread else self.latest
            yield from self.builder.records(thread.log)

    def _add_to_list(self, document: Document, row: Fields, said: Message) -> None:
        place = (document.array, _keys(row))
        starts_again = self.listed and said.role == "system" and said == self.listed.log.messages[0]
        if place != self.listed_in or (starts_again and document.array is None):
            self.end_list()
        log = self._conversation(document, row, row, [said])
        if self.listed is None:
            self.listed, self.listed_in = Thread(log, 0), place
        else:
            self.listed.log.messages.append(said)
            absorb(self.listed.log, log)
        self.listed.size += len(document.text)

    def end_list(self) -> None:
        if listed := self.listed:
            self.listed = None
            self.threads.join(listed.log, listed.size, None, None)
            self.latest = None

    def _exchange(
        self, document: Document, request: Fields, response: Fields, history: list[Any]
    ) -> None:
        reply = _reply(response)
        said = [m for each in (*history, *reply) if (m := _entry(fields(each)))]
        log = self._conversation(document, request, response, said)
        response_id = identifier(response.get("id")) if reply else None
        row_id = None if reply else identifier(request.get("id"))
        if row_id and not row_id.startswith(_RESPONSE_IDS):
            log.row_id = row_id
            # A request's id is not its conversation's.
            is_request = "model" in request and not (said and said[-1].role == "model")
            log.is_named = not (is_request or log.keys)
        if self.threads.has_response(response_id, log):
            self.context.note("skipped a response that was logged twice")
            return
        previous = identifier((request | response).get("previous_response_id"))
        before = self.threads.responses.get(previous or "")
        if not history and before is None:
            before = self.latest  # a response on the line after its request
        thread = self.threads.join(log, len(document.text), before, response_id)
        self.latest = thread if said and said[-1].role != "model" else None

    def _conversation(
        self, document: Document, request: Fields, response: Fields, said: list[Message]
    ) -> Conversation:
        both = request | response
        stated = fields(both.get("metadata")) | request
        time = self.context.time(first(request, *_TIMES) or first(response, *_TIMES))
        reward = request.get("reward")
        is_score = type(reward) in (int, float) and count(abs(reward or 0)) is not None
        error = _error(request, response) if not _is_message(request) else None
        log = Conversation(
            said,
            document.line,
            document.text,
            document.value if self.context.options.names_attributes else None,
            keys=_keys(stated),
            stamp=(identifier(both.get("id")), time),
            agent=claim(first(stated, "agent_name", "agent"), Rank.LOGGED),
            version=claim(
                fields(both.get("prompt")).get("version") or stated.get("prompt_version"),
                Rank.EXACT,
            ),
            system=messages.content(first(both, "system", "instructions")),
            model=name(both.get("model")),
            session_id=name(first(stated, "conversation_id", "session_id", "thread_id")),
            start=time,
            end=time,
            usage=usage(both.get("usage")),
            success=False if error else flag(request.get("success")),
            errors=(error,) if error else (),
            # A row's own `version` is as likely that of its format.
            metadata=fields(both.get("metadata")) | {"environment": stated.get("environment")},
            labels=labels_of(request.get("labels")),
            metrics={"reward": reward} if is_score else None,
            tools=definitions(first(request, "tools", "functions") or both.get("tools")),
        )
        log.setting = (
            self.context.agent(log.row, log.agent),
            self.context.version(log.row, log.version),
            log.system or messages.system_and_task(said)[0],
        )
        return log


def _keys(row: Fields) -> tuple[tuple[str, str | None], ...]:
    return tuple((key, text(row[key])) for key in _KEYS if name(row.get(key)))
