"""Reduces a call, an answer or a request to its shape. Only the start of a long value is read.

Hashes of words are so short that each stands for many words, and their order is not kept.
"""

import re
from functools import lru_cache
from itertools import islice, pairwise
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace

from monitor.model.records import Experiment, ToolCall
from monitor.model.summary import (
    FUNCTION_WORDS,
    HABITS,
    MARKS,
    VERSION,
    AnswerShape,
    Argument,
    CallShape,
    Kind,
    ResultShape,
)
from monitor.privacy.redact import CUT, without_digest
from monitor.privacy.secrets import MASK, masked

_READ = 1200  # characters of a text
_MAX_ARGUMENTS = 32
_MAX_DEPTH = 2
_GAP = 5  # characters that are kept of what stands between two words
_MAX_TERMS = 60  # of a request's words

_OUTLINE = bytes.maketrans(
    (ascii_lowercase + ascii_uppercase + digits).encode() + bytes(range(128, 256)),
    b"a" * 26 + b"A" * 26 + b"9" * 10 + b"~" * 128,
)
_MARK_BITS = [(mark, 1 << bit) for bit, mark in enumerate(MARKS)]
_HABIT_BITS = [(re.compile(habit).search, 1 << bit) for bit, habit in enumerate(HABITS)]
_WORD_CODES = {word: code for code, word in enumerate(FUNCTION_WORDS, start=1)}
_KINDS: dict[type, Kind] = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "list",
    tuple: "list",
    dict: "object",
}
_NAME = re.compile(r"[$@]?[^\W\d][\w.\-/ ]{0,39}")
_ID = re.compile(r"\b[A-Za-z_-]*+\d[\w.:-]*|\d+", re.ASCII)
_NOTHING = re.compile(
    r"\s*|\W*(none|null|nil|(no|0|nothing) (\w+ ){0,3}(found|results?|match(es)?))\W*", re.I
)
_ENVELOPE = re.compile("ok|success|status|code|message|query|page|limit|took|request", re.I)
_NOT_GAP = re.compile(r"""[^\s!"'()*,.:;?`#|>\-\2\3¡«»¿–—‘’“”…。、！，：？]+""")
_WORD = re.compile(r"[^\W\d_]+")
# Scripts that put no space between words: each character stands for one.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_decode = msgspec.json.Decoder().decode


def summarised(run: Experiment) -> Experiment:
    """Give a run every shape that its values, or the shapes that it has, can tell."""
    trace, answer, request = run.trajectory, run.output_shape, run.request_shape
    if trace and any(c.args is not None or c.result_summary is not None for c in trace.tool_calls):
        calls = [replace(call, shape=shape_of(call)) for call in trace.tool_calls]
        trace = replace(trace, tool_calls=tuple(calls))
    if run.output is not None and not (answer and _is_cut(run.output)):
        answer = answer_shape(run.output)
    if run.task and request is None:
        request = request_shape(run.task)
    return replace(run, trajectory=trace, output_shape=answer, request_shape=request)


def shape_of(call: ToolCall) -> CallShape | None:
    """Make a call's shape. For a part that is gone or cut, the shape that it has counts."""
    if call.args is None and call.result_summary is None:
        return call.shape
    shape, known = call_shape(call.args, call.result_summary), call.shape
    if known is None or known.version != VERSION:
        return shape
    if known.arguments is not None and (shape.arguments is None or shape.cut_arguments):
        shape = replace(known, result=shape.result, cut_result=shape.cut_result)
    if known.result is not None and (shape.result is None or shape.cut_result):
        shape = replace(shape, result=known.result, cut_result=known.cut_result)
    return shape


def call_shape(args: Any, result: str | None) -> CallShape:
    arguments, digest, cut_arguments = None, 0, False
    if args is not None:
        written = str(args)
        digest, cut_arguments = crc32(written.encode(errors="replace")) & 0xFF, _is_cut(written)
        if isinstance(args, str) and args.startswith("{"):
            args = _parsed(args)
        found: list[Argument] = []
        for key, value in args.items() if isinstance(args, dict) else [("", args)]:
            _add_argument(found, key and _name(key), 0, value, _MAX_DEPTH)
        arguments = tuple(found)
    if result is None:
        return CallShape(VERSION, arguments, None, digest, cut_arguments)
    shape = _result_shape(result)
    return CallShape(VERSION, arguments, shape, digest, cut_arguments, _is_cut(result))


def answer_shape(text: str) -> AnswerShape:
    start = text[:_READ]
    lines = f"\n{start}\3{text[-20:]}" if len(text) > _READ else f"\n{start}"
    codes = [_word_code(word) for word in _words(start)]
    *gaps, _ = _NOT_GAP.split(f"\2{start}")
    ending = _NOT_GAP.split(f"{text[-_GAP:]}\3")[-1]
    return AnswerShape(
        VERSION,
        size=len(text),
        habits=sum([bit for search, bit in _HABIT_BITS if search(lines)]),
        opening=tuple(codes[:2]),
        words=len(codes),
        small_words=tuple(sorted(filter(None, codes))),
        gaps=tuple(sorted([ending, *[gap[:_GAP] for gap in gaps if gap != " "]])),
        cut=_is_cut(text),
    )


def request_shape(task: str) -> tuple[int, ...]:
    """Hash a request's words and pairs of words, but not its numbers and ids."""
    words = _words(_ID.sub(" ", without_digest(task[:_READ])).lower())[:_MAX_TERMS]
    hashes = [_hash(word) for word in words]
    hashes += [31 * first + second for first, second in pairwise(hashes)]
    return tuple(sorted({each & 0xFFF for each in hashes}))


def _add_argument(found: list[Argument], name: str, field: int, value: Any, depth: int) -> None:
    if len(found) >= _MAX_ARGUMENTS:
        return
    kind = _KINDS.get(type(value), "object")
    if kind == "text":
        outline = value[:_READ].encode(errors="replace").translate(_OUTLINE)
        found.append(Argument(name, field, kind, len(value), _marks(outline)))
        return
    size = len(value) if isinstance(value, dict | list | tuple) else 0
    found.append(Argument(name, field, kind, size, 0))
    if size and kind == "list":
        value = value[0]
    if size and depth:
        for key, item in islice(value.items(), 8) if isinstance(value, dict) else [("", value)]:
            _add_argument(found, name, (31 * field + _hash(_name(key))) % 4093 + 1, item, depth - 1)


@lru_cache(maxsize=2048)
def _marks(outline: bytes) -> int:
    text = f"\2{outline.decode()}\3"
    return sum([bit for mark, bit in _MARK_BITS if mark in text])


def _result_shape(text: str) -> ResultShape:
    start = text[:160].lstrip()
    value = _parsed(text) if start.startswith(("{", "[")) else text
    if isinstance(value, str):
        blanked = _ID.sub("#", start)
        kind: Kind = "markup" if start.startswith("<") else "text"
        empty = len(text) < 60 and _NOTHING.fullmatch(text) is not None
        return ResultShape(
            kind, len(text), empty, crc32(blanked[:48].encode(errors="replace")) & 0xFFFFFF
        )
    kind = _KINDS[type(value)]
    first = value[0] if value and kind == "list" else value
    keys = sorted({_name(key) for key in islice(first, 50)}) if isinstance(first, dict) else []
    form = crc32(" ".join([kind, *keys]).encode()) & 0xFFFFFF
    return ResultShape(kind, len(text), _is_empty(value), form)


def _is_empty(value: Any, depth: int = _MAX_DEPTH) -> bool:
    """Whether JSON holds nothing, or is an envelope around nothing: `{"hits": [], "total": 0}`."""
    if not value or not depth or not isinstance(value, dict):
        return not value
    inner = [each for each in value.values() if each is None or isinstance(each, dict | list)]
    # A record has an id or a name beside its empty lists; an envelope has a status or a count.
    said = (key for key, each in value.items() if each and not isinstance(each, dict | list))
    return (
        bool(inner)
        and all(_is_empty(each, depth - 1) for each in inner)
        and all(map(_ENVELOPE.search, said))
    )


def _parsed(text: str) -> Any:
    """The JSON in a text, or else the text."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return text


@lru_cache(maxsize=4096)
def _name(key: Any) -> str:
    """Blank a key's number, or all of it if it is data: an id, a date, an address, a secret."""
    name, numbers = re.subn(r"\d+", "#", text := str(key))
    return name if numbers < 2 and _NAME.fullmatch(text) and masked(text) == text else "*"


def _words(text: str) -> list[str]:
    return _WORD.findall(text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text))


@lru_cache(maxsize=8192)
def _word_code(word: str) -> int:
    """Number a function word; 0 is any other. In every language, very short words count as such."""
    is_small = len(word) <= (3 if word.islower() else 2 if word.istitle() else 0)
    return _WORD_CODES.get(word) or (len(_WORD_CODES) + 1 + _hash(word) % 512 if is_small else 0)


@lru_cache(maxsize=8192)
def _hash(word: str) -> int:
    return crc32(word.encode())


def _is_cut(text: str) -> bool:
    return CUT in text or MASK in text
