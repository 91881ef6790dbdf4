import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.audits import MemoryConfig, SearchConfig
from monitor.detectors.audits import search
from monitor.detectors.audits.extraction import audit_of, event_in
from monitor.model.records import Hit, ToolCall

MEMORY, SEARCH = MemoryConfig(), SearchConfig()
WHEN = {"agent_name": "agent", "session_id": "s", "ts": datetime(2026, 1, 5, tzinfo=UTC)}
A, B = "https://a.example/x?v=1", "https://b.example/Otter_(animal)"


def event(tool, result, args="otter", outcome="success", memory=MEMORY, search=SEARCH):
    text = result if isinstance(result, str | None) else json.dumps(result)
    call = ToolCall(tool, outcome, args=args, result_summary=text)
    return event_in(call, **WHEN, memory=memory, search=search)


def blocks(*texts):
    return {"content": [{"type": "text", "text": text} for text in texts], "isError": False}


WRAPPINGS = [
    json.dumps,
    repr,
    lambda value: json.dumps(json.dumps(value)),
    lambda value: blocks(json.dumps(value)),
    lambda value: {"status": "OK", "message": repr(value)},
    lambda value: f"Showing 2 of 2 results (page 0/0): {json.dumps(value)}",
    lambda value: f"```json\n{json.dumps(value, indent=1)}\n```",
    lambda value: f"[TextContent(type='text', text={json.dumps(value)!r})]",
]


@pytest.mark.parametrize(
    ("audit", "tools"),
    [
        (
            "anchoring",
            """recall recall_memory search_memory search_memories searchMemory memory.search
            archival_memory_search conversation_search mcp__memory__search_nodes mem0-search
            mcp__graphiti__search_memory_facts mcp__zep__search_graph mcp__memory__search""",
        ),
        (
            "search",
            """search web_search WebSearch tavily-search tavily_search_results_json web_search_exa
            mcp__brave-search__brave_web_search duckduckgo_results_json mcp__duckduckgo__search
            google_search bing_search google_serper SerpAPI""",
        ),
        (
            None,
            """save_memory add_memory manage_memory archival_memory_insert core_memory_append memory
            mcp__memory__create_entities mcp__mem0__add_memories research_memory_add product_recall
            search_flights search_customers grep ToolSearch mcp__github__search_code tavily_extract
            mcp__notion__search mcp__brave-search__brave_summarizer web_fetch""",
        ),
    ],
)
def test_tools_are_known_by_name(audit, tools):
    assert [tool for tool in tools.split() if audit_of(tool, MEMORY, SEARCH) != audit] == []


def test_a_memory_tool_wins_over_a_search_tool():
    assert audit_of("search", MemoryConfig(tools=("SEA*",)), SEARCH) == "anchoring"


@pytest.mark.parametrize(
    "args",
    ["sea otter", {"q": "sea otter"}, '{"query": "sea otter"}', {"queries": ["sea", "otter"]}],
)
def test_the_query_is_found(args):
    assert event("recall", [], args).query == "sea otter"


@pytest.mark.parametrize("wrap", WRAPPINGS)
@pytest.mark.parametrize(
    ("result", "top"),
    [
        ({"results": [{"id": "m1", "memory": "likes tea"}, {"id": "m2"}]}, "m1"),
        ([{"namespace": ["n"], "key": "m1", "value": {"content": "tea"}, "score": None}], "m1"),
        ({"message": "Done", "edges": [], "nodes": [{"uuid": "m1", "name": "Tea"}]}, "m1"),
        ({"entities": [{"name": "m1", "observations": ["tea"]}], "relations": []}, "m1"),
        ({"id": 7, "content": "likes tea"}, "7"),
        ({"id": "request", "results": []}, None),
        ([], None),
    ],
)
def test_the_top_memory_is_found_in_any_wrapping(result, top, wrap):
    assert event("recall", wrap(result)).top_memory_id == top


@pytest.mark.parametrize(
    "result",
    [
        "Found 2 memories:\n- [id: m1] likes tea\n- [id: m2] has a cat",
        "[(Document(id='m1', page_content='tea', at=datetime.date(2026, 1, 1)), 0.5)]",
        '{"id": "request", "results": [{"id": "m1", "memory": "likes t',
    ],
)
def test_an_id_is_found_in_text(result):
    assert event("recall", result).top_memory_id == "m1"


@pytest.mark.parametrize(
    "shape",
    [
        lambda text, n: [{"content": text, "score": n / 10}, {"content": f"other {n}"}],
        lambda text, n: [{"note": {"body": text}, "rank": n}],
        lambda text, n: f"Found {n} memories:\n1. {text} (score: 0.{n})\n2. other {n}",
        lambda text, n: f"Memory 1:\n- type: fact\n- {text}\nMemory 2:\n- other {n}",
        lambda text, n: blocks(f"Results for 'query {n}':\n[0.{n}] {text}"),
    ],
)
def test_a_memory_without_an_id_is_known_by_its_text(shape):
    tea, again, cat = (
        event("recall", shape(text, n)).top_memory_id
        for text, n in [("likes tea", 2), ("likes tea", 3), ("has a cat", 2)]
    )
    assert tea == again != cat


@pytest.mark.parametrize("tool", ["recall", "search"])
@pytest.mark.parametrize(
    "result",
    [
        *("No results found.", "No relevant memories for 'tea'", "0 notes", "None", "null", "{}"),
        *("I couldn't find anything about that.", "Nothing found", "未找到相关记忆"),
        "Results for 'tea':\nNo matches.",
        {"message": "No relevant facts found"},
        {"count": 0},
        "<memories>\nNo matches\n</memories>",
        {"results": None},
        ["No memories found"],
        blocks("No good search result was found"),
    ],
)
def test_no_results_is_an_event_without_hits(tool, result):
    found = event(tool, result)
    assert found.top_memory_id is None if tool == "recall" else found.hits == ()


@pytest.mark.parametrize("tool", ["recall", "search"])
@pytest.mark.parametrize(
    "result",
    [
        *(None, " ", "3 notes", "ok", "[redacted]", "Error: see https://example.com/limits"),
        {"error": "no results: the index is down"},
        {"message": "Search completed", "id": "store", "rows": [{"a": 1}]},
        {**blocks("try later"), "isError": True},
        pytest.param('[{"a":' * 50_000, id="deep"),
    ],
)
def test_a_status_or_a_failure_is_no_event(tool, result):
    assert event(tool, result) is None


def test_a_failed_call_or_one_without_a_query_is_no_event():
    assert event("recall", [{"id": "m1"}], outcome="error") is None
    assert event("recall", [{"id": "m1"}], {"limit": 3}) is None


@pytest.mark.parametrize("wrap", WRAPPINGS)
@pytest.mark.parametrize(
    "result",
    [
        {"query": "otter", "results": [{"url": A, "title": "T", "content": "S"}]},
        {"web": {"results": [{"url": A, "title": "T", "description": "S"}]}},
        {"organic": [{"link": A, "title": "T", "snippet": "S"}]},
        {"webPages": {"value": [{"url": A, "name": "T", "snippet": "S"}]}},
        [{"href": A, "title": "T", "body": "S"}],
    ],
)
def test_hits_are_found_in_any_wrapping(result, wrap):
    assert event("web_search", wrap(result)).hits == (Hit(A, "T", "S"),)


@pytest.mark.parametrize(
    "result",
    [
        f"1. [One]({A}): first\n2. [Two]({B}), and again {A}.",
        f"Title: One\nURL: {A}\nText: see https://c.example\n\nTitle: Two\nURL: {B}",
        f"[snippet: first, title: One, link: {A}], [snippet: second, title: Two, link: {B}]",
        f'Web search results for query: "x"\n\nLinks: [{{"url":"{A}"}},{{"url":"{B}"}}]\n\nSo…',
        blocks(json.dumps({"url": A}), json.dumps({"url": B})),
        [A, B],
    ],
)
def test_urls_are_found_in_text(result):
    assert [hit.url for hit in event("web_search", result).hits] == [A, B]


def test_an_echo_of_the_query_does_not_make_an_answer_relevant():
    assert search.fact_of(event("search", f"Results for otter:\nTax law {A}")).irrelevant
    assert not search.fact_of(event("search", f"Results for otter:\n{A}\nOtters")).irrelevant


def test_paths_can_be_configured():
    config = SearchConfig(tools=("kb",), query=("ask.0",), hits=("out.rows",), url=("doc.ref",))
    found = event("kb", {"out": {"rows": [{"doc": {"ref": 4}}]}}, {"ask": ["fur"]}, search=config)
    assert (found.engine, found.query, found.hits) == ("kb", "fur", (Hit("4"),))


def test_lone_surrogates_do_not_reach_the_store():
    found = event("recall", [{"id": "m\ud800"}], '{"query": "\\udc00"}')
    assert (found.query, found.top_memory_id) == ("\ufffd", "m\ufffd")


KEYS = st.sampled_from(["results", "content", "text", "type", "id", "url", "query", "status"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(JSON, JSON, st.sampled_from(WRAPPINGS), st.sampled_from(["recall", "search"]))
def test_any_call_is_read_or_skipped(args, result, wrap, tool):
    for found in event(tool, wrap(result), args), event(tool, wrap(result)):
        assert found is None or found.query.strip()
