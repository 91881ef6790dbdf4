"""Reads one file: whole, or from where it was left if it has only grown since."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import IO, cast

from msgspec.structs import replace

from monitor import readers
from monitor.config.settings import ReadingConfig, SourceConfig
from monitor.model.records import Rejected
from monitor.readers.compression import is_compressed
from monitor.readers.formats import Item
from monitor.sources import darwin
from monitor.sources.protocol import Part, Request
from monitor.store.runs.source_marks import Place
from monitor.text.encoding import encoding_of
from monitor.text.wording import one_line

_BLOCK = 2**20


class LogFile:
    """A file on this machine, or without a path standard input."""

    def __init__(self, path: Path | None, settings: ReadingConfig, address: str = "-") -> None:
        self.path, self.settings, self.address = path, settings, address
        self.name, self.is_side, self.time = one_line(str(path or "standard input")), False, None
        with suppress(OSError):  # told when it is read
            if path and S_ISREG((stat := path.stat()).st_mode):
                self.time = datetime.fromtimestamp(stat.st_mtime, UTC)
        self.is_repeatable = self.time is not None

    def signature(self) -> tuple[int, ...]:
        signature: tuple[int, ...] = ()
        with suppress(OSError, ValueError):
            # The second is where SQLite keeps its latest changes.
            for stat in map(os.stat, (self.address, f"{self.address}-wal")):
                signature += (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return signature

    def read(self, request: Request) -> Iterator[Part]:
        with self.path.open("rb") if self.path else nullcontext(sys.stdin.buffer) as stream:
            if not (self.is_repeatable or request.follows):
                reading = readers.read(stream, self.name, request.options)
                yield Part(reading.format, reading, reading.notes)
            elif stream.read(len(darwin.SQLITE_MARK)) == darwin.SQLITE_MARK:
                yield from darwin.Darwin(SourceConfig(path=str(self.path))).read(request)
            else:
                yield read_file(stream, self.name, request)


def read_file(stream: IO[bytes], name: str, request: Request) -> Part:
    """Read a stream that can seek."""
    if request.follows:
        return _continued(stream, name, request)
    whole = cast(IO[bytes], _Rest(stream, 0, request.progress))
    reading = readers.read(whole, name, request.options)
    return Part(reading.format, reading, reading.notes)


def _continued(stream: IO[bytes], name: str, request: Request) -> Part:
    """Read on from the cursor if it still fits the file, and leave a new one where possible."""
    stream.seek(0)
    head, place = stream.read(8), request.cursor
    is_plain = encoding_of(head).startswith("utf-8") and not is_compressed(head)
    if not (isinstance(place, Place) and _has_grown(stream, place)):
        place = None
    offset, lines = (place.offset, place.lines) if place else (0, 0)
    rest = _Rest(stream, offset, request.progress)
    options = dataclasses.replace(request.options, format=place.format) if place else None
    reading = readers.read(cast(IO[bytes], rest), name, options or request.options)

    def finished(items: Iterable[Item]) -> Iterator[Item]:
        # A cursor pins the format, so some record must have borne that out.
        is_proven, unfinished = bool(place), None
        for item in items:
            if type(item) is not Rejected:
                is_proven = True
                yield item
            elif item.unfinished:
                unfinished = unfinished or item.line
            else:
                yield replace(item, line=lines + item.line)
        if unfinished:
            part.notes["an unfinished last record waits for the rest"] += 1
        if reading.resumable and is_plain and is_proven and not rest.has_bare_returns:
            read = unfinished - 1 if unfinished else rest.newlines
            stream.seek(offset)
            end = offset + sum(map(len, islice(stream, read))) if unfinished else rest.end
            part.cursor = Place(reading.format, end, lines + read, _fingerprint(stream, end))

    part = Part(reading.format, finished(reading), reading.notes, is_continued=bool(place))
    return part


def _has_grown(stream: IO[bytes], place: Place) -> bool:
    is_longer = place.offset < stream.seek(0, os.SEEK_END)
    return is_longer and place.fingerprint == _fingerprint(stream, place.offset)


class _Rest:
    """The bytes from an offset to the present end, however the file grows meanwhile."""

    def __init__(self, stream: IO[bytes], offset: int, progress: Callable[[float], None]) -> None:
        self._stream, self._progress = stream, progress
        self.end = stream.seek(0, os.SEEK_END)
        self._left = self.end - stream.seek(offset)
        self.newlines = self._returns = 0

    @property
    def has_bare_returns(self) -> bool:
        """Whether a lone CR ends some line, so that counting newlines would lose the place."""
        return self._returns > self.newlines

    def read(self, size: int) -> bytes:
        data = self._stream.read(min(size, self._left))
        self._left -= len(data)
        self.newlines += data.count(b"\n")
        if b"\r" in data:  # much quicker than counting none
            self._returns += data.count(b"\r")
        self._progress(1 - self._left / (self.end or 1))
        return data


def _fingerprint(stream: IO[bytes], end: int) -> str:
    """The first and the last block before `end`: a rotated or rewritten file differs in them."""
    digest = blake2b(digest_size=12)
    for start in (0, max(0, end - _BLOCK)):
        stream.seek(start)
        digest.update(stream.read(min(_BLOCK, end)))
    return digest.hexdigest()
