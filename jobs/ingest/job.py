"""Reads logs into the store."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from monitor.config.settings import Config, ReadingConfig
from monitor.errors import InputError
from monitor.intake import batches, corrections
from monitor.model.records import Rejected
from monitor.model.spans import NO_RUN, Span
from monitor.model.versions import Activation
from monitor.readers.formats import Item, UnknownFormatError
from monitor.sources.protocol import Found, Log, Part, Request, UnreachableError
from monitor.store import Counts, Store
from monitor.store.runs import agents, source_marks, versions
from monitor.store.runs.source_marks import Place
from monitor.text.wording import plural

from .reread import Correction, reading_of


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
        return "; ".join((self.summary, *self.problems[:3]))


def ingest(
    store: Store, config: Config, found: Found, now: datetime, watcher: Watcher | None = None
) -> Ingested:
    """Read each log whole. A bad line does not stop its log, nor a bad log the others."""
    job = Ingest(store, config, now, watcher or Watcher())
    job.done.notes += found.notes
    for log in found.logs:
        try:
            job.read(log)
        except InputError as error:
            if problem := job.problem_of(log, error):
                job.done.problems.append(problem)
    # Among files with records, an empty one is only a log that has just been rotated.
    if job.empty and job.done.counts == Counts() and not job.done.problems:
        job.done.problems.append(f"{job.empty[0]} is empty, or holds no agent's run")
    return job.finish()


class _Doubt(NamedTuple):
    """Why a log may have to be read a second time."""

    log: Log
    # A record without an id was known. Only a count from the start tells if it is a second one.
    may_repeat: bool
    # Agents whose arguments were stored cut, and met no listing of tools to be validated by.
    unlisted: set[str]


class Ingest:
    """One pass over some logs."""

    def __init__(self, store: Store, config: Config, now: datetime, watcher: Watcher) -> None:
        self.store, self.config, self.now, self.watcher = store, config, now, watcher
        self.done = Ingested()
        self.empty: list[str] = []  # the names of logs that gave nothing
        self.doubts: dict[str, _Doubt] = {}  # by address; `finish` settles them
        self._spans = 0
        self._met_unknown_format = False
        self._listed: set[str] = set()

    def read(self, log: Log, cursor: Place | None = None, *, follows: bool = False) -> Place | None:
        """Store the log's records from the cursor on, and return the cursor to go on from."""
        progress = partial(self.watcher.progress, log.name)
        request = self._request(log, log.settings)
        try:
            for part in log.read(
                replace(request, follows=follows, cursor=cursor, progress=progress)
            ):
                spans_before = self._spans
                self._count(log, part, self._write_correcting(log, part), spans_before)
                cursor = part.cursor
        except OSError as error:
            raise UnreachableError(f"cannot read {log.name}: {error.strerror}") from None
        return cursor

    def finish(self) -> Ingested:
        """Read once more the logs whose first reading left a doubt, and return the outcome."""
        corrections.revise_baselines(self.store)
        for log, may_repeat, unlisted in self.doubts.values():
            for part in (
                self._reread(log, log.settings) if may_repeat or unlisted & self._listed else ()
            ):
                sound = (item for item in part.items if type(item) is not Rejected)
                missed = self._write(log, sound, part.format).counts
                mistaken = min(missed.runs + missed.events, self.done.counts.duplicates)
                self.done.counts += Counts(missed.runs, missed.events, duplicates=-mistaken)
        return self.done

    def problem_of(self, log: Log, error: InputError) -> str | None:
        """Word an error, unless it is harmless. Only the first unknown format gets the cure."""
        if not isinstance(error, UnknownFormatError):
            return str(error)
        if log.is_side:
            self.done.notes["skipped a side file in no known format"] += 1
            return None
        is_first, self._met_unknown_format = not self._met_unknown_format, True
        return str(error) if is_first else error.cause

    def _reread(self, log: Log, settings: ReadingConfig) -> Iterator[Part]:
        """Read a log from its start, unwatched. Every second reading goes through here."""
        return log.read(self._request(log, settings))

    def _request(self, log: Log, settings: ReadingConfig) -> Request:
        options = settings.options(self.config.zone, log.time or self.now)
        return Request(options, activations=self._newest_activations)

    def _newest_activations(self) -> dict[str, Activation]:
        with self.store.read() as tx:
            known = {agent: versions.activations_of(tx, agent) for agent in agents.names(tx)}
        return {agent: found[-1] for agent, found in known.items() if found}

    def _write_correcting(self, log: Log, part: Part) -> batches.Written:
        """Store a part, and correct what the log stored if it was last read with other settings."""
        if not log.is_repeatable:
            return self._write(log, self._watched(part.items), part.format)
        wanted = reading_of(log.settings)
        with self.store.read() as tx:
            before = source_marks.settings_of(tx, [log.address]).get(log.address)
        correction = self._correction(log, before) if before and before != wanted else None
        items = correction.applied(part.items) if correction else part.items
        written = self._write(log, self._watched(items), part.format)
        if correction:
            correction.finish()
        stored_any = written.counts != Counts(rejected=written.counts.rejected)
        if before != wanted and (stored_any or not written.counts.rejected):
            with self.store.write() as tx:
                source_marks.save_settings(tx, log.address, wanted)
                if _rematches(before, wanted, written.counts):
                    corrections.mark_baselines(tx)
        return written

    def _correction(self, log: Log, before: ReadingConfig) -> Correction | None:
        with suppress(InputError):
            for part in self._reread(log, before):
                return Correction(self.store, part, log.time or self.now)
        return None

    def _write(self, log: Log, items: Iterable[Item], log_format: str) -> batches.Written:
        return batches.write_all(self.store, items, self.config, log.time or self.now, log_format)

    def _count(self, log: Log, part: Part, written: batches.Written, spans_before: int) -> None:
        self.done.formats[part.format] += 1
        self.done.counts += written.counts
        self.done.notes += written.notes + part.notes
        self._listed |= written.listed
        may_repeat = part.is_continued and written.keyed_by_content and written.counts.duplicates
        if log.is_repeatable and (may_repeat or written.unlisted):
            self.doubts[log.address] = _Doubt(log, bool(may_repeat), written.unlisted)
        # Spans that only add to a known run show in no count.
        adds_to_runs = self._spans > spans_before and set(written.notes) != {NO_RUN}
        if written.counts == Counts() and not adds_to_runs:
            self.empty.append(log.name)

    def _watched(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if type(item) is Rejected:
                self.watcher.rejected(item)
            elif type(item) is Span:
                self._spans += 1
            yield item


def _rematches(before: ReadingConfig | None, wanted: ReadingConfig, counts: Counts) -> bool:
    """Whether a pattern may have judged known runs afresh, as it also does in a renamed file."""
    if before:
        return before.error_pattern != wanted.error_pattern
    return bool(wanted.error_pattern and counts.duplicates)
