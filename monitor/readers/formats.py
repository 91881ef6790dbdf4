"""The table of formats, and the choice among them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.model.records import Experiment, Record, Rejected
from monitor.model.spans import Span
from monitor.readers import (
    atif,
    chat,
    claude_code,
    codex,
    langfuse,
    langsmith,
    mcp,
    mlflow,
    native,
    otlp,
    otlp_json,
    otlp_protobuf,
    span_dumps,
    tables,
)
from monitor.readers.coerce import Fields, fields, snake
from monitor.readers.compression import opened
from monitor.readers.context import Context, Documents
from monitor.readers.documents import MAX_DOCUMENT_SIZE, Document, documents, is_cut_off

Item = Record | Span | Rejected


class UnknownFormatError(InputError):
    def __init__(self, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"{cause}; tried {_names()}. Export it in one of them (a native run needs only "
            "agentName and startedAt), or name one with --format to see what is wrong with a line"
        )


class Format(NamedTuple):
    recognises: Callable[[Fields], bool]
    read: Callable[[Documents, Context], Iterator[Item]]
    resumable: bool = False


# A document counts for the first that recognises it, so the least particular come last.
FORMATS = {
    "otlp": Format(otlp_json.recognises, otlp.read, resumable=True),
    "claude-code": Format(claude_code.recognises, claude_code.read),
    "codex": Format(codex.recognises, codex.read),
    "atif": Format(atif.recognises, atif.read),
    "mlflow": Format(mlflow.recognises, mlflow.read, resumable=True),
    "langsmith": Format(langsmith.recognises, langsmith.read, resumable=True),
    "langfuse": Format(langfuse.recognises, langfuse.read, resumable=True),
    "spans": Format(span_dumps.recognises, span_dumps.read, resumable=True),
    "openai-responses": Format(chat.is_responses, chat.read),
    "anthropic": Format(chat.is_anthropic, chat.read),
    "openai-chat": Format(chat.is_chat, chat.read),
    "mcp": Format(mcp.recognises, mcp.read),
    "native": Format(native.recognises, native.read, resumable=True),
}

EMPTY_PAGE = "skipped an empty page"  # a note
_ROWS = ("data", "items", "runs", "traces", "spans")
_PAGE_KEYS = {*_ROWS, "meta", "cursors", "next_cursor", "next_page_token", "has_more", "object"}
_VOTES = 20
_ENOUGH_CHARACTERS = 2**20
_MAX_UNRECOGNISED = 100_000
_NATIVE_TEXT = re.compile(r'"(agent_?name|started_?at)"\s*:', re.IGNORECASE)
_NOT_JSON = {
    b"SQLite format 3": "a SQLite database; only those of darwin-agents are read, by their path",
    b"PK\x03\x04": "a zip archive; unpack it first",
}


@dataclass(frozen=True)
class Reading:
    """Iterate over it once. `notes` fills meanwhile."""

    format: str
    resumable: bool  # whether lines appended later can be read by themselves, given `format`
    notes: Counter[str]
    _items: Iterator[Item]

    def __iter__(self) -> Iterator[Item]:
        return self._items


def read(
    stream: IO[bytes], source: str, options: ReadOptions, *, may_be_table: bool = True
) -> Reading:
    """Choose the format by the first documents, or raise `InputError`. The rest is read lazily."""
    if options.format is not None and options.format not in FORMATS:
        raise InputError(f"{options.format!r} is not a format; use one of {_names()}")
    context = Context(source, options)
    head, stream = opened(stream)
    for magic, what in _NOT_JSON.items():
        if head.startswith(magic):
            raise InputError(f"{source} is {what}")
    if options.format in (None, "otlp") and otlp_protobuf.recognises(head):
        return Reading("otlp", False, context.notes, otlp_protobuf.read(stream, context))

    # Voting on a small file would cost more than reading it.
    is_exact = not options.names_attributes and _opens_with_a_run(head)
    name = options.format or ("native" if is_exact else None)
    decode: Callable[[str], Any] = (
        native.decode if is_exact and name == "native" else msgspec.json.decode
    )
    table = tables.rows(head, stream, source) if may_be_table else None
    found = table or _without_pages(documents(stream, source, lambda line: decode(line)), context)
    sample = list(islice(found, 1)) if name else []
    name = name or _choose(found, sample, source, is_table=bool(table))
    if name == "native" and not options.names_attributes:
        decode = native.decode
    elif name == "otlp":
        decode = otlp_json.decode
    chosen = FORMATS[name or "native"]
    in_array = any(isinstance(each, Document) and each.array is not None for each in sample)
    resumable = chosen.resumable and name is not None and not (in_array or table)
    items = chosen.read(chain(sample, found), context)
    return Reading(name or "native", resumable, context.notes, items)


def _opens_with_a_run(head: bytes) -> bool:
    """Tell whether the first line is a run in the exact native spelling."""
    with suppress(ValueError, RecursionError):
        return type(native.decode(head.partition(b"\n")[0].decode())) is Experiment
    return False


def _without_pages(found: Documents, context: Context) -> Iterator[Document | Rejected]:
    """Take the rows out of `{"data": […]}`, and drop the pages that have no row."""
    for document in found:
        page = document.value if type(document) is Document else None
        if type(page) is not dict or not all(snake(key) in _PAGE_KEYS for key in page):
            yield document
        elif [] in page.values() and not any(map(page.get, _ROWS)):
            context.note(EMPTY_PAGE)
        elif type(rows := page.get("data")) is list and set(map(type, rows)) == {dict}:
            for row in rows:
                yield replace(document, value=row, text=msgspec.json.encode(row).decode())
        else:
            yield document


def _choose(
    found: Iterator[Document | Rejected],
    sample: list[Document | Rejected],
    source: str,
    *,
    is_table: bool,
) -> str | None:
    """Name the format that most of the first documents are in, and leave them in `sample`.

    Return `None` if there is no whole record to judge by.
    """
    votes: Counter[str] = Counter()
    size = 0
    for document in found:
        sample.append(document)
        size += len(document.text)
        if isinstance(document, Document) and (name := _recognised(document)):
            votes[name] += 1
        limit = _ENOUGH_CHARACTERS if votes else MAX_DOCUMENT_SIZE
        if votes.total() >= _VOTES or size > limit or len(sample) >= _MAX_UNRECOGNISED:
            break
    if votes:
        name = votes.most_common(1)[0][0]
        # Until a tool is called, the other two dialects look like chat.
        dialects = [each for each in ("anthropic", "openai-responses") if each in votes]
        return dialects[0] if name == "openai-chat" and dialects else name
    if all(type(each) is Rejected for each in sample) and (
        is_table or not sample or is_cut_off(sample[-1])
    ):
        return None
    if any(isinstance(each, Rejected) and _NATIVE_TEXT.search(each.text) for each in sample):
        return None
    raise UnknownFormatError(f"{source} is in no known format ({_describe(sample[0])})")


def _recognised(document: Document) -> str | None:
    row = fields(document.value)
    try:
        if native.is_certain(row):
            return "native"
        return next((name for name, each in FORMATS.items() if each.recognises(row)), None)
    except RecursionError:
        return None


def _describe(document: Document | Rejected) -> str:
    if isinstance(document, Rejected):
        return f"line {document.line}: {document.cause}"
    keys = ", ".join(ascii(key[:30]) for key in list(document.value)[:6])
    return f"line {document.line} is an object with {f'the keys {keys}' if keys else 'no keys'}"


def _names() -> str:
    return ", ".join(sorted(FORMATS))
