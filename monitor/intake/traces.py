"""Adds spans to their traces, and makes each trace's run again."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.audits.entries import entries_of
from monitor.intake.assembly import assemble, why_no_run
from monitor.intake.audit_facts import Inspected, Listings
from monitor.model.findings import RUNS_TOOLS, CallNote, FiledFact
from monitor.model.records import ToolDefinition
from monitor.model.spans import Span, from_nanos, merge
from monitor.privacy.redact import (
    PrivacyConfig,
    kept_call,
    kept_id,
    kept_labels,
    kept_task,
    kept_text,
)
from monitor.privacy.secrets import masked
from monitor.store import Transaction
from monitor.store.audits import events
from monitor.store.runs import run_writes, runs, traces
from monitor.store.runs.traces import KeptSpan, KeptTrace
from monitor.text.hashing import digest_of


class Rebuilt:
    """One trace, made of its stored spans and of new ones, which are still whole."""

    kept: KeptTrace
    is_changed: bool

    def __init__(
        self, before: KeptTrace | None, new: Sequence[Span], toolsets: "_Toolsets", config: Config
    ) -> None:
        self.before, self._arrived = before, {span.span_id for span in new}
        self._earlier = before.spans if before else {}
        self._spans = {name: toolsets.restored(kept) for name, kept in self._earlier.items()}
        for span in new:
            known = self._spans.get(span.span_id)
            self._spans[span.span_id] = merge(known, span) if known else span
        made = assemble(self._spans.values())
        # Calls that come before the rest of their run are whole only now.
        self._assembled = made or assemble(self._spans.values(), also_orphans=True)
        self.calls = Inspected(self._assembled.run, config) if self._assembled else None
        self.inspected = self.calls if made else None
        self.notes = made.notes if made else why_no_run(self._spans.values())
        self.listing = (
            [toolsets.listings.add(made.tools, RUNS_TOOLS)] if made and made.tools else []
        )
        self.entries: list[FiledFact] = []

    def finish(self, toolsets: "_Toolsets", config: Config) -> None:
        """Cut and mask the new spans, and make the audits' entries."""
        notes = self._call_notes()
        spans = {
            name: KeptSpan(
                _cut(span, config.privacy), toolsets.digest(span.tools), notes.get(name, {})
            )
            if name in self._arrived
            else replace(self._earlier[name], notes=notes.get(name, {}))
            for name, span in self._spans.items()
        }
        if self.inspected:
            run = self.inspected.run
            self.kept = KeptTrace(run.agent_name, run.started_at, spans)
            self.entries = entries_of(run, self.inspected.notes, config.audits_for(run.agent_name))
        else:
            times = (span.start or span.default_time or 0 for span in self._spans.values())
            self.kept = KeptTrace(None, from_nanos(max(times)), spans)
        self.is_changed = self.kept != self.before

    def _call_notes(self) -> dict[str, dict[int, CallNote]]:
        """Collect the notes by span. Those on a call that was whole in an earlier batch stay."""
        notes = {name: dict(kept.notes) for name, kept in self._earlier.items() if kept.notes}
        if self._assembled and self.calls:
            fresh = self.calls.notes
            for position, (span_id, call) in enumerate(self._assembled.origins):
                old, new = notes.get(span_id, {}).get(call), fresh.get(position)
                if old and new:
                    new = CallNote(new.fact or old.fact, new.checked or old.checked)
                if note := new or old:
                    fresh[position] = notes.setdefault(span_id, {})[call] = note
        return notes


def rebuild(
    tx: Transaction, arrived: Mapping[str, Sequence[Span]], listings: Listings, config: Config
) -> dict[str, Rebuilt]:
    """Work out what the new spans make of their traces. This only reads the store."""
    stored, toolsets = traces.load(tx, arrived), _Toolsets(tx, listings)
    rebuilt = {
        trace_id: Rebuilt(stored.get(trace_id), spans, toolsets, config)
        for trace_id, spans in arrived.items()
    }
    listings.check_arguments(tx, (each.calls for each in rebuilt.values() if each.calls))
    for each in rebuilt.values():
        each.finish(toolsets, config)
    return rebuilt


def outdated(tx: Transaction, rebuilt: Mapping[str, Rebuilt]) -> list[str]:
    """Find the traces that another writer has changed since they were rebuilt."""
    stored = traces.load(tx, rebuilt)
    return [trace_id for trace_id, each in rebuilt.items() if stored.get(trace_id) != each.before]


def save(tx: Transaction, changed: Mapping[str, Rebuilt]) -> set[str]:
    """Store the traces with their runs, and return those that have become a run."""
    known = {trace_id for trace_id, each in changed.items() if each.before}
    traces.save(tx, {trace_id: each.kept for trace_id, each in changed.items()}, known)
    made, moved = [], set()
    entries: dict[events.Origin, list[FiledFact]] = {}
    for trace_id, trace in changed.items():
        agent_before, key = trace.before and trace.before.agent_name, runs.key_of(trace_id)
        if agent_before and agent_before != trace.kept.agent_name:  # a later span says otherwise
            if run_writes.remove(tx, agent_before, trace_id):
                moved.add(trace_id)
            entries[agent_before, key] = []
        if trace.inspected:
            made.append(run := trace.inspected.run)
            entries[run.agent_name, key] = trace.listing + trace.entries
    new = [made[index] for index in run_writes.add(tx, made)[0]]
    origins = [(run.agent_name, runs.key_of(run.id)) for run in new]
    events.add(tx, {origin: entries.pop(origin) for origin in origins})
    events.put(tx, entries)
    return {run.id for run in new} - moved


class _Toolsets:
    """Swaps a span's tool definitions for their digest and back, so they are stored once."""

    def __init__(self, tx: Transaction, listings: Listings) -> None:
        self.listings, self._stored = listings, events.toolsets_in(tx)
        self._last: tuple[tuple[ToolDefinition, ...], str | None] = (), None

    def digest(self, tools: tuple[ToolDefinition, ...]) -> str | None:
        if tools and tools != self._last[0]:
            self._last = tools, (digest := digest_of(tools))
            self.listings.toolsets[digest] = tools
        return self._last[1] if tools else None

    def restored(self, kept: KeptSpan) -> Span:
        if kept.toolset is None:
            return kept.span
        return replace(kept.span, tools=tuple(self._stored(kept.toolset).values()))


def _cut(span: Span, privacy: PrivacyConfig) -> Span:
    texts = span.task, span.task_type, span.output, span.error_message, span.session_id
    if not (span.calls or span.tools or span.labels or span.url or any(texts)):
        return span
    return replace(
        span,
        calls=tuple(kept_call(call, privacy) for call in span.calls),
        task=kept_task(span.task, privacy),
        task_type=span.task_type and kept_id(span.task_type),
        output=kept_text(span.output, privacy),
        error_message=kept_text(span.error_message, privacy),
        session_id=span.session_id and kept_id(span.session_id),
        tools=(),
        labels=span.labels and kept_labels(span.labels, privacy),
        url=span.url and masked(span.url),
    )
