"""Writes a stream of records in batches, each in one short transaction."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.audits.entries import entries_of, entry_of
from monitor.intake.audit_facts import Inspected, check_arguments
from monitor.intake.occurrences import Occurrences
from monitor.intake.traces import add_spans
from monitor.model.findings import Entry, Offered
from monitor.model.records import (
    Counts,
    Event,
    Experiment,
    PromptVersion,
    Record,
    Rejected,
    ToolDefinition,
    Tools,
)
from monitor.model.spans import Span
from monitor.privacy.redact import has_content, kept_rejection, with_kept_labels
from monitor.privacy.secrets import masked
from monitor.store.audits import events
from monitor.store.db.columns import to_json
from monitor.store.retention import horizon
from monitor.store.runs import rejections, run_writes, runs, versions

# A batch ends at about this many bytes of memory, which bounds its transaction too.
BATCH_WEIGHT = 12 * 2**20
_RECORD, _CALL = 700, 100
_PASSED_OVER = "a record was passed over, as it is from a time that has been pruned"


@dataclass
class Written:
    counts: Counts = field(default_factory=Counts)
    notes: Counter[str] = field(default_factory=Counter)  # what was assumed of traces
    keyed_by_content: bool = False  # some record had no id
    listed: set[str] = field(default_factory=set)  # agents that got a new listing of tools
    unlisted: set[str] = field(default_factory=set)  # agents whose cut arguments met no listing


def write_all(
    begin: Callable[[], AbstractContextManager[sa.Connection]],
    items: Iterable[Record | Span | Rejected],
    config: Config,
    assumed_time: datetime | None = None,
) -> Written:
    """Store what one file holds. It is read outside the transactions.

    `assumed_time` is what its runs were given where they had no time. That is the file's, which
    moves as the file grows, so a known run keeps the time that it has.
    """
    written = Written()
    with closing(Occurrences()) as occurrences:
        remaining = iter(items)
        while batch := _Batch(config, occurrences).filled_from(remaining):
            with begin() as tx:
                batch.write(tx, written, assumed_time)
            del batch  # before the next is read
        written.keyed_by_content = occurrences.is_used
    return written


class _Batch:
    def __init__(self, config: Config, occurrences: Occurrences) -> None:
        self.config, self.occurrences = config, occurrences
        self.runs: list[Experiment] = []
        self.inspected: dict[int, Inspected] = {}  # by index in `runs`
        self.spans: defaultdict[str, list[Span]] = defaultdict(list)
        self.versions: list[PromptVersion] = []
        self.events: dict[events.Origin, list[Entry]] = {}
        self.event_count = 0
        self.toolsets: dict[str, tuple[ToolDefinition, ...]] = {}
        self.rejected: list[Rejected] = []

    def filled_from(self, items: Iterable[Record | Span | Rejected]) -> "_Batch | None":
        weight = 0
        for item in items:
            if type(item) is Experiment:
                weight += _RECORD + self._put_run(item)
            else:
                weight += _RECORD + self._put_other(item)
            if weight >= BATCH_WEIGHT:
                break
        return self if weight else None

    def _put_run(self, run: Experiment) -> int:
        if not run.id:
            run = replace(run, id=self.occurrences.key(run))
        if has_content(run):
            inspected = self.inspected[len(self.runs)] = Inspected(run, self.config)
            self.runs.append(inspected.run)
            return len(to_json((inspected.run, inspected.unchecked)))
        self.runs.append(with_kept_labels(run, self.config.privacy))
        return _CALL * len(run.trajectory.tool_calls) if run.trajectory else 0

    def _put_other(self, item: Record | Span | Rejected) -> int:
        match item:
            case Span():
                self.spans[item.trace_id].append(item)
                return len(to_json(item)) if item.calls or item.tools or item.task else 0
            case PromptVersion():
                text = item.prompt_text and masked(item.prompt_text)
                reason = item.change_reason and masked(item.change_reason)
                self.versions.append(replace(item, prompt_text=text, change_reason=reason))
                return len(text or "")
            case Rejected():
                self.rejected.append(kept_rejection(item, self.config.privacy))
                return len(self.rejected[-1].text)
        assert not isinstance(item, Experiment)
        return self._put_event(item)

    def _put_event(self, event: Event) -> int:
        entry, weight = entry_of(event, self.config.privacy), _RECORD
        if isinstance(entry.fact, Offered) and entry.fact.toolset not in self.toolsets:
            assert isinstance(event, Tools)
            self.toolsets[entry.fact.toolset] = event.tools
            weight += 5 * len(to_json(event.tools))
        self.events[event.agent_name, self.occurrences.key(event)] = [entry]
        self.event_count += 1
        return weight

    def write(self, tx: sa.Connection, written: Written, assumed_time: datetime | None) -> None:
        if assumed_time:
            self._keep_known_times(tx, assumed_time)
        if (pruned := horizon.get(tx)) and (count := self._pass_over(tx, pruned.cut, assumed_time)):
            written.counts += Counts(duplicates=count)
            written.notes[_PASSED_OVER] += count
        events.add_toolsets(tx, self.toolsets)
        new_events = events.add(tx, self.events)
        if new_events:
            written.listed |= {a for (a, _), (e,) in self.events.items() if e.kind == "tools"}
        new_events += versions.declare(tx, self.versions)
        written.unlisted |= check_arguments(tx, self.inspected.values())
        new_runs = self._write_runs(tx)
        rejections.add(tx, self.rejected, assumed_time)
        known = len(self.runs) + len(self.versions) + self.event_count - new_runs - new_events
        written.counts += Counts(new_runs, new_events, known, len(self.rejected))
        if self.spans:
            rebuilt = add_spans(tx, self.spans, self.config)
            written.counts += Counts(runs=rebuilt.new_runs, duplicates=rebuilt.unchanged)
            written.notes += rebuilt.notes
            written.listed |= rebuilt.listed
            written.unlisted |= rebuilt.unlisted

    def _keep_known_times(self, tx: sa.Connection, assumed_time: datetime) -> None:
        untimed = defaultdict(list)
        for index, run in enumerate(self.runs):
            if run.started_at == assumed_time:
                untimed[run.agent_name].append(index)
        for agent, indexes in untimed.items():
            known = runs.each_of(tx, agent, [self.runs[index].id for index in indexes])
            times = {run.id: run.started_at for run in known}
            for index in indexes:
                if time := times.get(self.runs[index].id):
                    self.runs[index] = replace(self.runs[index], started_at=time)
                    if index in self.inspected:
                        self.inspected[index].run = self.runs[index]

    def _pass_over(self, tx: sa.Connection, cut: datetime, assumed_time: datetime | None) -> int:
        """Take out what is from before the cut, and count it."""
        old_runs = horizon.runs_behind(tx, self.runs, cut, assumed_time)
        old_agents = {self.runs[index].agent_name for index in old_runs}
        if old_runs:
            left = [index for index in range(len(self.runs)) if index not in old_runs]
            self.runs = [self.runs[index] for index in left]
            self.inspected = {
                new: self.inspected[old] for new, old in enumerate(left) if old in self.inspected
            }
            old_agents -= {run.agent_name for run in self.runs if run.started_at == assumed_time}
        old_events = [
            (agent, key)
            for (agent, key), (entry,) in self.events.items()
            # A listing without a time is as old as the runs that it came with.
            if entry.fact.ts < cut or (entry.fact.ts == assumed_time and agent in old_agents)
        ]
        for origin in old_events:
            del self.events[origin]
        self.event_count -= len(old_events)
        old_traces = horizon.traces_behind(tx, self.spans, cut)
        for trace_id in old_traces:
            del self.spans[trace_id]
        return len(old_runs) + len(old_events) + len(old_traces)

    def _write_runs(self, tx: sa.Connection) -> int:
        new, turned_down = run_writes.add(tx, self.runs)
        fresh: dict[events.Origin, list[Entry]] = {}
        exported: dict[events.Origin, list[Entry]] = {}
        for index, each in self.inspected.items():
            run = each.run
            entries = entries_of(run, each.notes, self.config.audits_for(run.agent_name))
            if entries and index not in turned_down:
                # An exported run comes in cut, and must not undo what was taken from it whole.
                target = exported if new < len(self.runs) and each.came_cut else fresh
                target[run.agent_name, runs.key_of(run.id)] = entries
        (events.add if new == len(self.runs) else events.put)(tx, fresh)
        events.add(tx, exported)
        return new
