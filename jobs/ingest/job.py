"""Reads logs into the store, whole. `sources` reads only what is new."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO

from monitor import readers
from monitor.config.reading import ReadOptions
from monitor.config.settings import Config, ReadingConfig
from monitor.errors import InputError, StoreError
from monitor.intake import batches, corrections
from monitor.model.records import Rejected
from monitor.model.spans import NO_RUN, Span
from monitor.readers.formats import Item, UnknownFormatError
from monitor.sources import darwin
from monitor.store import Counts, Store
from monitor.store.runs import agents, source_marks, versions
from monitor.text.wording import plural

from .locations import STDIN, name_of
from .paths import file_time
from .reread import Correction, path_of, reading_of

_DARWIN = "darwin"


class UnreachableError(InputError):
    """Another program's database failed, which is no failure of the store."""


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    return path.open("rb")


@dataclass(frozen=True)
class Watcher:
    """How a door follows an ingest."""

    rejected: Callable[[Rejected], None] = lambda _: None
    open: Callable[[Path], AbstractContextManager[IO[bytes]]] = _open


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
    store: Store,
    config: Config,
    wanted: Iterable[tuple[str, ReadingConfig]],
    now: datetime,
    watcher: Watcher | None = None,
    side: Collection[str] = (),
) -> Ingested:
    """A bad line does not stop its file, and a bad file does not stop the others."""
    job = Ingest(store, config, now, watcher or Watcher())
    empty = []
    for location, settings in wanted:
        try:
            if not job.read_whole(location, settings):
                empty.append(location)
        except InputError as error:
            if not job.passes_over(error, is_side_file=location in side):
                job.done.problems.append(job.worded(error))
    # Among files with records, an empty one is only a log that has just been rotated.
    if empty and job.done.counts == Counts() and not job.done.problems:
        job.done.problems.append(f"{name_of(empty[0])} is empty, or holds no agent's run")
    return job.finish()


class Ingest:
    """One pass over some files."""

    def __init__(self, store: Store, config: Config, now: datetime, watcher: Watcher) -> None:
        self.store, self.config, self.now, self.watcher = store, config, now, watcher
        self.done = Ingested()
        self._spans = 0
        self._met_unknown_format = False
        self._times: dict[str, datetime] = {}
        self._listed: set[str] = set()
        self._unlisted: list[tuple[str, ReadingConfig, set[str]]] = []

    def read_whole(self, location: str, settings: ReadingConfig) -> bool:
        """Whether it held anything."""
        spans_before = self._spans
        try:
            if location != STDIN and darwin.is_database(location):
                return self._read_database(location, settings)
            opened = (
                nullcontext(sys.stdin.buffer)
                if location == STDIN
                else self.watcher.open(Path(location))
            )
            with opened as stream:
                reading = readers.read(stream, name_of(location), self.options(location, settings))
                written = self.write(location, settings, reading, reading.format)
        except OSError as error:
            raise InputError(f"cannot read {name_of(location)}: {error.strerror}") from None
        self.note(reading)
        # Spans that only add to a known run show in no count.
        adds_to_runs = self._spans > spans_before and set(written.notes) != {NO_RUN}
        return written.counts != Counts() or adds_to_runs

    def options(self, location: str, settings: ReadingConfig) -> ReadOptions:
        """A file's time is taken once, so that it is the same for all who ask while it grows."""
        if location not in self._times:
            is_file = location != STDIN and Path(location).is_file()
            self._times[location] = file_time(Path(location)) if is_file else self.now
        return settings.options(self.config.zone, self._times[location])

    def write(
        self, location: str, settings: ReadingConfig, items: Iterable[Item], log_format: str
    ) -> batches.Written:
        """If the file was last read with other settings, what they stored is corrected."""
        if log_format == _DARWIN or location == STDIN or not Path(location).is_file():
            return self._write(location, settings, items, log_format)
        path, wanted = path_of(location), reading_of(settings)
        with self.store.read() as tx:
            before = source_marks.settings_of(tx, [path]).get(path)
        correction = self._correction(location, before) if before and before != wanted else None
        items = correction.applied(items) if correction else items
        written = self._write(location, settings, items, log_format)
        if correction:
            correction.finish()
        stored_any = written.counts != Counts(rejected=written.counts.rejected)
        if before != wanted and (stored_any or not written.counts.rejected):
            with self.store.write() as tx:
                source_marks.save_settings(tx, path, wanted)
                if _rematches(before, wanted, written.counts):
                    corrections.mark_baselines(tx)
        return written

    def _correction(self, location: str, before: ReadingConfig) -> Correction | None:
        options = self.options(location, before)
        with suppress(InputError), Path(location).open("rb") as stream:
            reading = readers.read(stream, name_of(location), options)
            return Correction(self.store, reading, options.default_time)
        return None

    def _write(
        self, location: str, settings: ReadingConfig, items: Iterable[Item], log_format: str
    ) -> batches.Written:
        assumed = self.options(location, settings).default_time
        written = batches.write_all(
            self.store, self._watched(items), self.config, assumed, log_format
        )
        self.done.counts += written.counts
        self.done.notes += written.notes
        self._listed |= written.listed
        if written.unlisted and Path(location).is_file():
            self._unlisted.append((location, settings, written.unlisted))
        return written

    def passes_over(self, error: InputError, *, is_side_file: bool) -> bool:
        if is_harmless := is_side_file and isinstance(error, UnknownFormatError):
            self.done.notes["skipped a side file in no known format"] += 1
        return is_harmless

    def worded(self, error: InputError) -> str:
        """A folder may hold many files in no known format; the cure is told with the first."""
        if not isinstance(error, UnknownFormatError):
            return str(error)
        is_first, self._met_unknown_format = not self._met_unknown_format, True
        return str(error) if is_first else error.cause

    def note(self, reading: readers.Reading) -> None:
        self.done.formats[reading.format] += 1
        self.done.notes += reading.notes

    def may_read_again(self, location: str) -> bool:
        """If so, the file last read is not done with until `finish`."""
        return bool(self._unlisted) and self._unlisted[-1][0] == location

    def finish(self) -> Ingested:
        """Arguments that are stored cut can be validated only as they are read. So where their
        tools were listed further on, they are read once more."""
        corrections.revise_baselines(self.store)
        again = _Again(self.store, self.config, self.now, self.watcher)
        for location, settings, unlisted in self._unlisted:
            if unlisted & self._listed:
                again.read_whole(location, settings)
        return self.done

    def _read_database(self, location: str, settings: ReadingConfig) -> bool:
        with self.store.read() as tx:
            known = {agent: versions.activations_of(tx, agent) for agent in agents.names(tx)}
        newest = {agent: found[-1] for agent, found in known.items() if found}
        self.done.formats[_DARWIN] += 1
        items = _as_input_errors(darwin.read(location, self.config.zone, newest))
        return self.write(location, settings, items, _DARWIN).counts != Counts()

    def _watched(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if type(item) is Rejected:
                self.watcher.rejected(item)
            elif type(item) is Span:
                self._spans += 1
            yield item


class _Again(Ingest):
    """What is bad has been rejected already, and a source's unfinished last line is waiting."""

    def _watched(self, items: Iterable[Item]) -> Iterator[Item]:
        return (item for item in items if type(item) is not Rejected)


def _rematches(before: ReadingConfig | None, wanted: ReadingConfig, counts: Counts) -> bool:
    """Whether a pattern may have judged known runs afresh, as it also does in a renamed file."""
    if before:
        return before.error_pattern != wanted.error_pattern
    return bool(wanted.error_pattern and counts.duplicates)


def _as_input_errors(items: Iterable[Item]) -> Iterator[Item]:
    try:
        yield from items
    except StoreError as error:
        raise UnreachableError(str(error)) from None
