"""Search collapse: an engine ignores the query, and the agent goes on paying for the same hits."""

import re
from collections.abc import Iterable, Iterator, Sequence

from monitor.detectors.options import require_positive
from monitor.detectors.search_ledger import DUPE_BLOCK_AFTER, MAX_ENGINES, Ledger
from monitor.detectors.tokens import utf16, words
from monitor.detectors.urls import page_of
from monitor.model.records import Hit, Value

__all__ = [
    "DUPE_BLOCK_AFTER",
    "DupeGuard",
    "DupeVerdict",
    "Hit",
    "StallState",
    "hit_signature",
    "hits_share_any_query_term",
    "query_terms",
]

_OPERATOR = re.compile(
    r"""(?<![^\s(])(?:
        (?:AND|OR|NOT|AROUND\(\d+\))(?![^\s(])
        # What is excluded or filtered by is not something that a hit should mention.
      | (?:-(?=["“]|[^\W\d])|(?i:site|filetype|ext|before|after|lang|language|loc|related):)
        (?:["“][^"“”]*["”]|\S+)
      | (?i:(?:all)?in(?:title|url|text|body|anchor)|define):
    )""",
    re.VERBOSE,
)
# Han, kana and Hangul.
_CJK = re.compile(
    "([\u1100-\u11ff\u3005-\u3007\u3040-\u30ff\u3130-\u318f\u31f0-\u31ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]+)"
)
_DIRECTIVE = (
    "Do not rephrase and retry: split the concept into simpler queries, switch engine, "
    "or hand the look-up to a researcher agent."
)


class DupeVerdict(Value, frozen=True):
    repeats: int
    collapse: bool
    irrelevant: bool
    note: str  # for the agent to read; empty when all is well


class StallState(Value, frozen=True):
    stalls: int
    blocked: bool


def hit_signature(hits: Iterable[Hit]) -> str:
    """The pages that were found, whatever their order, scheme, port or query string."""
    return "|".join(sorted((page_of(hit.url) for hit in hits if hit.url), key=utf16))


def hits_share_any_query_term(hits: Sequence[Hit], terms: Sequence[str]) -> bool:
    """True also where there is nothing to judge: no hits, or no terms."""
    if not hits or not terms:
        return True
    wanted = {term.lower() for term in terms if term}
    texts = (f"{hit.title or ''} {hit.snippet or ''} {hit.url or ''}".lower() for hit in hits)
    return any(term in text for text in texts for term in wanted)


def query_terms(query: str) -> list[str]:
    """The distinct words in lower case, less operators and single letters; CJK as bigrams."""
    terms = (term for word in words(_OPERATOR.sub(" ", query)) for term in _terms_of(word))
    return list(dict.fromkeys(terms))


def _terms_of(word: str) -> Iterator[str]:
    for run in _CJK.split(word):
        if _CJK.match(run):
            yield from (run[i : i + 2] for i in range(len(run) - 1))
        elif len(run) > 1:
            yield run


class DupeGuard:
    """Watches one session's searches, on up to `limit` engines."""

    def __init__(self, limit: int = MAX_ENGINES) -> None:
        require_positive(limit=limit)
        self._ledger = Ledger(limit=limit)

    def observe(
        self, engine: str, query: str, hits: Sequence[Hit], terms: Sequence[str]
    ) -> DupeVerdict:
        repeats, collapse = self._ledger.enter(engine, hit_signature(hits), (query,))
        irrelevant = not hits_share_any_query_term(hits, terms)
        faults = []
        if collapse:
            faults.append(f"{engine} gave the same results {repeats} times, for different queries.")
        if irrelevant:
            faults.append(f"No result from {engine} mentions any term of the query.")
        note = " ".join([*faults, _DIRECTIVE]) if faults else ""
        return DupeVerdict(repeats, collapse, irrelevant, note)

    def stalled(self, engine: str) -> StallState:
        """Ask before each search, and skip the call if the engine is `blocked`."""
        streak = self._ledger.streak(engine)
        return StallState(streak.stalls, streak.blocked)

    def seen(self) -> int:
        """How many engines are remembered."""
        return len(self._ledger.streaks)
