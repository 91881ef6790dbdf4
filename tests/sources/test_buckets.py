"""Anything that fsspec opens is read like a folder. S3 is moto's server, on loopback."""

import gzip
import json
import sys
import threading
from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileSystem
from moto.server import ThreadedMotoServer
from msgspec.json import Encoder
from s3fs import S3FileSystem

from monitor.jobs.schedule import steps
from monitor.sources import bucket
from tests.builders import runs
from tests.servers import DRIP, HANG

lines = Encoder().encode_lines


@pytest.fixture
def s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "ENDPOINT_URL_S3": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": "none",
        "SHARED_CREDENTIALS_FILE": "none",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    S3FileSystem.clear_instance_cache()
    yield S3FileSystem()
    S3FileSystem.clear_instance_cache()
    server.stop()


def test_a_bucket_gives_only_what_is_new(s3, command):
    def read(*paths):
        done = command("ingest", *paths, "--json")
        assert done.code == 0, done.err
        return done.json["runs"], done.json["duplicates"]

    Path("driftline.toml").write_text("[[sources]]\npath = 's3://traces/agents/'")
    assert "s3://traces/agents/ does not exist" in command("ingest").err
    s3.mkdir("traces")
    first = lines(runs(3))
    s3.pipe("traces/agents/dt=1/a.jsonl", first)
    s3.pipe("traces/agents/dt=1/firehose-1.gz", gzip.compress(lines(runs(2))))
    s3.pipe({"traces/agents/dt=1/_SUCCESS": b"", "traces/agents-old/b.jsonl": lines(runs(9))})
    assert [read(), read()] == [(5, 0), (0, 0)]
    s3.pipe(
        {
            "traces/agents/dt=1/a.jsonl": first + lines(runs(1)),
            "traces/agents/c.json": lines(runs(4)),
        }
    )
    assert read() == (5, 0)
    assert read("s3://traces/agents/**/*.jsonl") == (0, 4)
    assert "matches 2 files; the newest is native" in command("doctor").out


def test_a_tick_that_is_out_of_time_leaves_objects_for_the_next(command, monkeypatch, tmp_path):
    Path("a.jsonl").write_bytes(lines(runs(2)))
    Path("driftline.toml").write_text(f"[[sources]]\npath = '{tmp_path.as_uri()}/*.jsonl'")
    for seconds, stored in ((-1, 0), (9, 2)):
        monkeypatch.setattr(steps, "SECONDS_A_SOURCE", seconds)
        assert command("tick").code == 0
        assert len(list(map(json.loads, command("runs", "export").out.splitlines()))) == stored


@pytest.mark.parametrize("step", ["glob", "open"])
def test_only_an_error_that_lasts_fails_a_tick(command, monkeypatch, tmp_path, step):
    def fail(*_, **__):
        raise TimeoutError

    def failures(ticks):
        with monkeypatch.context() as patch:
            patch.setattr(LocalFileSystem, step, fail)
            return [command("tick").code != 0 for _ in range(ticks)]

    Path("driftline.toml").write_text(f"[[sources]]\npath = '{tmp_path.as_uri()}/*.jsonl'")
    for name, expected in (("a", [False, False]), ("b", [False, False, True, True])):
        Path(f"{name}.jsonl").write_bytes(lines(runs(2)))
        assert failures(len(expected)) == expected
        assert command("tick").code == 0
    assert len(command("runs", "export").out.splitlines()) == 4


@pytest.mark.parametrize("status", [HANG, DRIP])
def test_a_server_that_never_answers_is_given_up(command, web_server, monkeypatch, status):
    web_server.status = status
    monkeypatch.setattr(bucket, "FIRST_SECONDS", 0.3)
    done = command("ingest", web_server.url("/a.jsonl"))
    assert done.code == 2 and "did not answer in time" in done.err


@pytest.mark.parametrize(("step", "limit"), [("glob", "LISTING"), ("open", "BLOCK")])
def test_a_bucket_that_falls_silent_is_waited_for_once(command, monkeypatch, tmp_path, step, limit):
    for name in "abc":
        Path(f"{name}.jsonl").write_bytes(lines(runs(1)))
    calls, never = [], threading.Event()
    monkeypatch.setattr(LocalFileSystem, step, lambda *_, **__: calls.append(step) or never.wait(9))
    monkeypatch.setattr(bucket, f"{limit}_SECONDS", 0.3)
    done = command("ingest", f"{tmp_path.as_uri()}/*.jsonl")
    assert (done.code, calls) == (2, [step]) and "did not answer in time" in done.err


def test_a_missing_extra_is_one_line_with_the_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    done = command("ingest", "s3://traces/")
    assert done.code == 2 and done.err.endswith("pip install 'driftline[s3]'\n")


def test_an_error_shows_no_secret_of_the_url(command, web_server):
    web_server.status = 403
    done = command("ingest", web_server.url("/a.jsonl?sig=hunter2").replace("//", "//me:hunter3@"))
    assert done.code == 2 and "a.jsonl" in done.err and "hunter" not in done.err
