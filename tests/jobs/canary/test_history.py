"""The weekly verdict in the light of earlier weeks, and on what the store keeps of content."""

import pytest

from monitor.config.settings import Config
from monitor.jobs.canary.weekly import weekly
from monitor.model.records import ToolCall, Trace
from monitor.privacy.redact import PrivacyConfig
from monitor.store import Store
from monitor.store.runs import runs as stored
from tests.builders import day, runs, trace
from tests.detectors.simulated import bullets, shop


@pytest.fixture
def store():
    """Nothing here depends on the database."""
    with Store("history.db") as opened:
        yield opened


def judge(store, week, **settings):
    (report,) = weekly(store, Config(**settings), day(7 * week)).reports
    return report


def add_weeks(store, counts, size, path="search browse read"):
    """In each week, so many of its runs take the other path."""
    for week, count in enumerate(counts):
        span = 7 * week, 7 * week + 7
        store.add([*runs(size - count, *span), *runs(count, *span, path)])


def test_a_change_too_small_for_one_week_adds_up(store):
    add_weeks(store, [1, 1, 1, 1, 1, 5, 5, 5], 20)
    assert judge(store, 6).status == "ok"
    report = judge(store, 8)
    assert (report.status, report.evidence.span.start) == ("drift", day(35))
    assert report.message.startswith("Over the last 3 weeks, `browse` is used in 25% of runs")


def test_creep_is_held_to_the_first_weeks(store):
    add_weeks(store, range(4, 16), 40)
    assert judge(store, 12).status == "drift"


def test_a_fault_that_is_over_does_not_add_up(store):
    add_weeks(store, [1, 1, 1, 1, 1, 20, 3], 20)
    assert [judge(store, week).status for week in (6, 7)] == ["drift", "ok"]


@pytest.mark.parametrize(
    ("earlier", "status"), [([50, 25, 65, 35, 70, 30], "ok"), ([50, 50, 50, 50, 50, 50], "drift")]
)
def test_a_week_may_differ_as_much_as_the_agents_weeks_do(store, earlier, status):
    add_weeks(store, [*earlier, 85], 100)
    assert judge(store, 7).status == status


def test_a_lasting_change_is_never_learned(store):
    add_weeks(store, [10, 10, 60, 60, 60, 60, 60], 100)
    assert judge(store, 7).status == "drift"


def test_a_tool_that_breaks_is_caught_however_the_weeks_differ(store):
    add_weeks(store, [50, 25, 65, 35, 70, 30], 100)
    store.add([*runs(50, 42, 49, "search browse read"), *runs(50, 42, 49, "search read!")])
    assert judge(store, 7).message.startswith("`read` fails in 50%")


@pytest.mark.parametrize(("earlier", "kind"), [(0, "new-tool"), (1, "tool-use")])
def test_a_tool_that_only_the_baseline_lacks_is_not_new(store, earlier, kind):
    add_weeks(store, [0, earlier, earlier, 0, 30], 40)
    assert judge(store, 5).evidence.changes[0].kind == kind


def test_nor_is_it_new_over_several_weeks(store):
    store.add(runs(250))
    for week in range(1, 5):
        span = 7 * week, 7 * week + 7
        store.add([*runs(38, *span), *runs(2, *span, "search browse read")])
    evidence = judge(store, 5).evidence
    assert (evidence.span.windows, evidence.changes[0].kind) == (3, "tool-use")


@pytest.mark.parametrize(
    "silent", [range(5), range(9, 14)], ids=["began in the baseline", "ended in the window"]
)
def test_outcomes_that_are_logged_only_part_of_the_time_are_no_drift(store, silent):
    unknown = Trace(1, 3, (ToolCall("search", "unknown"), ToolCall("read", "unknown")))
    for on in range(14):
        logged = unknown if on in silent else trace("search read!")
        store.add(runs(6, on, on + 1, trajectory=logged))
    assert judge(store, 2).status == "ok"


@pytest.mark.parametrize("change", [None, bullets(0.7)])
def test_requests_and_answers_are_compared_where_no_content_is_stored(change):
    privacy = PrivacyConfig(store_content=False)
    with Store("private.db", config=Config(privacy=privacy)) as store:
        store.add([*shop(60), *shop(60, 7, ["refund"] * 4 + ["invoice"] * 2, change=change)])
        report = judge(store, 2, privacy=privacy)
    assert ("bullet lists" in report.message) == (report.status == "drift") == bool(change)
    (notice,) = report.notices
    assert notice.text.endswith("of requests are of a new kind")


def test_a_huge_week_is_judged_on_the_summaries_of_a_sample(store, monkeypatch):
    monkeypatch.setattr(stored, "MAX_SUMMARISED", 100)
    store.add([*shop(60), *shop(600, 7, change=bullets(0.7))])
    report = judge(store, 2)
    assert "of answers now have bullet lists" in report.message
    assert "with no new prompt version. The model may have been updated." in report.message
    assert report.evidence.candidate_runs == 600
