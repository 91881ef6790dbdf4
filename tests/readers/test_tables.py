"""CSV, TSV, Parquet and DataFrames are read as the same records in JSON are."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from monitor import open_store, readers
from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.model.records import Rejected
from tests.builders import write_lines

TRACE = {"toolCalls": [{"tool": "find", "outcome": "error", "args": {"q": 'a,b;"c"'}}]}
HEADER = [
    "id",
    "agentName",
    "promptVersion",
    "startedAt",
    "task",
    "success",
    "quality_score",
    "trajectory",
]
ROWS = [
    ["007", "búho", "1.10", "2026-01-06 10:00:00+00:00", '{"two":\n"lines"}', True, 0.5, TRACE],
    ["008", "búho", "1.10", "2026-01-06 11:00:00+00:00", "NULL", False, None, None],
]
FLAT = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
RECORDS = [FLAT[0] | {"metrics": {"qualityScore": 0.5}}, FLAT[1]]


def read(data, name="export"):
    return list(readers.read(io.BytesIO(data), name, ReadOptions()))


def as_csv(delimiter=",", nested=json.dumps):
    text = io.StringIO()
    rows = ([nested(cell) if type(cell) is dict else cell for cell in row] for row in ROWS)
    csv.writer(text, delimiter=delimiter).writerows([HEADER, *rows])
    return text.getvalue()


def as_frame(nested=json.dumps):
    frame = pd.DataFrame(FLAT)
    trajectory = frame.trajectory.map(nested, na_action="ignore")
    return frame.assign(startedAt=pd.to_datetime(frame.startedAt), trajectory=trajectory)


SAVED = {
    "csv": lambda: as_csv().encode(),
    "tsv in UTF-16": lambda: as_csv("\t").encode("utf-16"),
    "European": lambda: (
        as_csv(";").replace("0.5", "0,5").replace("True", "TRUE").encode("utf-8-sig")
    ),
    "titled": lambda: f"Runs, January,,\r\n,,,\r\n\r\n{as_csv()},,,,,,,\r\n\r\n".encode(),
    "with nulls": lambda: as_csv().replace("False,,", r"False,NULL,\N").encode(),
    "Python's literals": lambda: as_csv(nested=repr).encode(),
    "spaced": lambda: as_csv("|").replace("|", "| ").encode(),
    "gzip": lambda: gzip.compress(as_csv().encode()),
    "by pandas": lambda: as_frame().to_csv().encode(),
    "normalised": lambda: (
        pd.json_normalize(RECORDS).drop(columns="quality_score").to_csv().encode()
    ),
    "parquet": lambda: as_frame().to_parquet(),
    "nested parquet": lambda: as_frame(lambda value: value).to_parquet(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_like_json_however_it_was_saved(way):
    runs = read(SAVED[way]())
    assert runs == read(
        json.dumps([{k: v for k, v in r.items() if v is not None} for r in RECORDS]).encode()
    )
    assert (runs[0].id, runs[0].metric("qualityScore"), runs[1].task) == ("007", 0.5, "NULL")


def exported(columns, *rows):
    times = {"start_time": pd.Timestamp("2026-01-06 10:00"), "trace_id": "a" * 32}
    return pd.DataFrame(rows, columns=columns.split()).assign(**times)


EXPORTS = {
    "langfuse": lambda: exported(
        "id type parent_observation_id name level input usage_details tool_calls",
        ("1", "AGENT", None, "support", "DEFAULT", "hi", "{}", "[]"),
        ("2", "GENERATION", "1", "chat", "DEFAULT", None, '{"input": 12}', "[]"),
        ("3", "TOOL", "1", "find", "ERROR", '{"q": 1}', "{}", "[]"),
    ),
    "langsmith": lambda: exported(
        "id run_type parent_run_ids name error inputs prompt_tokens is_root",
        ("1", "chain", [], "support", None, '{"input": "hi"}', None, True),
        ("2", "llm", ["1"], "chat", None, "{}", 12, False),
        ("3", "tool", ["1"], "find", "no", '{"q": 1}', None, False),
    ),
    "phoenix": lambda: exported(
        "context.span_id span_kind parent_id name status_code attributes.input.value "
        "attributes.llm.token_count.prompt",
        ("1", "AGENT", None, "support", "OK", "hi", None),
        ("2", "LLM", "1", "chat", "OK", None, 12),
        ("3", "TOOL", "1", "find", "ERROR", '{"q": 1}', None),
    ),
}


@pytest.mark.parametrize("platform", EXPORTS)
def test_a_platforms_export_is_read_as_csv_and_as_parquet(command, platform):
    EXPORTS[platform]().to_csv("export.csv")
    EXPORTS[platform]().to_parquet("export.parquet")
    for file in ("export.csv", "export.parquet"):
        assert command("--db", f"{file}.db", "ingest", file).code == 0
        run = json.loads(command("--db", f"{file}.db", "runs", "export").out)
        (call,), tokens = run["trajectory"]["toolCalls"], run["trajectory"]["tokenUsage"]
        assert (run["agentName"], run["task"], tokens["inputTokens"]) == ("support", "hi", 12)
        assert (call["tool"], call["outcome"], call["args"]) == ("find", "error", {"q": 1})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1;b\xfaho;2026-01-06;5\n", "not UTF-8"),
        (b"1;a;2026-01-06;5;6\n", "5 cells, and the header 4"),
        (b"1,23457E+15;a;2026-01-06;5\n", "rounded the id"),
        (b"1;a;06/01/2026;5\n", "day-first or month-first"),
        (b"1;a;2026-01-06;1.250\n", "thousands or decimals"),
        (b'1;"a"b;2026-01-06;5\n', "not valid CSV"),
    ],
)
def test_a_bad_row_is_named_with_its_cause_and_the_next_is_read(row, cause):
    bad, good = read(b"Title\nid;agentName;startedAt;durationMs\n" + row + b"2;a;2026-01-06;5\n")
    assert (bad.line, cause in bad.cause, good.id) == (3, True, "2")


def test_a_table_that_is_cut_off_is_not_taken_for_whole():
    for cut in (20, 90):
        last = read(SAVED["csv"]()[:-cut])[-1]
        assert type(last) is Rejected and last.unfinished
    with pytest.raises(InputError, match="damaged or cut off"):
        read(SAVED["parquet"]()[:-20])


def test_an_unknown_table_is_refused_with_its_columns():
    with pytest.raises(InputError, match="'bot', 'when'"):
        read(b"Title\nbot,when\na,today\n", "runs.csv")


def test_parquet_says_what_to_install_and_is_read_once_that_is_there(command, monkeypatch):
    Path("runs.parquet").write_bytes(SAVED["parquet"]())
    Path("driftline.toml").write_text("[[sources]]\npath = '*.parquet'")
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "pyarrow", None)
        assert command("ingest").err.endswith("pip install 'driftline[parquet]'\n")
    assert command("ingest", "--json").json["runs"] == 2


@pytest.mark.parametrize("nested", [json.dumps, lambda value: value])
def test_a_dataframe_is_stored_as_its_records_are(command, nested):
    with open_store("frame.db") as store:
        assert store.add(as_frame(nested).set_index("id")).runs == 2
        assert store.add(RECORDS[1] | {"startedAt": pd.Timestamp(ROWS[1][3])}).duplicates == 1
    command("ingest", write_lines("runs.jsonl", RECORDS))
    assert command("--db", "frame.db", "runs", "export").out == command("runs", "export").out
