"""Stores a stream of records in batches.

A batch is masked, assembled and validated while other writers go on, and then written in one
short transaction.
"""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from heapq import nlargest
from typing import Any

import msgspec
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.audits.entries import entries_of, entry_of
from monitor.errors import InputError
from monitor.intake import forks, identity, traces
from monitor.intake.assembly import start_of
from monitor.intake.audit_facts import Inspected, Listings
from monitor.intake.summary import stored_run
from monitor.model.findings import OWN_RECORD, FiledFact
from monitor.model.records import Counts, Experiment, PromptVersion, Record, Rejected, Tools
from monitor.model.spans import FORMERLY, Span, from_nanos
from monitor.privacy.redact import has_content, is_whole, kept_rejection
from monitor.privacy.secrets import masked
from monitor.readers import native, tables
from monitor.readers.parsing import parse_record
from monitor.store import Store, Transaction
from monitor.store.audits import events
from monitor.store.retention import horizon, wrong_clock
from monitor.store.runs import rejections, run_writes, runs, versions, waiting_spans
from monitor.store.runs.run_writes import EncodedRun
from monitor.text.times import EARLIEST

# A batch ends at about this many bytes of memory, which bounds its transaction too.
BATCH_WEIGHT = 12 * 2**20
_RECORD, _SPAN = 700, 950  # without their content
_PASSED_OVER = "a record was passed over, as it is from a time that has been pruned"
_LOST = (
    "a new run was rejected, as its time has been pruned; check the clock of the host that prunes"
)
_UNSET_CLOCK = (
    f"a run is dated before {EARLIEST.year}, as by a clock that was not set; "
    "it is stored, but not judged"
)

Item = Record | Span | Rejected


@dataclass
class Written:
    """What became of one file."""

    counts: Counts = field(default_factory=Counts)
    notes: Counter[str] = field(default_factory=Counter)  # what was assumed, and how often
    keyed_by_content: bool = False  # some record had no id
    listed: set[str] = field(default_factory=set)  # agents that got a new listing of tools
    unlisted: set[str] = field(default_factory=set)  # agents whose cut arguments met no listing


class Writer:
    """Stores files one after another. Small ones share a batch, and so a transaction.

    Its writes need not be `durable` if the caller makes one that is before it reports success.
    """

    def __init__(self, store: Store, config: Config, *, durable: bool = True) -> None:
        self._store, self._config, self._durable = store, config, durable
        self._batch = _Batch(config)

    def add(
        self, items: Iterable[Item], assumed_time: datetime | None = None, log_format: str = ""
    ) -> Written:
        """Take in one file. It is all stored, and the result complete, only after `flush`.

        `assumed_time` is what its runs were given where they had no time.
        """
        file = _File(assumed_time, log_format in identity.FORMATS_WITH_DERIVED_IDS)
        with closing(file.keys):
            for item in items:
                weight = self._batch.put(item, file)
                if weight >= BATCH_WEIGHT and _may_end_batch(item, weight):
                    self.flush()
                    self._store.start_checkpoint()
        file.written.keyed_by_content = file.keys.is_used
        return file.written

    def flush(self) -> None:
        batch, self._batch = self._batch, _Batch(self._config)
        if batch.weight:
            batch.store_in(self._store, durable=self._durable)


def _may_end_batch(item: Item, weight: int) -> bool:
    """Wait a little for a root span, which comes last: a trace in two batches is stored twice."""
    return type(item) is not Span or item.parent_id is None or weight >= 1.1 * BATCH_WEIGHT


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Spare the writers that wait a search through all of a batch's objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def write_all(
    store: Store,
    items: Iterable[Item],
    config: Config,
    assumed_time: datetime | None = None,
    log_format: str = "",
) -> Written:
    """Store one file, or one request."""
    writer = Writer(store, config)
    written = writer.add(items, assumed_time, log_format)
    writer.flush()
    return written


def assemble_waiting(store: Store, config: Config) -> None:
    """Bring the runs of large traces up to date with the spans that wait beside them."""
    with store.read() as tx:
        trace_ids = waiting_spans.trace_ids(tx)
    for trace_id in trace_ids:
        batch = _Batch(config)
        batch.spans[trace_id], batch.file_of_trace[trace_id] = [], _File(None, False)
        batch.store_in(store)


def write_records(store: Store, records: Any, config: Config) -> Counts:
    """Store one native record or many, from Python. None is stored unless all can be read."""
    if hasattr(records, "columns"):  # a DataFrame; pandas is slow to import
        records = tables.frame_rows(records)
    elif isinstance(records, Mapping | Record):
        records = [records]
    parsed = []
    for number, record in enumerate(records, 1):
        try:
            # A value that was built by hand has not been checked yet, either.
            plain = msgspec.to_builtins(record) if isinstance(record, Record) else record
            plain = native.nested(plain) if type(plain) is dict else plain
            parsed.append(parse_record(plain, timezone=config.zone))
        except InputError as error:
            raise InputError(f"record {number}: {error}") from None
    return write_all(store, parsed, config).counts


@dataclass(eq=False)
class _File:
    assumed_time: datetime | None
    has_derived_ids: bool
    keys: identity.ContentKeys = field(default_factory=identity.ContentKeys)
    written: Written = field(default_factory=Written)

    def count(self, note: str | None = None, **counts: int) -> None:
        if counts:
            self.written.counts += Counts(**counts)
        if note:
            self.written.notes[note] += 1


class _Run(msgspec.Struct, gc=False):
    """A run that is ready to be written. Its JSON is much cheaper to hold than its objects."""

    run: EncodedRun
    file: _File
    is_untimed: bool
    entries: Sequence[events.EncodedFact] = ()
    is_unchanged: bool = True  # nothing in its calls was cut or masked here

    @property
    def came_cut(self) -> bool:
        """Whether its calls were cut or masked before they came, as those of an export are."""
        has_marks = self.is_unchanged and not is_whole(self.run.body.decode())
        return has_marks and not is_whole(self.run.decoded().trajectory)


class _Arrival(identity.Arrival, gc=False):
    file: _File
    inspected: Inspected | None  # if it has content

    def ready(self, config: Config) -> _Run:
        run = run_writes.encoded(self.run)
        if not self.inspected:
            return _Run(run, self.file, self.is_untimed)
        entries = entries_of(self.run, self.inspected.notes, config.audits_for(run.agent_name))
        return _Run(
            run, self.file, self.is_untimed, events.encoded(entries), self.inspected.is_unchanged
        )


class _Batch:
    def __init__(self, config: Config) -> None:
        self.config, self.weight = config, 0
        self.arrived: list[_Run | _Arrival] = []  # an arrival still needs a look at the store
        self.runs: list[_Run] = []
        self.spans: defaultdict[str, list[Span]] = defaultdict(list)
        self.file_of_trace: dict[str, _File] = {}  # the last to bring it a span
        self.traces: dict[str, traces.Rebuilt] = {}
        self.new_traces: set[str] = set()  # those that have become a run
        self.events: list[tuple[_File, events.Origin, FiledFact]] = []
        self.versions: defaultdict[_File, list[PromptVersion]] = defaultdict(list)
        self.rejected: defaultdict[_File, list[Rejected]] = defaultdict(list)
        self.listings = Listings()
        self.files: set[_File] = set()

    def put(self, item: Item, file: _File) -> int:
        """Take in one item, and return the batch's weight."""
        self.files.add(file)
        if type(item) is Experiment:
            self.weight += _RECORD + self._put_run(item, file)
        elif type(item) is Span:
            self.spans[item.trace_id].append(item)
            self.file_of_trace[item.trace_id] = file
            content = (
                item.calls,
                item.task,
                item.output,
                item.error_message,
                item.labels,
                item.tools,
            )
            self.weight += _SPAN + len(msgspec.json.encode(content))
        else:
            self.weight += _RECORD + self._put_other(item, file)
        return self.weight

    def _put_run(self, run: Experiment, file: _File) -> int:
        former_key = None
        if not run.id:
            former_key, run = identity.former_key(run), replace(run, id=file.keys.key(run))
        elif file.has_derived_ids and FORMERLY in run.id:
            own_id, _, former_key = run.id.partition(FORMERLY)
            run = replace(run, id=own_id)
        if run.started_at < EARLIEST:
            file.count(_UNSET_CLOCK)
        inspected = Inspected(run, self.config) if has_content(run) else None
        run = inspected.run if inspected else stored_run(run, self.config.privacy)
        is_untimed = run.started_at == file.assumed_time
        arrival = _Arrival(
            run, is_untimed, file.has_derived_ids, former_key, file.keys, file, inspected
        )
        unchecked = inspected and inspected.unchecked
        if unchecked or arrival.is_doubtful:
            self.arrived.append(arrival)
            return len(msgspec.json.encode((run, unchecked)))
        self.arrived.append(ready := arrival.ready(self.config))
        return len(ready.run.body)

    def _put_other(self, item: Item, file: _File) -> int:
        match item:
            case PromptVersion():
                text = item.prompt_text and masked(item.prompt_text)
                reason = item.change_reason and masked(item.change_reason)
                self.versions[file].append(replace(item, prompt_text=text, change_reason=reason))
                return len(text or "")
            case Rejected():
                self.rejected[file].append(kept := kept_rejection(item, self.config.privacy))
                return len(kept.text)
            case Tools():
                known = len(self.listings.toolsets)
                entry = self.listings.add(item, OWN_RECORD)
                is_new = len(self.listings.toolsets) > known
                weight = 5 * len(msgspec.json.encode(item.tools)) if is_new else 0
            case _:
                assert not isinstance(item, Experiment | Span)
                entry, weight = entry_of(item, self.config.privacy), 0
        self.events.append((file, (item.agent_name, file.keys.key(item)), entry))
        return _RECORD + weight

    def store_in(self, store: Store, *, durable: bool = True) -> None:
        with store.read() as tx:
            self.prepare(tx)
        with _garbage_collection_paused(), store.write(durable=durable) as tx:
            self.write(tx)
        self._count_traces()

    def prepare(self, tx: Transaction) -> None:
        """Do all the work that needs to read the store, but not to write to it."""
        unready = [each for each in self.arrived if isinstance(each, _Arrival)]
        identity.recognise(tx, unready)
        for each in unready:
            if each.inspected:
                each.inspected.run = each.run
        self.listings.check_arguments(tx, (each.inspected for each in unready if each.inspected))
        self.runs = [
            each if isinstance(each, _Run) else each.ready(self.config) for each in self.arrived
        ]
        for revealed_by, copy in list(forks.copies(tx, self.spans)):
            self.spans[copy.trace_id].append(copy)
            self.file_of_trace.setdefault(copy.trace_id, self.file_of_trace[revealed_by])
        self.traces = traces.rebuild(tx, self.spans, self.listings, self.config)

    def write(self, tx: Transaction) -> None:
        if pruned := horizon.get(tx):
            self._pass_over(tx, pruned.cut)
        self._write_events(tx)
        for file, declared in self.versions.items():
            new = versions.declare(tx, declared)
            file.count(events=new, duplicates=len(declared) - new)
        for file, lines in self.rejected.items():
            rejections.add(tx, lines, file.assumed_time)
            file.count(rejected=len(lines))
        if self.runs:
            self._write_runs(tx)
        if self.traces:
            self._write_traces(tx)
        events.add_toolsets(tx, self.listings.toolsets)
        for file in self.files:
            file.written.unlisted |= self.listings.unlisted

    def _pass_over(self, tx: Transaction, cut: datetime) -> None:
        """Take out what is from before the cut. A fresh run among it counts as rejected."""
        untimed = {each.run.id for each in self.runs if each.is_untimed}
        behind = horizon.runs_behind(tx, [each.run for each in self.runs], cut, untimed)
        old_runs = [self.runs[index] for index in behind]
        self.runs = [each for index, each in enumerate(self.runs) if index not in behind]
        # A listing without a time is as old as the runs that it came with.
        outdated = {(each.file, each.run.agent_name) for each in old_runs}
        outdated -= {(each.file, each.run.agent_name) for each in self.runs if each.is_untimed}
        arrived, self.events = self.events, []
        for file, origin, entry in arrived:
            at = entry.fact.ts
            if at < cut or (at == file.assumed_time and (file, origin[0]) in outdated):
                file.count(_PASSED_OVER, duplicates=1)
            else:
                self.events.append((file, origin, entry))
        starts = {key: from_nanos(start_of(spans)[0]) for key, spans in self.spans.items()}
        old = [(each.run.started_at, each.file) for each in old_runs]
        for trace_id in horizon.traces_behind(tx, starts, cut):
            del self.traces[trace_id]
            old.append((starts[trace_id], self.file_of_trace[trace_id]))
        dated = [at for at, file in old if at < cut and at != file.assumed_time]
        lost = set(nlargest(wrong_clock.note_loss(tx, dated), dated))
        for at, file in old:
            if at in lost:
                file.count(_LOST, rejected=1)
            else:
                file.count(_PASSED_OVER, duplicates=1)

    def _write_events(self, tx: Transaction) -> None:
        new = events.add(tx, {origin: events.encoded([entry]) for _, origin, entry in self.events})
        fresh, known = Counter[_File](), Counter[_File]()
        for file, origin, entry in self.events:
            (fresh if origin in new else known)[file] += 1
            if origin in new and entry.kind == "tools":
                file.written.listed.add(origin[0])
            new.discard(origin)
        for file in fresh.keys() | known.keys():
            file.count(events=fresh[file], duplicates=known[file])

    def _write_runs(self, tx: Transaction) -> None:
        new, turned_down = run_writes.add(tx, [each.run for each in self.runs], identity.merged)
        fresh = Counter(self.runs[index].file for index in new)
        for file, count in Counter(each.file for each in self.runs).items():
            file.count(runs=fresh[file], duplicates=count - fresh[file])
        added: dict[events.Origin, Sequence[events.EncodedFact]] = {}
        replacing: dict[events.Origin, Sequence[events.EncodedFact]] = {}
        for index, each in enumerate(self.runs):
            if each.entries and index not in turned_down:
                # An exported run comes in cut, and must not undo what was taken from it whole.
                target = added if index in new or each.came_cut else replacing
                target[each.run.agent_name, runs.key_of(each.run.id)] = each.entries
        events.add(tx, added)
        events.put(tx, replacing)

    def _write_traces(self, tx: Transaction) -> None:
        # Rebuilding these again here, in turn, means that no writer has to retry.
        raced = {trace_id: self.spans[trace_id] for trace_id in traces.outdated(tx, self.traces)}
        self.traces |= traces.rebuild(tx, raced, self.listings, self.config)
        self.new_traces = traces.save(tx, self.traces)

    def _count_traces(self) -> None:
        for trace_id, each in self.traces.items():
            file = self.file_of_trace[trace_id]
            for note in each.notes:
                file.count(note)
            if each.run:
                note = _UNSET_CLOCK if each.run.started_at < EARLIEST else ""
                file.count(note, runs=trace_id in self.new_traces, duplicates=not each.row)
                if each.listing and each.row:
                    file.written.listed.add(each.run.agent_name)
