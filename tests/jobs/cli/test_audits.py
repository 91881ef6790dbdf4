import gzip
import json
from pathlib import Path

import pytest

from tests.builders import runs, write_lines

NIGHT = ("nightly", "--as-of", "2026-01-11")
RECALLS = [
    {
        "type": "recall",
        "agentName": "bot",
        "sessionId": "s",
        "ts": "2026-01-10",
        "query": query,
        "topMemoryId": "<b>m1",
    }
    for query in ("refunds", "shipping", "prices")
]


def test_a_finding_shows_in_the_night_the_list_and_the_digest(driftline):
    driftline("ingest", write_lines("log.jsonl", [*RECALLS, *runs(30)]))
    done = driftline(*NIGHT, "--json", "--exit-on-findings")
    (finding,) = done.json["findings"]
    assert (done.code, finding["kind"], finding["subject"]) == (1, "anchoring", "<b>m1")
    assert driftline("findings", "list", "--json").json == {"findings": [finding]}
    assert finding["advice"] in driftline("findings", "list").out
    digest = Path(driftline("weekly", "--as-of", "2026-01-12", "--json").json["digest"])
    assert "<code>&lt;b&gt;m1</code>" in digest.read_text()
    assert finding["message"] in digest.with_suffix(".txt").read_text()


def test_nothing_to_audit_does_not_read_as_clean(driftline):
    driftline("ingest", write_lines("log.jsonl", runs(30)))
    assert "Nothing has been audited yet" in driftline("findings", "list").out
    digest = Path(driftline("weekly", "--as-of", "2026-01-12", "--json").json["digest"])
    assert "The audits did not run" in digest.read_text()
    done = driftline(*NIGHT, "--exit-on-findings")
    assert (done.code, done.out.count("nothing to audit")) == (0, 3)


def test_the_config_says_which_tool_is_the_memory(driftline):
    Path("driftline.toml").write_text(
        "[audits.memory]\ntools = ['brain']\nquery = ['ask.text']\n"
        "[agents.bot.audits.memory]\nid = ['ref']"
    )
    calls = [
        {
            "tool": "brain",
            "args": {"ask": {"text": each["query"]}},
            "resultSummary": [{"ref": "m9"}],
        }
        for each in RECALLS
    ]
    run = {"agentName": "bot", "startedAt": "2026-01-10", "trajectory": {"toolCalls": calls}}
    driftline("ingest", write_lines("log.jsonl", [run]))
    assert [each["subject"] for each in driftline(*NIGHT, "--json").json["findings"]] == ["m9"]


@pytest.mark.parametrize(
    ("files", "code", "shown"),
    [
        ("number integer", 0, "Compatible"),
        ("number packed", 0, "Compatible"),
        ("integer number", 1, "type-mismatch"),
        ("integer broken", 2, "broken:1: not valid JSON"),
        ("integer nowhere", 2, "cannot read nowhere"),
    ],
)
def test_schema_check_exits_by_its_answer(command, files, code, shown):
    for kind in ("number", "integer"):
        Path(kind).write_text(json.dumps({"type": kind}, indent=2), encoding="utf-16")
    Path("packed").write_bytes(gzip.compress(Path("integer").read_bytes()))
    Path("broken").write_text('{"type": ')
    done = command("schema", "check", *files.split())
    assert (done.code, shown in done.out + done.err) == (code, True)
