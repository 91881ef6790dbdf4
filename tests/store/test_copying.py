from contextlib import ExitStack
from pathlib import Path

import pytest
import sqlalchemy as sa

from monitor.errors import StoreError
from monitor.store import Store
from monitor.store.db import copying, engines
from monitor.store.db.schema import metadata
from monitor.store.schedule import job_runs
from tests import old_stores
from tests.builders import day, run

pytestmark = pytest.mark.from_scratch


@pytest.fixture(params=["to-sqlite", "to-postgres"])
def target(request):
    with ExitStack() as stack:
        is_file = request.param == "to-sqlite"
        yield (
            "copy.db"
            if is_file
            else stack.enter_context(request.getfixturevalue("postgres").database())
        )


def contents(location):
    with Store(location) as store, store.read() as tx:
        return {name: set(tx.execute(table.select())) for name, table in metadata.tables.items()}


def test_a_copy_has_every_row_and_takes_new_ones(url, target, driftline):
    old_stores.build(url)
    before = contents(url)
    assert driftline("db", "copy", target, "--json").json["rows"] == sum(map(len, before.values()))
    assert contents(target) == before
    with Store(target) as copy:
        assert copy.add([run(50), run(50, agent="new")]).runs == 2
        with copy.write() as tx:
            assert job_runs.start(tx, "weekly", day(50), day(50)) > len(before["job_runs"])


def test_a_copy_is_of_one_moment(url, store, monkeypatch):
    store.add(run())
    before, fill = contents(url), copying._fill

    def while_runs_arrive(tx, table, rows):
        store.add(run(agent=f"during {table.name}"))
        fill(tx, table, rows)

    monkeypatch.setattr(copying, "_fill", while_runs_arrive)
    copying.copy(store, "copy.db")
    assert contents("copy.db") == before


def test_a_copy_that_loses_a_row_keeps_none_and_can_be_run_again(target, monkeypatch):
    old_stores.build("old.db")
    fill = copying._fill
    with Store("old.db") as store:
        with monkeypatch.context() as patch:
            patch.setattr(
                copying, "_fill", lambda tx, t, rows: fill(tx, t, [*rows][t.name == "reports" :])
            )
            with pytest.raises(StoreError, match="1 of the 2 rows of reports"):
                copying.copy(store, target)
        assert not any(contents(target).values())
        copying.copy(store, target)
    assert contents(target) == contents("old.db")


def test_a_target_with_rows_is_refused_and_not_even_upgraded(target, command):
    old_stores.build(target, "0001")
    command("db", "upgrade")
    done = command("db", "copy", target)
    assert (done.code, "is not empty" in done.err) == (2, True)
    engine = engines.create_engine(engines.parse_url(target))
    assert "findings" not in sa.inspect(engine).get_table_names()
    engine.dispose()


def test_no_password_is_shown(postgres, command):
    with postgres.database() as plain:
        url = plain.replace("driftline@", "driftline:s3cret@") + "?password=s3cret"
        old_stores.build("driftline.db")
        outcomes = [
            command("db", "copy", url),
            command("db", "copy", url),
            command("db", "copy", url.replace("/test_", "/absent_")),
            command("db", "backup", url),
            command("--db", url, "db", "backup", "saved.db", "--json"),
            command("--db", url, "db", "upgrade"),
        ]
    assert [each.code for each in outcomes] == [0, 2, 3, 2, 0, 0]
    assert "s3cret" not in str(outcomes)


def test_a_backup_is_one_file_with_all_that_was_committed(url, driftline):
    old_stores.build(url)
    Path("saved").mkdir()
    with Store(url) as store:
        store.add(run(50))
        before = contents(url)
        with store.write() as tx:
            job_runs.start(tx, "uncommitted", day(0), day(0))
            assert driftline("db", "backup", "saved/b.db", "--json").json["backup"] == "saved/b.db"
    assert list(Path("saved").iterdir()) == [Path("saved/b.db")]
    assert contents("saved/b.db") == before


def test_a_backup_replaces_a_file_only_when_told_to_and_once_it_is_whole(command, monkeypatch):
    def interrupted(_source, half):
        half.write_text("half")
        raise KeyboardInterrupt

    command("db", "upgrade")
    Path("b.db").write_text("mine")
    assert "--force" in command("db", "backup", "b.db").err
    with monkeypatch.context() as patch:
        patch.setattr(copying, "copy_sqlite", interrupted)
        assert command("db", "backup", "b.db", "--force").code == 130
    assert (Path("b.db").read_text(), list(Path().glob(".*"))) == ("mine", [])
    assert command("db", "backup", "b.db", "--force").code == 0
    assert command("--db", "b.db", "status").code == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("db backup driftline.db --force", "is the store itself"),
        ("db backup open.db --force", "is in use"),
        ("db backup . --force", "is a folder"),
        ("db backup open.db/b.db", "cannot write open.db/b.db"),
        ("--db mistyped.db db backup b.db", "there is no store"),
    ],
)
def test_a_backup_that_makes_no_sense_is_refused(command, arguments, cause):
    command("db", "upgrade")
    with Store("open.db") as other:
        other.add(run())
        done = command(*arguments.split())
    assert (done.code, cause in done.err) == (2, True)


def test_a_backup_makes_its_folder(command):
    command("db", "upgrade")
    assert command("db", "backup", "backups/daily/b.db").code == 0
    assert Path("backups/daily/b.db").is_file()
