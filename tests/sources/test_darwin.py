import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from monitor.errors import DriftlineError, StoreError
from monitor.model.records import Experiment, Rejected
from monitor.sources import darwin
from monitor.store import Store
from monitor.store.db import engines
from monitor.store.runs import versions

pytestmark = pytest.mark.from_scratch
TRACE = json.dumps({"version": 1, "turnCount": 2, "toolCalls": [{"tool": "a", "outcome": "error"}]})


@pytest.fixture
def execute(url):
    """Runs SQL on a small darwin database of either kind."""
    engine = engines.create_engine(engines.parse_url(url))
    on_sqlite = url.startswith("sqlite")
    prefix, time, body = ("", "TEXT", "TEXT") if on_sqlite else ("darwin_", "TIMESTAMPTZ", "JSONB")

    def run(*statements):
        with engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement.replace("@", prefix))

    run(
        f"CREATE TABLE @experiments (id TEXT, agent_name TEXT, prompt_version TEXT, "
        f"started_at {time}, success BOOLEAN, quality_score REAL, output TEXT, trajectory {body})",
        f"CREATE TABLE @prompt_versions (version TEXT, agent_name TEXT, prompt_text TEXT, "
        f"created_at {time}, active BOOLEAN)",
        f"CREATE TABLE @state (key TEXT, value {body})",
        f"INSERT INTO @experiments VALUES ('1', 'w', 'v1', '2026-01-02T00:00Z', true, 7.5, '', "
        f"'{TRACE}'), ('2', 'w', 'v2', '2026-01-04T00:00Z', false, NULL, '', NULL)",
        "INSERT INTO @prompt_versions VALUES ('v1', 'w', 'Be brief.', '2026-01-01T00:00Z', false), "
        "('v2', 'w', 'Be kind.', '2026-01-03T00:00Z', true)",
        "INSERT INTO @state VALUES ('darwin_state', '{}')",
    )
    yield run
    engine.dispose()


def runs(url):
    return [record for record in darwin.read(url) if isinstance(record, Experiment)]


def test_runs_are_read_with_or_without_trajectories(url, execute):
    one, two = runs(url)
    assert (one.metric("qualityScore"), one.success, one.trace.turn_count) == (7.5, True, 2)
    assert (two.success, two.trace) == (False, None)
    execute("ALTER TABLE @experiments DROP COLUMN trajectory", "DROP TABLE @state")
    assert [run.trace for run in runs(url)] == [None, None]


def test_a_bad_row_is_rejected_by_itself(url, execute):
    execute("UPDATE @experiments SET trajectory = '[1]' WHERE id = '2'")
    assert [run.id for run in runs(url)] == ["1"]
    assert sum(isinstance(record, Rejected) for record in darwin.read(url)) == 1


def test_reading_again_changes_nothing_and_a_switch_takes_effect(url, execute):
    def ingest(activated=None):
        counts = store.add(darwin.read(url, activated=activated))
        with store.write() as tx:
            return counts.runs + counts.events, versions.activations_of(tx, "w")[-1]

    def switch(version):
        execute(f"""UPDATE @state SET value = '{{"activeVersions": {{"w": "{version}"}}}}'""")

    with Store("sqlite:///mine.db") as store:
        _, active = ingest()
        assert (active.version, ingest()) == ("v2", (0, active))
        switch("v1")
        _, active = ingest()
        assert (active.version, ingest()) == ("v1", (0, active))
        switch("v2")  # back again, with no run in between
        _, active = ingest({"w": active})
        assert (active.version, ingest({"w": active})) == ("v2", (0, active))


def test_the_connection_cannot_write(url, execute, monkeypatch):
    def write(self, activated):
        yield self.connection.exec_driver_sql(f"DELETE FROM {self.prefix}experiments")

    monkeypatch.setattr(darwin._Database, "records", write)
    with pytest.raises(DriftlineError, match=r"read-?only"):
        list(darwin.read(url))


def test_other_files_are_refused_and_none_is_made():
    with pytest.raises(DriftlineError, match="not a SQLite file"):
        list(darwin.read("missing.db"))
    assert not Path("missing.db").exists()


def test_errors_never_show_the_password(postgres):
    with postgres.database() as url:
        secret = sa.make_url(url).set(password="hunter2")
        for each in (secret, secret.set(database="missing")):
            with pytest.raises(DriftlineError) as caught:
                list(darwin.read(each.render_as_string(hide_password=False)))
            assert "hunter2" not in str(caught.value)


def test_a_source_is_read_again_only_once_it_has_changed(url, execute, command):
    def read():
        counts = command("ingest", "--json").json
        return counts["runs"], counts["duplicates"] > 0

    Path("driftline.toml").write_text(f"[[sources]]\npath = '{url.removeprefix('sqlite:///')}'")
    assert (read()[0], read()) == (2, (0, False))
    execute("UPDATE @experiments SET quality_score = 9 WHERE id = '2'")
    assert read() == (0, True)
    assert '"qualityScore":9' in command("runs", "export").out
    execute("ALTER TABLE @experiments RENAME output TO task")
    assert (read(), read()) == ((0, True), (0, False))


def test_a_source_that_failed_midway_is_tried_again(url, execute, command, monkeypatch):
    def lost(*_):
        raise StoreError("the server closed the connection")
        yield

    Path("driftline.toml").write_text(f"[[sources]]\npath = '{url.removeprefix('sqlite:///')}'")
    with monkeypatch.context() as patched:
        patched.setattr(darwin, "read", lost)
        assert "closed the connection" in command("ingest").err
    assert command("ingest", "--json").json["runs"] == 2


def test_a_database_in_wal_mode_is_read_from_a_folder_that_cannot_be_written(monkeypatch):
    Path("mounted").mkdir()
    with closing(sqlite3.connect("darwin.db")) as live:
        live.executescript(
            "pragma journal_mode = wal; create table experiments(id, agent_name, started_at);"
            "insert into experiments values ('1', 'w', '2026-01-06 10:00:00')"
        )
        for name in ("darwin.db", "darwin.db-wal"):  # the row is still in the second
            shutil.copy(name, "mounted")
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions would not stop root
    assert [run.id for run in runs("mounted/darwin.db")] == ["1"]
    assert not Path("mounted/darwin.db-shm").exists()
