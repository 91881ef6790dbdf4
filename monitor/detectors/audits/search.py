"""The search audit: a session's searches, replayed through a guard stricter than the live one."""

from collections.abc import Iterable

from monitor.config.audits import SearchConfig
from monitor.detectors.dupe_guard import hits_share_any_query_term, query_terms
from monitor.detectors.search_ledger import Ledger, Streak
from monitor.detectors.tokens import digest
from monitor.detectors.urls import page_of
from monitor.model.findings import Kind, Searched, Sighting
from monitor.model.records import Search, Value
from monitor.text.wording import plural


class State(Value, frozen=True):
    streaks: tuple[Streak, ...] = ()


def fact_of(search: Search) -> Searched:
    terms = query_terms(search.query) if search.terms is None else search.terms
    pages = [page_of(hit.url, parameters=True) for hit in search.hits if hit.url]
    return Searched(
        ts=search.ts,
        session_id=search.session_id,
        engine=search.engine,
        query_digest=digest(search.query),
        terms_digest=_unordered_digest({term.lower() for term in terms if term}),
        hits_digest=_unordered_digest(pages) if pages else "",
        hits=len(pages),  # a hit without a URL is no evidence that two answers are the same
        irrelevant=not hits_share_any_query_term(search.hits, terms),
        query=search.query,
        empty=not search.hits,
    )


def _unordered_digest(texts: Iterable[str]) -> str:
    return digest("\0".join(sorted(texts)))


def replay(
    facts: Iterable[Searched], state: State | None, config: SearchConfig
) -> tuple[list[Sighting], State]:
    """Go on from `state` with one session's next facts, which come in time order."""
    ledger = Ledger(state.streaks if state else ())
    sightings = []
    for fact in facts:
        blocked = ledger.streak(fact.engine).blocked
        _, collapse = ledger.enter(
            fact.engine,
            fact.hits_digest,
            (fact.query_digest, fact.terms_digest),
            may_stall=fact.hits >= config.min_hits,
        )
        if collapse:
            detail = f"gave the same {plural(fact.hits, 'hit')} as for the query before"
            sightings.append(_sighting(fact, "search-collapse", detail, saved=blocked))
        elif blocked:
            detail = "was called again after it had stalled"
            sightings.append(_sighting(fact, "search-collapse", detail, saved=True))
        if fact.irrelevant:
            detail = "gave no hit that mentions a term of the query"
            sightings.append(_sighting(fact, "search-irrelevant", detail))
        if fact.empty:
            # The details are what tells different queries apart, also where they are not stored.
            detail = (
                "found nothing" if fact.query else f"found nothing for #{fact.query_digest[:6]}"
            )
            sightings.append(_sighting(fact, "search-empty", detail))
    return sightings, State(tuple(ledger.streaks.values()))


def _sighting(fact: Searched, kind: Kind, detail: str, *, saved: bool = False) -> Sighting:
    return Sighting(
        kind=kind,
        subject=fact.engine,
        at=fact.ts,
        detail=f"{detail} (asked: `{fact.query}`)" if fact.query else detail,
        session_id=fact.session_id,
        run_id=fact.run_id,
        saved=saved,
    )
