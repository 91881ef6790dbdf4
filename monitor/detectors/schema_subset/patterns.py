"""JSON Schema's regular expressions are ECMA-262's. This spells them for Python."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache

import regex

from monitor.detectors.schema_subset.budget import Undecided

MAX_PATTERN_SIZE = 20_000  # characters, with counted repeats written out

Ranges = tuple[tuple[int, int], ...]

_SHORTHANDS: dict[str, Ranges] = {
    "d": ((48, 57),),
    "w": ((48, 57), (65, 90), (95, 95), (97, 122)),
    "s": (
        *((9, 13), (32, 32), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A), (0x2028, 0x2029)),
        *((0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000), (0xFEFF, 0xFEFF)),
    ),
}
_ESCAPE = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|\\u\{[0-9a-fA-F]{1,6}\}|\\[pP]\{[^}]{0,99}\}|\\k<\w+>|\\c[A-Za-z]|\\."
)
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^]\\])*+\]|\(\?<(?![=!])|\{{\d+(?:,\d*)?\}}|.", re.S)
_CLASS_TOKEN = re.compile(rf"{_ESCAPE}|.", re.S)
_LINE_FLAGS = re.compile(r"\(\?[a-z]*[sm][a-z]*[:)]")
_PLAIN = {"(?<": "(?P<", "{": r"\{", r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", r"\z": r"\Z"}
_LINE_BOUND = {".": r"[^\n\r\u2028\u2029]", "$": r"\Z"}


def complement(ranges: Iterable[tuple[int, int]]) -> Ranges:
    gaps, start = [], 0
    for low, high in sorted(ranges):
        gaps.append((start, low - 1))
        start = max(start, high + 1)
    return tuple((low, high) for low, high in [*gaps, (start, sys.maxunicode)] if low <= high)


def translate(pattern: str) -> str:
    """Raises `Undecided` for a pattern that is too large to compile."""
    tokens = _TOKEN.findall(pattern) if len(pattern) <= MAX_PATTERN_SIZE else None
    if tokens is None or _size(tokens) > MAX_PATTERN_SIZE:
        raise Undecided("a pattern is too large")
    plain = _PLAIN if _LINE_FLAGS.search(pattern) else _PLAIN | _LINE_BOUND
    return "".join(plain.get(token) or _translate_token(token) for token in tokens)


@lru_cache(maxsize=256)
def compiled(pattern: str) -> "regex.Pattern[str]":
    try:
        return regex.compile(translate(pattern), cache_pattern=False)
    except (RecursionError, OverflowError):
        raise Undecided("a pattern is too large") from None


def is_pattern(value: object) -> bool:
    if not isinstance(value, str):
        return False
    try:
        compiled(value)
    except Undecided:
        return True
    except (regex.error, ValueError, KeyError):  # the last two come from clashing inline flags
        return False
    return True


def _size(tokens: list[str]) -> int:
    """The `regex` package writes out the least count of each repeat when it compiles."""
    groups, last = [0], 0
    for token in tokens:
        if token[0] == "(":
            groups.append(1)
        elif token == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token[0] == "{" and len(token) > 1:
            times = max(1, int(token[1:-1].partition(",")[0][:12]))
            groups[-1] += last * (times - 1)
            last *= times
        else:
            last = 1
            groups[-1] += 1
        if groups[-1] > MAX_PATTERN_SIZE:
            break
    return sum(groups)


def _translate_token(token: str) -> str:
    if token in ("[]", "[^]"):
        return f"[{'^' if token == '[]' else ''}{_spell(complement(()))}]"
    if token[0] == "[" and len(token) > 1:
        return f"[{_translate_class(_CLASS_TOKEN.findall(token[1:-1]))}]"
    return f"[{_translate_escape(token)}]" if _is_shorthand(token) else _translate_escape(token)


def _translate_class(tokens: list[str]) -> str:
    spelled = []
    for i, token in enumerate(tokens):
        beside_shorthand = any(map(_is_shorthand, tokens[max(0, i - 1) : i + 2]))
        literal = token in "[&|~" or (token == "-" and beside_shorthand)
        spelled.append("\\" + token if literal else _translate_escape(token))
    return "".join(spelled)


def _is_shorthand(token: str) -> bool:
    return token[0] == "\\" and token[1:].lower() in _SHORTHANDS


def _translate_escape(token: str) -> str:
    if _is_shorthand(token):
        ranges = _SHORTHANDS[token[1].lower()]
        return _spell(ranges if token[1].islower() else complement(ranges))
    if len(token) < 3 or token[0] != "\\" or token[1] in "pP":
        return token
    if token[1] == "k":
        return f"(?P={token[3:-1]})"
    if token[1] == "c":
        return _code(ord(token[2]) % 32)
    if token[2] == "{":
        return _code(int(token[3:-1], 16))
    return _code(ord(bytes.fromhex(token.replace("\\u", "")).decode("utf-16-be")))


def _spell(ranges: Ranges) -> str:
    return "".join(f"{_code(low)}-{_code(high)}" for low, high in ranges)


def _code(point: int) -> str:
    return f"\\U{point:08x}"
