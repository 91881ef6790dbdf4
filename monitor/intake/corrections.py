"""Takes back what a file's earlier settings put into the store."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from monitor.intake import identity
from monitor.model.records import Experiment, ToolCall
from monitor.model.spans import MATCHED, Span
from monitor.store import Store, Transaction
from monitor.store.audits import events
from monitor.store.canary import baselines
from monitor.store.runs import agents, run_writes, runs, source_marks, traces
from monitor.store.runs.source_marks import Mark
from monitor.text.times import TICK

_TO_REVISE = "baselines"  # the key of a mark


def move(tx: Transaction, stored: Experiment, to: Experiment) -> None:
    """Give a stored run the names of `to`, and none of the failures that a pattern guessed."""
    trace = stored.trajectory
    run = replace(
        stored,
        id=to.id,
        agent_name=to.agent_name,
        prompt_version=to.prompt_version,
        trajectory=trace and replace(trace, tool_calls=_unmatched(trace.tool_calls)),
    )
    if (run.agent_name, run.id) == (stored.agent_name, stored.id):
        run_writes.add(tx, [run_writes.encoded(run)])
    else:
        remove_run(tx, stored.agent_name, stored.id)
        run_writes.add(tx, [run_writes.encoded(run)], identity.merged)


def mark_baselines(tx: Transaction) -> None:
    """Note that runs were judged by another pattern. The note outlasts an ingest cut short."""
    source_marks.save(tx, _TO_REVISE, Mark((_times_marked(tx) + 1,)))


def revise_baselines(store: Store) -> None:
    """If marked, give the frozen copies the failures that a pattern now finds in their runs.

    Otherwise a new pattern would make old failures look like drift.
    """
    with store.read() as tx:
        if not (marked := _times_marked(tx)):
            return
        names = agents.names(tx)
    for agent in names:
        with store.write() as tx:
            _revise(tx, agent)
    with store.write() as tx:
        if _times_marked(tx) == marked:
            source_marks.save(tx, _TO_REVISE, Mark((0,)))


def _times_marked(tx: Transaction) -> int:
    mark = source_marks.load(tx, [_TO_REVISE]).get(_TO_REVISE)
    return mark.signature[0] if mark else 0


def _revise(tx: Transaction, agent: str) -> None:
    for entry in baselines.entries(tx, agent):
        if entry.frozen:
            frozen = baselines.load(tx, entry).runs
            stored = {run.id: run for run in runs.each_of(tx, agent, [run.id for run in frozen])}
            revised = tuple(_rematched(run, stored.get(run.id, run)) for run in frozen)
            if revised != frozen:
                baselines.revise(tx, entry, revised)


def _rematched(copy: Experiment, stored: Experiment) -> Experiment:
    if not (copy.trace and stored.trace):
        return copy
    calls = list(copy.trace.tool_calls)
    for place, (old, new) in enumerate(zip(calls, stored.trace.tool_calls, strict=False)):
        if old.tool == new.tool and MATCHED in (old.error_class, new.error_class):
            calls[place] = replace(
                new, args=None, result_summary=None, duration_ms=old.duration_ms, shape=old.shape
            )
    return replace(copy, trajectory=replace(copy.trace, tool_calls=tuple(calls)))


def remove_run(tx: Transaction, agent: str, run_id: str) -> None:
    if run_writes.remove(tx, agent, run_id):
        events.put(tx, {(agent, runs.key_of(run_id)): []})


def strip_spans(tx: Transaction, span_ids: Mapping[str, Collection[str]]) -> None:
    """Clear what settings gave to spans that are about to be read again. Takes ids by trace."""
    stored, stripped = traces.load(tx, span_ids), []
    for trace_id, trace in stored.items():
        spans = {
            name: replace(kept, span=_bare(kept.span)) if name in span_ids[trace_id] else kept
            for name, kept in trace.spans.items()
        }
        # With another time it counts as changed, even if the spans bring nothing in its place.
        stripped.append(traces.row_of(trace_id, replace(trace, spans=spans, at=trace.at + TICK)))
    traces.save(tx, new=(), known=stripped)


def _bare(span: Span) -> Span:
    return replace(span, agent=None, version=None, chosen_time=None, calls=_unmatched(span.calls))


def _unmatched(calls: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
    return tuple(
        replace(call, outcome="unknown", error_class=None, error_message=None)
        if call.error_class == MATCHED
        else call
        for call in calls
    )
