import copy
import gzip
import io
import json
import random
import re

import pytest

from monitor import readers
from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.readers.compression import zstd
from tests.logs import FILE_TIME, NOON, at, lines, read, read_files
from tests.readers.samples import ARGS, CHAT, SAMPLES, asks, flat, request, span, user

WITH_RUNS = [name for name in SAMPLES if name not in ("mcp", "native")]


def respelled(value, key=lambda key: key, leaf=lambda leaf: leaf):
    if isinstance(value, dict):
        return {
            k if k == "queryText" else key(k): respelled(v, key, leaf) for k, v in value.items()
        }
    return [respelled(v, key, leaf) for v in value] if isinstance(value, list) else leaf(value)


def snake(key):
    return re.sub("[A-Z]", lambda hump: f"_{hump[0].lower()}", key)


SAVED = {
    "mark": lambda log: lines(*log).decode().encode("utf-8-sig"),
    "UTF-16": lambda log: lines(*log).decode().replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda log: gzip.compress(lines(*log)),
    "zstd": lambda log: zstd.compress(lines(*log)),
    "zstd, by the Collector": lambda log: b"".join(
        len(frame).to_bytes(4) + frame for frame in map(zstd.compress, map(lines, log))
    ),
    "array": lambda log: json.dumps(log, indent=2).encode(),
    "indented": lambda log: "".join(f"\n{json.dumps(d, indent=1)}" for d in log).encode(),
    "joined": lambda log: "".join(json.dumps(d, ensure_ascii=False) for d in log).encode(),
    "snake_case": lambda log: lines(*respelled(log, key=snake)),
    "quoted": lambda log: lines(*respelled(log, leaf=lambda v: str(v) if type(v) is int else v)),
    "stray": lambda log: b'[INFO] started\n{"level": "info"}\n' + lines(*log) + b'{"cut": "of',
}


@pytest.mark.parametrize("name", WITH_RUNS)
def test_every_format_tells_the_same_story(name):
    done = read(*SAMPLES[name])
    [call] = done.run.trace.tool_calls
    assert done.format == name.split()[0]
    assert (call.tool, call.outcome, call.turn) == ("search", "unknown", 1)
    assert (call.args, call.result_summary) == (ARGS, "found")
    assert (done.run.task, done.run.trace.turn_count, done.tokens) == ("find it", 1, (7, 2))
    assert read(*SAMPLES[name], format=done.format).runs == done.runs


@pytest.mark.parametrize("saved", SAVED)
def test_files_read_alike_however_they_were_saved(saved):
    for log in SAMPLES.values():
        clean, done = read(*log), read_files(SAVED[saved](log))
        assert (done.format, done.runs, done.tools) == (clean.format, clean.runs, clean.tools)
        assert len(done.rejected) == (3 if saved == "stray" else 0)


@pytest.mark.parametrize("name", WITH_RUNS)
def test_options_fill_in_what_the_log_does_not_say(name):
    done = read(*SAMPLES[name], agent="mine", prompt_version="v9", error_pattern="^fou")
    said = ("solver", "2" if name == "atif" else "v9") if "atif" in name else ("mine", "v9")
    assert (done.run.agent_name, done.run.prompt_version) == said
    assert done.calls == [("search", "error")]
    assert done.run.trace.tool_calls[0].error_class == "error_pattern"


def test_what_was_assumed_is_noted():
    done = read(*SAMPLES["openai-chat"])
    assert (done.run.agent_name, done.run.prompt_version) == ("agent", "unversioned")
    assert done.run.started_at == FILE_TIME
    assert [note.split(" in the log")[0] for note in done.notes] == [
        "no agent name",
        "no prompt version",
        "no time",
    ]


def test_named_attributes_outrank_the_log():
    named = {"agent_attribute": "app.team", "version_attribute": "app.v", "time_attribute": "app.t"}
    app = {"app": {"team": "billing", "v": 7, "t": at(0)}}
    dotted = {"app.team": "billing", "app.v": 7, "app.t": at(0), "gen_ai.agent.name": "other"}
    for log in (
        request(span(5, None, CHAT | dotted)),
        flat(5, None, CHAT | dotted),
        {"messages": [user("hi"), asks("c")]} | app,
        {"agentName": "other", "startedAt": at(9)} | app,
    ):
        run = read(log, agent="given", **named).run
        assert (run.agent_name, run.prompt_version, run.started_at) == ("billing", "7", NOON)


def test_a_version_can_come_from_the_system_prompt():
    def versions(system):
        said = [{"role": "system", "content": system}, user("hi"), asks("c")]
        chat = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(said)}
        logs = ({"messages": said}, request(span(1, None, chat)))
        return {read(log, prompt_version="from-system-prompt").run.prompt_version for log in logs}

    [brief], [kind] = versions("Be brief."), versions("Be kind.")
    assert brief != kind
    assert read(*SAMPLES["codex"], prompt_version="from-system-prompt").run.prompt_version == brief


def test_native_records_take_the_options_only_where_they_are_silent():
    rows = [{"startedAt": at(0)}, {"agent_name": "a", "promptVersion": "v1", "startedAt": at(1)}]
    runs = read(
        *rows * 15, {"agentName": "b", "startedAt": at(2)}, agent="x", prompt_version="v"
    ).runs
    assert {(r.agent_name, r.prompt_version) for r in runs} == {("x", "v"), ("a", "v1"), ("b", "v")}


def test_a_native_file_that_begins_badly_is_still_native():
    done = read_files(b"oops\n" * 500 + lines({"what": 1}, *SAMPLES["native"]))
    assert (done.format, len(done.runs), len(done.rejected)) == ("native", 1, 501)
    assert read_files(b'{"agentName": "a", "sta').format == "native"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"city": "Oslo"}', "keys 'city'.*tried anthropic, atif"),
        (b"a,b\n1,2\n", "not a JSON object.*tried"),
        (b"PAR1\0\0", "Parquet"),
    ],
)
def test_an_unknown_format_says_what_was_tried(content, message):
    with pytest.raises(InputError, match=message):
        read_files(content)


@pytest.mark.parametrize("content", [b"", b" \n\n\n", b"[]", gzip.compress(b"", mtime=0)])
def test_an_empty_file_yields_nothing(content):
    assert list(readers.read(io.BytesIO(content), "log", ReadOptions())) == []


@pytest.mark.parametrize("options", [{"agent": ""}, {"error_pattern": "("}, {"format": "csv"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        read(*SAMPLES["native"], **options)


def test_only_formats_whose_lines_stand_alone_are_resumable():
    readings = [
        readers.read(io.BytesIO(lines(*log)), "", ReadOptions()) for log in SAMPLES.values()
    ]
    resumable = {reading.format for reading in readings if reading.resumable}
    assert resumable == {"native", "otlp", "spans", "mlflow", "langfuse", "langsmith"}


def test_zstd_that_is_cut_off_is_not_taken_for_the_end():
    whole = zstd.compress(lines(*SAMPLES["native"]))
    done = read_files(whole + whole[:-4])
    assert (len(done.runs), "cut off" in done.rejected[0].cause) == (1, True)


def test_a_slow_endless_pipe_is_read_lazily():
    class Pipe:
        pending = b""

        def read(self, size):
            self.pending = self.pending or lines(*SAMPLES["otlp"])
            chunk, self.pending = self.pending[:100], self.pending[100:]
            return chunk

    assert next(iter(readers.read(Pipe(), "pipe", ReadOptions()))).kind == "model"


ODD = [
    *(None, True, -1, 0, 1.5, 10**30, float("nan"), "", " ", "\0", "\ud800", "x" * 600, "9" * 19),
    *([], {}, [[]], [None, 1], {"a": {}}, [{"type": []}], "[{", '{"a": NaN}', "9999-01-01"),
    json.loads("[" * 150 + "]" * 150),
]


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutated(log, rng):
    log = copy.deepcopy(log)
    found = list(places(log))
    for holder, key in rng.sample(found, rng.randint(1, 3)):
        other, other_key = rng.choice(found)
        holder[key] = copy.deepcopy(rng.choice(ODD) if rng.random() < 0.8 else other[other_key])
    if rng.random() < 0.3:
        rng.shuffle(log)
    content = lines(*log)
    return content[: rng.randrange(len(content))] if rng.random() < 0.1 else content


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_logs_give_only_sound_values_or_a_clear_error(name):
    rng, runs = random.Random(name), 0
    for _ in range(250):
        try:  # `read_files` checks that every value survives a round trip
            done = read_files(
                mutated(SAMPLES[name], rng), format=rng.choice([None, name.split()[0]])
            )
        except InputError as error:
            assert "no known format" in str(error)
        else:
            runs += len(done.runs + done.tools)
    assert runs > 0


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("count", [3, 300])
def test_a_wrapped_export_is_read_row_by_row_whatever_its_size(monkeypatch, indent, count):
    for name, size in (("_CHUNK", 500), ("_LARGE", 2000), ("MAX_DOCUMENT_SIZE", 10_000)):
        monkeypatch.setattr(f"monitor.readers.documents.{name}", size)
    rows = [{"id": str(n), "agentName": "a", "startedAt": "2026-01-06"} for n in range(count)]
    page = json.dumps({"object": "list", "data": rows, "meta": {"ids": [1]}}, indent=indent)
    found = readers.read(io.BytesIO(f"{page}\n{page}".encode()), "log", ReadOptions())
    assert [run.id for run in found] == [row["id"] for row in rows] * 2
