"""Configured sources are read incrementally."""

import gzip
import json
import random
import sqlite3
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from msgspec.json import encode
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from monitor.jobs.ingest.job import Ingest
from tests.builders import run, runs, write_lines
from tests.readers.samples import SAMPLES, says, user
from tests.spans import batch, root, tool

LOG = Path("logs/runs.jsonl")


@pytest.fixture
def ingest(driftline):
    """Gives the new, the known and the rejected."""
    Path("driftline.toml").write_text("[[sources]]\npath = 'logs'")
    LOG.parent.mkdir()

    def read():
        counts = driftline("ingest", "--json").json
        return counts["runs"], counts["duplicates"], counts["rejected"]

    return read


def append(data, file=LOG):
    with file.open("ab") as stream:
        stream.write(data)


def lines(records, end=b"\n"):
    return b"".join(encode(each) + end for each in records)


def test_an_unchanged_file_is_skipped_and_a_growing_one_continued(ingest, driftline):
    append(lines(runs(5)))
    assert [ingest(), ingest()] == [(5, 0, 0), (0, 0, 0)]
    append(lines(runs(2)) + b"oops\n")
    assert ingest() == (2, 0, 1)
    assert driftline("runs", "rejected", "--json").json["rejected"][0]["line"] == 8


@pytest.mark.parametrize("seed", range(3))
def test_however_a_file_is_cut_as_it_grows_each_run_is_read_once(ingest, seed):
    rng = random.Random(seed)
    data = lines(runs(6, task="日本語", success=True), rng.choice([b"\n", b"\r\n"]))
    cuts = [0, *sorted(rng.sample(range(len(data)), 9)), len(data)]
    found = []
    for start, end in pairwise(cuts):
        append(data[start:end])
        found.append(ingest())
    assert [sum(column) for column in zip(*found, strict=True)] == [6, 0, 0]


@pytest.mark.parametrize("size", [2, 3, 9])
def test_a_rotated_or_rewritten_file_is_read_from_its_start(ingest, size):
    write_lines(LOG, runs(3))
    ingest()
    write_lines(LOG, runs(size))
    assert ingest() == (size, 0, 0)


def test_a_line_without_an_id_that_is_appended_again_is_a_second_run(ingest):
    append(lines([run(id="")] * 2))
    ingest()
    append(lines([run(id="")]))
    assert ingest() == (1, 0, 0)


def test_a_growing_gzip_file_is_read_again(ingest):
    for new, known in ((3, 0), (2, 3)):
        append(gzip.compress(lines(runs(new))), LOG.with_suffix(".jsonl.gz"))
        assert ingest() == (new, known, 0)


def test_appended_spans_join_their_trace(ingest, driftline):
    for each in (tool(1, "search"), tool(2, "book"), root()):
        append(lines([batch(each)]))
        ingest()
    assert len(json.loads(driftline("runs", "export").out)["trajectory"]["toolCalls"]) == 2


def test_a_file_that_cannot_be_understood_is_reported_every_time(ingest, driftline):
    write_lines(LOG, [{"level": "info"}])
    assert ["no known format" in driftline("ingest").err for _ in range(2)] == [True, True]


def protobuf():
    data = TracesData()
    group = data.resource_spans.add()
    group.resource.attributes.add(key="service.name").value.string_value = "shop" * 40
    span = group.scope_spans.add().spans.add(trace_id=b"t" * 16, span_id=b"s" * 8)
    span.attributes.add(key="gen_ai.operation.name").value.string_value = "chat"
    return data.SerializeToString()


CHAT = {"agent_name": "a", "stream": False, "messages": [user("hi"), says("Hello")]}
WHOLE = {
    "line": encode(CHAT),
    "indented": json.dumps([CHAT], indent=2).encode(),
    "gzip": gzip.compress(encode(SAMPLES["otlp"][0])),
    "protobuf": protobuf(),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_half_written_first_record_waits_and_pins_no_format(command, name):
    Path("driftline.toml").write_text("[[sources]]\npath = 'log'")
    data = WHOLE[name]
    for end in (3, 10, 29, 40, len(data) // 2):
        Path("log").write_bytes(data[:end])
        done = command("ingest", "--json")
        assert (done.code, done.json["rejected"], "waits" in done.err) == (0, 0, True), end
    Path("log").write_bytes(data)
    assert command("ingest", "--json").json["runs"] == 1


def test_a_waiting_line_is_not_rejected_when_its_file_is_read_once_more(ingest, driftline):
    calls = {"toolCalls": [{"tool": "t", "args": {"a": "x" * 3000}}]}
    append(lines([{"id": "1", "agentName": "a", "startedAt": "2026-01-06", "trajectory": calls}]))
    append(b'{"id": "2", "agentN')
    listing = {"type": "tools", "agentName": "a", "ts": "2026-01-05", "tools": [{"name": "t"}]}
    write_lines("logs/tools.jsonl", [listing])
    assert ingest() == (1, 0, 0)
    assert driftline("runs", "rejected", "--json").json["rejected"] == []


@pytest.mark.parametrize("suffix", [".1", "-20260105", ".2026-01-05.gz"])
def test_lines_that_were_rotated_away_before_they_were_read_are_not_lost(ingest, suffix):
    append(lines(runs(1)))
    ingest()
    data = LOG.read_bytes() + lines(runs(2))
    Path(f"{LOG}{suffix}").write_bytes(gzip.compress(data) if suffix.endswith("gz") else data)
    write_lines(LOG, runs(4))
    assert ingest() == (6, 1, 0)


def test_a_folder_gives_its_darwin_database(command):
    Path(".darwin").mkdir()
    with closing(sqlite3.connect(".darwin/darwin.db")) as database:
        database.executescript(
            "create table experiments(id, agent_name, prompt_version, started_at);"
            "insert into experiments values ('1', 'w', 'v1', '2026-01-06 10:00:00')"
        )
    assert command("ingest", ".darwin", "--json").json["runs"] == 1


@pytest.mark.parametrize("paths", [["logs"], []])
def test_side_files_among_logs_are_only_noted(command, paths):
    Path("driftline.toml").write_text("[[sources]]\npath = 'logs'")
    write_lines(LOG, runs(1))
    for name in ("agent-1.meta.json", "tool-results/t.json", "notes.txt"):
        write_lines(f"logs/more/{name}", [{"description": "x"}])
    done = command("ingest", *paths)
    assert done.code == 0
    assert "side file in no known format (2×)" in done.err and "that of a log (1×)" in done.err
    assert command("ingest", "logs/more").code == 2
    assert command("ingest", "logs", "logs/more/agent-1.meta.json").code == 2


def test_arguments_are_still_validated_if_the_job_dies_before_its_second_reading(
    ingest, driftline, monkeypatch
):
    common = {"agentName": "bot", "startedAt": "2026-01-06", "ts": "2026-01-05"}
    call = {"tool": "send", "args": {"text": "x" * 9000}}
    tools = [{"name": "send", "inputSchema": {"required": ["to"]}}]
    write_lines("logs/a.jsonl", [common | {"trajectory": {"toolCalls": [call]}}])
    write_lines("logs/b.jsonl", [common | {"type": "tools", "tools": tools}])
    with monkeypatch.context() as dying, pytest.raises(TypeError):
        dying.setattr(Ingest, "finish", None)
        ingest()
    (finding,) = driftline("nightly", "--as-of", "2026-01-07", "--json").json["findings"]
    assert finding["subject"] == "send.to"
