"""What a release has stored opens in every later one."""

import json
from hashlib import sha256

import msgspec
import pytest
import sqlalchemy as sa

from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.detectors.audits import contracts, tool_changes
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.canary.weekly import weekly
from monitor.model.records import ToolDefinition, Tools
from monitor.store import Store
from monitor.store.alerts import digests, incidents, outbox
from monitor.store.audits import checkpoints, daily, events, findings, sightings, streams
from monitor.store.canary import baselines, reports
from monitor.store.db import upgrade
from monitor.store.db.schema import metadata
from monitor.store.retention import horizon
from monitor.store.runs import rejections, runs, source_marks, traces, versions, waiting_spans
from monitor.store.schedule import job_runs, slots
from monitor.text.times import EPOCH
from tests import builders, old_stores
from tests.builders import day
from tests.old_stores import says_all

pytestmark = pytest.mark.from_scratch
# A released migration has run on someone's data. To change the schema, add another.
DIGESTS = {
    "0001": "ff66b22be05e621f",
    "0002": "bdd56e4ed19dcf5c",
    "0003": "c9a6f15e10b32ced",
    "0004": "1424086e5a3d332f",
    "0005": "59c88717d6ddabd8",
    "0006": "0f40ef6748fe4e32",
    "0007": "02df33f1e30ae8b6",
    "0008": "5318a3ad36ac1163",
    "0009": "7de327ff828f7bde",
    "0010": "27af20f5fcfb4551",
}


def test_no_migration_has_changed():
    files = (upgrade.MIGRATIONS / "versions").glob("[0-9]*.py")
    found = {file.name[:4]: sha256(file.read_text().encode()).hexdigest()[:16] for file in files}
    assert found == DIGESTS


def test_the_newest_store_has_a_row_in_every_table():
    old_stores.build("newest.db")
    with Store("newest.db") as store, store.read() as tx:
        assert [
            n for n, table in metadata.tables.items() if not tx.execute(table.select()).all()
        ] == []


def column(tx, name):
    table, field = name.split(".")
    chosen = metadata.tables[table].c[field]
    return list(tx.scalars(sa.select(chosen).where(chosen.is_not(None))))


def read_back(tx):
    """For each column of JSON, the values that the store's functions make of it."""
    agents, entries = column(tx, "agents.name"), baselines.entries(tx, "bot")
    always, every_stream = Window(EPOCH, day(99)), set(column(tx, "events.stream"))
    states = {"tools": tool_changes.State, "contracts": contracts.State}
    saved = {kind: checkpoints.load(tx, "bot", streams.ids(tx, "bot", kind)) for kind in states}
    tallies = [sightings.tally(tx, f, day(9) - day(0)) for f in column(tx, "sightings.finding_id")]
    return {
        "experiments.body": [
            run
            for agent in agents
            for run in runs.each_of(tx, agent, column(tx, "experiments.key"))
        ],
        "rejected.body": rejections.newest(tx, 9),
        "baselines.acceptance": [each.acceptance for each in entries],
        "baselines.first_run": [each.baseline_id for each in entries],
        "baselines.runs": [baselines.load(tx, each).runs for each in entries if each.frozen],
        "reports.body": reports.find(tx, reports.Filter()),
        "reports.brief": reports.find(tx, reports.Filter(), brief=True),
        "events.body": [
            f for agent in agents for _, f in events.facts(tx, agent, every_stream, always)
        ],
        "toolsets.body": [
            list(events.toolsets_in(tx)(each).values()) for each in column(tx, "toolsets.digest")
        ],
        "streams.state": [
            msgspec.json.decode(state, type=kind)
            for name, kind in states.items()
            for state in streams.states(tx, "bot", name)
        ],
        "checkpoints.state": [
            msgspec.json.decode(each.state, type=kind)
            for name, kind in states.items()
            for each in saved[name].values()
        ],
        "sightings.body": [each for tally in tallies for each in tally.examples],
        "findings.body": findings.find(tx, findings.Filter()),
        "coverage.body": [findings.coverage_since(tx, EPOCH, day(99))],
        "incidents.body": incidents.find(tx, incidents.Filter()),
        "messages.body": [outbox.message(tx, each) for each in column(tx, "messages.id")],
        "daily_audits.body": [daily.standing(tx, "bot")],
        "day_tallies.body": daily.days(tx, "bot", always),
        "early_reports.body": reports.early(tx, reports.Filter()),
        "digests.body": [digests.get(tx, each) for each in column(tx, "digests.as_of")],
        "outbox.body": outbox.waiting(tx),
        "traces.body": list(traces.load(tx, column(tx, "traces.key")).values()),
        "waiting_spans.body": [
            parcel
            for parcels in waiting_spans.load(tx, waiting_spans.trace_ids(tx)).values()
            for parcel in parcels.values()
        ],
        "source_marks.body": list(source_marks.load(tx, column(tx, "source_marks.key")).values()),
    }


@pytest.mark.parametrize("revision", upgrade.revisions())
def test_a_store_of_any_revision_is_upgraded_and_loses_nothing(url, revision):
    old_stores.build(url, revision)
    with Store(url) as store:
        assert store.format_found == revision
        with store.read() as tx:
            for name, values in read_back(tx).items():
                now = json.loads(msgspec.json.encode(values))
                for stored in column(tx, name):
                    assert any(says_all(each, json.loads(stored)) for each in now), (name, stored)
            assert runs.get(tx, "bot", "r41").task == "nul \0 é"
            assert versions.of_agent(tx, "bot")[0].prompt_text == "Be brief."
            assert versions.activations_of(tx, "bot")[0].at == day(0)
            assert runs.activity(tx, "bot", day(99))[0].first_trace_at == day(0.01)
            assert reports.newest(tx, reports.Filter("bot")).status == "drift"
            jobs = {each.job: each.summary for each in job_runs.newest_of_each(tx)}
            assert "1 with drift" in jobs["weekly"]
            if revision >= "0002":
                assert len(findings.find(tx, findings.Filter())) == 2
            if revision >= "0003":
                assert (slots.newest(tx, "weekly").as_of, slots.late(tx)) == (day(42), {"bot": 1})
                assert [list(each.alerts) for each in incidents.news(tx) if each.is_news] == [
                    [("email", "team@example.com")]
                ]
            if revision >= "0005":
                assert horizon.get(tx).cut == checkpoints.settled(tx, "bot") == day(14)

        listing = Tools(agent_name="bot", ts=day(43), tools=(ToolDefinition("other"),))
        assert store.add([listing, *builders.runs(3, 42, 49, "find")]).runs == 3
        assert not nightly(store, Config(), day(49)).failures
        assert weekly(store, Config(), day(49), agent="bot").reports[0].evaluated


def test_db_upgrade_says_from_which_format_to_which(url, driftline):
    newest = upgrade.revisions()[-1]
    old_stores.build(url, "0002")
    assert f"from format 0002 to {newest}" in driftline("db", "upgrade").out
    again = driftline("db", "upgrade", "--json").json
    assert (again["from"], again["to"]) == (newest, newest)
