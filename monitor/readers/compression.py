"""Unpacks a stream, and shows its first bytes even if it cannot be rewound."""

import gzip
import io
import zlib
from typing import IO, Any, cast

GZIP_MARK = b"\x1f\x8b"
GZIP_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)
_HEAD = 2**12


def opened(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """Unpack the stream if it is compressed; return its first bytes and all of it."""
    replay = _Replay(stream)
    for _ in range(2):  # a download may have packed a packed file
        if replay.head.startswith(GZIP_MARK):
            replay = _Replay(cast(IO[bytes], gzip.GzipFile(fileobj=io.BufferedReader(replay))))
    return replay.head, io.BufferedReader(replay)


class _Replay(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._read = getattr(stream, "read1", stream.read)
        self._damage: Exception | None = None
        self.head = b""
        try:
            while len(self.head) < _HEAD and (more := self._read(_HEAD)):
                self.head += more
        except GZIP_DAMAGE as error:
            self._damage = error  # raised where it lies, after the bytes that are sound
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._unread:
            chunk, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        elif self._damage:
            raise self._damage
        else:
            chunk = self._read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)
