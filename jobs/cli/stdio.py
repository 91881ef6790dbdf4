"""Standard output and error that may be full or closed, handled once for all that prints."""

import io
import os
import sys
from typing import Any, TextIO

from monitor.errors import InputError


class ReaderLeft(BaseException):
    """As `head` does. Like Ctrl-C, it is no failure of the job that was printing."""


def guard() -> None:
    sys.stdout = _guarded(sys.stdout, is_vital=True)
    sys.stderr = _guarded(sys.stderr, is_vital=False)  # a lost warning must not end a job


def _failure(error: OSError) -> BaseException:
    if isinstance(error, BrokenPipeError):
        return ReaderLeft()
    return InputError(f"cannot write the output: {error.strerror}; mend that, or send it elsewhere")


def _guarded(stream: TextIO | None, *, is_vital: bool) -> TextIO:
    if stream is None:  # it was closed before the start
        return io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8")
    if not isinstance(stream, io.TextIOWrapper) or stream.isatty():
        return stream
    file = _File(stream.fileno(), is_vital)
    return io.TextIOWrapper(
        file if stream.write_through else io.BufferedWriter(file),
        stream.encoding,
        stream.errors,
        line_buffering=stream.line_buffering,
        write_through=stream.write_through,
    )


class _File(io.FileIO):
    def __init__(self, descriptor: int, is_vital: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._is_vital = is_vital
        self._is_given_up = False

    def write(self, data: Any, /) -> int:
        """All of it: without a buffer above, no one would notice a short write."""
        rest = memoryview(data)
        try:
            while rest and not self._is_given_up:
                rest = rest[os.write(self.fileno(), rest) :]
        except OSError as error:
            if self._is_vital:
                self._is_given_up = True  # or Python would fail again as it exits
                raise _failure(error) from None
        return len(data)
