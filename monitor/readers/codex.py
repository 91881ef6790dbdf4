"""Codex CLI rollouts: one run for each."""

import re
from collections.abc import Iterator

from msgspec.structs import astuple, replace

from monitor.errors import InputError
from monitor.model.records import Outcome, Record, Rejected, TokenUsage, TurnError
from monitor.model.spans import Rank
from monitor.readers import messages, outcomes
from monitor.readers.builder import Builder
from monitor.readers.coerce import (
    Fields,
    count,
    data,
    fields,
    first,
    flag,
    identifier,
    name,
    snake,
    text,
    word,
)
from monitor.readers.context import Context, Documents
from monitor.readers.conversations import Conversation
from monitor.readers.definitions import definitions
from monitor.readers.documents import Document
from monitor.readers.messages import Call, Message, Result
from monitor.readers.naming import claim
from monitor.readers.usage import usage

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<permissions")
_SCRIPTS = ("exec", "js_repl")  # the tools whose code calls the others
# The tools behind the events that a script's calls leave. An MCP or dynamic tool names itself.
_TOOLS_OF_EVENTS = {
    **dict.fromkeys(("command_execution", "exec_command_end"), "exec_command"),
    **dict.fromkeys(("file_change", "patch_apply_end"), "apply_patch"),
    "image_view": "view_image",
}
_SCRIPT_ENDINGS: dict[str, Outcome] = {"Script completed": "success", "Script failed": "error"}
_TIMED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")  # UUIDv7 begins with its milliseconds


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
        self.endings: dict[str | None, Outcome] = {}
        self.scripted: dict[str, tuple[int, Call, str | None]] = {}  # each with its script's place
        self.script: int | None = None  # the newest, by its place among the messages
        self.fork: _Fork | None = None

    def take(self, document: Document) -> Iterator[Record | Rejected]:
        row = fields(document.value)
        kind, payload = word(row.get("type")), fields(row.get("payload"))
        if not kind:
            raise InputError("not a line of a Codex rollout: it has no type")
        time = self.context.time(row.get("timestamp"))
        if kind == "session_meta":
            if identifier(payload.get("id")) not in self.lineage:
                yield from self.finish()
                self._open(document, payload)
            self.lineage |= {identifier(payload.get(key)) for key in ("id", "forked_from_id")}
        elif self.fork and self.fork.is_copy(row, payload, time):
            return
        elif kind == "turn_context":
            self.log.model = self.log.model or name(payload.get("model"))
        elif kind == "response_item" and (said := messages.message(payload)):
            self._say(said)
        elif kind == "event_msg":
            self._event(word(payload.get("type")), payload)
        self.log.start, self.log.end = self.log.start or time, time or self.log.end

    def _say(self, said: Message) -> None:
        if said.role == "user" and (said.text or "").lstrip().startswith(_INJECTED):
            return
        if said.role == "model":
            self.log.success = None  # it has got over any error
        if any(call.tool in _SCRIPTS for call in said.calls):
            self.script = len(self.log.messages)
        self.log.messages.append(said)

    def _open(self, document: Document, meta: Fields) -> None:
        log = self.log
        log.row, log.line, log.text = meta | document.value, document.line, document.text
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
        if first(meta, "forked_from_id", "subagent_history_start_ordinal"):
            self.fork = _Fork(meta, log.start)

    def _event(self, kind: str, event: Fields) -> None:
        log = self.log
        if kind == "user_message":
            log.task = log.task or text(event.get("message"))
        elif total := _total_in(event):
            total = self.fork.own_part(total) if self.fork else total
            if total.input_tokens or total.output_tokens:
                self.totals.add(total)
                log.usage, log.turns = total, len(self.totals)
        elif kind == "error" or (kind in ("task_complete", "turn_complete") and "error" in event):
            error = event.get("error", event)
            stated = TurnError(message=text(fields(error).get("message") or error))
            is_repeat = kind != "error" and log.success is False and log.errors[-1] == stated
            log.errors, log.success = log.errors + (() if is_repeat else (stated,)), False
        elif kind.endswith("_end") or kind == "item_completed":
            self._call_ended(fields(event.get("item")) or event)

    def _call_ended(self, event: Fields) -> None:
        call_id = identifier(first(event, "call_id", "id"))
        if call_id and (outcome := _outcome_of_event(event)) != "unknown":
            self.endings[call_id] = outcome
        if call_id and self.script is not None and (call := _call_behind(call_id, event)):
            output = messages.content(
                first(event, "aggregated_output", "result", "error", "stdout")
            )
            self.scripted[call_id] = self.script, call, output

    def finish(self) -> Iterator[Record | Rejected]:
        log = self.log
        if log.messages or log.id:
            self._add_scripted_calls()
            asked = {call.id for said in log.messages for call in said.calls}
            answered = {result.id for said in log.messages for result in said.results}
            unanswered = [Result(key, None) for key in (asked - answered) & self.endings.keys()]
            log.messages = [
                replace(said, results=tuple(map(self._with_outcome, said.results)))
                for said in (*log.messages, Message("tool", results=tuple(unanswered)))
            ]
            yield from self.builder.records(log)
        self._begin()

    def _add_scripted_calls(self) -> None:
        """Put the calls that only their events show after the script that made them."""
        said = self.log.messages
        asked = {call.id for each in said for call in each.calls}
        for call_id, (script, call, output) in self.scripted.items():
            if call_id not in asked:
                calls, results = said[script].calls, said[script].results
                result = Result(call_id, output)
                said[script] = replace(
                    said[script], calls=(*calls, call), results=(*results, result)
                )

    def _with_outcome(self, result: Result) -> Result:
        output = result.text or ""
        stated = (
            self.endings.get(result.id, "unknown"),
            _SCRIPT_ENDINGS.get(output[:20].partition("\n")[0], "unknown"),
            outcomes.of_command(output),
            outcomes.of_exit_code(fields(fields(output).get("metadata")).get("exit_code")),
        )
        outcome = next((each for each in stated if each != "unknown"), result.outcome)
        return replace(result, outcome=outcome)


class _Fork:
    """Tells a forked session's own lines from those that it copied, which come first."""

    def __init__(self, meta: Fields, start: int | None) -> None:
        self.start, self.first_own = start or 0, count(meta.get("subagent_history_start_ordinal"))
        self.is_copying = False
        self.inherited = TokenUsage()

    def is_copy(self, row: Fields, payload: Fields, time: int | None) -> bool:
        ordinal = count(row.get("ordinal"))
        if self.first_own is not None and ordinal is not None:
            self.is_copying = ordinal < self.first_own
        elif turn := _TIMED_ID.match(word(payload.get("turn_id"))):
            # The copies may bear the time of the fork, but a turn's id has its own.
            self.is_copying = int(turn[1] + turn[2], 16) < self.start // 10**6
        is_copy = self.is_copying or (time is not None and time < self.start)
        if is_copy:
            self.inherited = _total_in(payload) or self.inherited
        return is_copy

    def own_part(self, total: TokenUsage) -> TokenUsage:
        """The totals go on from the parent's, unless they are lower and so have begun again."""
        if (total.input_tokens or 0) < (self.inherited.input_tokens or 0):
            self.inherited = TokenUsage()
        pairs = zip(astuple(total), astuple(self.inherited), strict=True)
        return TokenUsage(*(now and max(now - (before or 0), 0) for now, before in pairs))


def _total_in(event: Fields) -> TokenUsage | None:
    info = event.get("info")
    return usage(fields(info).get("total_token_usage")) if info else None


def _call_behind(call_id: str, event: Fields) -> Call | None:
    if event.get("source") == "user_shell":
        return None
    event = event | fields(event.get("invocation"))
    if tool := name(event.get("tool")):
        server = name(event.get("server"))
        namespace = f"mcp__{server}" if server else name(event.get("namespace"))
        return Call(call_id, tool, data(event.get("arguments")), namespace)
    tool = _TOOLS_OF_EVENTS.get(snake(name(event.get("type")) or ""))
    args = {key: data(event[key]) for key in ("command", "changes", "path") if key in event}
    return Call(call_id, tool, args) if tool else None


def _outcome_of_event(event: Fields) -> Outcome:
    """A call that a person declined did not run, and so did not fail."""
    status, mcp = word(event.get("status")), fields(event.get("result"))
    if status == "declined":
        return "unknown"
    success, exited = flag(event.get("success")), outcomes.of_exit_code(event.get("exit_code"))
    is_error = "err" in mcp or flag((fields(mcp.get("ok")) or mcp).get("is_error"))
    if success is False or status == "failed" or is_error:
        return "error"
    return "success" if exited == "unknown" and (success or "ok" in mcp) else exited
