"""Adds spans to their traces, and makes each trace's run again."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.audits.entries import RUNS_TOOLS, entries_of, listing_entry
from monitor.intake.assembly import Assembled, assemble
from monitor.intake.audit_facts import Inspected, check_arguments
from monitor.model.findings import CallNote, Entry
from monitor.model.records import ToolDefinition
from monitor.model.spans import NO_RUN, Span, from_nanos, merge
from monitor.privacy.redact import PrivacyConfig, kept_call, kept_id, kept_task, kept_text
from monitor.store.audits import events
from monitor.store.runs import run_writes, runs, traces
from monitor.store.runs.traces import KeptSpan, KeptTrace
from monitor.text.hashing import digest_of


@dataclass
class Rebuilt:
    new_runs: int = 0
    unchanged: int = 0
    notes: Counter[str] = field(default_factory=Counter)
    unlisted: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)


class _Trace:
    """One trace while it is rebuilt. Spans that have just come are still whole."""

    def __init__(self, before: KeptTrace | None, spans: dict[str, Span], config: Config) -> None:
        self.before, self.spans = before, spans
        self.assembled: Assembled | None = assemble(spans.values())
        self.inspected = Inspected(self.assembled.run, config) if self.assembled else None
        self.listing: list[Entry] = []


def add_spans(tx: sa.Connection, arrived: Mapping[str, Sequence[Span]], config: Config) -> Rebuilt:
    stored, toolsets = traces.load(tx, arrived), _Toolsets(tx)
    building = {
        trace_id: _Trace(
            stored.get(trace_id), _merged(stored.get(trace_id), spans, toolsets), config
        )
        for trace_id, spans in arrived.items()
    }
    outcome = Rebuilt()
    _add_listings(tx, building, toolsets, outcome)
    outcome.unlisted = check_arguments(tx, (t.inspected for t in building.values() if t.inspected))

    changed = {}
    for trace_id, trace in building.items():
        kept = _kept(trace, {span.span_id for span in arrived[trace_id]}, toolsets, config.privacy)
        if kept != trace.before:
            changed[trace_id] = kept
        elif trace.assembled:
            outcome.unchanged += 1
        outcome.notes.update(trace.assembled.notes if trace.assembled else (NO_RUN,))
    toolsets.save()
    traces.save(tx, changed, stored)
    outcome.new_runs = _write_runs(tx, [building[trace_id] for trace_id in changed], config)
    return outcome


class _Toolsets:
    """Every model span repeats the same long definitions, which are stored once."""

    def __init__(self, tx: sa.Connection) -> None:
        self._tx, self._stored = tx, events.toolsets_in(tx)
        self._new: dict[str, tuple[ToolDefinition, ...]] = {}
        self._last: tuple[tuple[ToolDefinition, ...], str | None] = (), None

    def digest(self, tools: tuple[ToolDefinition, ...]) -> str | None:
        if tools and tools != self._last[0]:
            self._last = tools, (digest := digest_of(tools))
            self._new[digest] = tools
        return self._last[1] if tools else None

    def restored(self, kept: KeptSpan) -> Span:
        if kept.toolset is None:
            return kept.span
        return replace(kept.span, tools=tuple(self._stored(kept.toolset).values()))

    def save(self) -> None:
        events.add_toolsets(self._tx, self._new)
        self._new = {}


def _merged(before: KeptTrace | None, new: Sequence[Span], toolsets: _Toolsets) -> dict[str, Span]:
    spans = {name: toolsets.restored(kept) for name, kept in before.spans.items()} if before else {}
    for span in new:
        known = spans.get(span.span_id)
        spans[span.span_id] = merge(known, span) if known else span
    return spans


def _add_listings(
    tx: sa.Connection, building: Mapping[str, _Trace], toolsets: _Toolsets, outcome: Rebuilt
) -> None:
    """First of all, as the run's own arguments are validated against them."""
    entries = {}
    for trace_id, trace in building.items():
        if trace.assembled and (tools := trace.assembled.tools):
            toolsets.digest(tools.tools)
            trace.listing = [listing_entry(tools, RUNS_TOOLS)]
            entries[tools.agent_name, runs.key_of(trace_id)] = trace.listing
    toolsets.save()
    if events.add(tx, entries):
        outcome.listed = {agent for agent, _ in entries}


def _kept(
    trace: _Trace, arrived: Collection[str], toolsets: _Toolsets, privacy: PrivacyConfig
) -> KeptTrace:
    """Notes on a call that was whole in an earlier batch carry over."""
    earlier = trace.before.spans if trace.before else {}
    notes = {name: dict(kept.notes) for name, kept in earlier.items() if kept.notes}
    if trace.assembled and trace.inspected:
        fresh = trace.inspected.notes
        for position, (span_id, call) in enumerate(trace.assembled.origins):
            old, new = notes.get(span_id, {}).get(call), fresh.get(position)
            if old or new:
                fresh[position] = notes.setdefault(span_id, {})[call] = _combined(old, new)
    spans = {
        name: KeptSpan(_cut(span, privacy), toolsets.digest(span.tools), notes.get(name, {}))
        if name in arrived
        else replace(earlier[name], notes=notes.get(name, {}))
        for name, span in trace.spans.items()
    }
    if trace.assembled:
        return KeptTrace(trace.assembled.run.agent_name, trace.assembled.run.started_at, spans)
    times = (span.start or span.default_time or 0 for span in trace.spans.values())
    return KeptTrace(None, from_nanos(max(times)), spans)


def _combined(old: CallNote | None, new: CallNote | None) -> CallNote:
    old, new = old or CallNote(), new or CallNote()
    return CallNote(new.fact or old.fact, new.checked or old.checked)


def _cut(span: Span, privacy: PrivacyConfig) -> Span:
    if not (span.calls or span.task or span.error_message or span.tools or span.session_id):
        return span
    return replace(
        span,
        calls=tuple(kept_call(call, privacy) for call in span.calls),
        task=kept_task(span.task, privacy),
        error_message=kept_text(span.error_message, privacy),
        session_id=span.session_id and kept_id(span.session_id),
        tools=(),
    )


def _write_runs(tx: sa.Connection, changed: Sequence[_Trace], config: Config) -> int:
    """Count the traces that have become a run."""
    made, moved = [], 0
    entries: dict[events.Origin, list[Entry]] = {}
    for trace in changed:
        if trace.inspected is None:
            continue
        run, agent_before = trace.inspected.run, trace.before and trace.before.agent_name
        origin = run.agent_name, runs.key_of(run.id)
        if agent_before and agent_before != run.agent_name:  # the span that names it came late
            moved += run_writes.remove(tx, agent_before, run.id)
            entries[agent_before, origin[1]] = []
        audits = config.audits_for(run.agent_name)
        entries[origin] = trace.listing + entries_of(run, trace.inspected.notes, audits)
        made.append(run)
    new, _ = run_writes.add(tx, made, always_replace=True)
    events.put(tx, entries)
    return max(0, new - moved)
