"""Codex CLI rollouts: one run for each."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from monitor.errors import InputError
from monitor.model.records import Outcome, Record, Rejected, TokenUsage, TurnError
from monitor.model.spans import Rank
from monitor.readers import messages
from monitor.readers.builder import Builder
from monitor.readers.coerce import Fields, fields, first, flag, identifier, name, text, word
from monitor.readers.context import Context, Documents, claim
from monitor.readers.conversations import Conversation
from monitor.readers.definitions import definitions
from monitor.readers.documents import Document
from monitor.readers.messages import Message, Result
from monitor.readers.usage import usage

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)\s*$", re.MULTILINE)
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<permissions")


def recognises(row: Fields) -> bool:
    return row.get("type") in _TYPES and type(row.get("payload")) is dict


def read(found: Documents, context: Context) -> Iterator[Record | Rejected]:
    reader = _Reader(context)
    yield from context.each(found, reader.take)
    yield from reader.finish()
    yield from reader.builder.finish()


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.builder = Builder(context)
        self._begin()

    def _begin(self) -> None:
        self.log = Conversation(agent=claim("codex", Rank.HINT))
        self.lineage: set[str | None] = set()  # the sessions whose first line a fork may replay
        self.totals: set[TokenUsage] = set()
        self.outcomes: dict[str | None, Outcome] = {}

    def take(self, document: Document) -> Iterator[Record]:
        row = fields(document.value)
        kind, payload = word(row.get("type")), fields(row.get("payload"))
        if not kind:
            raise InputError("not a line of a Codex rollout: it has no type")
        if kind == "session_meta":
            if identifier(payload.get("id")) not in self.lineage:
                yield from self.finish()
                self._open(document.value, payload)
            self.lineage |= {identifier(payload.get(key)) for key in ("id", "forked_from_id")}
        elif kind == "turn_context":
            self.log.model = self.log.model or name(payload.get("model"))
        elif kind == "response_item" and (said := messages.message(payload)):
            if not (said.role == "user" and (said.text or "").lstrip().startswith(_INJECTED)):
                self.log.messages.append(said)
        elif kind == "event_msg":
            self._event(word(payload.get("type")), payload)
        time = self.context.time(row.get("timestamp"))
        self.log.start, self.log.end = self.log.start or time, time or self.log.end

    def _open(self, line: Any, meta: Fields) -> None:
        log = self.log
        log.row = meta | line
        log.id = identifier(meta.get("id"))
        log.start = self.context.time(meta.get("timestamp"))
        log.agent = (
            claim(meta.get("agent_role"), Rank.LOGGED)
            or claim(meta.get("originator"), Rank.HINT)
            or log.agent
        )
        instructions = first(meta, "base_instructions", "instructions")
        log.system = text(fields(instructions).get("text") or instructions)
        log.tools = definitions(meta.get("dynamic_tools"))

    def _event(self, kind: str, event: Fields) -> None:
        log = self.log
        if kind == "user_message":
            log.task = log.task or text(event.get("message"))
        elif kind == "token_count":
            if total := usage(fields(event.get("info")).get("total_token_usage")):
                self.totals.add(total)
                log.usage, log.turns = total, len(self.totals)
        elif kind == "error":
            log.errors += (TurnError(message=text(event.get("message"))),)
        elif kind.endswith("_end") or kind == "item_completed":
            event = fields(event.get("item")) or event
            call_id = identifier(first(event, "call_id", "id"))
            if call_id and (outcome := _outcome_of_event(event)) != "unknown":
                self.outcomes[call_id] = outcome

    def finish(self) -> Iterator[Record]:
        log = self.log
        if log.messages or log.id:
            answered = {result.id for said in log.messages for result in said.results}
            unanswered = [Result(key, None) for key in self.outcomes if key not in answered]
            log.messages = [
                replace(said, results=tuple(map(self._with_outcome, said.results)))
                for said in (*log.messages, Message("tool", results=tuple(unanswered)))
            ]
            yield from self.builder.records(log)
        self._begin()

    def _with_outcome(self, result: Result) -> Result:
        output = result.text or ""
        stated = _EXIT_CODE.search(output.partition("Output:")[0][:1000])
        code = stated[1] if stated else fields(fields(output).get("metadata")).get("exit_code")
        outcome = self.outcomes.get(result.id) or _outcome_of_exit_code(code)
        return result if outcome == "unknown" else replace(result, outcome=outcome)


def _outcome_of_exit_code(code: Any) -> Outcome:
    return "unknown" if name(code) is None else "success" if name(code) == "0" else "error"


def _outcome_of_event(event: Fields) -> Outcome:
    mcp = fields(event.get("result"))
    success, exited = flag(event.get("success")), _outcome_of_exit_code(event.get("exit_code"))
    if (
        success is False
        or word(event.get("status")) in ("failed", "declined")
        or "err" in mcp
        or flag(fields(mcp.get("ok")).get("is_error"))
    ):
        return "error"
    return "success" if exited == "unknown" and (success or "ok" in mcp) else exited
