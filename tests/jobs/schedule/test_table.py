"""A job that is added to the table is scheduled like the others."""

import pytest

from monitor.config.settings import Config
from monitor.jobs.schedule import table
from monitor.jobs.schedule.steps import Done
from monitor.jobs.schedule.tick import tick
from tests.builders import day


@pytest.fixture
def with_job(store, monkeypatch):
    """Adds a job that is due each noon, and gives a tick that lists (job, day) of what it did."""

    def add(run=lambda runner, slot: Done(slot.job, slot.as_of, "done"), **options):
        usual = table.jobs(Config())
        third = table.Job("noon", "0 12 * * *", run, **options)
        monkeypatch.setattr(table, "jobs", lambda config: [*usual, third])
        return lambda on: [
            (done.job + "!" * done.failed, (done.as_of - day(0)).days)
            for done in tick(store, Config(), day(on), lambda: day(on)).jobs
        ]

    return add


def test_a_third_job_gets_slots_of_its_own_and_runs_each_once(with_job):
    did = with_job()
    assert did(0.6) == [("nightly", 0), ("weekly", 0), ("noon", 0)]
    assert did(0.7) == []
    assert did(1.6) == [("nightly", 1), ("noon", 1)]


def test_missed_slots_merge_into_the_newest_before_each_weekly_one(with_job):
    did = with_job()
    did(0.6)
    assert did(9.6) == [("noon", 6), ("nightly", 7), ("weekly", 7), ("nightly", 9), ("noon", 9)]


def test_a_job_can_ask_for_each_missed_slot(with_job):
    did = with_job(catch_up="each")
    did(0.6)
    assert [on for job, on in did(3.6) if job == "noon"] == [1, 2, 3]


def test_a_job_that_raises_stops_no_other_and_its_slot_is_tried_again(with_job):
    did = with_job(run=lambda runner, slot: 1 / 0)
    assert did(1.4) == [("weekly", 0), ("noon!", 0), ("nightly", 1)]
    assert did(1.45) == [("noon!", 0)]
