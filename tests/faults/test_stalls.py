"""A process that holds a lock is suspended, or Postgres itself is. Nothing waits for ever."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from monitor import http
from monitor.config.settings import Config, ServeConfig
from monitor.errors import StoreError
from monitor.jobs.web import app
from monitor.jobs.web.backend import Backend
from monitor.jobs.web.server import listen, serving, url_of
from monitor.store import Store, deadlines
from monitor.store.runs import runs
from tests.builders import day, run
from tests.faults.processes import Process, until
from tests.faults.scenes import succeed
from tests.parts import on_postgres

RECORD = {"agentName": "bot", "startedAt": "2026-01-05T08:00:00Z"}


@contextmanager
def served(store):
    """Gives a function that makes a request."""
    with (
        listen(ServeConfig(port=0)) as listener,
        serving(app.create_app(Backend(store, Config(), lambda: day(0))), listener),
    ):
        yield lambda method, path, **options: http.request(
            method, url_of(listener) + path, name="serve", seconds=30, **options
        )


def test_uploads_get_503_while_a_writer_stalls_and_the_pages_stay_up(store, monkeypatch):
    monkeypatch.setitem(app.DEADLINES, "lock", 3)
    with served(store) as ask, ThreadPoolExecutor(24) as senders:
        ask("GET", "/jobs")
        with store.write():
            posts = [senders.submit(ask, "POST", "/api/records", json=RECORD) for _ in range(24)]
            time.sleep(0.5)
            assert ask("GET", "/healthz").ok and ask("GET", "/jobs").ok
            assert not any(post.done() for post in posts)
            replies = {(r.status, r.headers["Retry-After"]) for r in (p.result() for p in posts)}
        assert replies == {(503, "5")}
        assert ask("POST", "/api/records", json=RECORD).ok


def test_the_wait_for_another_writer_ends(store):
    with store.write(), deadlines.changed(lock=0.2), pytest.raises(StoreError, match="too long"):
        store.add(run())


@on_postgres
def test_a_writer_holds_up_no_other_schema(store, url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA other")
    elsewhere = f"{url}?options=-csearch_path%3Dother"
    with store.write(), deadlines.changed(lock=0.2), Store(elsewhere) as other:
        assert other.add(run()).runs == 1


@on_postgres
def test_a_suspended_ingest_loses_its_turn_and_nothing_else(stage):
    staged = stage("spans")
    pause = {"at": staged.before("INSERT INTO experiments"), "signal": signal.SIGSTOP}
    with staged.afresh():
        with deadlines.changed(stall=2):
            process = Process(*staged.scene.command, **pause)
        with process:
            process.await_pause()
            succeed(*staged.scene.command)
            os.kill(process.pid, signal.SIGCONT)
            process.end().says_only(3, "cannot use the database")
        assert staged.outcome() == staged.undisturbed


@on_postgres
def test_a_writer_that_stalls_within_a_copy_loses_its_turn(store):
    with (
        pytest.raises(StoreError, match="connection"),
        store.write() as tx,
        tx.connection.cursor().copy("COPY agents (name) FROM STDIN"),
        deadlines.changed(stall=0.3, lock=20),
    ):
        store.add(run())
    with store.read() as tx:
        assert len(list(runs.export(tx))) == 1


@on_postgres
def test_a_suspended_tick_loses_its_turn_and_then_stops(stage):
    def is_free():
        with store.turn("tick") as is_ours:
            return is_ours

    staged = stage("tick")
    pause = {"at": staged.before("SELECT slots"), "signal": signal.SIGSTOP}
    with staged.afresh() as url, Store(url) as store:
        with deadlines.changed(stall=2):
            process = Process(*staged.scene.command, **pause)
        with process:
            process.await_pause()
            until(is_free)
            succeed(*staged.scene.command)
            os.kill(process.pid, signal.SIGCONT)
            process.end().says_only(3, "lost its turn")
        assert staged.outcome() == staged.undisturbed


@on_postgres
def test_a_slow_process_keeps_its_turn(store):
    with deadlines.changed(stall=0.8), store.turn("tick"):
        time.sleep(1.6)
        with store.turn("tick") as is_ours, store.read():
            assert not is_ours


@on_postgres
def test_healthz_fails_while_postgres_is_suspended(store, postgres, monkeypatch):
    monkeypatch.setitem(app.DEADLINES, "reach", 1)
    with served(store) as ask:
        with postgres.suspended():
            assert ask("GET", "/healthz").status == 503
        assert ask("GET", "/healthz").ok


@on_postgres
def test_a_statement_ends_when_postgres_is_suspended_in_its_transaction(store, postgres):
    with (
        pytest.raises(StoreError, match="did not answer"),
        store.read() as tx,
        postgres.suspended(),
        deadlines.changed(answer=0.3),
    ):
        list(runs.export(tx))
    assert store.add(run()).runs == 1
