"""Finds secrets in text by their shape.

Every shape holds a tell-tale word. Looking for those, and trying a pattern only there, is many
times faster than searching with the patterns.
"""

import re
import string
from collections.abc import Callable, Iterator

MASK = "[masked]"

_Find = Callable[[str, int], re.Match[str] | None]

# A word starts here, also right after an escape in JSON or in a URL.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2}))"
_OPAQUE = r"(?=[a-z]{0,99}[^a-z\s])[\w.~+/=-]{12,}"  # not a plain word

_SECRET_NAME = re.compile(
    r"(?i)(?:pass(?:word|wd|phrase)|secret|credentials?|authorization|cookies?"
    r"|(?:api|access|private|secret)[_-]?key|token)$"
)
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


# The words are in lower case, and each is where its shape begins; `|` parts them.
_SHAPES: tuple[tuple[str, _Find], ...] = (
    (
        "sk-|sk_live|sk_test|rk_live|rk_test|whsec_",
        _key(r"(?:sk-|[sr]k_(?:live|test)_|whsec_)[\w+/=-]{16,}"),
    ),
    ("ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-", _key(r"[a-z_]{3,10}[_-][\w-]{20,}")),
    ("hf_|npm_|gsk_", _key(r"[a-z]{2,3}_[A-Za-z0-9]{30,}")),
    ("akia|asia|aiza", _key(r"(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}")),
    ("xox|xapp-", _key(r"(?:xox[a-z]|xapp)-[\w-]{10,}")),
    ("eyj", _key(r"eyJ[\w-]{8,4000}\.[\w-]{8,}(?:\.[\w-]*)?")),
    ("-----begin", _key(r"-+BEGIN [A-Z ]{0,20}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]+-----|\Z)")),
    ("hooks.slack", re.compile(r"hooks\.slack\.com/\w+/(?P<secret>[\w/]{10,})").match),
    ("bearer", re.compile(rf"{_START}(?i:bearer) +(?P<secret>{_OPAQUE})").match),
    ("://", re.compile(r"://[^\s/:@\"']{0,256}:(?P<secret>[^\s/\"']{1,256})@").match),
    ("://", re.compile(r"://(?P<secret>[\w-]{20,256})@").match),
    (
        "-u |-user ",
        re.compile(r"(?<=[ -])-u(?:ser)? +[\"']?[\w.@-]{1,99}:(?P<secret>[^\s\"'\\]{4,})").match,
    ),
    ("pass|secret|key|token|credential|authorization|cookie", _assigned),
)
_WORDS = tuple((word, find) for words, find in _SHAPES for word in words.split("|"))
_RAREST_FIRST = "zjxk_-/bwcpi"  # every word has one of these


def _anchor(word: str) -> str:
    return next(letter for letter in _RAREST_FIRST if letter in word)


def _search_for(anchor: str) -> Callable[[bytes], object]:
    """Look for all the words with one anchor at once: `re` finds one first character quickly."""
    words = dict.fromkeys(word for word, _ in _WORDS if _anchor(word) == anchor)
    rests = (f"{re.escape(word.partition(anchor)[2])}(?<={re.escape(word)})" for word in words)
    return re.compile(f"{anchor}(?:{'|'.join(rests)})".encode()).search


_GROUPS = tuple(
    (ord(anchor), _search_for(anchor), [each for each in _WORDS if _anchor(each[0]) == anchor])
    for anchor in _RAREST_FIRST
)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def masked(text: str) -> str:
    words = _tell_tales(text.encode(errors="replace"))
    pieces: list[str] = []
    done = 0
    for start, end in sorted(_secrets(text, words)) if words else ():
        if start >= done:
            pieces += (text[done:start], MASK)
        done = max(done, end)
    return "".join((*pieces, text[done:])) if pieces else text


def may_hold_secrets(data: bytes) -> bool:
    """Whether a tell-tale word occurs anywhere: in JSON, in a key or in a value."""
    return bool(_tell_tales(data))


def _tell_tales(data: bytes) -> list[tuple[str, _Find]]:
    """List the words that occur, along with the others of their anchors."""
    lower, found = data.lower(), []
    for anchor, search, words in _GROUPS:
        if anchor in lower and search(lower):
            found += words
    return found


def _secrets(text: str, words: list[tuple[str, _Find]]) -> Iterator[tuple[int, int]]:
    lower = text.lower()
    if len(lower) != len(text):  # a few letters have a longer lower case
        lower = text.translate(_ASCII_LOWER)
    for word, find in words:
        at = lower.find(word)
        while at >= 0:
            if found := find(text, at):
                yield found.span("secret")
            at = lower.find(word, found.end("secret") if found else at + 1)
