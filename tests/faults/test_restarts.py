"""Postgres goes down in the middle of a job, and comes back."""

import logging
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from monitor.config.settings import Config
from monitor.jobs.schedule.loop import ticking
from monitor.store.schedule import slots
from tests.builders import day, varied
from tests.faults.processes import Moment, Process, until
from tests.faults.scenes import MOMENTS, succeed
from tests.parts import on_postgres
from tests.postgres import Postgres


@pytest.fixture(scope="module")
def postgres(postgres):
    """One that no other test uses."""
    with Postgres(postgres.programs) as server:
        yield server


@contextmanager
def down(postgres):
    # The sequences of a copied database do not survive a crash before its first checkpoint.
    postgres.execute("CHECKPOINT")
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


pytestmark = on_postgres


@pytest.mark.parametrize("name", ["sources", "tick"])
def test_a_job_that_loses_the_server_says_so_and_loses_nothing(stage, postgres, name):
    staged = stage(name)
    for moment in staged.moments(MOMENTS // 2):
        pause = {"at": Moment(moment.step, moment.step), "signal": signal.SIGSTOP}
        with staged.afresh(), Process(*staged.scene.command, **pause) as process:
            process.await_pause()
            with down(postgres):
                os.kill(process.pid, signal.SIGCONT)
                process.end().says_only(3, "cannot use the database")
            staged.recovers()


def test_a_job_whose_server_is_back_already_fails_once_and_is_finished_later(stage, postgres):
    staged = stage("tick")
    pause = {"at": staged.before("SELECT findings", -1), "signal": signal.SIGSTOP}
    with staged.afresh(), Process(*staged.scene.command, **pause) as process:
        process.await_pause()
        with down(postgres):
            pass
        os.kill(process.pid, signal.SIGCONT)
        process.end().says_only(3, "cannot use the database")
        assert not Path("reports/digest-2026-01-26.html").exists()
        succeed(*staged.scene.command)
        after = staged.outcome()
        for kept in ("runs", "reports", "findings"):
            assert after[kept] == staged.undisturbed[kept]
        assert after["digests"].keys() == staged.undisturbed["digests"].keys()


def test_the_scheduler_lives_on_and_does_the_slot_afterwards(store, postgres, caplog, monkeypatch):
    def judged_until():
        with store.read() as tx:
            slot = slots.newest(tx, "weekly")
        return slot and slot.as_of

    monkeypatch.setattr(logging.getLogger("driftline"), "handlers", [caplog.handler])
    store.add(varied(20, 0, 14))
    now = day(7.5)
    with ticking(store, Config(), lambda: now, second="*"):
        until(lambda: judged_until() == day(7))
        with down(postgres):
            now = day(14.5)
            until(lambda: "trying again" in caplog.text)
        until(lambda: judged_until() == day(14))
    assert "cannot use the database" in caplog.text
    assert "Traceback" not in caplog.text
