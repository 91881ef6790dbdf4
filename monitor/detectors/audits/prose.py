"""Reads tool results that are plain text or markdown."""

import re

from monitor.model.records import Hit

_OPENING = 300  # characters in which a result says that it is empty or has failed
_THINGS = (
    r"(?:results?|memor(?:y|ies)|match(?:es)?|hits?|facts?|notes?|entr(?:y|ies)|items?|documents?"
    r"|records?|nodes?|entit(?:y|ies)|messages?|passages?)"
)
_NONE_OF = rf"(?:[\w-]+[ ]){{0,3}}(?:{_THINGS}|found|matching|relevant|information|context|data)\b"
_FIND = "(?:find|match|recall|remember|(?:have|return)[ ]any)"
# For a line in lower case. Each branch starts with a plain letter, which `re` tests quickly.
_NOTHING = re.compile(
    rf"""no(?<!\wno)(?:\ {_NONE_OF} | (?:thing|ne|t)\ (?:\w+\ )?(?:found|relevant|stored|matched)\b)
    | zero(?<!\wzero)\ {_NONE_OF} | 0(?<![\w.,/]0)\ {_NONE_OF} | found(?<!\wfound)\ nothing\b
    | n(?:['’]|o)t\ {_FIND} | unable\ to\ {_FIND}
    | empty\b(?:(?<=\bis\ empty)|(?<=\bwas\ empty)|(?<=\bcame\ back\ empty))
    | 未找到 | 没有找到 | 没有相关 | 見つかりません""",
    re.VERBOSE,
)
_ONLY_NOTHING = re.compile(
    rf"""\W*(?:none|null|nil|undefined|empty|n/a|false|0)\W*$ | \W*nothing\b
    | (?=.*:\ (?:0|none)\s*$).*\b{_THINGS}(?:\ found)?:\ (?:0|none)\s*$
    | keine?\b | aucun | no\ se\ encontr""",
    re.VERBOSE,
)
_FAILURE = re.compile(
    r"\W*(?:(?:tool_use_|mcp |an |\w+ )?(?:error|failed)\b|\w*(?:error|exception):|traceback"
    r"|timed out|rate limit|unauthori[sz]ed|permission denied)",
    re.IGNORECASE,
)
# A line that is about the hits, and the same whichever they are.
_HEADING = re.compile(
    rf"""\W*+(?:ok|done|success|true|redacted|truncated|omitted|\d+)?\W*$ | </?\w+>$
    | \W*(?:\w+\ )?\d+\ (?:\w+\ ){{0,3}}{_THINGS}(?:\ (?:found|returned|retrieved))?\W*$
    | \W*(?:\w+\ ){{0,4}}{_THINGS}\ (?:for|matching)\b | (?=.*:$).*\b{_THINGS}\b""",
    re.IGNORECASE | re.VERBOSE,
)
_ITEM_MARKS = tuple(
    re.compile(rf"^{mark}", re.IGNORECASE | re.MULTILINE)
    for mark in (r"[#* ]{0,6}(?:memory|result) #?\d+\W", r"[#* \[]{0,6}\d+[.)\]] ", r" ?[-*•] ")
)
_SCORE = re.compile(
    r"\b(?:score|relevance|similarity|distance|confidence)\W{1,4}[\d.]+(?:e-?\d+)?%?"
    r"|[\[(](?:[01]\.\d+|\d+%)[\])]",
    re.IGNORECASE,
)
_ID = re.compile(r"""\b(?:memory_?)?(?:id|uuid)["'*]{0,2} ?[:=][ "'*`]{0,4}(\w[\w:/-]*)""", re.I)
_CUT_JSON = re.compile(r"""\s*(?:\[\s*)?\{\s*["']|\s*\[\s*["']""")
_ADDRESS = r"""(https?://[^\s<>"'`\[\]\\]+)"""
_ANY_URL = re.compile(_ADDRESS)
_LABELLED_URL = re.compile(rf"""\b(?:url|link|href)["'*]{{0,2}}[:=][ "'*]{{0,4}}{_ADDRESS}""", re.I)


def says_nothing_found(text: str) -> bool:
    lines = {_first_line(text).lower(), _first_line(_body(text)).lower()}
    return any(_ONLY_NOTHING.match(line) or _NOTHING.search(line) for line in lines)


def says_it_failed(text: str) -> bool:
    return bool(_FAILURE.match(_first_line(text)))


def _first_line(text: str) -> str:
    return text.lstrip()[:_OPENING].partition("\n")[0]


def _is_heading(line: str) -> bool:
    return len(line) < _OPENING and bool(_HEADING.match(line.strip()))


def _body(text: str) -> str:
    first, _, rest = text.strip().partition("\n")
    return rest if rest and _is_heading(first) else text


def first_item(text: str) -> str:
    """The first entry of a list; if there is no list, all that is not a heading."""
    if _CUT_JSON.match(text):
        # What comes before the first hit is the same every time, so only an id will do.
        hit = text.partition("[")[2].partition("}")[0]
        return hit if id_in(hit) else ""
    lists = [(found.start(), mark) for mark in _ITEM_MARKS if (found := mark.search(text))]
    if lists:
        _, mark = min(lists, key=lambda each: each[0])
        return mark.split(text, maxsplit=2)[1].strip()
    return "\n".join(line for line in text.splitlines() if not _is_heading(line))


def id_in(item: str) -> str | None:
    return found[1] if (found := _ID.search(item)) else None


def without_scores(item: str) -> str:
    return _SCORE.sub(" ", item)


def linked_hits(text: str) -> list[Hit]:
    """A hit for each URL. Its snippet is the text around it: layouts are too many to say more."""
    if "://" not in text:
        return []
    text = _body(text)  # a heading may echo the query, and make any answer look relevant
    # Where hits are labelled, other URLs are only mentioned in them.
    pieces = (_LABELLED_URL if _LABELLED_URL.search(text) else _ANY_URL).split(text)
    snippets: dict[str, list[str]] = {}
    for url, before in zip(pieces[1::2], pieces[::2], strict=False):
        snippets.setdefault(_without_punctuation(url), []).append(before)
    if snippets:
        snippets[next(reversed(snippets))].append(pieces[-1])
    return [Hit(url, snippet=" ".join(parts).strip()) for url, parts in snippets.items()]


def _without_punctuation(url: str) -> str:
    url = url.rstrip(".,;:!?*")
    if url.count(")") > url.count("("):  # the end of a markdown link
        url = ")".join(url.split(")")[: url.count("(") + 1])
    return url
