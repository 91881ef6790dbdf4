"""Which files of a folder are read, and what a folder that fails does to the rest."""

import gzip
import os
from pathlib import Path

import pytest

from monitor.store import Store
from tests.builders import runs, write_lines
from tests.readers.samples import says, user


def test_files_without_an_extension_and_tables_are_told_by_content(command):
    write_lines("logs/dt=1/firehose-1-2026-01-06-ab12", runs(2))
    packed = gzip.compress(Path(write_lines("logs/dt=1/part.tmp", runs(3))).read_bytes())
    Path("logs/dt=1/part-1.gz").write_bytes(packed)
    write_lines("logs/.git/objects/ab12", runs(1))
    os.mkfifo("logs/pipe")
    for name, text in {
        "_SUCCESS": "",
        "LICENSE": "Some, words\n",
        "costs.csv": "a,b\n1,2\n",
    }.items():
        Path("logs", name).write_text(text)
    Path("logs/runs.csv").write_text("agent_name,started_at\na,2026-01-06\n")
    done = command("ingest", "logs", "--json")
    assert (done.code, done.json["runs"]) == (0, 6) and "no known format (2×)" in done.err


@pytest.mark.parametrize("paths", [["logs"], []])
def test_a_folder_of_nothing_but_unknown_files_says_why_each_time(command, paths):
    Path("driftline.toml").write_text("[[sources]]\npath = 'logs'")
    write_lines("logs/part-1", [{"level": "info"}])
    for _ in range(2):
        done = command("ingest", *paths)
        assert done.code == 2 and "'level'" in done.err


def test_what_an_export_keeps_beside_its_logs_is_no_error(command):
    beside = (
        "manifests/1.json",
        "t1/result.json",
        "t1/verifier/reward.json",
        "t1/agent/e/debug.json",
    )
    for name in beside:
        write_lines(f"logs/{name}", [{"other": 1}])
    write_lines("logs/runs.jsonl", runs(1))
    assert command("ingest", "logs").code == 0
    write_lines("logs/agent/debug.json", [{"other": 1}])
    assert command("ingest", "logs").code == 2


def test_one_unreadable_folder_is_a_warning(command, monkeypatch):
    def scandir(path, real=os.scandir):  # permissions would not stop root
        if str(path).endswith("lost+found"):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    write_lines("logs/lost+found/a.jsonl", runs(1))
    write_lines("logs/more/a.jsonl", runs(2))
    Path("driftline.toml").write_text("[[sources]]\npath = 'logs'")
    monkeypatch.setattr(os, "scandir", scandir)
    done = command("ingest", "--json")
    assert (done.code, done.json["runs"]) == (0, 2)
    assert done.err == "warning: cannot read the folder logs/lost+found: Permission denied\n"
    assert (command("tick").code, command("ingest", "logs/lost+found").code) == (0, 2)


def test_many_small_files_share_their_transactions(driftline, monkeypatch):
    Path("driftline.toml").write_text("[[sources]]\npath = 'logs'")
    for number in range(60):
        write_lines(f"logs/{number}.json", [{"messages": [user(f"hi {number}"), says("Hello")]}])
    writes, write = [], Store.write
    monkeypatch.setattr(
        Store, "write", lambda store, **how: writes.append(1) or write(store, **how)
    )
    assert driftline("ingest", "--json").json["runs"] == 60 and len(writes) < 15
    assert driftline("ingest", "--json").json["duplicates"] == 0


class TestASourceThatLostItsFiles:
    @pytest.fixture
    def tick(self, driftline):
        """Ticks on host a or b, and gives the ingest job's status and its incidents'."""

        def run(host):
            driftline("--config", f"{host}/driftline.toml", "tick")
            found = driftline("incidents", "list", "--all", "--json").json["incidents"]
            jobs = {job["job"]: job["status"] for job in driftline("status", "--json").json["jobs"]}
            return jobs["ingest"], [
                each["status"] for each in found if each["kind"] == "job-failed"
            ]

        for host in "ab":
            write_lines(f"{host}/logs/runs.jsonl", runs(1))
            Path(f"{host}/driftline.toml").write_text("[[sources]]\npath = 'logs'")
            assert run(host) == ("done", [])
        Path("a/logs").rename("a/moved")
        return run

    def test_is_one_incident_until_it_is_back_whatever_another_host_finds(self, tick):
        assert [tick(host) for host in "abab"] == [("failed", ["open"])] * 4
        Path("a/moved").rename("a/logs")
        assert [tick(host) for host in "bab"] == [("failed", ["open"]), *[("done", ["closed"])] * 2]

    @pytest.mark.parametrize("config", ["[[sources]]\npath = 'moved'", ""])
    def test_is_also_mended_in_the_config(self, tick, config):
        assert tick("a") == ("failed", ["open"])
        Path("a/driftline.toml").write_text(config)
        assert tick("a") == ("done", ["closed"])
