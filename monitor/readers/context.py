"""What every reader needs while it reads one file: the user's options, applied, and its notes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar
from zlib import crc32

from monitor.config.reading import FROM_SYSTEM_PROMPT, ReadOptions, each_path
from monitor.errors import InputError
from monitor.model.records import MAX_REJECTED_TEXT, Outcome, Rejected, ToolCall, ToolDefinition
from monitor.model.spans import (
    MATCHED,
    UNNAMED,
    Claim,
    Rank,
    Span,
    combined_outcome,
    strongest,
    to_nanos,
)
from monitor.readers import messages, outcomes
from monitor.readers.coerce import Fields, arguments, identifier, lookup, lookup_first, name, text
from monitor.readers.definitions import definitions
from monitor.readers.documents import Document
from monitor.readers.messages import Call, Message, Prompt, Result
from monitor.readers.naming import best_agent, claim, version_of_prompt
from monitor.readers.nesting import rows
from monitor.readers.outcomes import Ending
from monitor.text.times import parse_time

MAX_NOTES = 50
OUTPUT_TOOL = "final_result"  # how pydantic-ai's models give a structured answer
_NEED_NO_OFFER = re.compile("^transfer_to_|_call$")  # hand-offs, and tools that the API hosts
_NO_RESULT = Result(None, None)

T = TypeVar("T")
Documents = Iterable[Document | Rejected]
RowReader = Callable[[Fields, Fields, Fields], Span | None]  # takes what `nesting.rows` yields


@lru_cache(maxsize=4096)
def _emitter(scope: str | None, span_name: str | None) -> int:
    return crc32(ascii((scope, span_name)).encode()) % 2**16 if span_name else 0


def emitter(span_name: Any, scope: Any = None) -> int:
    return _emitter(*(each if type(each) is str else None for each in (scope, span_name)))


class Context:
    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source = source
        self.options = options
        self.notes: Counter[str] = Counter()
        self.positions = count()
        self.default_time = to_nanos(options.default_time)
        self.wants_system_prompt = options.prompt_version == FROM_SYSTEM_PROMPT
        version = None if self.wants_system_prompt else options.prompt_version
        self.given_agent = claim(options.agent, Rank.GIVEN)
        self.given_version = claim(version, Rank.GIVEN)

    def note(self, note: str) -> None:
        fits = note in self.notes or len(self.notes) < MAX_NOTES - 1
        self.notes[note if fits else "other notes"] += 1

    def reject(self, document: Document, cause: str) -> Rejected:
        return Rejected(self.source, document.line, cause, document.text[:MAX_REJECTED_TEXT])

    def each(
        self, found: Documents, read: Callable[[Document], Iterable[T]]
    ) -> Iterator[T | Rejected]:
        """Apply `read` to each document, and reject those that it cannot read."""
        for document in found:
            if isinstance(document, Rejected):
                yield document
                continue
            try:
                yield from read(document)
            except InputError as error:
                yield self.reject(document, str(error))
            except RecursionError:
                yield self.reject(document, "nested too deeply to read")

    def each_row(
        self, found: Documents, lists: Sequence[str], read: RowReader
    ) -> Iterator[Span | Rejected]:
        """Apply `read` to each nested row. A bad one rejects its document, but not its siblings."""

        def spans(document: Document) -> Iterator[Span]:
            failure = None
            for row in rows(document.value, lists):
                try:
                    yield from filter(None, [read(*row)])
                except InputError as error:
                    failure = error
            if failure:
                raise failure

        return self.each(found, spans)

    def agent(self, row: Any, *claims: Claim | None) -> Claim | None:
        """Pick the best name for the agent. `row` is where a named attribute is looked for."""
        chosen = row and claim(lookup_first(row, self.options.agent_attribute), Rank.CHOSEN)
        return chosen or best_agent(self.given_agent, *claims)

    def version(self, row: Any, *claims: Claim | None, system: str | None = None) -> Claim | None:
        chosen = row and claim(lookup_first(row, self.options.version_attribute), Rank.CHOSEN)
        if system and self.wants_system_prompt:
            claims = (version_of_prompt(system), *claims)
        return chosen or strongest(*claims, self.given_version)

    def chosen_time(self, row: Any) -> int | None:
        paths = self.options.time_attribute
        return self.time(lookup_first(row, paths)) if paths else None

    def task_type(self, row: Any) -> str | None:
        paths = self.options.task_type_attribute
        return name(lookup_first(row, paths)) if paths else None

    def labels(self, row: Any) -> dict[str, str] | None:
        paths = each_path(self.options.label_attributes)
        return labels_of({path: lookup(row, path) for path in paths}) if paths else None

    def placed(self, row: Any, start: int | None) -> dict[str, Any]:
        """Make the fields of a span that come from its place in the file, or from the options."""
        return {"start": start, "position": next(self.positions), **self.by_options(row, start)}

    def by_options(self, row: Any, start: int | None) -> dict[str, Any]:
        found: dict[str, Any] = {"default_time": self.default_time} if start is None else {}
        if self.options.names_attributes:
            found["chosen_time"] = self.chosen_time(row)
            found["task_type"], found["labels"] = self.task_type(row), self.labels(row)
        return found

    def time(self, value: Any, zone: tzinfo | None = None) -> int | None:
        """Parse a time to nanoseconds. `zone` is for the formats that define theirs."""
        if type(value) is str and len(value) == 19 and value.isdecimal():
            value = int(value)
        if type(value) is int and 10**17 < value < 10**19:
            return value
        if not value or value == "0" or value != value:
            return None
        try:
            return to_nanos(parse_time(value, zone or self.options.zone))
        except InputError:
            self.note("ignored a time that could not be read")
            return None

    def call(
        self,
        tool: str,
        args: Any = None,
        result: str | None = None,
        outcome: Outcome = "unknown",
        error_class: str | None = None,
        error_message: str | None = None,
    ) -> ToolCall:
        """Make a call, which failed if its flag, its result or the user's pattern says so."""
        pattern = self.options.failure
        if outcome == "error":
            if outcomes.is_control_flow(error_class, error_message or result):
                outcome = "unknown"
        elif result and outcomes.reports_failure(result):
            outcome = "error"
        elif result and pattern and pattern.search(result):
            outcome, error_class = "error", MATCHED
        if outcome != "error":
            return ToolCall(tool, outcome, None, None, args, result)
        return ToolCall(
            tool, outcome, None, None, args, result, error_class, error_message or result
        )

    def tool_span(
        self, tool: str, call_id: Any, args: Any, output: Any, ending: Ending
    ) -> dict[str, Any]:
        """Make the content of a tool's span."""
        result = _NO_RESULT if output is None else messages.tool_output(output)
        outcome, error_class, message = ending
        outcome = combined_outcome(outcome, result.outcome)
        call = self.call(tool, arguments(args), result.text, outcome, error_class, message)
        return {"calls": (call,), "call_ids": (identifier(call_id) or result.id,)}

    def model_span(self, prompt: Prompt, reply: Message, offered: Any) -> dict[str, Any]:
        """Make the content of a model's span. `offered` is its list of tools, as it was logged."""
        tools, output = definitions(offered), reply.text
        answers = {result.id: result for result in reply.results}  # of the tools that it hosts
        calls, ids = [], []
        for asked in reply.calls:
            if asked.tool.startswith(OUTPUT_TOOL):
                output = text(asked.args)
                continue
            if result := answers.get(asked.id):
                calls.append(self.answered(asked, result))
            elif tools and _is_invented(asked, tools, offered):
                calls.append(self.call(asked.full_name, asked.args, None, "error", "unknown tool"))
            else:
                calls.append(ToolCall(asked.full_name, "unknown", args=asked.args))
            ids.append(asked.id)
        output = None if calls else output
        for result in prompt.results:
            told = result.text, result.outcome, result.error_class, result.error
            if result.id and (call := self.call(UNNAMED, None, *told)).outcome == "error":
                calls.append(call)
                ids.append(result.id)
        return {
            "task": prompt.task,
            "output": output,
            "calls": tuple(calls),
            "call_ids": tuple(ids),
            "tools": tools,
        }

    def answered(self, call: Call, result: Result) -> ToolCall:
        ending = result.outcome, result.error_class, result.error
        return self.call(call.full_name, call.args, result.text, *ending)


def labels_of(values: Any) -> dict[str, str] | None:
    found = values.items() if type(values) is dict else ()
    named = {key: name(text(each) if type(each) is bool else each) for key, each in found}
    return {key: label for key, label in named.items() if label} or None


def _is_invented(call: Call, tools: Sequence[ToolDefinition], offered: Any) -> bool:
    """Whether a model asked for a tool that it was not offered, and could not have looked up."""
    if any(tool.name == call.full_name for tool in tools) or _NEED_NO_OFFER.search(call.tool):
        return False
    return not any(sign in str(offered) for sign in (call.tool, "tool_search", "mcp"))
