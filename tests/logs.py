"""Small logs in other people's formats, and what the readers make of them."""

import io
import json
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from monitor import readers
from monitor.config.reading import ReadOptions
from monitor.intake.assembly import assemble, why_no_run
from monitor.model.records import Experiment, Rejected, Tools
from monitor.model.spans import Span, merge
from monitor.readers.parsing import parse_record

FILE_TIME = datetime(2026, 3, 1, tzinfo=UTC)
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
SCHEMA = {"type": "object", "properties": {"queryText": {"type": "string"}}}


def at(second):
    return f"2026-01-05T12:00:{second:02}Z"


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


@dataclass
class Read:
    format: str
    runs: list
    tools: list
    rejected: list
    spans: list
    notes: Counter

    @property
    def run(self):
        assert not self.rejected
        [run] = self.runs
        return run

    @property
    def calls(self):
        return [(call.tool, call.outcome) for call in self.run.trace.tool_calls]

    @property
    def tokens(self):
        usage = self.run.trace.token_usage
        return usage and (usage.input_tokens, usage.output_tokens)


def survives(value):
    text = msgspec.json.encode(value)
    assert msgspec.json.decode(text, type=type(value)) == value
    if isinstance(value, Experiment | Tools):
        parse_record(json.loads(text))
    return value


def read_files(*files, **options):
    """Read as an ingest would: spans are merged by their key, then assembled."""
    found, notes, traces = [], Counter(), {}
    for file in files:
        reading = readers.read(
            io.BytesIO(file), "log", ReadOptions(default_time=FILE_TIME, **options)
        )
        found += map(survives, reading)
        notes += reading.notes
    spans = [item for item in found if isinstance(item, Span)]
    for span in spans:
        trace = traces.setdefault(span.trace_id, {})
        trace[span.span_id] = survives(merge(trace.get(span.span_id, span), span))
    for trace in traces.values():
        if assembled := assemble(trace.values()):
            found += map(survives, filter(None, [assembled.run, assembled.tools]))
            notes.update(assembled.notes)
        else:
            notes.update(why_no_run(trace.values()))
    runs, tools, rejected = (
        [item for item in found if isinstance(item, kind)] for kind in (Experiment, Tools, Rejected)
    )
    return Read(reading.format, runs, tools, rejected, spans, notes)


def read(*documents, **options):
    return read_files(lines(*documents), **options)
