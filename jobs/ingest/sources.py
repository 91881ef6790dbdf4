"""Reads the configured sources: only the logs that changed, and from their cursors."""

import time
from dataclasses import dataclass, field
from datetime import datetime

from monitor import readers
from monitor.config.settings import Config, ReadingConfig, SourceConfig
from monitor.errors import InputError
from monitor.sources import source_of
from monitor.sources.protocol import TRIES, Found, Log, PassingError, Source
from monitor.store import Store
from monitor.store.runs import source_marks
from monitor.store.runs.source_marks import Mark
from monitor.text.hashing import digest_of
from monitor.text.times import EPOCH

from .job import Ingest, Ingested, Task, Watcher
from .reread import reading_of


@dataclass
class Surveyed:
    """A source as it stands. Reading its changed logs fills in the rest."""

    source: Source
    found: Found = field(default_factory=Found)
    changed: list[Task] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by a log's address, or the source's
    skipped: dict[str, str] = field(default_factory=dict)  # likewise
    unmatched: str | None = None  # if it has never had a file
    agents: set[str] = field(default_factory=set)
    is_behind: bool = False
    outage: str | None = None  # why it gives nothing new, if that may pass
    outages: int = 0  # readings in a row that met one, with this one

    @property
    def breakdown(self) -> str | None:
        """Why it gives nothing at all. One bad file among good ones is only a warning."""
        if self.outage:
            return self.outage if self.outages >= TRIES else None
        useless = self.problems | self.skipped
        needed = [
            log for log in self.found.logs if not log.is_repeatable and log.address in useless
        ]
        if needed or all(log.address in useless for log in self.found.logs):
            return next(iter(useless.values()), None)
        return None


def survey(store: Store, config: Config) -> list[Surveyed]:
    """Find the logs of each source that have changed since they were last read."""
    surveyed, taken = [], set[str]()
    for settings in config.sources:
        surveyed.append(each := _listed(store, settings))
        # The first source that holds a log says how to read it.
        own = {log.address: log for log in each.found.logs if log.address not in taken}
        taken |= own.keys()
        reading = _reading_key(settings, config)
        keys = {address: digest_of(ascii(address), reading) for address in own}
        with store.read() as tx:
            marks = source_marks.load(tx, keys.values())
            last_read = source_marks.settings_of(tx, own)
        for address, log in own.items():
            _compare(each, log, keys[address], marks.get(keys[address]), last_read.get(address))
    return surveyed


def _listed(store: Store, config: SourceConfig) -> Surveyed:
    each = Surveyed(source := source_of(config))
    try:
        each.found = source.find()
    except InputError as error:
        each.problems[source.address] = str(error)
        each.outage = str(error) if isinstance(error, PassingError) else None
        return each
    key, name = digest_of(ascii(source.address)), config.path if source.is_local else source.address
    with store.read() as tx:
        had_files = bool(source_marks.load(tx, [key]))
    if each.found.logs and not had_files:
        with store.write() as tx:
            source_marks.save(tx, key, Mark(()))
    elif had_files and not each.found.logs:
        each.problems[source.address] = f"the source {name} no longer matches any file"
    elif not each.found.logs:
        each.unmatched = f"the source {name} matches no file"
    return each


def _compare(
    each: Surveyed, log: Log, key: str, mark: Mark | None, last_read: ReadingConfig | None
) -> None:
    """File a log as changed, or else recall what was wrong with it."""
    signature = log.signature()
    if last_read not in (None, reading_of(log.settings)) and not _was_unreadable(mark):
        mark = None  # it has been read with other settings since
    if not (mark and signature and mark.signature == signature):
        each.changed.append(
            Task(log, key, signature, (mark.place or mark.bookmark) if mark else None)
        )
    elif mark.problem:
        each.problems[log.address] = mark.problem
    elif mark.skipped:
        each.skipped[log.address] = mark.skipped


def _was_unreadable(mark: Mark | None) -> bool:
    return bool(
        mark and (mark.problem or mark.skipped or (mark.bookmark and mark.bookmark.failures))
    )


def ingest_sources(
    store: Store,
    config: Config,
    surveyed: list[Surveyed],
    now: datetime,
    watcher: Watcher | None = None,
    seconds: float | None = None,
) -> Ingested:
    """Read what a survey found changed. A remote source gets `seconds`, and the rest next time."""
    logs = (task.log for each in surveyed for task in each.changed)
    job = Ingest(store, config, now, watcher or Watcher(), logs)
    for each in surveyed:
        deadline = None if seconds is None else time.monotonic() + seconds
        for task in each.changed:
            job.read(task, deadline)
    done, problems = job.finish(), list[str | None]()
    for each in surveyed:
        own = [log.address for log in each.found.logs]
        each.problems |= {key: job.problems[key] for key in own if key in job.problems}
        each.skipped |= {key: job.skipped[key] for key in own if key in job.skipped}
        each.agents = {agent for key in own for agent in job.agents.get(key, ())}
        each.is_behind = any(key in job.unfinished and key not in job.problems for key in own)
        each.outage = each.outage or _why_newest_is_unfetched(each, job)
        problems += (each.unmatched, *each.problems.values(), each.breakdown)
        done.notes += each.found.notes
        done.warnings += each.found.warnings
    done.problems = list(dict.fromkeys(filter(None, problems)))
    return done


def _why_newest_is_unfetched(each: Surveyed, job: Ingest) -> str | None:
    """Say why the newest object failed, if it did: old ones that were read must not hide it."""
    if not job.unfetched:
        return None
    waiting = job.unfinished - job.unfetched
    tried = (log for log in each.found.logs if log.address not in waiting)
    newest = max(tried, key=lambda log: (log.time or EPOCH, log.address), default=None)
    return job.problems[newest.address] if newest and newest.address in job.unfetched else None


def _reading_key(source: SourceConfig, config: Config) -> str:
    """Digest all that decides which records a log gives. With another, it is read again."""
    audits = config.audits, [agent.audits for agent in config.agents.values() if agent.audits]
    return digest_of(reading_of(source), source.score, audits, readers.VERSION)
