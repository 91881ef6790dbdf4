import gc
import json
import os
import re
from dataclasses import dataclass

import pytest
from hypothesis import settings

from monitor.jobs import cli
from monitor.store import Store
from monitor.store.db import upgrade
from tests import parts, shortcuts
from tests.postgres import Postgres, find_programs
from tests.servers import authority, mail_server, serve, web_server  # noqa: F401

# As on the command line: threads only get in each other's way over such small matrices.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

shortcuts.share_compiled_statements()


def pytest_configure(config):
    config.addinivalue_line("markers", "from_scratch: `url` is empty, and every migration is run")
    gc.set_threshold(50_000)  # as on the command line


def pytest_collection_finish():
    gc.freeze()  # the modules and tests stay to the end


@pytest.fixture(autouse=True)
def with_quick_new_stores(request, monkeypatch):
    if not request.node.get_closest_marker("from_scratch"):
        monkeypatch.setattr(upgrade, "_migrate", shortcuts.migrate_by_replay)


@pytest.fixture(autouse=True)
def in_a_clean_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("DRIFTLINE_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        parts.missing("Postgres is not installed, so this ran on SQLite only")
    with Postgres(programs) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """A database of each kind. Unless the test is `from_scratch`, it may have a store's tables."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/test.db"
        return
    server = request.getfixturevalue("postgres")
    is_empty = request.node.get_closest_marker("from_scratch")
    with server.database() if is_empty else server.database(like=server.new_store) as url:
        yield url


@pytest.fixture
def store(url):
    with Store(url) as store:
        yield store


@dataclass
class Outcome:
    code: int
    out: str
    err: str  # without the note on a new store
    new_store: str | None

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, on ./driftline.db unless told otherwise."""

    def run(*arguments):
        code = cli.run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        note = re.match(r"note: made a new store at (.*)\n", err)
        return Outcome(code, out, err[note.end() :] if note else err, note and note[1])

    return run


@pytest.fixture
def driftline(command, url, monkeypatch):
    """The command line, on each kind of database."""
    monkeypatch.setenv("DRIFTLINE_DB", url)
    return command
