"""kill -9 and Ctrl-C. FAULT_MOMENTS=100 tries that many moments of each piece of work."""

import os
import re
import signal

import pytest
import sqlalchemy as sa

from monitor.store import Store
from monitor.store.db.schema import job_runs
from monitor.store.schedule import slots
from tests.builders import day
from tests.faults.processes import Process, run, until
from tests.faults.scenes import MOMENTS, SCENES, TICK, WEEKLY


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.from_scratch
def test_a_rerun_after_a_kill_gives_what_an_undisturbed_run_gives(stage, name):
    staged = stage(name)
    for moment in staged.moments(MOMENTS):
        with staged.afresh():
            assert run(*staged.scene.command, at=moment, signal=signal.SIGKILL).code == -9
            staged.recovers()


@pytest.mark.parametrize("name", ["sources", "tick"])
def test_ctrl_c_says_so_and_loses_nothing(stage, name):
    staged = stage(name)
    for moment in staged.moments(MOMENTS // 2, seed=1):
        with staged.afresh():
            ended = run(*staged.scene.command, at=moment, signal=signal.SIGINT)
            ended.says_only(130, "interrupted")
            staged.recovers()


def test_a_tick_killed_between_a_slot_and_its_digest_file_writes_it_next_time(stage):
    staged = stage("tick")
    assert all(staged.undisturbed.values())
    for digest in (0, -1):  # of a missed week, and of the newest
        with staged.afresh():
            assert run(*TICK, at=staged.before("digest", digest), signal=signal.SIGKILL).code == -9
            staged.recovers()


def test_a_job_counts_as_running_just_as_long_as_its_process_lives(stage, command):
    def state():
        (job,) = (j for j in command("status", "--json").json["jobs"] if j["job"] == "weekly")
        with Store(url) as store, store.read() as tx:
            return job["status"], job["summary"][:9], slots.judged_until(tx)

    staged = stage("weekly")
    with staged.afresh() as url:
        with Process(*WEEKLY, at=staged.before("digest"), signal=signal.SIGSTOP) as process:
            process.await_pause()
            assert state() == ("running", "", day(21))
        until(lambda: state() == ("failed", "cut short", None))
        assert "cut short" in command("status").out
        command(*WEEKLY)
        with Store(url) as store, store.read() as tx:
            statuses = sa.select(job_runs.c.status).where(job_runs.c.job == "weekly")
            assert sorted(tx.scalars(statuses)) == ["done", "failed"]


def test_ctrl_c_ends_the_wait_for_another_writer(store, url):
    with store.write(), Process("--db", url, "nightly") as process:
        until(lambda: re.search(r"BEGIN IMMEDIATE|SET LOCAL lock_timeout", process.text("steps")))
        os.kill(process.pid, signal.SIGINT)
        process.end().says_only(130, "interrupted")
