"""What every reader needs while it reads one file: the user's options, applied, and its notes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

from monitor.config.reading import FROM_SYSTEM_PROMPT, ReadOptions
from monitor.errors import InputError
from monitor.model.records import MAX_REJECTED_TEXT, Outcome, Rejected, ToolCall
from monitor.model.spans import MATCHED, Claim, Rank, Span, strongest, to_nanos
from monitor.readers.coerce import Fields, lookup, name, stable_hash
from monitor.readers.documents import Document
from monitor.readers.nesting import rows
from monitor.text.times import parse_time

MAX_NOTES = 50

T = TypeVar("T")
Documents = Iterable[Document | Rejected]
RowReader = Callable[[Fields, Fields, Fields], Span | None]  # takes what `nesting.rows` yields


def claim(value: Any, rank: Rank) -> Claim | None:
    return _claim(value, rank) if type(value) in (str, int, float) else None


@lru_cache(maxsize=1024, typed=True)
def _claim(value: str | float, rank: Rank) -> Claim | None:
    label = name(value)
    return None if label is None else Claim(label, rank)


class Context:
    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source = source
        self.options = options
        self.notes: Counter[str] = Counter()
        self.positions = count()
        self.default_time = to_nanos(options.default_time)
        self.wants_system_prompt = options.prompt_version == FROM_SYSTEM_PROMPT
        self._agent = claim(options.agent, Rank.GIVEN)
        given = None if self.wants_system_prompt else options.prompt_version
        self._version = claim(given, Rank.GIVEN)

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
        """The best name for the agent. `row` is where a named attribute is looked for."""
        if path := self.options.agent_attribute:
            claims = (claim(lookup(row, path), Rank.CHOSEN), *claims)
        return strongest(*claims, self._agent)

    def version(self, row: Any, *claims: Claim | None, system: str | None = None) -> Claim | None:
        if path := self.options.version_attribute:
            claims = (claim(lookup(row, path), Rank.CHOSEN), *claims)
        if system and self.wants_system_prompt:
            claims = (Claim(f"prompt-{stable_hash(system.strip())[:12]}", Rank.DERIVED), *claims)
        return strongest(*claims, self._version)

    def chosen_time(self, row: Any) -> int | None:
        path = self.options.time_attribute
        return self.time(lookup(row, path)) if path else None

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
        failure = self.options.failure
        if failure and outcome == "unknown" and result and failure.search(result):
            outcome, error_class = "error", MATCHED
        if outcome != "error":
            return ToolCall(tool, outcome, args=args, result_summary=result)
        return ToolCall(
            tool, outcome, None, None, args, result, error_class, error_message or result
        )
