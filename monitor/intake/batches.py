"""Stores a stream of records in batches.

A batch is masked, assembled and validated while other writers go on, and then written in one
short transaction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.audits.entries import entries_of, entry_of
from monitor.errors import InputError
from monitor.intake import identity, traces
from monitor.intake.assembly import start_of
from monitor.intake.audit_facts import Inspected, Listings
from monitor.model.findings import OWN_RECORD, FiledFact
from monitor.model.records import Counts, Experiment, PromptVersion, Record, Rejected, Tools
from monitor.model.spans import Span, from_nanos
from monitor.privacy.redact import has_content, kept_header, kept_rejection
from monitor.privacy.secrets import masked
from monitor.readers.parsing import parse_record
from monitor.store import Store, Transaction
from monitor.store.audits import events
from monitor.store.db.columns import to_json
from monitor.store.retention import horizon, wrong_clock
from monitor.store.runs import rejections, run_writes, runs, versions

# A batch ends at about this many bytes of memory, which bounds its transaction too.
BATCH_WEIGHT = 12 * 2**20
_RECORD, _CALL = 700, 100
_PASSED_OVER = "a record was passed over, as it is from a time that has been pruned"
_LOST = (
    "a new run was rejected, as its time has been pruned; check the clock of the host that prunes"
)


@dataclass
class Written:
    counts: Counts = field(default_factory=Counts)
    notes: Counter[str] = field(default_factory=Counter)  # what was assumed of traces
    keyed_by_content: bool = False  # some record had no id
    listed: set[str] = field(default_factory=set)  # agents that got a new listing of tools
    unlisted: set[str] = field(default_factory=set)  # agents whose cut arguments met no listing


def write_all(
    store: Store,
    items: Iterable[Record | Span | Rejected],
    config: Config,
    assumed_time: datetime | None = None,
    log_format: str = "",
) -> Written:
    """Store what one file holds. `assumed_time` is what its runs got where they had no time."""
    written, remaining = Written(), iter(items)
    with closing(identity.ContentKeys()) as keys:
        while batch := _Batch(config, keys, assumed_time).filled_from(remaining):
            with store.read() as tx:
                batch.prepare(tx, log_format)
            with store.write() as tx:
                batch.write(tx, written)
            del batch  # before the next is read
        written.keyed_by_content = keys.is_used
    return written


def write_records(store: Store, records: Any, config: Config) -> Counts:
    """Store one native record or many, from Python. None is stored unless all can be read."""
    parsed = []
    for number, record in enumerate(
        [records] if isinstance(records, Mapping | Record) else records, 1
    ):
        try:
            # A value that was built by hand has not been checked yet, either.
            plain = msgspec.to_builtins(record) if isinstance(record, Record) else record
            parsed.append(parse_record(plain, timezone=config.zone))
        except InputError as error:
            raise InputError(f"record {number}: {error}") from None
    return write_all(store, parsed, config).counts


class _Batch:
    def __init__(
        self, config: Config, keys: identity.ContentKeys, assumed_time: datetime | None
    ) -> None:
        self.config, self.keys, self.assumed_time = config, keys, assumed_time
        self.runs: list[Experiment] = []
        self.inspected: dict[int, Inspected] = {}  # by index in `runs`
        self.entries: dict[int, list[FiledFact]] = {}  # likewise
        self.spans: defaultdict[str, list[Span]] = defaultdict(list)
        self.traces: dict[str, traces.Rebuilt] = {}
        self.versions: list[PromptVersion] = []
        self.events: dict[events.Origin, list[FiledFact]] = {}
        self.event_count = 0
        self.listings = Listings()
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
            run = replace(run, id=self.keys.key(run))
        if has_content(run):
            inspected = self.inspected[len(self.runs)] = Inspected(run, self.config)
            self.runs.append(inspected.run)
            return len(to_json((inspected.run, inspected.unchecked)))
        self.runs.append(kept_header(run, self.config.privacy))
        calls = len(run.trajectory.tool_calls) if run.trajectory else 0
        return _CALL * calls + len(self.runs[-1].task or "") + len(self.runs[-1].output or "")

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
            case Tools():
                known = len(self.listings.toolsets)
                entry = self.listings.add(item, OWN_RECORD)
                weight = 5 * len(to_json(item.tools)) if len(self.listings.toolsets) > known else 0
            case _:
                assert not isinstance(item, Experiment)
                entry, weight = entry_of(item, self.config.privacy), 0
        self.events[item.agent_name, self.keys.key(item)] = [entry]
        self.event_count += 1
        return _RECORD + weight

    def prepare(self, tx: Transaction, log_format: str) -> None:
        """Do all the work that needs to read the store, but not to write to it."""
        derived_ids = log_format in identity.FORMATS_WITH_DERIVED_IDS
        identity.recognise(tx, self.runs, self.assumed_time, derived_ids=derived_ids)
        for index, each in self.inspected.items():
            each.run = self.runs[index]
        self.listings.check_arguments(tx, self.inspected.values())
        for index, each in self.inspected.items():
            audits = self.config.audits_for(each.run.agent_name)
            self.entries[index] = entries_of(each.run, each.notes, audits)
        self.traces = traces.rebuild(tx, self.spans, self.listings, self.config)

    def write(self, tx: Transaction, written: Written) -> None:
        kept = list(range(len(self.runs)))
        if pruned := horizon.get(tx):
            count, lost = self._pass_over(tx, kept, pruned.cut)
            written.counts += Counts(duplicates=count - lost, rejected=lost)
            written.notes += Counter({_PASSED_OVER: count - lost, _LOST: lost})
        new_events = events.add(tx, self.events)
        if new_events:
            written.listed |= {a for (a, _), (e,) in self.events.items() if e.kind == "tools"}
        new_events += versions.declare(tx, self.versions)
        new_runs = self._write_runs(tx, kept)
        rejections.add(tx, self.rejected, self.assumed_time)
        known = len(kept) + len(self.versions) + self.event_count - new_runs - new_events
        written.counts += Counts(new_runs, new_events, known, len(self.rejected))
        if self.traces:
            self._write_traces(tx, written)
        events.add_toolsets(tx, self.listings.toolsets)
        written.unlisted |= self.listings.unlisted

    def _pass_over(self, tx: Transaction, kept: list[int], cut: datetime) -> tuple[int, int]:
        """Take out what is from before the cut, and from `kept`, which holds indexes of runs.

        Count all of it, and the runs among it that are fresh.
        """
        assumed_time = self.assumed_time
        old_runs = horizon.runs_behind(tx, self.runs, cut, assumed_time)
        kept[:] = [index for index in kept if index not in old_runs]
        old_agents = {self.runs[index].agent_name for index in old_runs} - {
            self.runs[index].agent_name
            for index in kept
            if self.runs[index].started_at == assumed_time
        }
        old_events = [
            (agent, key)
            for (agent, key), (entry,) in self.events.items()
            # A listing without a time is as old as the runs that it came with.
            if entry.fact.ts < cut or (entry.fact.ts == assumed_time and agent in old_agents)
        ]
        for origin in old_events:
            del self.events[origin]
        self.event_count -= len(old_events)
        starts = {key: from_nanos(start_of(spans)[0]) for key, spans in self.spans.items()}
        old_traces = horizon.traces_behind(tx, starts, cut)
        for trace_id in old_traces:
            del self.traces[trace_id]
        times = [self.runs[index].started_at for index in old_runs]
        times += [starts[trace_id] for trace_id in old_traces]
        lost = wrong_clock.note_loss(tx, [at for at in times if at < cut and at != assumed_time])
        return len(times) + len(old_events), lost

    def _write_runs(self, tx: Transaction, kept: list[int]) -> int:
        new, turned_down = run_writes.add(tx, [self.runs[index] for index in kept], identity.merged)
        fresh: dict[events.Origin, list[FiledFact]] = {}
        exported: dict[events.Origin, list[FiledFact]] = {}
        for place, index in enumerate(kept if self.entries else ()):
            if (entries := self.entries.get(index)) and place not in turned_down:
                each = self.inspected[index]
                # An exported run comes in cut, and must not undo what was taken from it whole.
                target = exported if new < len(kept) and each.came_cut else fresh
                target[each.run.agent_name, runs.key_of(each.run.id)] = entries
        (events.add if new == len(kept) else events.put)(tx, fresh)
        events.add(tx, exported)
        return new

    def _write_traces(self, tx: Transaction, written: Written) -> None:
        # Rebuilding these again here, in turn, means that no writer has to retry.
        raced = {trace_id: self.spans[trace_id] for trace_id in traces.outdated(tx, self.traces)}
        self.traces |= traces.rebuild(tx, raced, self.listings, self.config)
        changed = {key: each for key, each in self.traces.items() if each.kept != each.before}
        for trace_id, each in self.traces.items():
            written.notes.update(each.notes)
            if each.inspected and trace_id not in changed:
                written.counts += Counts(duplicates=1)
            elif each.inspected and each.listing:
                written.listed.add(each.inspected.run.agent_name)
        written.counts += Counts(runs=traces.save(tx, changed))
