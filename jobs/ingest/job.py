"""Reads logs into the store."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from monitor.config.settings import Config, ReadingConfig
from monitor.errors import InputError
from monitor.intake import batches, corrections
from monitor.intake.assembly import ORPHANS
from monitor.model.records import Experiment, Rejected
from monitor.model.spans import DEFAULT_AGENT, NO_RUN, Span
from monitor.model.versions import Activation
from monitor.readers.formats import EMPTY_PAGE, Item, UnknownFormatError
from monitor.sources.protocol import Found, Log, Part, PassingError, Request, UnreachableError
from monitor.store import Counts, Store
from monitor.store.runs import agents, source_marks, versions
from monitor.store.runs.source_marks import Bookmark, Cursor, Mark, Place
from monitor.text.encoding import escape_surrogates
from monitor.text.wording import plural

from .reread import Correction, reading_of

_RECORDS_A_COMMIT = 10_000  # small files are stored together, and then marked as read


@dataclass(frozen=True)
class Watcher:
    """Callbacks by which the command line follows an ingest."""

    rejected: Callable[[Rejected], None] = lambda _: None
    progress: Callable[[str, float], None] = lambda name, share: None


@dataclass
class Ingested:
    counts: Counts = field(default_factory=Counts)
    formats: Counter[str] = field(default_factory=Counter)  # the number of files in each
    notes: Counter[str] = field(default_factory=Counter)  # what was assumed, and how often
    problems: list[str] = field(default_factory=list)  # files that gave nothing, and why
    warnings: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        counts = self.counts
        others = (
            counts.events and plural(counts.events, "other new record"),
            counts.duplicates and f"{counts.duplicates:,} known already",
            counts.rejected and f"{counts.rejected:,} rejected",
        )
        return ", ".join([plural(counts.runs, "new run"), *(each for each in others if each)])

    @property
    def outcome(self) -> str:
        """For the job's record."""
        return "; ".join((self.summary, *(self.problems + self.warnings)[:3]))


def ingest(
    store: Store, config: Config, found: Found, now: datetime, watcher: Watcher | None = None
) -> Ingested:
    """Read each log whole. A bad line does not stop its log, nor a bad log the others."""
    job = Ingest(store, config, now, watcher or Watcher(), found.logs)
    for log in found.logs:
        job.read(Task(log))
    done = job.finish()
    done.notes += found.notes
    done.warnings, done.problems = found.warnings, list(job.problems.values())
    # Among files with records, an empty one is only a log that has just been rotated.
    if not (job.has_read_any or done.problems):
        empty = (f"{name} is empty, or holds no agent's run" for name in job.empty)
        done.problems = [*job.skipped.values(), *empty][:1]
    return done


class Task(NamedTuple):
    """A log to read. With a `key` it is followed: the store marks how far it has been read."""

    log: Log
    key: str | None = None
    signature: tuple[int, ...] = ()
    cursor: Cursor | None = None


class _Taken(NamedTuple):
    """A part that the writer has taken in. `written` is complete once it has been flushed."""

    log: Log
    part: Part
    written: batches.Written
    has_spans: bool


class _Doubt(NamedTuple):
    """Why a log may have to be read a second time."""

    log: Log
    # A record without an id was known. Only a count from the start tells if it is a second one.
    may_repeat: bool
    # Agents whose arguments were stored cut, and met no listing of tools to be validated by.
    unlisted: set[str]


class Ingest:
    """One pass over some logs. What it finds out about each is kept by the log's address."""

    def __init__(
        self, store: Store, config: Config, now: datetime, watcher: Watcher, logs: Iterable[Log]
    ) -> None:
        self.store, self.config, self.now, self.watcher = store, config, now, watcher
        self.done = Ingested()
        self.problems: dict[str, str] = {}
        self.skipped: dict[str, str] = {}  # side files, and why
        self.unfetched: set[str] = set()  # files whose problem may pass
        self.unfinished: set[str] = set()  # not read to their ends
        self.agents: defaultdict[str, set[str]] = defaultdict(set)
        self.empty: list[str] = []  # the names of logs that gave nothing
        self.has_read_any = False
        with store.read() as tx:
            self._settings = source_marks.settings_of(tx, (log.address for log in logs))
        # The marks and the job's record come after the batches, and wait for the disk.
        self._writer = batches.Writer(store, config, durable=False)
        self._taken: list[_Taken] = []
        self._marks: dict[str, tuple[str, Mark]] = {}  # not saved yet; with their keys
        self._doubts: dict[str, _Doubt] = {}
        self._listed: set[str] = set()
        self._spans = self._uncommitted = 0
        self._met_unknown_format = False

    def read(self, task: Task, deadline: float | None = None) -> None:
        """Take in a log's records from its cursor on. An error is noted, not raised."""
        log = task.log
        request = replace(
            self._request(log, log.settings),
            follows=bool(task.key),
            cursor=task.cursor,
            deadline=deadline,
            progress=partial(self.watcher.progress, log.name),
        )
        self.unfinished.add(log.address)
        try:
            for part in log.read(request):
                self._take(log, part)
                self._mark(task, cursor=part.cursor)
                if part.is_last:
                    self.unfinished.discard(log.address)
                if self._uncommitted >= _RECORDS_A_COMMIT or not log.is_repeatable:
                    self._commit()
        except OSError as error:
            self.problems[log.address] = f"cannot read {log.name}: {error.strerror}"
        except InputError as error:
            self._note_error(task, error)

    def finish(self) -> Ingested:
        """Store the rest, and read once more the logs whose first reading left a doubt."""
        self._commit()
        corrections.revise_baselines(self.store)
        for log, may_repeat, unlisted in self._doubts.values():
            if may_repeat or unlisted & self._listed:
                try:
                    self._store_missed(log)
                except (InputError, OSError):  # it has just changed or gone; next time will tell
                    self._marks.pop(log.address, None)
        self._doubts.clear()
        self._commit()
        return self.done

    def _store_missed(self, log: Log) -> None:
        for part in self._reread(log, log.settings):
            sound = (item for item in part.items if type(item) is not Rejected)
            written = self._writer.add(sound, log.time or self.now, part.format)
            self._writer.flush()
            missed = written.counts
            mistaken = min(missed.runs + missed.events, self.done.counts.duplicates)
            self.done.counts += Counts(missed.runs, missed.events, duplicates=-mistaken)

    def _note_error(self, task: Task, error: InputError) -> None:
        """Mark the log too, unless it may be readable later without having changed."""
        log, problem = task.log, escape_surrogates(str(error))
        if isinstance(error, UnreachableError) or isinstance(error.__cause__, ImportError):
            self.problems[log.address] = problem
            if isinstance(error, PassingError) and log.is_repeatable:  # a pull counts its own tries
                self.unfetched.add(log.address)
            return
        self.unfinished.discard(log.address)
        if isinstance(error, UnknownFormatError) and log.is_side:
            self.done.notes["skipped a side file in no known format"] += 1
            self.skipped[log.address] = problem
            self._mark(task, skipped=problem)
            return
        if isinstance(error, UnknownFormatError):  # of many such files, the first gets the cure
            problem = error.cause if self._met_unknown_format else problem
            self._met_unknown_format = True
        self.problems[log.address] = problem
        self._mark(task, problem=problem)

    def _mark(
        self,
        task: Task,
        cursor: Cursor | None = None,
        problem: str | None = None,
        skipped: str | None = None,
    ) -> None:
        if task.key:
            place = cursor if isinstance(cursor, Place) else None
            bookmark = cursor if isinstance(cursor, Bookmark) else None
            mark = Mark(task.signature, place, problem, skipped, bookmark)
            self._marks[task.log.address] = task.key, mark

    def _reread(self, log: Log, settings: ReadingConfig) -> Iterator[Part]:
        """Read a log from its start, unwatched. Every second reading goes through here."""
        return log.read(self._request(log, settings))

    def _request(self, log: Log, settings: ReadingConfig) -> Request:
        options = settings.options(self.config.zone, log.time or self.now)
        return Request(options, activations=self._newest_activations)

    def _newest_activations(self) -> dict[str, Activation]:
        self._writer.flush()
        with self.store.read() as tx:
            known = {agent: versions.activations_of(tx, agent) for agent in agents.names(tx)}
        return {agent: found[-1] for agent, found in known.items() if found}

    def _take(self, log: Log, part: Part) -> None:
        """Hand a part to the writer, correcting what other settings had stored of it."""
        spans_before = self._spans
        if correction := self._correction(log, part):
            self._writer.flush()
            batches.assemble_waiting(self.store, self.config)
        items = self._watched(log, correction.applied(part.items) if correction else part.items)
        written = self._writer.add(items, log.time or self.now, part.format)
        if correction:
            self._writer.flush()
            correction.finish()
        part.items = ()  # frees its buffers
        self._taken.append(_Taken(log, part, written, self._spans > spans_before))
        if correction:  # the store must say at once which settings its runs now have
            self._commit()

    def _correction(self, log: Log, part: Part) -> Correction | None:
        before = self._settings.get(log.address)
        if part.supersedes:  # spans need no earlier reading to be corrected
            return Correction(self.store, Part(part.format, ()), self.now)
        if log.is_repeatable and before and before != reading_of(log.settings):
            with suppress(InputError):
                for earlier in self._reread(log, before):
                    return Correction(self.store, earlier, log.time or self.now)
        return None

    def _watched(self, log: Log, items: Iterable[Item]) -> Iterator[Item]:
        named = self.agents[log.address].add
        for item in items:
            self._uncommitted += 1
            if type(item) is Experiment:
                named(item.agent_name)
            elif type(item) is Span:
                self._spans += 1
                named(item.agent.name if item.agent else DEFAULT_AGENT)
            elif type(item) is Rejected:
                self.watcher.rejected(item)
            yield item

    def _commit(self) -> None:
        """Store what has been taken in, and only then the settings and marks that say so."""
        self._writer.flush()
        settings, rematches = {}, False
        for taken in self._taken:
            self._count(taken)
            log, counts = taken.log, taken.written.counts
            before, wanted = self._settings.get(log.address), reading_of(log.settings)
            is_all_bad = counts.rejected and counts == Counts(rejected=counts.rejected)
            if before != wanted and (log.is_repeatable or taken.part.supersedes) and not is_all_bad:
                settings[log.address] = wanted
                rematches |= _rematches(before, wanted, counts)
            rematches |= taken.part.supersedes and taken.has_spans
        settled = [address for address in self._marks if address not in self._doubts]
        if settled or settings or rematches:
            with self.store.write() as tx:
                source_marks.save_settings(tx, settings)
                source_marks.save_all(tx, dict(map(self._marks.pop, settled)))
                if rematches:
                    corrections.mark_baselines(tx)
        self._settings |= settings
        self._taken, self._uncommitted = [], 0

    def _count(self, taken: _Taken) -> None:
        log, part, written, has_spans = taken
        self.done.formats[part.format] += part.is_last
        self.done.counts += written.counts
        if not part.is_last:  # their parents may be on the next page
            del written.notes[ORPHANS]
        self.done.notes.update(written.notes)
        self.done.notes.update(part.notes)
        self._listed |= written.listed
        may_repeat = part.is_continued and written.keyed_by_content and written.counts.duplicates
        if log.is_repeatable and (may_repeat or written.unlisted):
            self._doubts[log.address] = _Doubt(log, bool(may_repeat), written.unlisted)
        # Spans that only add to a known run show in no count.
        makes_no_run = written.notes and written.notes.keys() <= {NO_RUN, ORPHANS}
        adds_to_runs = has_spans and not makes_no_run
        if written.counts == Counts() and not adds_to_runs and EMPTY_PAGE not in part.notes:
            self.empty.append(log.name)
        else:
            self.has_read_any = True


def _rematches(before: ReadingConfig | None, wanted: ReadingConfig, counts: Counts) -> bool:
    """Whether a pattern may have judged known runs afresh, as it also does in a renamed file."""
    if before:
        return before.error_pattern != wanted.error_pattern
    return bool(wanted.error_pattern and counts.duplicates)
