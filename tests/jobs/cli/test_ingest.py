import gzip
import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.builders import run, runs, write_lines
from tests.parts import DRIFTLINE

FULL_RUN = {
    "id": "r1",
    "agentName": "bot",
    "promptVersion": "v1",
    "startedAt": "2026-01-05T08:30:00Z",
    "completedAt": "2026-01-05T08:30:07.250000Z",
    "task": "Réserver un vol",
    "taskType": "booking",
    "model": "m",
    "sessionId": "s",
    "success": False,
    "metrics": {"qualityScore": 0.5, "durationMs": 7250, "judge": "strict"},
    "url": "https://traces.example.com/r1",
    "trajectory": {
        "version": 1,
        "turnCount": 0,
        "toolCalls": [
            {"tool": "a", "outcome": "unknown", "args": {"q": [1, None]}, "resultSummary": ""},
            {"tool": "b", "outcome": "error", "turn": 1, "errorClass": "E", "errorMessage": "no"},
        ],
        "errors": [{"class": "Timeout", "message": "late", "turn": 2}],
        "tokenUsage": {"inputTokens": 0, "cacheReadTokens": 5},
    },
}


def counts(runs=0, events=0, duplicates=0, rejected=0):
    return {"runs": runs, "events": events, "duplicates": duplicates, "rejected": rejected}


def test_export_gives_back_what_went_in_oldest_first(driftline):
    driftline("ingest", write_lines("runs.jsonl", [run(9, agent="other"), FULL_RUN]))
    first, second = map(json.loads, driftline("runs", "export").out.splitlines())
    assert (first, second["agentName"]) == (FULL_RUN, "other")
    assert driftline("runs", "export", "--agent", "bot", "--json").json == {"runs": [FULL_RUN]}


def test_ingesting_a_file_twice_changes_nothing(driftline):
    common = {"agentName": "bot", "ts": "2026-01-05", "sessionId": "s"}
    recall = common | {"type": "recall", "query": "q", "topMemoryId": None}
    version = {
        "type": "promptVersion",
        "agentName": "bot",
        "version": "v1",
        "createdAt": 1767601800,
    }
    file = write_lines("log.jsonl", [*runs(3), recall, recall, version | {"active": True}])
    assert driftline("ingest", file, "--json").json == counts(runs=3, events=3)
    assert driftline("ingest", file.rename("moved.jsonl"), "--json").json == counts(duplicates=6)


def test_a_bad_line_is_reported_and_kept_and_stops_nothing(driftline):
    file = write_lines("runs.jsonl", [run(), '{"agentName": "\\u001b[2J"}', run()])
    done = driftline("ingest", file, "--json")
    assert (done.code, done.json) == (2, counts(runs=2, rejected=1))
    assert done.err == "runs.jsonl:2: startedAt missing\n"
    driftline("ingest", file)
    (kept,) = driftline("runs", "rejected", "--json").json["rejected"]
    assert (kept["line"], kept["text"]) == (2, '{"agentName": "\\u001b[2J"}')


def test_folders_globs_and_gzip_are_read(driftline):
    write_lines("logs/a/one.jsonl", runs(1))
    write_lines("logs/notes.md", ["not a log"])
    write_lines("logs/rotated.jsonl", [])
    Path("logs/two.jsonl.gz").write_bytes(gzip.compress(write_lines("x", runs(2)).read_bytes()))
    write_lines("more/three.log", runs(4))
    done = driftline("ingest", "logs", "m*/*.log", "--json")
    assert (done.code, done.json) == (0, counts(runs=7))


def test_the_configured_sources_are_read_without_a_path_and_before_a_job(driftline):
    Path("driftline.toml").write_text("[[sources]]\npath = 'logs/*.jsonl'")
    write_lines("logs/one.jsonl", runs(5))
    assert driftline("ingest", "--json").json == counts(runs=5)
    write_lines("logs/two.jsonl", runs(5))
    assert driftline("weekly", "--as-of", "2026-01-12", "--json").json["reports"][0]["runs"] == 10


def test_standard_input_is_read():
    data = write_lines("runs.jsonl", runs(3)).read_bytes()
    done = subprocess.run([DRIFTLINE, "ingest", "-", "--json"], input=data, capture_output=True)
    note = f"note: made a new store at {Path.cwd() / 'driftline.db'}\n"
    assert (json.loads(done.stdout), done.stderr.decode()) == (counts(runs=3), note)


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [DRIFTLINE, "ingest", write_lines("[bold]runs.jsonl", runs(3))]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # the other end has closed
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert b"[bold]runs.jsonl" in shown
    assert b"100%" in shown


def test_the_cure_for_many_unknown_files_is_told_once(command):
    for name in "abc":
        write_lines(f"logs/{name}.jsonl", [{"city": name}])
    errors = command("ingest", "logs").err
    assert (errors.count("is in no known format"), errors.count("--format")) == (3, 1)


def test_the_summary_leaves_out_what_did_not_happen(command):
    file = write_lines("runs.jsonl", runs(2))
    said = [command("ingest", file).out for _ in range(2)]
    assert said == ["2 new runs.\n", "0 new runs, 2 known already.\n"]
