"""Unpacks a stream, and shows its first bytes even if it cannot be rewound."""

import gzip
import io
import sys
import zlib
from typing import IO, Any, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)
DAMAGED = "the compressed data is damaged or cut off from here on"
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_LENGTH = 4  # bytes, before each frame that the Collector's file exporter writes
_HEAD = 2**12


def is_compressed(head: bytes) -> bool:
    return head.startswith((_GZIP, _ZSTD)) or head.startswith(_ZSTD, _LENGTH)


def unpacked(head: bytes, stream: IO[bytes]) -> IO[bytes]:
    """Unpack a compressed stream that begins with `head`. Reading it may raise `DAMAGE`."""
    if head.startswith(_GZIP):
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    frames = stream if head.startswith(_ZSTD) else io.BufferedReader(_Frames(stream))
    return cast(IO[bytes], zstd.ZstdFile(frames))


def opened(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """Unpack the stream if it is compressed; return its first bytes and all of it."""
    replay = _Replay(stream)
    for _ in range(2):  # a download may have packed a packed file
        if is_compressed(replay.head):
            replay = _Replay(unpacked(replay.head, io.BufferedReader(replay)))
    return replay.head, io.BytesIO(replay.head) if replay.is_whole else io.BufferedReader(replay)


class _Frames(io.RawIOBase):
    """Leaves out the length before each frame."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._left = stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or int.from_bytes(self._stream.read(_LENGTH))
        chunk = self._stream.read(min(len(buffer), self._left))
        self._left -= len(chunk)
        buffer[: len(chunk)] = chunk
        return len(chunk)


class _Replay(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._read = getattr(stream, "read1", stream.read)
        self._damage: Exception | None = None
        self.head = b""
        try:
            while len(self.head) < _HEAD and (more := self._read(_HEAD)):
                self.head += more
        except DAMAGE as error:
            self._damage = error  # raised where it lies, after the bytes that are sound
        self._unread = self.head
        self.is_whole = len(self.head) < _HEAD and not self._damage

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
