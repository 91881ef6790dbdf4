import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from monitor.errors import StoreError
from monitor.store import Store
from monitor.store.db import engines, upgrade
from monitor.store.db.schema import metadata
from monitor.store.runs import runs
from tests.builders import run
from tests.parts import DRIFTLINE

pytestmark = pytest.mark.from_scratch
HEAD = upgrade.revisions()[-1]


@contextmanager
def engine_for(url):
    engine = engines.create_engine(engines.parse_url(url))
    try:
        yield engine
    finally:
        engine.dispose()


def with_next_migration(*statements):
    folder = Path(shutil.copytree(upgrade.MIGRATIONS, "next%release"))
    body = "".join(f"    {statement}\n" for statement in statements)
    (folder / "versions/9000_next.py").write_text(
        "import sqlalchemy as sa\nfrom alembic import op\n"
        f"revision, down_revision = '9000', '{HEAD}'\ndef upgrade():\n{body}"
    )
    return folder


def shape(engine):
    """What Alembic's comparison leaves out: primary keys, and the conditions of indexes."""
    found = sa.inspect(engine)
    return {
        table: (
            found.get_pk_constraint(table),
            sorted(
                (
                    index["name"],
                    [str(option) for option in index.get("dialect_options", {}).values()],
                )
                for index in found.get_indexes(table)
            ),
        )
        for table in metadata.tables
    }


def test_the_migrations_build_exactly_the_declared_schema(url):
    with engine_for(url) as engine:
        metadata.create_all(engine)
        declared = shape(engine)
        metadata.drop_all(engine)
        upgrade.upgrade(engine)
        assert shape(engine) == declared
        with engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_several_processes_can_start_on_a_new_database_at_once(url):
    command = [DRIFTLINE, "--db", url, "status"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_a_migration_that_fails_leaves_nothing_behind(url, store):
    folder = with_next_migration("op.create_table('half', sa.Column('a', sa.Text))", "1 / 0")
    with engine_for(url) as engine:
        with pytest.raises(ZeroDivisionError):
            upgrade.upgrade(engine, migrations=folder)
        assert "half" not in sa.inspect(engine).get_table_names()
    Store(url).close()


def test_a_sqlite_file_is_copied_before_an_upgrade_and_keeps_its_child_rows():
    with Store("old.db") as store:
        store.add(run())
    folder = with_next_migration(
        "with op.batch_alter_table('agents', recreate='always') as table:",
        "    table.add_column(sa.Column('note', sa.Text))",
    )
    with engine_for("old.db") as engine:
        upgrade.upgrade(engine, migrations=folder)
        with engine.connect() as tx:
            assert runs.activity(tx, "bot", run(1).started_at)
    with Store("old.db.before-9000") as copy, copy.read() as tx:
        assert len(list(runs.export(tx))) == 1


def test_a_database_from_a_newer_release_is_refused(url, store):
    with engine_for(url) as engine:
        upgrade.upgrade(engine, migrations=with_next_migration("pass"))
        with pytest.raises(StoreError, match=r"newer driftline.*upgrade driftline"):
            Store(url)
        with engine.connect() as tx:
            assert tx.scalar(sa.text("SELECT version_num FROM alembic_version")) == "9000"


def test_another_programs_database_is_refused(url):
    with engine_for(url) as engine:
        with engine.begin() as tx:
            tx.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
        with pytest.raises(StoreError, match="not a driftline database"):
            Store(url)
        assert sa.inspect(engine).get_table_names() == ["alembic_version"]


@pytest.mark.parametrize("kind", ["text", "sqlite"])
def test_a_file_that_is_not_ours_is_left_byte_for_byte(kind):
    file = Path("theirs")
    if kind == "text":
        file.write_text("Dear diary,\n" * 100)
    else:
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("CREATE TABLE notes (text)")
    before = file.read_bytes()
    with pytest.raises(StoreError, match="not a driftline database"):
        Store(str(file))
    assert (file.read_bytes(), list(Path().iterdir())) == (before, [file])
