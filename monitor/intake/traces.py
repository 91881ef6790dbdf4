"""Adds spans to their traces, and makes each trace's run again.

That takes as long as the trace is large. So a few spans for a large one are only stored beside it,
until they amount to a tenth of it, its root arrives, or its run is about to be read.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.audits.entries import entries_of
from monitor.intake import kept_spans
from monitor.intake.assembly import Assembled, assemble, why_no_run
from monitor.intake.audit_facts import Inspected, Listings
from monitor.intake.kept_spans import SpanKeeper
from monitor.model.findings import RUNS_TOOLS, CallNote, FiledFact
from monitor.model.records import Experiment
from monitor.model.spans import Span, from_nanos, merge
from monitor.store import Transaction
from monitor.store.audits import events
from monitor.store.runs import run_writes, runs, traces, waiting_spans
from monitor.store.runs.run_writes import EncodedRun
from monitor.store.runs.traces import KeptTrace
from monitor.store.runs.waiting_spans import LargeTrace, Parcel

LARGE = 1000  # spans


class Rebuilt:
    """One trace, made of its stored spans and of new ones, which are still whole."""

    def __init__(self, before: KeptTrace | None, parcels: Mapping[str, Parcel]) -> None:
        self.before, self.parcels = before, parcels
        self.spans = dict(before.spans) if before else {}
        for parcel in parcels.values():
            for name, kept in parcel.items():
                known = self.spans.get(name)
                self.spans[name] = kept_spans.merged(known, kept) if known else kept
        self.waits = False  # `spans` are only the new ones, to be stored beside the trace
        self.notes: tuple[str, ...] = ()
        self.assembled: Assembled | None = None
        self.calls: Inspected | None = None  # also of calls that make no run yet
        self.run: Experiment | None = None
        self.listing: list[FiledFact] = []
        self.entries: list[events.EncodedFact] = []  # with the listing
        self.row: traces.Row | None = None  # if the trace has changed
        self.encoded: EncodedRun | None = None  # its run, likewise

    def add(self, new: Sequence[Span], keeper: SpanKeeper) -> list[Span]:
        """Keep the new spans, and return all of them for assembly."""
        whole = {name: keeper.restored(kept) for name, kept in self.spans.items()}
        arrived = {}
        for span in new:
            known = whole.get(span.span_id)
            whole[span.span_id] = arrived[span.span_id] = merge(known, span) if known else span
        kept = keeper.kept(arrived.values())
        for name in self.spans.keys() & kept.keys():
            kept[name] = kept_spans.completed(kept[name], self.spans[name])
        self.spans |= kept
        return list(whole.values())

    def assemble(self, spans: list[Span], listings: Listings, config: Config) -> None:
        made = assemble(spans)
        # Calls that come before the rest of their run are whole only now.
        self.assembled = made or assemble(spans, also_orphans=True)
        if self.assembled:
            self.calls = Inspected(self._with_shapes(self.assembled), config)
        self.notes = made.notes if made else why_no_run(spans)
        if made and self.calls:
            self.run = self.calls.run
            self.listing = [listings.add(made.tools, RUNS_TOOLS)] if made.tools else []

    def wait_for(self, trace: LargeTrace, spans: list[Span], config: Config) -> None:
        """Let the spans wait beside a large trace, and take only the audits' facts for now."""
        self.waits, self.assembled = True, assemble(spans, also_orphans=True)
        if self.assembled:
            run = replace(self.assembled.run, agent_name=trace.agent_name, started_at=trace.at)
            self.calls = Inspected(run, config)

    def finish(self, trace_id: str, config: Config) -> None:
        """Make the audits' entries and, if the trace has changed, its new row."""
        if self.assembled and self.calls and (self.calls.notes or self.before or self.parcels):
            self._share_notes(self.assembled, self.calls.notes)
        if self.run and self.calls:
            agent, at = self.run.agent_name, self.run.started_at
            entries = entries_of(self.run, self.calls.notes, config.audits_for(agent))
            self.entries = events.encoded(self.listing + entries)
            kept = KeptTrace(agent, at, self.spans)
        else:
            times = (each.span.start or each.span.default_time or 0 for each in self.spans.values())
            kept = KeptTrace(None, from_nanos(max(times, default=0)), self.spans)
        if self.spans and not self.waits and (self.parcels or kept != self.before):
            self.row = traces.row_of(trace_id, kept)
            self.encoded = run_writes.encoded(self.run) if self.run else None

    def _with_shapes(self, made: Assembled) -> Experiment:
        """Give the run the shapes of an answer and a task that were whole in an earlier batch."""
        if self.before is None:
            return made.run
        answer = self.spans.get(made.answer_span or "")
        asking = (each for each in self.spans.values() if each.span.task == made.run.task)
        shapes = (each.request_shape for each in asking if each.request_shape is not None)
        return replace(
            made.run, output_shape=answer and answer.output_shape, request_shape=next(shapes, None)
        )

    def _share_notes(self, made: Assembled, notes: dict[int, CallNote]) -> None:
        """Keep the notes on the run's calls with their spans, and add those kept there before."""
        for position, (span_id, call) in enumerate(made.origins):
            kept = self.spans[span_id]
            old, new = kept.notes.get(call), notes.get(position)
            if old and new:
                new = CallNote(new.fact or old.fact, new.checked or old.checked)
            if note := new or old:
                notes[position] = note
                self.spans[span_id] = replace(kept, notes=kept.notes | {call: note})


def rebuild(
    tx: Transaction, arrived: Mapping[str, Sequence[Span]], listings: Listings, config: Config
) -> dict[str, Rebuilt]:
    """Work out what the new spans make of their traces. This only reads the store."""
    large = waiting_spans.large(tx, arrived)
    waits = {key for key, trace in large.items() if _may_wait(arrived[key], trace)}
    stored = traces.load(tx, arrived.keys() - waits)
    parcels = waiting_spans.load(tx, large.keys() - waits)
    keeper, rebuilt = SpanKeeper(tx, listings, config.privacy), {}
    for trace_id, new in arrived.items():
        trace = rebuilt[trace_id] = Rebuilt(stored.get(trace_id), parcels.get(trace_id, {}))
        if trace_id in waits:
            trace.wait_for(large[trace_id], trace.add(new, keeper), config)
        else:
            trace.assemble(trace.add(new, keeper), listings, config)
    listings.check_arguments(tx, (each.calls for each in rebuilt.values() if each.calls))
    for trace_id, each in rebuilt.items():
        each.finish(trace_id, config)
    return rebuilt


def _may_wait(new: Sequence[Span], trace: LargeTrace) -> bool:
    """An update has to meet its span while it is whole, and a root ends its run."""
    return 0 < len(new) <= trace.room and all(span.kind and span.parent_id for span in new)


def outdated(tx: Transaction, rebuilt: Mapping[str, Rebuilt]) -> list[str]:
    """Find the traces that another writer has changed since they were rebuilt."""
    ids = [trace_id for trace_id, each in rebuilt.items() if not each.waits]
    stored = traces.load(tx, ids)
    return [trace_id for trace_id in ids if stored.get(trace_id) != rebuilt[trace_id].before]


def save(tx: Transaction, rebuilt: Mapping[str, Rebuilt]) -> set[str]:
    """Store the changed traces with their runs, and return those that have become a run."""
    changed = {trace_id: each for trace_id, each in rebuilt.items() if each.row}
    traces.save(
        tx,
        new=[each.row for each in changed.values() if each.row and not each.before],
        known=[each.row for each in changed.values() if each.row and each.before],
    )
    for trace_id, trace in rebuilt.items():
        if trace.waits:
            waiting_spans.add(tx, trace_id, trace.spans)
        elif trace.parcels:
            waiting_spans.remove(tx, trace_id, trace.parcels)
        if trace.row and (run := trace.run) and len(trace.spans) >= LARGE:
            large = LargeTrace(run.agent_name, run.started_at, len(trace.spans) // 10)
            waiting_spans.save_large(tx, trace_id, large)
    return _save_runs(tx, changed)


def _save_runs(tx: Transaction, changed: Mapping[str, Rebuilt]) -> set[str]:
    first: list[EncodedRun] = []  # under their agents
    again: list[EncodedRun] = []
    moved = set()
    entries: dict[events.Origin, list[events.EncodedFact]] = {}
    for trace_id, trace in changed.items():
        agent_before, key = trace.before and trace.before.agent_name, runs.key_of(trace_id)
        if agent_before and agent_before != (trace.run and trace.run.agent_name):
            if run_writes.remove(tx, agent_before, trace_id):  # a later span says otherwise
                moved.add(trace_id)
            entries[agent_before, key] = []
        if run := trace.encoded:
            (again if run.agent_name == agent_before else first).append(run)
            entries[run.agent_name, key] = trace.entries
    new = [
        made[index]
        for made in (first, again)
        if made
        for index in run_writes.add(tx, made, likely_new=made is first)[0]
    ]
    origins = [(run.agent_name, runs.key_of(run.id)) for run in new]
    events.add(tx, {origin: entries.pop(origin) for origin in origins}, likely_new=True)
    events.put(tx, entries)
    return {run.id for run in new} - moved
