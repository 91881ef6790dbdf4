"""An expected error is one line that names its cause, and a documented exit code."""

import subprocess
import sys
from pathlib import Path

import pytest

import monitor
from tests.builders import runs, write_lines
from tests.postgres import free_port


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("ingest nowhere.jsonl", 2, "nowhere.jsonl matches no file"),
        ("ingest empty.jsonl", 2, "empty.jsonl is empty"),
        ("ingest", 2, "nothing to read"),
        ("--config typo.toml status", 2, "did you mean canary.method?"),
        ("--config nowhere.toml status", 2, "cannot read the config file"),
        ("--config typo.toml init", 2, "exists already"),
        ("--db nowhere/driftline.db status", 3, "check that its folder exists"),
        ("--db runs.jsonl status", 3, "not a driftline database"),
        ("--db mysql://localhost/x status", 2, "mysql databases are not supported"),
        ("weekly --out empty.jsonl/reports", 2, "cannot write to the folder empty.jsonl/reports"),
        ("weekly --as-of someday", 2, "--as-of: 'someday' is not a time"),
        ("weekly --method magic", 2, "'magic' is not one of"),
        ("weekly --agent bott", 2, "did you mean 'bot'?"),
        ("versions activate bot v9", 2, "no version of bot is called 'v9'"),
        ("reports show bot", 2, "no report yet"),
        ("baseline accept bot", 2, "no report to accept"),
        ("reports show caf\udce9", 2, "no agent is called"),
        ("status --db other.db", 2, "--db goes before the command"),
        ("wekly", 2, "weekly"),
        ("reports", 2, "Name a command: list, show."),
        ("--db typo.db weekly --exit-on-drift", 2, "nothing to check: typo.db is empty"),
        ("--db typo.db nightly --exit-on-findings", 2, "nothing to check: typo.db is empty"),
    ],
)
def test_a_mistake_gives_one_clear_line(command, arguments, code, cause):
    command("ingest", write_lines("runs.jsonl", runs(5)))
    Path("empty.jsonl").touch()
    Path("typo.toml").write_text("[canary]\nmethd = 'rule'")
    done = command(*arguments.split())
    assert (done.code, done.out, done.err.count("\n")) == (code, "", 1)
    assert cause in done.err


@pytest.mark.parametrize(
    ("form", "code"),
    [
        ("postgresql://me:hunter2%25@127.0.0.1:{}/x", 3),
        ("postgres://me@127.0.0.1:{}/x?password=hunter2", 3),
        ("postgresql://me:a@hunter2@127.0.0.1:{}/x", 2),
        ("postgresql://me:hunter2@127.0.0.1:port{}/x", 2),
        ("postgresql:/me:hunter2@127.0.0.1:{}/x", 2),
    ],
)
def test_an_unreachable_database_is_one_line_without_the_password(command, form, code):
    done = command("--db", form.format(free_port()), "status")
    assert (done.code, done.err.count("\n")) == (code, 1)
    assert "hunter2" not in done.err


def test_init_writes_a_config_that_loads(command):
    assert command("init", "--json").json == {
        "config": "driftline.toml",
        "database": "driftline.db",
    }
    assert "No runs yet" in command("status").out


def test_the_version_is_shown(command):
    assert command("--version").out == f"driftline {monitor.__version__}\n"


def test_help_loads_no_heavy_library():
    script = "import sys; from monitor.jobs.cli import run; run(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"sqlalchemy", "pandas", "numpy", "jinja2", "flask"} & set(loaded.split())
