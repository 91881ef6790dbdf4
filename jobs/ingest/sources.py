"""Reads the configured sources: only the logs that changed, and from their cursors."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from monitor.config.settings import Config, SourceConfig
from monitor.errors import InputError
from monitor.sources import source_of
from monitor.sources.protocol import Log, UnreachableError
from monitor.store import Store
from monitor.store.runs import source_marks
from monitor.store.runs.source_marks import Mark, Place
from monitor.text.hashing import digest_of

from .job import Ingest, Ingested, Watcher
from .reread import reading_of


class Changed(NamedTuple):
    log: Log
    key: str  # of its mark
    signature: tuple[int, ...]
    cursor: Place | None


@dataclass
class Survey:
    """The sources as they stand. Reading the changed logs fills in their problems."""

    changed: list[Changed] = field(default_factory=list)
    addresses: dict[SourceConfig, list[str]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # by address, or by a source's path
    unmatched: list[str] = field(default_factory=list)  # sources that have never had a file
    notes: Counter[str] = field(default_factory=Counter)

    def breakdown(self) -> str | None:
        """Say why a source gives nothing at all. One bad file among good ones is only a warning."""
        for source, addresses in self.addresses.items():
            logs = addresses or [source.path]
            if all(each in self.problems for each in logs):
                return self.problems[logs[0]]
        return None


def survey(store: Store, config: Config) -> Survey:
    """Find the logs that have changed since they were last read."""
    found, logs = Survey(), dict[str, Log]()
    for source in config.sources:
        own = _logs_of(store, source, found)
        found.addresses[source] = [log.address for log in own if not log.is_side]
        for log in own:
            logs.setdefault(log.address, log)  # the first source that holds it says how to read it
    keys = {address: _key(log, config) for address, log in logs.items()}
    with store.read() as tx:
        marks = source_marks.load(tx, keys.values())
        last_read = source_marks.settings_of(tx, logs)
    for address, log in logs.items():
        mark, signature = marks.get(keys[address]), log.signature()
        if last_read.get(address) not in (None, reading_of(log.settings)):
            mark = mark if mark and mark.problem else None  # read with other settings since
        if not (mark and signature and mark.signature == signature):
            cursor = mark.place if mark else None
            found.changed.append(Changed(log, keys[address], signature, cursor))
        elif mark.problem:
            found.problems[address] = mark.problem
    return found


def _logs_of(store: Store, config: SourceConfig, found: Survey) -> list[Log]:
    source = source_of(config)
    try:
        matched = source.find()
    except InputError as error:
        found.problems[config.path] = str(error)
        return []
    found.notes += matched.notes
    key = digest_of(ascii(source.address))
    with store.read() as tx:
        had_files = bool(source_marks.load(tx, [key]))
    if matched.logs and not had_files:
        _save_marks(store, {key: Mark(())})
    elif had_files and not matched.logs:
        found.problems[config.path] = f"the source {config.path} no longer matches any file"
    elif not matched.logs:
        found.unmatched.append(f"the source {config.path} matches no file")
    return matched.logs


def ingest_sources(
    store: Store, config: Config, found: Survey, now: datetime, watcher: Watcher | None = None
) -> Ingested:
    """Read what a survey found changed, and mark how far each log has been read."""
    job = Ingest(store, config, now, watcher or Watcher())
    held_back = {}
    for log, key, signature, cursor in found.changed:
        try:
            mark = Mark(signature, job.read(log, cursor, follows=True))
        except UnreachableError as error:  # left unmarked, so that it is tried again
            found.problems[log.address] = str(error)
            continue
        except InputError as error:
            mark = Mark(signature, problem=job.problem_of(log, error))
            if mark.problem:
                found.problems[log.address] = mark.problem
        if log.address in job.doubts:
            held_back[key] = mark
        else:
            _save_marks(store, {key: mark})
    job.done.notes += found.notes
    job.done.problems = [*found.unmatched, *found.problems.values()]
    done = job.finish()
    _save_marks(store, held_back)
    return done


def _save_marks(store: Store, marks: Mapping[str, Mark]) -> None:
    with store.write() as tx:
        for key, mark in marks.items():
            source_marks.save(tx, key, mark)


def _key(log: Log, config: Config) -> str:
    """Name a log's mark. Other settings give other records, so they get a mark of their own."""
    audits = config.audits, [agent.audits for agent in config.agents.values() if agent.audits]
    return digest_of(ascii(log.address), reading_of(log.settings), audits)
