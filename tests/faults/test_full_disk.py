"""A limit on the size of files stands in for a full disk; /dev/full is one."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.builders import runs, write_lines
from tests.faults.processes import run
from tests.faults.scenes import TICK, WEEKLY, succeed
from tests.parts import DRIFTLINE, on_postgres, on_sqlite


@on_sqlite
@pytest.mark.parametrize("name", ["sources", "tick", "migration"])
def test_a_store_that_cannot_grow_says_so_and_loses_nothing(stage, name):
    staged = stage(name)
    with staged.afresh():
        run(*staged.scene.command, largest_file=100_000).says_only(3, "disk")
        succeed(*staged.scene.command)
        after, expected = staged.outcome(), staged.undisturbed
    # Where there was still room to record the failure, it is an incident, which a digest shows.
    for failure in [each for each in after["incidents"] if each.kind == "job-failed"]:
        assert failure.ending == "recovered"
        after["incidents"].remove(failure)
        for name, text in after["digests"].items():
            if failure.id in text:
                after["digests"][name] = expected["digests"][name]
    assert after == expected


@on_postgres  # which the limit does not reach
def test_a_full_digest_folder_keeps_no_half_file_and_holds_up_no_alert(stage, web_server):
    staged = stage("weekly")
    with staged.afresh():
        web_server.requests.clear()
        run(*WEEKLY, largest_file=4000).says_only(2, "cannot write to the folder reports")
        assert [file.suffix for file in Path("reports").iterdir()] == [".txt"]
        assert "read is failing" in web_server.requests[0].body.decode()
        run(*TICK, largest_file=4000).says_only(3, "cannot write to the folder reports")
        assert run(*TICK).code == 0
        assert Path("reports/digest-2026-01-26.html").read_text().rstrip().endswith("</html>")


def shell(line):
    environment = os.environ | {"driftline": DRIFTLINE}
    command = ["bash", "-o", "pipefail", "-c", line]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
class TestOutput:
    @pytest.mark.parametrize("arguments", ["runs export", "--version", "--help"])
    def test_that_is_full_gives_one_line(self, command, arguments):
        command("ingest", write_lines("runs.jsonl", runs(100)))
        done = shell(f'"$driftline" {arguments} > /dev/full')
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "cannot write the output: No space left" in done.stderr

    def test_a_warning_that_cannot_be_shown_stops_nothing(self):
        write_lines("runs.jsonl", ["{bad}", *runs(5)])
        done = shell('"$driftline" ingest --format native runs.jsonl 2> /dev/full')
        assert (done.returncode, done.stdout[:10]) == (2, "5 new runs")


def test_a_reader_that_leaves_ends_the_command_quietly(command):
    command("ingest", write_lines("runs.jsonl", runs(2000)))
    done = shell('"$driftline" runs export | head -1')
    assert (done.returncode, done.stdout.count("\n"), done.stderr) == (141, 1, "")
