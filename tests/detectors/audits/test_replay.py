from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.audits import MemoryConfig, SearchConfig
from monitor.detectors.audits import memory, search
from monitor.model.records import Hit, Recall, Search

WHEN = {"agent_name": "agent", "session_id": "s", "ts": datetime(2026, 1, 5, tzinfo=UTC)}
URLS = [f"https://example.com/{page}" for page in "abc"]
QUERIES = ["otter diet", "otter range", "otter fur", "otter pups", "otter dens"]


def recalled(query, top):
    return memory.fact_of(Recall(**WHEN, query=query, top_memory_id=top))


def searched(query, urls=URLS, engine="web"):
    hits = tuple(Hit(url, "Otters") for url in urls)
    return search.fact_of(Search(**WHEN, engine=engine, query=query, hits=hits))


def seen(facts, **options):
    sightings, _ = search.replay(facts, None, SearchConfig(**options))
    return [(sighting.kind, sighting.saved) for sighting in sightings]


def test_dominance_alerts_and_a_repeat_does_not():
    facts = [recalled("fur", "m1")] * 2 + [recalled(query, "m2") for query in QUERIES[:3]]
    facts[1] = msgspec.structs.replace(facts[1], query="", run_id="r")
    sightings, _ = memory.replay(facts, None, MemoryConfig())
    assert [(each.subject, each.alerts, each.run_id, each.detail) for each in sightings] == [
        ("m1", False, "r", "came first again for a repeated query"),
        ("m2", True, None, "came first for 3 different queries (asked: `otter fur`)"),
    ]


def test_calls_after_the_third_stall_would_have_been_saved():
    facts = [*map(searched, QUERIES), searched("otter", URLS[:1]), searched("otter")]
    assert seen(facts) == [("search-collapse", False)] * 3 + [("search-collapse", True)] * 2


def test_rephrasing_and_short_answers_are_no_collapse():
    assert seen([searched("otter diet"), searched('Diet "otter"')]) == []
    short = [searched(query, URLS[:2]) for query in QUERIES[:2]]
    assert seen(short) == []
    assert seen(short, min_hits=2) == [("search-collapse", False)]


@pytest.mark.parametrize(("key", "collapses"), [("v", 0), ("utm_source", 1), ("gclid", 1)])
def test_only_parameters_that_identify_a_page_tell_answers_apart(key, collapses):
    facts = [searched(QUERIES[i], [f"{url}?{key}={i}" for url in URLS]) for i in range(2)]
    assert len(seen(facts)) == collapses


def test_an_answer_without_any_term_is_irrelevant():
    assert seen([searched("tax law")]) == [("search-irrelevant", False)]


RECALLS = st.builds(recalled, st.sampled_from(QUERIES), st.sampled_from(["m1", "m2", None]))
SEARCHES = st.builds(
    searched, st.sampled_from(QUERIES), st.sampled_from([URLS, URLS, []]), st.sampled_from("ab")
)


@pytest.mark.parametrize(
    ("audit", "config", "fact"),
    [(memory, MemoryConfig(), RECALLS), (search, SearchConfig(), SEARCHES)],
)
@settings(derandomize=True, max_examples=30, deadline=None)
@given(data=st.data())
def test_replaying_in_pieces_equals_one_pass(audit, config, fact, data):
    pieces = data.draw(st.lists(st.lists(fact, max_size=8), min_size=3, max_size=6))
    sightings, state = [], None
    for piece in pieces:
        found, state = audit.replay(piece, state, config)
        state = msgspec.json.decode(msgspec.json.encode(state), type=audit.State)
        sightings += found
    whole = [each for piece in pieces for each in piece]
    assert (sightings, state) == audit.replay(whole, None, config)
