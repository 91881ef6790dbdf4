"""What a report says even without drift."""

from random import Random

import pytest
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.notices import moves, notices
from monitor.jobs.canary.weekly import weekly
from monitor.jobs.retention.prune import prune
from monitor.store.alerts import incidents
from tests.builders import day, runs


def succeeding(share, number, *days, **fields):
    made = runs(number, *days, **fields)
    good = set(Random(number).sample(range(number), round(share * number)))
    return [replace(run, success=place in good) for place, run in enumerate(made)]


def told(found):
    return [(notice.text, notice.alerts) for notice in found]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (0.9, 0.5, [("the success rate fell to 50% (baseline 90%)", True)]),
        (0.9, 0.8, [("the success rate fell to 80% (baseline 90%)", False)]),
        (0.5, 0.9, [("the success rate rose to 90% (baseline 50%)", False)]),
        (0.9, 0.88, []),
    ],
)
def test_a_clear_move_is_told_and_only_a_large_fall_alerts(before, after, said):
    sides = succeeding(before, 400, 0, 7), succeeding(after, 400, 7, 14)
    assert told(notices(*sides, false_alarm_rate=0.005)) == said


def test_a_score_falls_on_any_scale():
    sides = [
        [replace(run, metrics={"qualityScore": top - n % 3}) for n, run in enumerate(runs(30))]
        for top in (91, 61)
    ]
    found = notices(*sides, false_alarm_rate=0.005)
    assert told(found) == [("the quality score fell to 60 (baseline 90)", True)]


def test_a_plain_fall_shows_at_the_strictest_rate():
    sides = succeeding(1, 15, 0, 7), succeeding(0, 15, 7, 14)
    assert [notice.alerts for notice in notices(*sides, false_alarm_rate=0.0001)] == [True]
    assert [move.is_fall for move in moves(*sides, 0.00005)] == [True]


def test_more_of_the_hard_work_is_no_fall():
    def week(start, easy, hard):
        days = (start, start + 7)
        return succeeding(0.9, easy, *days, task_type="easy") + succeeding(
            0.2, hard, *days, task_type="hard"
        )

    assert notices(week(0, 180, 20), week(7, 20, 180), false_alarm_rate=0.005) == []


@pytest.mark.parametrize(
    ("later", "status", "reference", "alerts"),
    [
        ({}, "ok", "baseline", True),
        ({"version": "v2"}, "ok", "earlier", False),
        ({"path": None}, "insufficient-data", "earlier", False),
    ],
    ids=["same version", "new version", "no traces"],
)
def test_any_report_tells_of_a_new_model_and_a_fall(store, later, status, reference, alerts):
    store.add(succeeding(1, 40, 0, 7, model="a") + succeeding(0, 40, 7, 14, model="b", **later))
    (report,) = weekly(store, Config(), day(14)).reports
    assert report.status == status
    assert sorted(told(report.notices)) == [
        (f"new model `b` in 100% of runs ({reference} `a`)", False),
        (f"the success rate fell to 0% ({reference} 100%)", alerts),
    ]


def add_crashes(store, *counts):
    """Weeks of forty runs, of which so many fail and leave no trace."""
    for week, count in enumerate(counts):
        days = 7 * week, 7 * week + 7
        store.add(
            [*runs(40 - count, *days, success=True), *runs(count, *days, None, success=False)]
        )


def test_runs_that_crash_without_a_trace_are_a_fall_until_they_stop(store):
    add_crashes(store, 2, 20, 0)
    (report,) = weekly(store, Config(), day(14)).reports
    assert told(report.notices) == [("the success rate fell to 50% (baseline 95%)", True)]
    weekly(store, Config(), day(21))
    with store.read() as tx:
        (incident,) = incidents.find(tx, incidents.Filter())
    assert (incident.kind, incident.status) == ("fall", "closed")


def test_the_usual_crashes_are_no_fall_once_the_baselines_are_pruned(store):
    add_crashes(store, 20, 20, 20, 20, 20)
    assert weekly(store, Config(), day(28)).reports[0].notices == ()
    prune(store, Config(), day(14), day(28))
    assert weekly(store, Config(), day(35)).reports[0].notices == ()
