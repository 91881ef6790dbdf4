import gzip
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from monitor.config.reading import ReadOptions
from monitor.model.records import Experiment, Rejected
from monitor.readers import documents, native
from monitor.readers.compression import opened
from monitor.readers.context import Context
from monitor.readers.parsing import parse_record
from tests.builders import runs

RUNS = runs(4, task='naïve 日本語 {["')
PLAIN = json.loads(json.dumps(to_builtins(RUNS)))
LINES = [json.dumps(run, ensure_ascii=False) for run in PLAIN]
TEXT = "\n".join(LINES) + "\n"

SAVED = {
    "no last newline": TEXT.rstrip().encode(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "joined files with marks": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "UTF-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": TEXT.encode("utf-16-be"),
    "UTF-32 without a mark": TEXT.encode("utf-32-le"),
    "truncated under its writer": bytes(7) + TEXT.encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "blank lines": TEXT.replace("\n", "\n \n\n").encode(),
    "array": json.dumps(PLAIN).encode(),
    "indented array": json.dumps(PLAIN, indent=4).encode(),
    "indented objects": "\n".join(json.dumps(run, indent=2) for run in PLAIN).encode(),
    "back to back": "".join(LINES).encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip twice": gzip.compress(gzip.compress(TEXT.encode())),
}


def read(data):
    found = documents.documents(opened(io.BytesIO(data))[1], "runs.jsonl", native.decode)
    return list(native.read(found, Context("runs.jsonl", ReadOptions())))


@pytest.fixture(params=[2**20, 7], ids=["whole", "in pieces"], autouse=True)
def chunk_size(request, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", request.param)


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(way):
    assert read(SAVED[way]) == RUNS


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"[INFO] starting up", "not a JSON object"),
        (b"42", "not a JSON object"),
        (b"{'agentName': 'bot'}", "not valid JSON"),
        (b'{"agentName": "bot", "trajectory": {"toolCalls": [', "not valid JSON"),
        (b'{"agentName": "bo', "not valid JSON"),
        (b'{"agentName": "bot"}', "startedAt missing"),
        (b'{"agentName": "caf\xe9"}', "not UTF-8"),
        (b'{"a":' * 5000 + b"1" + b"}" * 5000, "nested more than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_rejected_by_itself_with_its_number(bad, cause):
    good = [line.encode() for line in LINES]
    first, second, rejected, *rest = read(b"\n".join([*good[:2], bad, *good[2:]]))
    assert [first, second, *rest] == RUNS
    assert (rejected.line, rejected.text) == (3, bad.decode(errors="backslashreplace"))
    assert cause in rejected.cause


def test_a_broken_item_of_an_indented_array_does_not_cost_the_others():
    text = json.dumps(PLAIN, indent=2).replace(f'"{RUNS[1].id}"', "oops")
    first, rejected, *rest = read(text.encode())
    assert [first, *rest] == [RUNS[0], *RUNS[2:]]
    assert "not valid JSON" in rejected.cause


@pytest.mark.parametrize("way", ["array", "gzip", "no last newline"])
def test_a_file_that_was_cut_off_says_so(way):
    *found, last = read(SAVED[way][:-1])
    assert found[:3] == RUNS[:3]
    assert isinstance(last, Rejected)


def test_a_record_past_the_size_limit_is_refused_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_SIZE", 1000)
    rejected, *rest = read((json.dumps(PLAIN[0] | {"task": "x" * 9000}) + "\n" + TEXT).encode())
    assert ("larger than the limit" in rejected.cause, rest) == (True, RUNS)


def test_a_record_of_too_many_objects_is_refused_unparsed_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 500)
    monkeypatch.setattr(documents, "MAX_OBJECTS", 3000)
    fits, crowded = (json.dumps(PLAIN[0] | {"x": [{}] * count}) for count in (2000, 4000))
    first, rejected, *rest = read(f"{fits}\n{crowded}\n{TEXT}".encode())
    assert (first, "3,000 objects" in rejected.cause, rest) == (RUNS[0], True, RUNS)


def test_values_that_no_database_takes_are_made_harmless():
    line = rb'{"agentName":"a\u0000b","startedAt":"2026-01-05T00:00:00Z"%s}' + b"\n"
    plain, odd = read(line % b"" + line % rb',"task":"\ud83d","metrics":{"qualityScore":NaN}')
    assert plain.agent_name == "a\ufffdb"
    assert (odd.task, odd.metric("qualityScore")) == ("\ufffd", None)


@given(st.sampled_from(list(SAVED.values())), st.integers(0, 1500), st.binary(max_size=4))
def test_damage_never_raises(data, at, noise):
    at %= len(data)
    assert all(
        type(each) in (Experiment, Rejected) for each in read(data[:at] + noise + data[at + 2 :])
    )


def test_clean_lines_take_the_fast_path_also_after_a_bad_one(monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 2**20)
    monkeypatch.setattr(native, "parse_record", None)
    assert read(f"{TEXT}oops\n\n{TEXT}".encode())[5:] == RUNS


@pytest.mark.parametrize(
    "more",
    [
        {"team": "sales", "tags": ["a"]},
        {"team": "sales", "task_type": "refund"},
        {"team": "sales", "promptVersion": " "},
        {"type": "run"},
        {"environment": " ", "labels": {"tenant": "a", "seats": 3}, "output": ["a"]},
        {"environment": "a\0", "task": "a\0"},
        {"trajectory": {"toolCalls": [{"tool": "a\0", "args": {"a": [{"b": "\0"}]}}]}},
        {"metrics": {"cost_usd": 0.5, "region": "eu", "tokens": {"in": 3}}},
        {"metrics": {"qualityscore": 1}},
        {"metrics": {"qualityScore": "0.5"}},
    ],
)
def test_the_quick_way_in_gives_what_parsing_gives(more):
    row = PLAIN[0] | more
    assert read(json.dumps(row).encode() + b"\n") == [parse_record(row)]


TIMES = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["2026-01-05T08:30:00", "2026-12-31 23:59:59", "1970-01-01t00:00:00"]),
    st.just("."),
    st.text("0459", min_size=1, max_size=12),
    st.sampled_from(["Z", "z", "+00:00", "-05:30", "-0100"]),
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TIMES, st.none() | TIMES, st.sampled_from([{}, {"team": "sales"}]))
def test_the_quick_way_in_reads_times_as_parsing_does(start, end, more):
    row = PLAIN[0] | {"startedAt": start, "completedAt": end} | more
    assert repr(native.decode(json.dumps(row))) == repr(parse_record(row))
