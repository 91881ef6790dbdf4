from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.jobs.schedule.runner import Runner
from monitor.jobs.status.health import problems
from monitor.model.messages import Content, Message
from monitor.model.records import Recall
from monitor.notify.email import Email
from monitor.store import Store
from monitor.store.alerts import outbox
from monitor.store.schedule import job_runs
from tests.builders import day, run, runs, write_lines

HOUR = timedelta(hours=1)
NOT_SENT = "1 message not sent since 2026-01-05 00:00, the first to a@x.test"
CONFIG = Config(email=Email(host="127.0.0.1", to=("a@x.test",)))


def told(store, now, config=CONFIG):
    with store.read() as tx:
        return [problem.split(". ")[0] for problem in problems(tx, config, now)]


def ran(store, job, at, *, finished=True):
    with store.write() as tx:
        run_id = job_runs.start(tx, job, at, at)
        if finished:
            job_runs.finish(tx, run_id, at, "", [], failed=False)


def test_jobs_that_never_ran_are_a_problem_once_there_are_runs(store):
    assert told(store, day(9)) == []
    store.add(run())
    assert told(store, day(9)) == ["The weekly job has never run", "The nightly job has never run"]
    assert told(store, day(9), Config(simulated=True)) == []


def test_a_job_is_overdue_from_the_grace_time_until_a_run_finishes(store):
    ran(store, "nightly", day(0) + 3 * HOUR)
    late = ["The nightly job was due at 2026-01-06 02:00 and has not run since"]
    assert told(store, day(1) + 4 * HOUR) == []
    assert told(store, day(1) + 5 * HOUR) == late
    ran(store, "nightly", day(3), finished=False)
    assert told(store, day(3)) == late
    ran(store, "nightly", day(3))
    assert told(store, day(3)) == []


def test_status_says_that_the_schedule_has_stopped(command):
    command("ingest", write_lines("runs.jsonl", runs(1)))
    assert "has not run since" not in command("status").out
    with Store("driftline.db") as store:
        ran(store, "nightly", datetime(2020, 1, 6, 3, tzinfo=UTC))
    assert "nightly job was due at 2020-01-07 02:00 and has not run since" in command("status").out


def test_a_new_store_is_overdue_only_after_its_first_slot(store):
    store.add(run())
    ran(store, "backfill", day(1) + 12 * HOUR)
    assert told(store, day(1) + 13 * HOUR) == []
    assert told(store, day(2) + 5 * HOUR) == [
        "The nightly job was due at 2026-01-07 02:00 and has not run since"
    ]


def test_judging_one_agent_leaves_the_fleet_overdue(store):
    store.add(runs(5))
    ran(store, "weekly", day(1))
    ran(store, "nightly", day(9))
    runner = Runner(store, CONFIG, lambda: day(9), None)
    runner.weekly(day(7), agent="bot")
    assert told(store, day(9)) == [
        "The weekly job was due at 2026-01-12 08:00 and has not run since"
    ]
    runner.weekly(day(7))
    assert told(store, day(9)) == []


def test_a_killed_job_is_found_among_the_failed_and_a_live_one_among_the_running(store):
    ran(store, "nightly", day(0), finished=False)
    ran(store, "weekly", day(0), finished=False)
    with store.attending("weekly"), store.read() as tx:
        failed, running = (
            [each.job for each in job_runs.find(tx, status, None, None, limit=9, offset=0)]
            for status in ("failed", "running")
        )
    assert (failed, running) == (["nightly"], ["weekly"])


def test_status_shows_an_alerting_finding_and_no_report_from_the_future(command):
    same = {"agent_name": "bot", "session_id": "s", "top_memory_id": "m", "ts": day(1)}
    recalls = [Recall(query=query, **same) for query in ("refunds", "shipping", "prices")]
    command("ingest", write_lines("runs.jsonl", [*runs(5), *recalls]))
    command("nightly", "--as-of", day(2).isoformat())
    command("weekly", "--as-of", "2999-01-01", "--agent", "bot")
    (agent,) = command("status", "--json").json["agents"]
    assert (agent["alertingFindings"], agent["report"]) == (1, None)
    assert "needs attention: 1 finding" in command("status").out


@pytest.mark.parametrize(
    ("error", "hours", "expected"),
    [
        (None, 1, []),
        (None, 3, [f"{NOT_SENT}: no tick has tried it yet"]),
        ("refused", 0, [f"{NOT_SENT}: refused"]),
    ],
)
def test_mail_is_stuck_when_it_has_failed_or_waited_long(store, error, hours, expected):
    content = Content(kind="test", subject="s", text="", html="", data={})
    with store.write() as tx:
        outbox.post(tx, Message("m", day(0), content), [("email", "a@x.test")])
        outbox.settle(tx, replace(outbox.waiting(tx)[0], error=error), "waiting")
    assert told(store, day(0) + hours * HOUR) == expected
