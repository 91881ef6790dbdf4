"""Does once a process what every test would do again, with the same result."""

import sqlite3
from contextlib import closing
from functools import cache
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from monitor.store.db import engines, upgrade

migrate = upgrade._migrate


def migrate_by_replay(connection, migrations, target):
    """Give an empty SQLite file what the migrations once made of another. Else migrate."""
    is_usual = (migrations, target) == (upgrade.MIGRATIONS, upgrade.revisions()[-1])
    is_sqlite = connection.dialect.name == "sqlite"
    if is_usual and is_sqlite and not sa.inspect(connection).get_table_names():
        for statement in _statements_of_a_new_store(target):
            connection.connection.dbapi_connection.execute(statement)
    else:
        migrate(connection, migrations, target)


@cache
def _statements_of_a_new_store(target):
    with TemporaryDirectory() as folder:
        engine = sa.create_engine(f"sqlite:///{folder}/new.db")
        with engine.begin() as connection:
            migrate(connection, upgrade.MIGRATIONS, target)
        engine.dispose()
        with closing(sqlite3.connect(f"{folder}/new.db")) as made:
            return list(made.iterdump())[1:-1]  # without BEGIN and COMMIT


class _CompiledStatements(dict):
    """SQLAlchemy's keys start with the dialect object, which is new for every engine."""

    def get(self, key):
        return super().get((type(key[0]), *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


def share_compiled_statements():
    """Let all stores of this process use the SQL that any of them has compiled."""
    create_engine, shared = engines.create_engine, _CompiledStatements()

    def create_sharing_engine(url):
        engine = create_engine(url)
        engine.update_execution_options(compiled_cache=shared)
        return engine

    engines.create_engine = create_sharing_engine
