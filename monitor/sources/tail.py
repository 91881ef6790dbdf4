"""Reads a file from where it was last left, if it has only grown since."""

import io
import os
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from msgspec.structs import replace

from monitor import readers
from monitor.config.settings import SourceConfig
from monitor.model.records import Rejected
from monitor.readers.compression import GZIP_MARK
from monitor.readers.formats import Item
from monitor.sources import darwin
from monitor.store import Counts
from monitor.store.runs.source_marks import Place
from monitor.text.encoding import encoding_of

from .job import Ingest, Watcher
from .locations import name_of

_BLOCK = 2**20


class Changed(NamedTuple):
    location: str
    source: SourceConfig
    key: str
    signature: tuple[int, ...]
    place: Place | None


def read_new(job: Ingest, file: Changed) -> Place | None:
    """Gives the place to go on from, unless the file must be read whole each time."""
    if darwin.is_database(file.location):
        job.read_whole(file.location, file.source)
        return None
    with job.watcher.open(Path(file.location)) as stream:
        place, size = file.place, stream.seek(0, os.SEEK_END)
        grew = (
            place
            and place.offset < size
            and place.fingerprint == _fingerprint(stream, place.offset)
        )
        before = job.done.counts
        reached, is_sure = _read_from(job, file, stream, place if grew else None, size)
        if not is_sure:
            counted = job.done.counts
            job.watcher, watcher = Watcher(), job.watcher
            _read_from(job, file, stream, None, size)
            job.watcher, found = watcher, job.done.counts
            missed = found.runs + found.events - counted.runs - counted.events
            duplicates = max(before.duplicates, counted.duplicates - missed)
            job.done.counts = Counts(found.runs, found.events, duplicates, counted.rejected)
        return reached


def _read_from(
    job: Ingest, file: Changed, stream: IO[bytes], place: Place | None, size: int
) -> tuple[Place | None, bool]:
    """Also says whether that was enough. It is not if a record without an id was known: whether
    that is a second one like it can be told only by counting from the file's start."""
    offset, lines = (place.offset, place.lines) if place else (0, 0)
    stream.seek(0)
    head = stream.read(4)
    stream.seek(offset)
    part = _Part(stream, size - offset)
    source = replace(file.source, format=place.format) if place else file.source
    reading = readers.read(
        cast(IO[bytes], part), name_of(file.location), job.options(file.location, source)
    )
    unfinished: list[int] = []
    written = job.write(
        file.location, file.source, _finished(reading, lines, unfinished), reading.format
    )
    job.note(reading)
    if unfinished:
        job.done.notes["an unfinished last record waits for the rest"] += 1
    is_sure = not (place and written.keyed_by_content and written.counts.duplicates)
    is_plain = encoding_of(head).startswith("utf-8") and not head.startswith(GZIP_MARK)
    # A place pins the format, so some record must have borne that out.
    is_proven = place or written.notes or written.counts != Counts(rejected=written.counts.rejected)
    if not (reading.resumable and is_plain and is_proven) or part.has_bare_returns:
        return None, is_sure
    end, read = size, part.newlines
    if unfinished:
        read = unfinished[0] - 1
        end = _after_newlines(stream, offset, read)
    return Place(reading.format, end, lines + read, _fingerprint(stream, end)), is_sure


def _finished(items: Iterable[Item], lines_before: int, unfinished: list[int]) -> Iterator[Item]:
    for item in items:
        if type(item) is not Rejected:
            yield item
        elif item.unfinished:
            unfinished.append(item.line)
        else:
            yield replace(item, line=lines_before + item.line)


class _Part(io.RawIOBase):
    """The next so many bytes, however the file grows meanwhile."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left = stream, size
        self.newlines = self._returns = 0

    @property
    def has_bare_returns(self) -> bool:
        """They end lines too, so lines could not be found again by counting newlines."""
        return self._returns > self.newlines

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self._left))
        buffer[: len(data)] = data
        self._left -= len(data)
        self.newlines += data.count(b"\n")
        self._returns += data.count(b"\r")
        return len(data)


def _after_newlines(stream: IO[bytes], offset: int, count: int) -> int:
    stream.seek(offset)
    while count and (block := stream.read(_BLOCK)):
        if (found := block.count(b"\n")) >= count:
            return offset + len(block) - len(block.split(b"\n", count)[-1])
        offset, count = offset + len(block), count - found
    return offset


def _fingerprint(stream: IO[bytes], end: int) -> str:
    """The first and the last block before `end`: a rotated or rewritten file differs in them."""
    digest = blake2b(digest_size=12)
    for start in (0, max(0, end - _BLOCK)):
        stream.seek(start)
        digest.update(stream.read(min(_BLOCK, end)))
    return digest.hexdigest()
