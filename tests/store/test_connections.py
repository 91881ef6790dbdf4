"""The ways to reach a database."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor.config.settings import Config
from monitor.errors import ConfigError
from monitor.jobs.schedule.tick import tick
from monitor.store import Store
from monitor.store.db import engines
from tests import parts
from tests.builders import day, run, varied, write_lines
from tests.parts import on_postgres
from tests.postgres import free_port

pytestmark = pytest.mark.from_scratch


@pytest.fixture
def pooled(url, postgres):
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if not program:
        parts.missing("PgBouncer is not installed")
    with postgres.pgbouncer(program) as port:
        yield url.replace(f":{postgres.port}/", f":{port}/")


@on_postgres
def test_two_hosts_do_each_slot_once_through_pgbouncer(pooled, command):
    def host(address):
        with Store(address) as store:
            return tick(store, Config(), day(14.5), lambda: day(14.5)).jobs

    assert command("--db", pooled, "ingest", write_lines("runs.jsonl", varied(80, 0, 14))).code == 0
    with ThreadPoolExecutor() as hosts:
        done = list(hosts.map(host, [pooled, f"{pooled}?prepare_threshold=0"]))
    assert [(each.job, each.failed) for jobs in done for each in jobs] == [
        ("nightly", False),
        ("weekly", False),
    ]
    for line in ("backfill", "site pages", "db backup copy.db", "db prune --before 2026-01-05"):
        assert command("--db", pooled, *line.split()).code == 0, line


@on_postgres
def test_the_first_host_that_answers_is_used(url):
    several = url.replace("@", f":hunter2@127.0.0.1:{free_port()},")
    with Store(several) as store:
        assert store.add(run()).runs == 1
        assert "hunter2" not in store.location and "127.0.0.1,127.0.0.1" in store.location


@pytest.mark.parametrize(
    ("servers", "hosts", "ports"),
    [("a,b", "a,b", "5432,5432"), ("me:p,w@a:1,[::1]:2,[::2]", "a,::1,::2", "1,2,5432")],
)
def test_several_hosts_are_read_as_libpq_reads_them(servers, hosts, ports):
    url = engines.parse_url(f"postgres://{servers}/db?sslmode=require")
    assert (url.database, url.query) == ("db", {"host": hosts, "port": ports, "sslmode": "require"})


def test_a_command_notes_where_it_made_a_new_store_and_a_gate_fails(driftline, url, tmp_path):
    assert driftline("status").new_store == url.removeprefix("sqlite:///")
    assert driftline("status").new_store is None
    assert driftline("--db", "typo.db", "reports", "list").new_store == str(tmp_path / "typo.db")
    gate = driftline("--db", "gate.db", "weekly", "--exit-on-drift")
    assert (gate.code, gate.new_store) == (2, None)


def test_a_sqlite_that_is_too_old_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ConfigError, match=r"needs 3\.35"):
        Store("test.db")
