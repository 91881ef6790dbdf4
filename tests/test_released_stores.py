"""A store that a release really wrote opens unchanged, raises no alarm, and takes nothing twice.

Each release is taken from git history and run as a program, on simulated logs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from monitor.model.records import Recall, ToolDefinition, Tools
from tests import parts, spans
from tests.builders import day, varied, write_lines
from tests.old_stores import says_all

pytestmark = pytest.mark.from_scratch

VIEWS = (
    "runs export",
    "reports list",
    "reports show broken",
    "reports show steady",
    "baseline show steady",
    "versions list",
    "findings list",
    "incidents list",
)
# One process for all the commands: starting Python costs more than they do.
RUN_ALL = """
import contextlib, json, sys
from monitor.jobs.cli import run
assert run.__code__.co_filename.startswith(sys.argv[1])
for number, line in enumerate(sys.argv[2:]):
    with open(f"{number}.out", "w") as out, contextlib.redirect_stdout(out):
        assert run([*line.split(), "--json"]) == 0, line
"""


@pytest.fixture(scope="module", params=parts.RELEASES)
def released(request, tmp_path_factory):
    """Runs commands with a release, and gives the JSON of each."""
    folder = tmp_path_factory.mktemp("release")
    if not parts.unpack_release(request.param, folder):
        parts.missing(f"the release {request.param} is not in this clone's history")

    def run(*lines):
        environment = {**os.environ, "PYTHONPATH": str(folder)}
        command = [sys.executable, "-c", RUN_ALL, folder, *lines]
        subprocess.run(command, env=environment, check=True, timeout=300)
        return {line: json.loads(Path(f"{n}.out").read_text()) for n, line in enumerate(lines)}

    return run


def with_content(run):
    """Long results, which are cut when they are stored, and an answer, which once was not kept."""
    rows = json.dumps([{"row": number, "text": "lorem ipsum " * 20} for number in range(30)])
    calls = [
        {"tool": call.tool, "outcome": call.outcome, "args": {"q": run.id}, "resultSummary": rows}
        for call in run.trace.tool_calls
    ]
    return {
        "agentName": run.agent_name,
        "promptVersion": run.prompt_version,
        "startedAt": run.started_at,
        "output": "- Done.\n- Anything else?",
        "environment": "production",
        "trajectory": {"toolCalls": calls, "tokenUsage": {"inputTokens": 900, "outputTokens": 80}},
    }


def write_week(week):
    days = (7 * week, 7 * week + 7)
    steady = [replace(run, task=f"request {run.id}") for run in varied(40, *days, agent="steady")]
    broken = varied(40, *days, agent="broken", broken="read" if week > 1 else None)
    without_ids = map(with_content, varied(40, *days, agent="verbose"))
    return write_lines(f"logs/{week}.jsonl", [*steady, *broken, *without_ids])


def write_events():
    recalls = [
        Recall(agent_name="steady", session_id="s", ts=day(20.5), query=query, top_memory_id="m")
        for query in ("refund policy", "office hours", "tax rates", "parking", "holiday dates")
    ]
    listings = [
        Tools(agent_name="steady", ts=day(on), tools=tuple(map(ToolDefinition, names.split())))
        for on, names in ((1, "search read"), (20, "search"))
    ]
    write_lines("logs/events.jsonl", [*recalls, *listings])
    call = spans.tool(1, "search", {"q": "shoes"}, [{"title": "Shoes"}])
    write_lines("logs/spans.jsonl", [spans.batch(spans.root("traced"), call)])


def test_a_released_store_opens_whole_and_the_upgrade_is_no_news(released, driftline):
    for week in range(3):
        write_week(week)
    write_events()
    before = released("ingest logs", "backfill", "tick --as-of 2026-01-26T09:00", *VIEWS)
    incidents = before["incidents list"]["incidents"]
    assert len(before["runs export"]["runs"]) == 361
    assert before["reports show broken"]["status"] == "drift"
    assert {each["kind"] for each in incidents} == {"drift", "finding"}

    for line in VIEWS:
        now = driftline(*line.split(), "--json").json
        assert says_all(now, before[line]), line
        lists = [key for key, value in before[line].items() if isinstance(value, list)]
        assert [len(now[key]) for key in lists] == [len(before[line][key]) for key in lists], line

    again = driftline("ingest", "logs", "--json").json
    assert (again["runs"], again["events"], again["rejected"]) == (0, 0, 0)
    assert driftline("ingest", write_week(3), "--json").json["runs"] == 120
    assert driftline("tick", "--as-of", "2026-02-02T09:00").code == 0
    reports = driftline("reports", "list", "--json").json["reports"]
    newest = {
        each["agentName"]: each["status"] for each in reports if "2026-02-02" in each["windowEnd"]
    }
    assert [newest[name] for name in ("steady", "verbose", "broken")] == ["ok", "ok", "drift"]
    known = {each["id"] for each in incidents}
    after = driftline("incidents", "list", "--json").json["incidents"]
    assert [each for each in after if each["id"] not in known] == []
