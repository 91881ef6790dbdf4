"""What has been shared stays as it was."""

import re
from datetime import timedelta

import pytest

from monitor.config.settings import Config, ScheduleConfig
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.canary.weekly import backfill, weekly
from monitor.jobs.schedule.tick import tick
from monitor.model.records import Recall
from monitor.store.canary import reports
from tests.builders import day, run, runs
from tests.jobs.alerts.test_incidents import CONFIG, weeks
from tests.jobs.web.fleets import Visitor

SECOND_WEEK = "/digests/20260119T000000Z"


def anchored(memory, on):
    same = {"agent_name": "bot", "session_id": memory, "top_memory_id": memory, "ts": day(on)}
    return [Recall(query=query, **same) for query in ("refunds", "shipping", "prices")]


def test_a_past_digest_keeps_what_was_sent_and_marks_what_has_closed(store):
    store.add([*weeks(".D..."), *anchored("early", 13)])
    nightly(store, CONFIG, day(14))
    weekly(store, CONFIG, day(14), notify_at=day(14))
    visitor = Visitor(store, today=40)
    sent = visitor.open(SECOND_WEEK).text
    assert (sent.count("open since 19 Jan"), "Memory early" in sent) == (2, True)

    store.add(anchored("late", 14.1))
    weekly(store, CONFIG, day(14), notify_at=day(15))
    nightly(store, CONFIG, day(15))
    nightly(store, CONFIG, day(28))
    weekly(store, CONFIG, day(28))
    marks = r"Closed since, on 2 Feb 2026\. It (?:recovered|did not recur)\. ?"
    assert re.subn(marks, "", visitor.open(SECOND_WEEK).text) == (sent, 2)


def test_a_past_digest_tells_when_its_window_was_judged_otherwise_later(store):
    store.add(weeks(".."))
    weekly(store, CONFIG, day(14), notify_at=day(14))
    store.add(runs(60, 7, 14, "read! read!"))
    weekly(store, CONFIG, day(14), notify_at=day(15))
    text = Visitor(store).open(SECOND_WEEK).text
    assert re.search("Your agent is steady.*Judged again since: Drift", text)


def test_a_digest_that_was_never_kept_says_so_and_shows_nothing_from_later(store):
    store.add([*weeks("..D"), *anchored("early", 13)])
    list(backfill(store, CONFIG, day(21)))
    nightly(store, CONFIG, day(21))
    weekly(store, CONFIG, day(21))
    text = Visitor(store, today=22).open(SECOND_WEEK).text
    assert "No digest was kept" in text
    assert not re.search("Incident|Memory", text)


def test_backfilling_in_another_time_zone_lists_no_week_twice(store):
    store.add(weeks("..."))

    def ends(config):
        list(backfill(store, config, day(22)))
        with store.read() as tx:
            return [each.window_end for each in reports.find(tx, reports.Filter(after=day(1)))]

    assert ends(Config()) == [day(21), day(14), day(7)]
    for zone in ("America/Los_Angeles", "Asia/Kathmandu"):
        assert ends(Config(timezone=zone)) == [day(21), day(14), day(7)]


@pytest.mark.parametrize("began_with", ["tick", "backfill"])
def test_a_tick_in_another_time_zone_judges_no_twin_week(store, mail_server, began_with):
    store.add(weeks("..."))

    def ticked(on, zone):
        config = Config(timezone=zone, email=mail_server.settings())
        tick(store, config, day(on), lambda: day(on))

    if began_with == "tick":
        ticked(14.5, "UTC")
    else:
        list(backfill(store, Config(), day(14.5)))
    for on in (15, 22):
        ticked(on, "America/Los_Angeles")
    with store.read() as tx:
        ends = [each.window_end for each in reports.find(tx, reports.Filter(after=day(8)))]
    sent = [each for each in mail_server.mails if "Weekly digest" in each.html]
    assert (ends, len(sent)) == ([day(21) + timedelta(hours=8), day(14)], 2)


def test_backfill_takes_a_day_of_23_hours_for_no_other_zones(store):
    store.add([run(61.5), run(63.5)])  # the clocks go forward on day 62
    config = Config(timezone="America/New_York", schedule=ScheduleConfig(weekly="@daily"))
    ends = [each.as_of for each in backfill(store, config, day(65))]
    assert len(ends) == len(set(ends)) > 1
