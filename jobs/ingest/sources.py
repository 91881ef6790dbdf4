"""Reads the configured sources: only the files that changed."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from monitor.config.settings import Config, ReadingConfig, SourceConfig
from monitor.errors import InputError
from monitor.sources import darwin
from monitor.store import Store
from monitor.store.runs import source_marks
from monitor.store.runs.source_marks import Mark
from monitor.text.hashing import digest_of

from .job import Ingest, Ingested, UnreachableError, Watcher
from .locations import name_of
from .paths import find
from .reread import path_of, reading_of
from .tail import Changed, read_new

_PASSWORD = re.compile(r":[^/@]*(?=@)|password=[^&]*")


@dataclass
class Survey:
    """The sources as they stand. Reading the changed files fills in their problems."""

    changed: list[Changed] = field(default_factory=list)
    files: dict[SourceConfig, list[str]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # by file, or by a source's path
    unmatched: list[str] = field(default_factory=list)  # sources that have never had a file
    side: set[str] = field(default_factory=set)
    notes: Counter[str] = field(default_factory=Counter)

    def breakdown(self) -> str | None:
        """Why a source gives nothing at all. One bad file among good ones is only a warning."""
        for source, files in self.files.items():
            logs = [each for each in files if each not in self.side] or [source.path]
            if all(each in self.problems for each in logs):
                return self.problems[logs[0]]
        return None


def survey(store: Store, config: Config) -> Survey:
    found, read_as = Survey(), dict[str, SourceConfig]()
    for source in config.sources:
        found.files[source] = _files_of(store, source, found)
        for file in found.files[source]:
            read_as.setdefault(file, source)  # the first source that matches says how to read it
    keys = {file: _key(file, source, config) for file, source in read_as.items()}
    with store.read() as tx:
        marks = source_marks.load(tx, keys.values())
        paths = {file: path_of(file) for file in read_as if "://" not in file}
        last_read = source_marks.settings_of(tx, paths.values())
    for file, source in read_as.items():
        mark, signature = marks.get(keys[file]), _signature(file)
        if last_read.get(paths.get(file, "")) not in (None, reading_of(source)):
            mark = mark if mark and mark.problem else None  # read with other settings since
        if not (mark and signature and mark.signature == signature):
            place = mark.place if mark else None
            found.changed.append(Changed(file, source, keys[file], signature, place))
        elif mark.problem:
            found.problems[file] = mark.problem
    return found


def settings_by_path(config: Config) -> dict[str, ReadingConfig]:
    """For each file of the sources, those of the first source that matches it."""
    found: dict[str, ReadingConfig] = {}
    for source in config.sources:
        with suppress(InputError):  # told when the source itself is read
            for file in find(source.path).files if "://" not in source.path else ():
                found.setdefault(path_of(str(file)), source)
    return found


def _files_of(store: Store, source: SourceConfig, found: Survey) -> list[str]:
    if "://" in source.path:
        return [source.path]
    try:
        matched = find(source.path)
    except InputError as error:
        found.problems[source.path] = str(error)
        return []
    files = list(map(str, matched.files))
    found.side |= matched.side
    found.notes += matched.notes
    key = digest_of(ascii(str(Path(source.path).absolute())))
    with store.read() as tx:
        had_files = bool(source_marks.load(tx, [key]))
    if files and not had_files:
        with store.write() as tx:
            source_marks.save(tx, key, Mark(()))
    elif had_files and not files:
        found.problems[source.path] = f"the source {source.path} no longer matches any file"
    elif not files:
        found.unmatched.append(f"the source {source.path} matches no file")
    return files


def ingest_sources(
    store: Store, config: Config, found: Survey, now: datetime, watcher: Watcher | None = None
) -> Ingested:
    job = Ingest(store, config, now, watcher or Watcher())
    held_back = {}
    for file in found.changed:
        try:
            mark = Mark(file.signature, read_new(job, file))
        except OSError as error:  # may pass, so the file is tried again
            found.problems[file.location] = (
                f"cannot read {name_of(file.location)}: {error.strerror}"
            )
            continue
        except UnreachableError as error:  # likewise
            found.problems[file.location] = str(error)
            continue
        except InputError as error:
            mark = Mark(file.signature)
            if not job.passes_over(error, is_side_file=file.location in found.side):
                found.problems[file.location] = str(error)
                mark = Mark(file.signature, problem=str(error))
        if job.may_read_again(file.location):
            held_back[file.key] = mark
        else:
            _save_marks(store, {file.key: mark})
    job.done.notes += found.notes
    job.done.problems = [*found.unmatched, *found.problems.values()]
    done = job.finish()
    _save_marks(store, held_back)
    return done


def _save_marks(store: Store, marks: Mapping[str, Mark]) -> None:
    with store.write() as tx:
        for key, mark in marks.items():
            source_marks.save(tx, key, mark)


def _key(location: str, source: SourceConfig, config: Config) -> str:
    """Other settings give other records, so the file is then read again."""
    # A URL may hold a password, which must not go into a digest either.
    where = _PASSWORD.sub("", location) if "://" in location else Path(location).absolute()
    audits = config.audits, [agent.audits for agent in config.agents.values() if agent.audits]
    return digest_of(ascii(str(where)), replace(source, path=""), audits)


def _signature(location: str) -> tuple[int, ...]:
    """Empty where there is no telling whether it changed."""
    if "://" in location:
        return darwin.signature(location)
    signature: tuple[int, ...] = ()
    for file in (location, f"{location}-wal"):  # where SQLite keeps its latest changes
        try:
            stat = Path(file).stat()
        except (OSError, ValueError):
            break
        signature += (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return signature
