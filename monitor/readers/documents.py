"""Splits a stream into JSON documents, however it was saved.

JSON Lines, one array, pretty-printed and back-to-back objects all read alike, in bounded memory.
A stretch that is not JSON is rejected by itself, and reading goes on after it.
"""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

import msgspec

from monitor.model.records import MAX_REJECTED_TEXT, Rejected
from monitor.readers.compression import DAMAGE, DAMAGED
from monitor.readers.parsing import MAX_DEPTH
from monitor.text.encoding import encoding_of, parse_json

MAX_DOCUMENT_SIZE = 64 * 2**20  # characters
MAX_OBJECTS = 2 * 10**6  # parsed, each takes up to 200 bytes, though it may be written in two
_CUT_OFF = "not valid JSON: the record is cut off"
_CHUNK = 2**20
_LARGE = 4 * _CHUNK  # from here on, a wrapper is read row by row

# Between documents; a byte-order mark lands there when files are joined with `cat`.
_GAP = re.compile(r"[\s,\ufeff\x1e\x1a\x00]*")
_ARRAY = re.compile(r"\[\s*[{\]]")
_ARRAY_OF_ARRAYS = re.compile(r"\[\s*\[\s*\{")
# An export's wrapper, up to its first row; other members may stand before `data`.
_WRAPPER = re.compile(
    r"""\{(\s*"\w+"\s*:\s*("[^"]*"|[\w.-]+|\{[^{}]*\})\s*,){0,20}\s*"data"\s*:\s*(?=\[\s*\{)"""
)
_ONLY_OPENED = re.compile(r"[\[\s]+\Z")
_PART_OF_A_TOKEN = re.compile(r"\s*[\w.+\\-]*\Z")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_tolerant = json.JSONDecoder(strict=False)  # takes NaN and raw tabs


class Document(msgspec.Struct, frozen=True, gc=False):
    line: int
    value: Any
    text: str
    array: int | None  # which top-level array of the stream it is an item of, if any


def documents(
    stream: IO[bytes], source: str, decode: Callable[[str], Any] = msgspec.json.decode
) -> Iterator[Document | Rejected]:
    """Each top-level object, or item of a top-level array.

    The stream may come from `compression.opened`, and raise where its compressed data is damaged.
    `decode` is tried on every line that may be a whole object; if it raises `ValueError`, the
    text is read as plain JSON.
    """
    return _Splitter(stream, source, decode).split()


def is_cut_off(item: Document | Rejected) -> bool:
    """Whether a record was rejected only because the file ends, and not as junk."""
    return type(item) is Rejected and item.unfinished and (item.cause == _CUT_OFF or not item.text)


def objects_in(text: str) -> int:
    """Estimate the objects and lists in JSON, unparsed. Four other values count as one."""
    return text.count("{") + text.count("[") + text.count(",") // 4


class _Splitter:
    def __init__(self, stream: IO[bytes], source: str, decode: Callable[[str], Any]) -> None:
        self.chunks = self._text_of(stream)
        self.source = source
        self.decode = decode
        self.text = ""
        self.at = 0
        self.line = 1
        self.indent = 0
        self.arrays = 0
        self.array: int | None = None
        self.in_outer_array = self.in_wrapper = False
        self.damage: str | None = None

    def split(self) -> Iterator[Document | Rejected]:
        while self._skip_gap():
            line = self.line
            yield from self._whole_lines()
            if self.line != line or (self._ends_within_line() and self._read_more()):
                continue
            if (item := self._next()) is not None:
                yield item
        if self.damage or self.array is not None:
            cause = self.damage or "the file ends before its array is closed"
            yield Rejected(self.source, self.line, cause, "", unfinished=True)

    def _whole_lines(self) -> Iterator[Document]:
        """The fast path: as long as each line is one object."""
        text, decode, at, line = self.text, self.decode, self.at, self.line
        if at and text[at - 1] != "\n":  # within a line, which may be endless
            return
        while text.startswith("{", at) and (end := text.find("\n", at)) > 0:
            piece = text[at:end]
            try:
                value = decode(piece)
            except (ValueError, RecursionError):
                break
            if end - at > MAX_DOCUMENT_SIZE:
                break
            yield Document(line, value, piece, self.array)
            at, line, self.indent = end + 1, line + 1, 0
        self.at, self.line = at, line

    def _ends_within_line(self) -> bool:
        """Whether the text in hand ends within a short line, which may yet take the fast path."""
        text, at = self.text, self.at
        starts_line = text.startswith("{", at) and (not at or text[at - 1] == "\n")
        return starts_line and len(text) - at < _CHUNK and text.find("\n", at) < 0

    def _next(self) -> Document | Rejected | None:
        if len(self.text) - self.at < 4096:
            self._read_more()
        if self.text[self.at] == "{":
            return self._object()
        if _ARRAY.match(self.text, self.at):
            self.arrays += 1
            self.array = self.arrays
        elif self.text[self.at] == "]" and self.array is not None:
            self.array = None
            if self.in_wrapper:
                return self._close_wrapper()
        elif _ARRAY_OF_ARRAYS.match(self.text, self.at):
            self.in_outer_array = True
        elif self.text[self.at] == "]" and self.in_outer_array:
            self.in_outer_array = False
        elif _ONLY_OPENED.match(self.text, self.at):
            return self._reject(_CUT_OFF, re.compile(r"\Z"))
        else:
            return self._reject("not a JSON object", re.compile("\n"))
        self.at += 1
        return None

    def _close_wrapper(self) -> Rejected | None:
        """Pass over the members after `data`, by reading them as an object of their own."""
        self.text, self.at, self.in_wrapper = '{"":0' + self.text[self.at + 1 :], 0, False
        rest = self._object()
        return rest if type(rest) is Rejected else None

    def _object(self) -> Document | Rejected | None:
        while True:
            try:
                value, end = _tolerant.raw_decode(self.text, self.at)
                if _ESCAPED_SURROGATE.search(self.text, self.at, end):
                    value = parse_json(self.text[self.at : end])
                break
            except (ValueError, RecursionError) as error:
                is_large = len(self.text) - self.at >= _LARGE and self.array is None
                if is_large and (wrapper := _WRAPPER.match(self.text, self.at)):
                    self._take(wrapper.end())
                    self.in_wrapper = True
                    return None
                if cause := self._cause_of(error):
                    # Go on at the next object that is not indented as a part of this one.
                    resume = re.compile(rf"\n(?=[ \t]{{0,{self.indent}}}\{{|(?![\s\]}}\"]))")
                    return self._reject(cause, resume)
        line, text = self.line, self._take(end)
        if len(text) > MAX_DOCUMENT_SIZE:
            return Rejected(self.source, line, _too_large(), text[:MAX_REJECTED_TEXT])
        if is_undecoded(text):
            return Rejected(self.source, line, "not UTF-8 text; save it as UTF-8", excerpt(text))
        return Document(line, value, text, self.array)

    def _cause_of(self, error: Exception) -> str | None:
        """Word a parse error, or return `None` after reading more of an unfinished object."""
        if isinstance(error, RecursionError):
            return f"nested more than {MAX_DEPTH} levels deep"
        if not isinstance(error, json.JSONDecodeError):
            return "a number has too many digits"
        # The longest token that can be cut in two is "-Infinity" or an escaped pair.
        if error.msg.startswith("Unterminated string") or error.pos > len(self.text) - 16:
            if len(self.text) - self.at > MAX_DOCUMENT_SIZE:
                return _too_large()
            if objects_in(self.text[self.at :]) > MAX_OBJECTS:
                return f"more than the limit of {MAX_OBJECTS:,} objects and lists for one record"
            at = error.pos - self.at  # reading more drops what lies before the object
            if self._read_more():
                return None
            if error.msg.startswith("Unterminated") or _PART_OF_A_TOKEN.match(self.text, at):
                return _CUT_OFF
        problem = error.msg.removesuffix(" at").lower()
        return f"not valid JSON: {problem} at character {error.pos - self.at + 1} of the record"

    def _reject(self, cause: str, resume: re.Pattern[str]) -> Rejected:
        line, kept = self.line, ""
        while not (found := resume.search(self.text, self.at)) or found.end() == len(self.text):
            # Hold back a little, as the place to go on may straddle two chunks.
            kept += self._take(max(self.at, len(self.text) - 256))[: MAX_REJECTED_TEXT - len(kept)]
            if not self._read_more():
                break
        found = resume.search(self.text, self.at)
        kept += self._take(found.start() if found else len(self.text))
        return Rejected(self.source, line, cause, excerpt(kept), not found or cause == _CUT_OFF)

    def _skip_gap(self) -> bool:
        while True:
            gap = self._take(cast(re.Match[str], _GAP.match(self.text, self.at)).end())
            if "\n" in gap:
                self.indent = len(gap) - gap.rfind("\n") - 1
            if self.at < len(self.text):
                return True
            if not self._read_more():
                return False

    def _take(self, end: int) -> str:
        taken = self.text[self.at : end]
        self.at = end
        self.line += taken.count("\n")
        return taken

    def _read_more(self) -> bool:
        """Double what is in hand, so that a large object is parsed only a few times."""
        parts = [self.text[self.at :]]
        wanted = max(1, min(len(parts[0]), MAX_DOCUMENT_SIZE + 1 - len(parts[0])))
        objects = 0
        while wanted > 0 and (chunk := next(self.chunks, None)) is not None:
            parts.append(chunk)
            wanted -= len(chunk)
            if wanted > 0:
                objects = (objects or objects_in(parts[0])) + objects_in(chunk)
                if objects > MAX_OBJECTS:
                    break
        self.text, self.at = "".join(parts), 0
        return len(parts) > 1

    def _text_of(self, stream: IO[bytes]) -> Iterator[str]:
        # `read` would go on to fill the chunk, and drop what it had if it met damage on the way.
        read = cast(io.BufferedIOBase, stream).read1
        try:
            data = read(_CHUNK)
            decoder = codecs.getincrementaldecoder(encoding_of(data))
            text = io.IncrementalNewlineDecoder(decoder("surrogateescape"), translate=True)
            while data:
                yield text.decode(data)
                data = read(_CHUNK)
            yield text.decode(b"", final=True)
        except DAMAGE:
            self.damage = DAMAGED
        except UnicodeError:
            self.damage = "the UTF-16 text is damaged or cut off from here on"


def _too_large() -> str:
    return f"larger than the limit of {MAX_DOCUMENT_SIZE // 2**20} MiB for one record"


def is_undecoded(text: str) -> bool:
    """Whether text that was read with `surrogateescape` had bytes that are not UTF-8."""
    return not text.isascii() and _UNDECODED.search(text) is not None


def excerpt(text: str) -> str:
    """Cut rejected text to size, with escapes for the bytes that did not decode."""
    data = text[:MAX_REJECTED_TEXT].rstrip().encode(errors="surrogateescape")
    return data.decode(errors="backslashreplace")
