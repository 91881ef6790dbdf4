"""The list of runs, a tool's page, and the ways that lead to them."""

import re

import pytest

from monitor.config.settings import Config
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.web.pages import run_list
from monitor.model.records import Recall, ToolCall, ToolDefinition, Tools, Trace
from monitor.reports.slugs import slug
from tests.builders import day, run, runs
from tests.jobs.web.fleets import drifting, judge

BOT = f"/agents/{slug('bot')}"


def listed(page):
    return [link.rpartition("/")[2] for link in page.links if f"{BOT}/runs/" in link]


def calling(on, **call):
    return run(on, trajectory=Trace(1, 2, (ToolCall("find", **call),)))


def listing(on, *required):
    schema = {"type": "object", "required": required}
    return Tools(agent_name="bot", ts=day(on), tools=(ToolDefinition("find", schema),))


def test_runs_are_filtered_by_version_day_tool_and_outcome(store, visitor):
    empty = Trace(1, 2, (ToolCall("read", "success", result_summary="[]"),))
    store.add(
        [
            run(0, "search read!", id="a", success=False),
            run(1, "search! read", id="b", version="v2", session_id="s"),
            run(2, None, id="c"),
            run(3, id="d", trajectory=empty),
            run(4, agent="other"),
        ]
    )
    for query, found in {
        "agent=bot": "dcba",
        "version=v2": "b",
        "since=2026-01-06&until=2026-01-07": "cb",
        "tool=search": "ba",
        "outcome=failed": "ba",
        "tool=read&outcome=failed": "a",
        "tool=read&outcome=clean": "db",
        "outcome=empty": "d",
        "outcome=unsuccessful": "a",
        "session=s": "b",
        "agent=nobody": "",
    }.items():
        assert "".join(listed(visitor.open(f"/runs?{query}"))) == found, query
    for query in ("outcome=odd", "environments=odd", "before=soon", "before=" + "9" * 30 + "-1"):
        assert f"{query.split('=')[0]}: " in visitor.open(f"/runs?{query}", 400).text


@pytest.mark.parametrize("searched", [40, 5000])
def test_paging_misses_no_run_and_repeats_none(store, visitor, monkeypatch, searched):
    monkeypatch.setattr(run_list, "SEARCHED", searched)
    made = [run(n // 30, "read!" if n < 110 else "read") for n in range(170)]  # many start at once
    store.add(made)
    pages = [visitor.open("/runs?outcome=failed")]
    while "Older" in pages[-1].text:
        pages.append(visitor.follow(pages[-1], "before="))
    assert sorted(each for page in pages for each in listed(page)) == [r.id for r in made[:110]]


def test_a_reports_figures_lead_to_the_runs_that_they_count(store, visitor):
    staged = (run(on, "read!", id=f"staged{on}", environment="staging") for on in (1, 13))
    store.add([*staged, run(-30, None, environment="production")])
    judged = drifting(store)
    assert "staged13" in listed(visitor.open("/runs"))
    page = visitor.open(f"/reports/{judged.id}")
    counts = [len(listed(visitor.open(link))) for link in page.links if link.startswith("/runs?")]
    with_read = round(judged.profile.uses["read"] * judged.evaluated)
    assert counts[0] == with_read
    assert counts[-3:] == [judged.evaluated, judged.runs, judged.baseline.profile.runs]


def test_an_outage_of_many_tools_leads_to_the_runs_in_which_one_failed(store, visitor):
    store.add([*runs(40, -1, 7, "a b c"), *runs(20, 7, 14, "a! b! c!"), *runs(9, 7, 14, "a b c")])
    judged = judge(store, "bot", 14)
    assert judged.evidence.changes[0].kind == "failures"
    assert len(listed(visitor.follow(visitor.open(f"/reports/{judged.id}"), "/runs?"))) == 20


def test_a_mailed_example_still_opens_when_it_is_no_longer_one(store, visitor):
    judged = drifting(store)
    assert "bot/0" in visitor.open(f"/reports/{judged.id}/runs/{slug('bot/0')}?run=bot/0").text
    assert "no longer stored" in visitor.open(f"/reports/{judged.id}/runs/x?run=gone").text


@pytest.mark.parametrize("own", ["own", "own" * 70], ids=["short", "too long for a query"])
def test_a_finding_from_records_leads_to_the_run_of_its_session(store, visitor, own):
    same = {"agent_name": "bot", "session_id": "s", "top_memory_id": "m", "ts": day(13.1)}
    store.add([Recall(query=query, **same) for query in ("refunds", "shipping", "prices")])
    store.add([run(13, id=own, session_id="s"), run(13.05, id="other", session_id="t")])
    nightly(store, Config(), day(14))
    page = visitor.follow(visitor.open("/findings"), "/findings/")
    assert visitor.follow(page, "/runs/").text.startswith(f"Run {own[:20]}")
    assert [form["action"].rpartition("/")[2] for form in page.all("form")] == [
        "acknowledge",
        "silence",
    ]
    for _ in range(2):  # a double click
        answered = visitor.press(page, "acknowledge", note="looking")
    assert visitor.open(answered.location).text.count("looking") == 1


def test_a_finding_from_listings_leads_to_the_runs_that_called_its_tool(store, visitor):
    store.add([listing(12), listing(13, "q"), run(13.2, "find!", id="own"), *runs(9, 13, 14)])
    nightly(store, Config(), day(14))
    page = visitor.follow(visitor.open("/findings"), "/findings/")
    assert listed(page) == listed(visitor.follow(page, "/runs?")) == ["own"]
    assert f"{BOT}/tools/find" in page.links


def test_a_tools_page_has_its_days_errors_findings_and_schema_changes(store, visitor):
    fine = {"outcome": "success", "duration_ms": 200}
    store.add(
        [
            *(
                calling(10 + n / 10, result_summary="[]" if n else "a hit", **fine)
                for n in range(4)
            ),
            *(calling(12.1, outcome="error", error_message=f"no order {n}") for n in range(3)),
            calling(12.2, outcome="error", error_message="timed out"),
            run(12.3, "find!", environment="staging"),
            run(-30, None, environment="production"),
            *(listing(9), listing(11, "q"), listing(12, "q", "page")),
        ]
    )
    nightly(store, Config(), day(14))
    page = visitor.follow(visitor.open(BOT), "/tools/")
    for pattern in (
        "Saturday 17 January 2026 ?4 100% – –.*Friday 16 January 2026 ?0 – – –",
        "Thursday 15 January 2026 ?4 0% 75% 200 ms",
        r"no order \d3 calls timed out1 call Schema changes",
        "changed its schema2026-01-16 00:00 It changed its schema2026-01-17",
        "Tool input narrowed",
    ):
        assert re.search(pattern, page.text), pattern
    assert len(listed(visitor.follow(page, "outcome=empty"))) == 3
