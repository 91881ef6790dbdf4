import csv
import io
import re
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

import monitor.reports
from monitor.config.settings import Config
from monitor.jobs.web.app import create_app
from monitor.jobs.web.backend import Backend
from monitor.store.canary import reports
from tests.builders import day, runs, write_lines

ODD = '=a/b "日本語" \\n'


@pytest.fixture
def client(driftline, store):
    """Four weeks of two agents: `bot` drifts in the last, and the other has a finding."""
    recall = {"type": "recall", "agentName": ODD, "sessionId": "s", "ts": day(27)}
    records = [
        *runs(60, 0, 21),
        *runs(20, 21, 28, "search search search search write"),
        *runs(80, 0, 28, agent=ODD),
        *({**recall, "query": each, "topMemoryId": "@m"} for each in ("refund", "ship", "price")),
    ]
    driftline("ingest", write_lines("log.jsonl", records))
    for end in (14, 21, 28):
        driftline("weekly", "--as-of", day(end).isoformat())
    driftline("nightly", "--as-of", day(28).isoformat())
    return create_app(Backend(store, Config(), lambda: datetime.now(UTC))).test_client()


def test_json_and_csv_are_the_command_lines(client, driftline):
    newest = client.get("/api/reports").json["reports"][0]["id"]
    for path, command in {
        "reports": "reports list",
        "reports?agent=bot&status=drift&since=": "reports list --agent bot --status drift",
        f"reports/{newest}": f"reports show {newest}",
        "findings": "findings list --all",
        "incidents?status=open": "incidents list",
        "versions": "versions list",
        "versions?agent=bot": "versions list bot",
        "status": "status",
    }.items():
        document = client.get(f"/api/{path}").json
        assert document == driftline(*command.split(), "--json").json
        assert next(iter(document.values())), path
    for path, command, count in [
        ("reports.csv", "reports list", 6),
        ("reports.csv?since=2026-02-02", "reports list --limit 2", 2),
        ("findings.csv", "findings list --all", 1),
    ]:
        table = client.get(f"/api/{path}").data
        assert table == driftline(*command.split(), "--format", "csv").out.encode()
        rows = list(csv.DictReader(io.StringIO(table.decode())))
        assert (len(rows), rows[0]["agent_name"]) == (count, f"'{ODD}")
    assert driftline("reports", "list", "--format", "csv", "--json").code == 2


def test_pages_add_up_to_the_whole(client, store):
    for name, query, count in (("reports", "until=2026-01-26", 4), ("versions", "", 2)):
        found, link = [], f"</api/{name}?{query}&limit=1>"
        while link:
            answer = client.get(re.match("<(.*)>", link)[1])
            found, link = [*found, *answer.json[name]], answer.headers.get("Link")
        assert (found, len(found)) == (client.get(f"/api/{name}?{query}").json[name], count)
    with store.read() as tx:
        for batch in (1, 2, 3):
            everything = reports.Filter()
            assert list(reports.each(tx, everything, batch)) == reports.find(tx, everything)


def test_a_bad_request_is_told_what_is_wrong(client):
    for path, status, words in [
        ("reports?agent=bto", 400, "no agent is called 'bto'"),
        ("versions?agent=bto", 400, "no agent is called 'bto'"),
        ("reports?agnet=bot", 400, "unknown parameter 'agnet'"),
        ("findings?status=drift", 400, "open, closed"),
        ("incidents?since=soon", 400, "since: 'soon' is not a time"),
        ("reports?limit=1001", 400, "from 1 to 1000"),
        ("reports?offset=x", 400, "offset must be"),
        ("reports/%00", 400, "NUL"),
        ("reports/none", 404, "no report"),
        ("nowhere", 404, "not found"),
    ]:
        answer = client.get(f"/api/{path}")
        assert (answer.status_code, words in answer.json["error"]) == (status, True), path


def test_metrics_parse_and_take_the_same_queries_for_any_fleet(client, store):
    def scrape():
        queries = []

        def note(*arguments):
            queries.append(arguments)

        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            return client.get("/metrics").text, len(queries)
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)

    text, queries = scrape()
    value = {
        (each.name.removeprefix("driftline_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    assert value["agent_status", "bot", "drift"] == value["agent_status", ODD, "ok"] == 1
    assert (value["open_findings", ODD], value["open_findings", "bot"]) == (1, 0)
    assert (value["open_incidents", "bot"], value["open_incidents", ""]) == (1, 0)
    assert value["job_last_success_timestamp_seconds", "weekly"] > day(28).timestamp()
    assert value["job_overdue", "weekly"] == value[("outbox_stuck",)] == 0
    store.add([run for number in range(20) for run in runs(1, agent=f"new-{number}")])
    assert scrape()[1] == queries > 0


def test_dataframes_hold_the_history_with_its_text_unchanged(client, store):
    history = monitor.reports.history(store)
    bot = history[history.agent_name == "bot"]
    assert list(bot.window_end) == [day(14), day(21), day(28)]
    last = bot.iloc[-1]
    assert (last.status, last.turns, last.baseline_turns) == ("drift", 6, 3)
    assert history.quality.isna().all() and history.quality.dtype == "float64"
    (finding,) = monitor.reports.findings(store).itertuples()
    assert (finding.agent_name, finding.subject, finding.last_seen) == (ODD, "@m", day(27))
