"""Brings a database to this release's schema, or refuses it untouched."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa

from monitor.errors import StoreError
from monitor.store.db import deadlines, engines

MIGRATIONS = Path(str(files("monitor.migrations")))
_SECONDS_A_STEP = 24 * 3600  # one may rewrite the largest table
_LANDMARKS = {"alembic_version", "prompt_versions", "job_runs"}


def revisions(migrations: Path = MIGRATIONS) -> list[str]:
    """List the migrations by their file names: importing Alembic would slow every command."""
    return sorted(path.name[:4] for path in (migrations / "versions").glob("[0-9]*.py"))


def upgrade(
    engine: sa.Engine, target: str | None = None, migrations: Path = MIGRATIONS
) -> str | None:
    """Apply what is missing, all of it or nothing. Safe when several processes start at once.

    Returns the revision that it found; `None` for an empty database.
    """
    known = revisions(migrations)
    target = target or known[-1]
    is_sqlite = engine.dialect.name == "sqlite"
    with engines.plain_errors(engine), engines.connect(engine) as connection:
        engines.begin(connection, write=False)
        found = _revision(connection, known)
        connection.rollback()
        if is_sqlite:
            engines.execute_when_unlocked(connection, "PRAGMA journal_mode = WAL")
        if found == target:
            return found
        connection.detach()  # its settings must not go back into the pool
        if is_sqlite:
            # Alembic rebuilds a table to alter it, which would otherwise delete child rows.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        engines.begin(connection, write=True)
        found = _revision(connection, known)  # another process may have been quicker
        if found != target:
            if is_sqlite and found:
                file = Path(str(engine.url.database))
                copy_sqlite(file, file.with_name(f"{file.name}.before-{target}"))
            with deadlines.changed(answer=_SECONDS_A_STEP):
                _migrate(connection, migrations, target)
        connection.commit()
        return found


def copy_sqlite(source: Path, target: Path) -> None:
    """Copy a file that may be in use. The copy has its name only once it is whole."""
    partial = target.with_name(f"{target.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(source.stat().st_mode & 0o777)
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(partial)) as new:
            old.backup(new)
        partial.replace(target)
    except (OSError, sqlite3.Error) as error:
        if partial.is_file():
            partial.unlink()
        cause = getattr(error, "strerror", error)
        raise StoreError(f"cannot copy the database to {target}: {cause}") from None


def _revision(connection: sa.Connection, known: list[str]) -> str | None:
    tables = set(sa.inspect(connection).get_table_names())
    if not tables:
        return None
    where = engines.describe(connection.engine.url)
    if not tables >= _LANDMARKS:
        raise StoreError(
            f"{where} is not a driftline database and was left untouched; "
            "give driftline a file, database or schema of its own"
        )
    found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found not in known:
        raise StoreError(
            f"{where} was written by a newer driftline (format {found}; this one reads up to "
            f"{known[-1]}) and was left untouched; upgrade driftline"
        )
    return str(found)


def _migrate(connection: sa.Connection, migrations: Path, target: str) -> None:
    from alembic import command
    from alembic.config import Config

    # Alembic gets the open connection and never the URL, whose `%` it would trip over and print.
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations).replace("%", "%%"))
    command.upgrade(config, target)
