"""A clock that is a year fast for one tick, and what the store makes of it afterwards."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from monitor.config.settings import Config, DatabaseConfig, SourceConfig
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.canary.weekly import backfill
from monitor.jobs.retention.prune import prune
from monitor.jobs.schedule.tick import tick
from monitor.store import Store
from monitor.store.alerts import incidents
from monitor.store.canary import reports
from monitor.store.runs import runs as stored_runs
from tests.builders import MONDAY, day, run, runs, write_lines
from tests.jobs.retention.test_prune import recalls
from tests.spans import batch, root

CONFIG = Config(database=DatabaseConfig(retention_days=30))
FROM_A_LOG = replace(CONFIG, sources=(SourceConfig(path="logs"),))
FAST = 60 + 365


def tick_on(store, on, config=CONFIG):
    return tick(store, config, day(on), lambda: day(on))


def starts(store):
    with store.read() as tx:
        return len(list(stored_runs.export(tx)))


def open_incidents(store):
    with store.read() as tx:
        return incidents.find(tx, incidents.Filter(status="open"))


def prune_by_the_clock_alone(store, on=FAST):
    """As the first release did."""
    tick_on(store, on, Config())
    prune(store, CONFIG, day(on - 30), day(on))


@pytest.mark.parametrize("strays", [[], [FAST - 1, FAST - 0.5]])
def test_a_fast_clock_prunes_no_more_than_the_runs_allow(store, strays):
    store.add(runs(120, 0, 60, None) + [run(on, None) for on in strays])
    tick_on(store, FAST)
    assert starts(store) == 62 + len(strays)  # those from day 29 on
    assert store.add(runs(50, 60, 61)).runs == 50


def test_pruning_goes_on_once_runs_after_a_long_pause_span_a_week():
    with Store("s.db") as store:
        store.add(runs(10, 0, 10, None) + runs(9, 200, 209, None))
        tick_on(store, 209.5)
        assert starts(store) == 9


def test_a_horizon_ahead_heals_and_the_sources_bring_back_what_it_cost(store):
    write_lines("logs/old.jsonl", runs(120, 0, 60))
    tick_on(store, 60.5, FROM_A_LOG)
    prune_by_the_clock_alone(store)
    assert starts(store) == 0
    write_lines("logs/new.jsonl", runs(50, 60, 63))
    done = tick_on(store, 63.5, FROM_A_LOG)
    assert [(each.job, each.failed) for each in done.jobs][-2:] == [
        ("weekly", False),
        ("prune", False),
    ]
    assert starts(store) >= 50 + 2 * (60 - 32)
    with store.read() as tx:
        assert [each.status for each in reports.of_window(tx, day(63))] == ["ok"]


def test_reports_on_runs_that_a_fast_clock_cost_still_stand():
    with Store("s.db") as store:
        store.add(runs(120, 0, 60))
        before = list(backfill(store, CONFIG, day(60)))
        prune_by_the_clock_alone(store)
        tick_on(store, 60.5)
        assert list(backfill(store, CONFIG, day(60))) == before


def test_a_long_session_is_audited_again_after_the_horizon_has_healed(store):
    store.add(runs(60, 0, 60, None) + recalls(0.1, 59, 300))
    (before,) = nightly(store, CONFIG, day(60)).findings
    prune_by_the_clock_alone(store)
    tick_on(store, 60.5)
    store.add(recalls(60.5, 61, 10))
    (after,) = nightly(store, CONFIG, day(62)).findings
    assert (before.count, after.count) == (300 // 4, 310 // 4)  # each sighting has its cooldown


def test_opening_a_store_heals_its_horizon(url):
    today = (datetime.now(UTC) - MONDAY).days
    with Store(url) as store:
        store.add(runs(10, today - 10, today, None))
        prune_by_the_clock_alone(store, today + 365)
    with Store(url) as store:
        assert store.add(run(today, None)).runs == 1


def test_fresh_runs_that_are_passed_over_are_a_failure_until_one_is_stored(driftline, store):
    store.add(runs(20, -30, -10, None))
    prune_by_the_clock_alone(store, 200)
    old = driftline("ingest", write_lines("old.jsonl", [run(-20)]), "--json")
    assert (old.code, old.json["duplicates"]) == (0, 1)
    write_lines("new.jsonl", runs(50, 0, 1)), write_lines("spans.jsonl", [batch(root())])
    new = driftline("ingest", "new.jsonl", "spans.jsonl", "--json")
    assert (new.code, new.json["duplicates"], new.json["rejected"]) == (2, 0, 51)
    assert "clock" in new.err

    Path("driftline.toml").write_text("[database]\nretention_days = 30")
    assert driftline("tick", "--as-of", day(200.1)).code == 3
    (incident,) = open_incidents(store)
    assert (incident.kind, "51 new runs" in incident.message) == ("job-failed", True)
    store.add(run(200.15))
    assert driftline("tick", "--as-of", day(200.2)).code == 0
    assert not open_incidents(store)
