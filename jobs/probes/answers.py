"""Reads what an agent answered to a task: a log of its run, in any format, or plain text."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from monitor import readers
from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.intake.assembly import assemble
from monitor.model.records import Event, Experiment, PromptVersion, Rejected
from monitor.model.spans import Span
from monitor.readers import tables
from monitor.readers.coerce import fields
from monitor.readers.compression import is_compressed
from monitor.readers.documents import documents
from monitor.readers.formats import Item
from monitor.readers.native import nested
from monitor.readers.parsing import parse_record
from monitor.text.encoding import decode_file

_SIGNS_OF_A_RUN = ("output", "trajectory", "tool_calls")


class Content(NamedTuple):
    text: str | None = None
    run: Experiment | None = None
    others: tuple[Event | Rejected, ...] = ()


def read_answer(body: bytes, source: str, options: ReadOptions) -> Content:
    """Find the one run in an answer, or take it as text. Raise `InputError` if it is neither."""
    items = [] if is_compressed(body) else list(_items(body, source, options))
    runs = [item for item in items if isinstance(item, Experiment)]
    # All of it is one task's work, in however many traces.
    spans = (replace(item, trace_id=source) for item in items if isinstance(item, Span))
    if assembled := assemble(spans):
        runs.append(assembled.run)
        items += filter(None, [assembled.tools])
    if len(runs) > 1:
        raise InputError(f"it holds {len(runs):,} runs, and a task is one")
    # Lines that are no JSON at all are what the agent printed along the way.
    broken = [i for i in items if isinstance(i, Rejected) and i.text.lstrip().startswith("{")]
    if runs:
        events = [
            replace(item, agent_name=source)
            for item in items
            if not isinstance(item, Experiment | Span | Rejected | PromptVersion)
        ]
        return Content(run=runs[0], others=(*events, *broken))
    if broken:
        raise InputError(f"line {broken[0].line}: {broken[0].cause}")
    try:
        return Content(text=decode_file(body).strip() or None)
    except UnicodeError:
        raise InputError("it is neither a log nor UTF-8 text") from None


def _items(body: bytes, source: str, options: ReadOptions) -> Iterator[Item]:
    """The items of a log; none if it is in no known format."""
    try:
        reading = readers.read(io.BytesIO(body), source, options, may_be_table=False)
    except InputError:
        reading = None
    if reading and reading.format != "native":
        yield from reading
        return
    # A native record may leave out what the probe knows, and then is not recognised as one.
    known = dict.fromkeys(("startedAt", "ts", "createdAt"), options.default_time)
    stream = io.BytesIO(body)
    for found in tables.rows(body[:4096], stream, source) or documents(stream, source):
        if isinstance(found, Rejected):
            yield from [found] if reading else ()
        elif reading or any(key in fields(found.value) for key in _SIGNS_OF_A_RUN):
            try:
                yield parse_record(nested(found.value) | known | {"agentName": source})
            except InputError as error:
                yield Rejected(source, found.line, str(error), found.text)
