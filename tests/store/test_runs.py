import json
from hashlib import sha256

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

import monitor
from monitor.config.settings import Config
from monitor.errors import InputError
from monitor.intake import identity
from monitor.jobs.canary.weekly import weekly
from monitor.store import Counts, Store
from monitor.store.runs import runs
from tests import builders
from tests.builders import day, run, trace


def stored(store):
    with store.read() as tx:
        return [monitor.parse_experiment(json.loads(line)) for line in runs.export(tx)]


def test_runs_are_added_from_python_in_three_lines(url):
    with monitor.open_store(url) as store:
        counts = store.add({"agentName": "bot", "startedAt": "2026-01-05T00:00:00Z"})
        assert (counts.runs, stored(store)[0].started_at) == (1, day(0))


def test_one_bad_record_from_python_stores_none(store):
    with pytest.raises(InputError, match="record 2: startedAt missing"):
        store.add([run(), {"agentName": "bot"}])
    assert stored(store) == []


def test_a_run_is_keyed_by_its_agent_and_id(store):
    given = [run(id="1"), run(id="1", agent="other"), run(id="1")]
    assert store.add(given) == Counts(runs=2, duplicates=1)


@pytest.mark.parametrize("in_memory", [100, 1])
def test_equal_runs_without_an_id_all_count_but_only_once(store, monkeypatch, in_memory):
    monkeypatch.setattr(identity, "_IN_MEMORY", in_memory)
    file = [run(0, id=""), run(1, id=""), run(1, id=""), run(0, id=""), run(1, id="")]
    assert store.add(file) == Counts(runs=5)
    assert store.add([*file, run(1, id="")]) == Counts(runs=1, duplicates=5)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("together", [True, False])
def test_the_more_complete_form_of_a_run_wins_in_any_order(store, order, together):
    bare = run(1, None, version="unversioned")
    begun = replace(bare, trajectory=trace("search"))
    whole = replace(bare, trajectory=trace(), prompt_version="v1", started_at=day(0), success=True)
    forms = [bare, begun, whole][::order]
    for records in [forms] if together else forms:
        store.add(records)
    assert stored(store) == [whole]
    with store.read() as tx:
        assert [(a.version, a.first_trace_at) for a in runs.activity(tx, "bot", day(9))] == [
            ("v1", day(0))
        ]


def test_a_longer_form_of_a_run_keeps_what_only_the_shorter_said(store):
    short = run(0, "search", model="m", success=True)
    store.add([short, run(0, id=short.id, version="unversioned")])
    assert stored(store) == [replace(short, trajectory=trace())]


def test_two_texts_for_one_version_are_nothing_new_the_second_time(store):
    same = {"type": "promptVersion", "agentName": "bot", "version": "v1", "createdAt": day(0)}
    records = [same | {"promptText": text} for text in "ab"]
    assert [store.add(records).events for _ in range(2)] == [1, 0]


def test_any_text_can_be_stored(store):
    long_id = "".join(sha256(bytes([i])).hexdigest() for i in range(200))
    given = [
        run(0, id=long_id, agent="😀" * 500, task="nul \0 and \\N\ttab\n"),
        run(1, id="\0'; DROP TABLE experiments; --%s", version="100%"),
    ]
    store.add(given)
    assert stored(store) == given
    assert store.add(given).duplicates == 2


def test_the_weekly_job_reads_runs_only_through_an_index():
    with Store("plans.db") as store:
        store.add(builders.runs(300, 0, 70))
        statements = []

        def note(_connection, _cursor, statement, parameters, *_):
            reads_one_row = "EXISTS (SELECT * \nFROM experiments" in statement
            if "FROM experiments" in statement and not reads_one_row:
                statements.append((statement, parameters))

        sa.event.listen(store._engine, "before_cursor_execute", note)
        weekly(store, Config(), day(70))
        sa.event.remove(store._engine, "before_cursor_execute", note)
        with store.read() as tx:
            steps = [
                row.detail
                for statement, parameters in statements
                for row in tx.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
                if " experiments " in f"{row.detail} "
            ]
    assert len(steps) > 5
    assert all("started_at>? AND started_at<?" in step or "rowid=?" in step for step in steps), (
        steps
    )


def test_a_runs_answer_environment_and_labels_are_kept_and_leave_its_key_alone(store):
    line = {"agentName": "bot", "startedAt": day(0)}
    more = {"Output": {"ok": True}, "environment": "prod", "labels": {"tenant": 7, "x": None}}
    store.add(line)
    assert store.add(line | more) == Counts(duplicates=1)
    [kept] = stored(store)
    assert (kept.output, kept.environment, kept.labels) == ('{"ok":true}', "prod", {"tenant": "7"})


def test_keys_that_were_once_ignored_never_cost_a_run(store):
    own = {"environment": {"os": "linux"}, "labels": ["urgent"]}
    store.add({"id": "1", "agentName": "bot", "startedAt": day(0)} | own)
    assert stored(store) == [run(0, None, id="1", version="unversioned")]


def test_a_newer_reader_replaces_a_run_even_with_fewer_calls(store):
    newer = run(id="1", trajectory=replace(trace("search"), reader_version=1))
    store.add([run(id="1"), newer, run(id="1")])
    assert stored(store) == [newer]
