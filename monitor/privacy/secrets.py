"""Finds secrets in text by their shape.

Searching with the shapes' patterns is slow, and RE2 cannot run them, as they look around. So RE2
looks for a simpler sign of every shape, all in one pass. Only a shape whose sign shows is tried,
and only where one of its words stands.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import re2

MASK = "[masked]"

_Find = Callable[[str, int], re.Match[str] | None]

# A word starts here, also right after an escape in JSON or in a URL.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2}))"
_OPAQUE = r"(?=[a-z]{0,99}[^a-z\s])[\w.~+/=-]{12,}"  # not a plain word

_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|credentials?|authorization|cookies?"
    r"|(?:api|access|private|secret)[_-]?key|token)"
)
_SECRET_NAME = re.compile(f"(?i){_NAME}$")
_HARMLESS_TOKEN = re.compile(
    r"(?i)(?:page|next|continuation|pagination|cursor|sync|start|stop|end|[eb]os|pad|per)[_-]?token$"
)
_ASSIGNMENT = re.compile(r"([A-Za-z]{3,13})(?:\\*[\"'])?(?:[ \t]{0,16}(?:=>|:=|[:=])[ \t]{0,16}| )")
_QUOTED = re.compile(r"(\\*[\"'])(?P<secret>(?!\1).+?)(?:(?<!\\)\1|$)", re.MULTILINE)
_BARE = re.compile(r"(?!(?:null|None|true|false)\b)(?P<secret>[^\s\"'\\&,;{}\[\]]{4,})")
_BARE_BY_WORD = {
    "authorization": re.compile(rf"(?:[A-Za-z-]+ )?(?P<secret>{_OPAQUE})"),
    "cookie": re.compile(r"(?P<secret>[\w-]+=[^\"'\\\n]+)"),
    "token": re.compile(r"(?=[^\s\d]{0,99}\d)(?P<secret>[\w.~+/=%-]{8,})"),
}


class _Shape(NamedTuple):
    words: str  # in lower case, parted by `|`; `find` is tried where one begins
    find: _Find
    # For words that are common. It must match, in any case, wherever `find` does, and also once
    # that text is written as JSON.
    sign: str | None = None


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name[-20:])) and not _HARMLESS_TOKEN.search(name[-20:])


def _assigned(text: str, at: int) -> re.Match[str] | None:
    """Match the value of a key, a variable, a header or a flag with a secret's name."""
    found = _ASSIGNMENT.match(text, at)
    if not found:
        return None
    before = text[max(0, at - 30) : at]
    is_flag = "--" in before.rpartition(" ")[2]
    if not (is_flag or found[0].rstrip()[-1] in ":=>") or not is_secret_name(before + found[1]):
        return None
    bare = _BARE_BY_WORD.get(found[1].lower(), _BARE)
    return _QUOTED.match(text, found.end()) or bare.match(text, found.end())


def _key(pattern: str) -> _Find:
    return re.compile(f"{_START}(?P<secret>{pattern})").match


_SHAPES = (
    _Shape("sk-", _key(r"sk-[\w+/=-]{16,}"), sign=r'sk-[^ "]{16}'),
    _Shape(
        "sk_live|sk_test|rk_live|rk_test|whsec_",
        _key(r"(?:[sr]k_(?:live|test)_|whsec_)[\w+/=-]{16,}"),
    ),
    _Shape("ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-", _key(r"[a-z_]{3,10}[_-][\w-]{20,}")),
    _Shape("hf_|npm_|gsk_", _key(r"[a-z]{2,3}_[A-Za-z0-9]{30,}")),
    _Shape("akia|asia", _key(r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"), sign="a[ks]ia[a-z0-9]{16}"),
    _Shape("aiza", _key(r"AIza[\w-]{30,}")),
    _Shape("xox|xapp-", _key(r"(?:xox[a-z]|xapp)-[\w-]{10,}")),
    _Shape("eyj", _key(r"eyJ[\w-]{8,4000}\.[\w-]{8,}(?:\.[\w-]*)?")),
    _Shape(
        "-----begin",
        _key(r"-+BEGIN [A-Z ]{0,20}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]+-----|\Z)"),
    ),
    _Shape("hooks.slack", re.compile(r"hooks\.slack\.com/\w+/(?P<secret>[\w/]{10,})").match),
    _Shape("bearer", re.compile(rf"{_START}(?i:bearer) +(?P<secret>{_OPAQUE})").match),
    _Shape(
        "://",
        re.compile(r"://[^\s/:@\"']{0,256}:(?P<secret>[^\s/\"']{1,256})@").match,
        sign="://[^ /]*@",
    ),
    _Shape("://", re.compile(r"://(?P<secret>[\w-]{20,256})@").match, sign="://[^ /]*@"),
    _Shape(
        "-u |-user ",
        re.compile(r"(?<=[ -])-u(?:ser)? +[\"']?[\w.@-]{1,99}:(?P<secret>[^\s\"'\\]{4,})").match,
    ),
    _Shape(
        "pass|secret|key|token|credential|authorization|cookie",
        _assigned,
        # Unlike RE2, `re` takes the Turkish İ and ı for cases of i.
        sign=rf"""{_NAME}[ \t]*[\\"':=]|--[^ ]*{_NAME}""".replace("i", "[iİı]"),
    ),
)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def _matcher_of_signs() -> Callable[[bytes], list[int] | None]:
    signs = re2.Set.SearchSet()
    for shape in _SHAPES:
        signs.Add(f"(?i){shape.sign or shape.words}")
    signs.Compile()
    return signs.Match  # type: ignore[no-any-return]


_shapes_in = _matcher_of_signs()  # by their indexes


def masked(text: str) -> str:
    if not (indexes := _shapes_in(text.encode(errors="replace"))):
        return text
    pieces: list[str] = []
    done = 0
    for start, end in sorted(_secrets(text, [_SHAPES[index] for index in indexes])):
        if start >= done:
            pieces += (text[done:start], MASK)
        done = max(done, end)
    return "".join((*pieces, text[done:]))


def may_hold_secrets(data: bytes) -> bool:
    """Whether UTF-8 text shows a secret's sign anywhere: in JSON, in a key or in a value."""
    return bool(_shapes_in(data))


def _secrets(text: str, shapes: list[_Shape]) -> Iterator[tuple[int, int]]:
    lower = text.lower()
    if len(lower) != len(text):  # a few letters have a longer lower case
        lower = text.translate(_ASCII_LOWER)
    for words, find, _ in shapes:
        for word in words.split("|"):
            at = lower.find(word)
            while at >= 0:
                if found := find(text, at):
                    yield found.span("secret")
                at = lower.find(word, found.end("secret") if found else at + 1)
