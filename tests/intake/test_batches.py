from pathlib import Path

from msgspec.structs import replace

from monitor.config.reading import ReadOptions
from monitor.config.settings import Config
from monitor.intake import batches, traces
from monitor.model.records import Counts, Recall, ToolDefinition, Tools
from monitor.privacy.redact import PrivacyConfig
from monitor.readers import otlp
from monitor.store import Store
from monitor.store.runs import runs, waiting_spans
from monitor.text.times import EPOCH
from tests import spans
from tests.builders import day, run, varied, write_lines
from tests.logs import lines
from tests.store.test_runs import stored

TRACE = f"{1:032x}"


def send(store, *raw, config=None):
    options = ReadOptions(default_time=day(0))
    found, _, _ = otlp.read_request(lines(spans.batch(*raw)), protobuf=False, options=options)
    return batches.write_all(store, found, config or Config())


def tools(store):
    with store.read() as tx:
        return [call.tool for call in runs.get(tx, "bot", TRACE).trace.tool_calls]


def test_another_writer_can_add_to_a_trace_while_it_is_assembled(store, monkeypatch):
    assemble = traces.assemble

    def interrupted(found):
        monkeypatch.setattr(traces, "assemble", assemble)
        send(store, spans.tool(2, "read"))  # this would wait for ever if the lock were held
        return assemble(found)

    send(store, spans.root())
    monkeypatch.setattr(traces, "assemble", interrupted)
    send(store, spans.tool(1, "search"))
    assert tools(store) == ["search", "read"]


def test_small_files_share_a_transaction_and_each_gets_its_own_counts(store):
    known, fresh = run(), run()
    store.add(known)
    writer = batches.Writer(store, Config())
    recall = Recall(agent_name="bot", session_id="s", ts=day(0), query="q")
    written = [writer.add(file) for file in ([known, recall], [fresh], [fresh, recall, run()])]
    writer.flush()
    assert [each.counts for each in written] == [
        Counts(events=1, duplicates=1),
        Counts(runs=1),
        Counts(runs=1, duplicates=2),
    ]


def test_full_batches_reach_sqlites_file_meanwhile_so_its_log_stays_short(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_WEIGHT", 200_000)
    file = tmp_path / "odd #name?.db"
    with Store(str(file)) as store:
        store.add([replace(run(), output="x" * 2000) for _ in range(2000)])
        assert file.stat().st_size > 2 * Path(f"{file}-wal").stat().st_size
    assert not Path(f"{file}-wal").exists()


def test_only_a_write_that_asks_for_it_does_not_wait_for_the_disk(store):
    def waits(**how):
        with store.write(**how) as tx:
            if tx.dialect.name == "sqlite":
                return tx.exec_driver_sql("PRAGMA synchronous").scalar() == 2
            return tx.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"

    assert [waits(durable=False), waits()] == [False, True]


def test_conversations_that_open_alike_stay_apart_also_within_one_batch(store):
    writer = batches.Writer(store, Config())
    for path in ("search read", "search write", "search write check"):
        writer.add([run(0, path, id="opening")], log_format="anthropic")
    writer.flush()
    assert sorted(len(each.trace.tool_calls) for each in stored(store)) == [2, 3]


def stamped(minute, fraction="123456789"):
    return {"agentName": "bot", "startedAt": f"2026-01-05T08:{minute:02}:00.{fraction}Z"}


def test_runs_without_ids_are_known_again_whichever_parser_reads_them(driftline):
    rows = [stamped(minute) for minute in range(60)]
    driftline("ingest", write_lines("all.jsonl", rows))
    again = driftline("ingest", write_lines("tail.jsonl", rows[30:]), "--json").json
    assert (again["runs"], again["duplicates"]) == (0, 30)


def test_runs_that_the_first_release_keyed_by_a_rounded_time_are_known_again(driftline, store):
    store.add([stamped(0, "123456"), stamped(0, "123457"), stamped(0, "123457")])
    again = driftline("ingest", write_lines("log.jsonl", [stamped(0)] * 4), "--json").json
    assert (again["runs"], again["duplicates"]) == (1, 3)


def test_a_run_from_an_unset_clock_gets_a_note_and_changes_no_report(command):
    normal, stray = varied(200, 0, 28), replace(run(), started_at=EPOCH)
    seen = []
    for database, records in (("clean.db", normal), ("stray.db", [stray, *normal])):
        noted = command("--db", database, "ingest", write_lines("log.jsonl", records)).err
        command("--db", database, "backfill")
        seen.append(command("--db", database, "reports", "list", "--json").json)
    assert seen[0] == seen[1] != []
    assert "a clock that was not set" in noted


def reads(first, end):
    return [spans.tool(number, "read", {"n": number}, "ok") for number in range(first, end)]


def test_a_few_spans_for_a_large_trace_wait_and_then_give_the_same_run(store, monkeypatch):
    monkeypatch.setattr(traces, "LARGE", 40)
    config = Config(privacy=PrivacyConfig(store_content=False))
    listed = Tools(
        agent_name="bot", ts=day(0), tools=(ToolDefinition("read", {"required": ["q"]}),)
    )
    with Store("at-once.db") as at_once:
        for each in (store, at_once):
            each.add(listed)
        send(at_once, spans.root(), *reads(1, 50), config=config)
        send(store, spans.root(), *reads(1, 41), config=config)
        for first, end, in_the_run in ((41, 43, 40), (41, 43, 40), (43, 47, 46), (47, 50, 46)):
            send(store, *reads(first, end), config=config)
            assert len(tools(store)) == in_the_run
        batches.assemble_waiting(store, config)
        assert stored(store) == stored(at_once)
        assert facts(store) == facts(at_once)
    with store.read() as tx:
        assert waiting_spans.trace_ids(tx) == []


def facts(store):
    with store.read() as tx:
        return sorted(tx.exec_driver_sql("SELECT body FROM events").scalars())


def test_a_command_that_reads_runs_sees_the_spans_that_waited(command, monkeypatch):
    monkeypatch.setattr(traces, "LARGE", 40)
    for part in ([spans.root(), *reads(1, 41)], reads(41, 43)):
        assert command("ingest", write_lines(f"{len(part)}.jsonl", [spans.batch(*part)])).code == 0
    with Store("driftline.db") as store:
        assert len(tools(store)) == 40
    assert len(command("runs", "export").json["trajectory"]["toolCalls"]) == 42


def test_many_new_traces_are_stored_though_one_of_their_runs_is_known(store):
    store.add(run(id=TRACE))
    written = send(store, *(spans.root(trace=number) for number in range(1, 31)))
    assert (written.counts.runs, len(stored(store))) == (29, 30)
